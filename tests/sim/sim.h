/*
 * A simulated CUDA driver: a test double that runs queued work late and in any legal order.
 * README.md in this folder lists what it models and its SIM_ variables.
 *
 * One lock guards all state. Every function here needs it held unless it says otherwise; those
 * that wait drop it meanwhile. It belongs to the device too, so it is not the lock that a driver
 * holds while it touches pageable memory: that one is entry_touch_begin's. Running out of host
 * memory aborts.
 */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

/* Brings in the older signatures, which a driver exports too. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tests/sim/profiler.h"
#include "tests/support/kernels.h"

enum {
    MAX_DEVICES = 8,
    SM_COUNT = 132,
    THREADS_PER_SM = 2048,
};

/* entry.c */

struct settings {
    uint64_t seed;
    uint64_t driver_version;
    uint64_t devices;
    uint64_t memory_bytes;
    uint64_t fail_call;
    uint64_t fail_with;
    uint64_t corrupt_dma;
    uint64_t dma_mib_per_s;
    uint64_t time_slice_us;
    uint64_t deadlock_ns;
    uint64_t pins_pages;
    uint64_t cpu_read_bytes;
    uint64_t register_us;
    uint64_t stall_us;
    uint64_t log;
    const char *fail_name;
    const char *attributes;
};

/* The driver call that this thread is in. */
struct call {
    const char *symbol;
    bool per_thread; /* stream 0 is the thread's own */
    bool in_host_function;
    uint32_t correlation;
    struct CUctx_st *context; /* for entries that need one */
};

extern struct settings settings;
extern pthread_mutex_t sim_lock;
extern __thread struct call call;
extern const struct sim_profiler *_Atomic profiler;

uint64_t now_ns(void);
/* Between these the thread may touch pageable memory. The lock is dropped, so the device runs on,
 * but no other thread's call begins or returns. */
void entry_touch_begin(void);
void entry_touch_end(void);
/* `kind` names the kind of handle. */
_Noreturn void entry_used_destroyed(const char *kind);

/* heap.c */

void *allocate(size_t bytes);
void deallocate(void *memory);

/* device.c */

int device_attribute(CUdevice_attribute attribute);
bool device_exists(CUdevice device);
bool device_take_memory(CUdevice device, size_t bytes);
void device_return_memory(CUdevice device, size_t bytes);

/* context.c */

struct CUctx_st {
    uint32_t id; /* 0 while destroyed; handles come back, ids never do */
    CUdevice device;
    unsigned flags;
    unsigned retained;
    CUresult error; /* sticky */
    bool is_closing;
    bool has_grown_local_memory;
    CUcontext primary; /* of a green context */
    size_t own_bytes;  /* of device memory, until the context ends */
};

CUcontext context_top(void);
CUresult context_check_alive(CUcontext context);
CUresult context_check(CUcontext context);
/* The context that owns what is allocated in this one. */
CUcontext context_owner(CUcontext context);
CUcontext context_create(CUdevice device);
bool context_grow(CUcontext context, size_t bytes);
void context_close(CUcontext context);
CUcontext primary_retain(CUdevice device);
CUresult primary_release(CUdevice device);

/* pins.c, which needs no lock */

struct pin;

void pins_start(void);
/* Touches the pages. NULL if they cannot be watched. */
struct pin *pin_create(uintptr_t start, size_t bytes);
uint8_t *pin_bytes(const struct pin *pin, uintptr_t address, size_t bytes);
void pin_destroy(struct pin *pin);

/* page_pins.c, which needs no lock, and stands in for pins.c with SIM_PIN_PAGES */

void page_pins_start(void);
bool page_pin_create(void *start, size_t bytes);
void page_pin_destroy(void *start);
/* Returns false, having done nothing, if neither address is in such a pin. */
bool page_pins_move(uint8_t *dst, const uint8_t *src, size_t bytes);

/* region.c */

enum memory {
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_MANAGED,
    MEMORY_DEVICE,
    MEMORY_ARRAY,
};

enum origin {
    ORIGIN_ALLOCATED,
    ORIGIN_REGISTERED,
    ORIGIN_POOL,
    ORIGIN_MAPPED, /* by cuMemMap; belongs to no context */
};

struct region {
    struct region *prev, *next;
    CUdeviceptr address; /* for device memory, nothing that the host can dereference */
    size_t bytes;
    uint8_t *backing;
    struct pin *pin;         /* of a registration */
    CUdeviceptr reservation; /* of a mapping */
    size_t reservation_bytes;
    enum memory memory;
    enum origin origin;
    CUcontext context;
    CUdevice device;
    unsigned access; /* CUmemAccess_flags */
    bool sync_memops;
    uint32_t freed_in_stream; /* a pool block that this stream may have again at once */
    uint64_t freed_by_op;
};

void *reserve_addresses(size_t bytes, int protection);
struct region *region_add(struct region region);
CUresult region_allocate(enum memory memory, size_t bytes, struct region **out);
struct region *region_at(CUdeviceptr address);
struct region *region_overlapping(CUdeviceptr address, size_t bytes);
struct region *region_reusable(uint32_t stream_id, size_t bytes);
/* Where the bytes really are; NULL unless the GPU can reach all of them. */
uint8_t *region_bytes(CUdeviceptr address, size_t bytes);
void region_remove(struct region *region);
void regions_trim_pool(void);
void regions_drop(CUcontext context);

/* stream.c and event.c */

enum stream_kind {
    STREAM_LEGACY,
    STREAM_BLOCKING,
    STREAM_NON_BLOCKING,
};

struct CUstream_st {
    uint32_t id; /* 0 while the slot is free */
    CUcontext context;
    enum stream_kind kind;
    int priority;
    size_t bytes;      /* of device memory */
    const void *owner; /* the thread, for a per-thread default stream */
    struct CUgraph_st *capture;
};

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *out);
CUresult stream_find(CUstream handle, CUstream *out);
/* As stream_find, for queueing work: the legacy stream then collides with captures. */
CUresult stream_use(CUstream handle, CUstream *out);
CUstream stream_default(CUcontext context, bool per_thread);
void streams_leave_capture(const struct CUgraph_st *capture);
void streams_drop(CUcontext context);
void events_drop(CUcontext context);

/* queue.c */

struct copy_end {
    CUdeviceptr address;
    size_t pitch_bytes;
    size_t slice_bytes;
    enum memory memory;
    CUdevice device;
};

struct copy {
    struct copy_end dst, src;
    size_t width_bytes, height, depth;
};

struct op {
    struct op *prev, *next;
    uint64_t id;
    struct CUstream_st stream; /* by value: a stream may be destroyed with work pending */
    uint64_t after_id;         /* an op elsewhere that must end first */
    unsigned patience;         /* how many more chances to run it will let pass */
    const char *name;
    bool needs_sms;
    bool fills_gpu;
    bool running;
    enum {
        BY_DEVICE,
        BY_CALLER,
        BY_HOST_THREAD
    } runner;
    bool (*run)(struct op *op); /* false: not done, call again. NULL for a marker. */
    void *owned;                /* freed with the op */
    struct sim_activity activity;
    union {
        struct copy copy;
        struct {
            int which; /* enum kernel */
            struct kernel_args args;
        } kernel;
        struct {
            CUdeviceptr address;
            uint64_t value;
            size_t value_bytes;
            unsigned flags;
        } word;
        struct {
            CUhostFn function;
            CUstreamCallback callback;
            CUstream handle;
            void *data;
        } host;
    };
};

void start_thread(void *(*body)(void *), const char *name);
void queue_start(void);
/* Queues a copy of `op`. The result is valid until the lock is dropped or, for BY_CALLER, until
 * queue_finish. */
struct op *queue_add(CUstream stream, const struct op *op);
/* Queues or captures `op` in the stream that the program named. */
CUresult queue_submit(CUstream handle, const struct op *op);
/* Lets some work run, or none. */
void queue_step(void);
void queue_step_sometimes(void);
bool queue_is_pending(uint64_t id);
bool queue_stream_is_busy(CUstream stream);
bool queue_context_is_busy(CUcontext context);
void queue_wait_op(uint64_t id);
void queue_wait_turn(struct op *op);
void queue_wait_stream(CUstream stream);
void queue_wait_context(CUcontext context);
void queue_finish(struct op *op);
/* For work that touches memory which is not there. */
void op_fault(struct op *op);

/* capture.c */

/* `graph`, if given, is recorded anew. With `command_buffer` it is a capture for a graphics API,
 * which ends with a NULL `out`. */
CUresult capture_begin(CUstream handle, CUstreamCaptureMode mode, CUgraph graph,
                       CUgraph *command_buffer);
CUresult capture_end(CUstream handle, CUgraph *out);
CUresult capture_add(CUgraph capture, const struct op *op);
CUresult capture_invalidate(CUgraph capture, CUresult error);
bool capture_is_active(CUgraph capture);
/* Each of these returns an error, and invalidates the captures concerned, if the call is barred. */
CUresult capture_check_unsafe_call(void);
CUresult capture_check_legacy_use(CUcontext context);
CUresult capture_check_context_wait(CUcontext context);

/* copy.c */

enum copy_order {
    COPY_SYNC,
    COPY_ASYNC,
    COPY_STREAM_ORDER, /* of a batch: even pageable memory is touched late */
    COPY_READ_NOW,     /* of a batch: the source is read during the call */
};

/* An end's `memory` says what the caller declared: MEMORY_PAGEABLE stands for anything. */
CUresult copy_submit(struct copy copy, CUstream handle, enum copy_order order);

#endif
