/*
 * The enumerations that a trace stores. The numbers and names are a public interface: add rows,
 * never change one. Zero is in no list; it stands for "unknown" in memory and is stored as NULL.
 */
#ifndef SCHEMA_ENUMS_H
#define SCHEMA_ENUMS_H

#include <stddef.h>

/* clang-format off */
#define CALL_KINDS(X) \
    X(CALL_COPY, 1, "copy", "a copy of any kind") \
    X(CALL_KERNEL, 2, "kernel", "a kernel launch") \
    X(CALL_GRAPH, 3, "graph", "a graph launch") \
    X(CALL_MEMSET, 4, "memset", "a memset") \
    X(CALL_HOST_FUNCTION, 5, "host_function", "a host function or callback queued in a stream") \
    X(CALL_EVENT_RECORD, 6, "event_record", "an event recorded in a stream") \
    X(CALL_EVENT_WAIT, 7, "event_wait", "a stream told to wait for an event") \
    X(CALL_EXTERNAL_WAIT, 8, "external_wait", "a stream told to wait for a value or semaphore") \
    X(CALL_STREAM_SYNC, 9, "stream_sync", "the host waited for a stream") \
    X(CALL_EVENT_SYNC, 10, "event_sync", "the host waited for an event") \
    X(CALL_CONTEXT_SYNC, 11, "context_sync", "the host waited for the whole context") \
    X(CALL_FREE, 12, "free", "a release of memory, which may wait for the whole context")

#define DIRECTIONS(X) \
    X(DIRECTION_H2D, 1, "h2d", "host to device") \
    X(DIRECTION_D2H, 2, "d2h", "device to host") \
    X(DIRECTION_D2D, 3, "d2d", "within one device") \
    X(DIRECTION_H2H, 4, "h2h", "host to host") \
    X(DIRECTION_PEER, 5, "peer", "between two devices")

#define MEMORY_KINDS(X) \
    X(MEMORY_PAGEABLE, 1, "pageable", "ordinary host memory") \
    X(MEMORY_PINNED, 2, "pinned", "page-locked or registered host memory") \
    X(MEMORY_DEVICE, 3, "device", "device memory") \
    X(MEMORY_ARRAY, 4, "array", "a CUDA array") \
    X(MEMORY_MANAGED, 5, "managed", "unified memory")

#define STREAM_KINDS(X) \
    X(STREAM_LEGACY, 1, "legacy", "the legacy default stream") \
    X(STREAM_PER_THREAD, 2, "per_thread", "a thread's own default stream") \
    X(STREAM_BLOCKING, 3, "blocking", "a created stream, ordered against the legacy stream") \
    X(STREAM_NON_BLOCKING, 4, "non_blocking", "a created stream that ignores the legacy stream") \
    X(STREAM_PRIVATE, 5, "private", "one of the shim's own streams")

#define CHANNEL_TYPES(X) \
    X(CHANNEL_COMPUTE, 1, "compute", "a compute channel") \
    X(CHANNEL_COPY, 2, "copy", "an asynchronous copy channel") \
    X(CHANNEL_DECOMPRESS, 3, "decompress", "a decompression channel")

#define ROLES(X) \
    X(ROLE_PROGRAM, 1, "program", "a copy as the program issued it") \
    X(ROLE_CHUNK, 2, "chunk", "a part of a rewritten copy") \
    X(ROLE_COMMIT, 3, "commit", "overhead: landed bytes moved to their destination") \
    X(ROLE_SNAPSHOT, 4, "snapshot", "overhead: a deferred download's source set aside") \
    X(ROLE_VERIFY, 5, "verify", "overhead: a rewritten copy read back") \
    X(ROLE_MIGRATION, 6, "migration", "unified memory moved on demand")

#define ACTIONS(X) \
    X(ACTION_PASSED, 1, "passed", "handed to the driver unchanged") \
    X(ACTION_STAGED, 2, "staged", "sent in chunks through pinned memory") \
    X(ACTION_LANDED, 3, "landed", "staged, and sent while earlier work still ran") \
    X(ACTION_DEFERRED, 4, "deferred", "returned before the copy was done") \
    X(ACTION_IN_PLACE, 5, "in_place", "sent straight from or to its own pages, pinned in place")

#define REASONS(X) \
    X(REASON_MODE_OFF, 1, "mode_off", "the mode is off") \
    X(REASON_SMALL, 2, "small", "too small to gain") \
    X(REASON_PINNED, 3, "pinned", "the host memory is already pinned, wholly or in part") \
    X(REASON_MANAGED, 4, "managed", "one side is unified memory") \
    X(REASON_NOT_HOST_DEVICE, 5, "not_host_device", "not between the host and a device") \
    X(REASON_ARRAY, 6, "array", "one side is a CUDA array") \
    X(REASON_OTHER_CONTEXT, 7, "other_context", "the memory or stream is another context's") \
    X(REASON_CAPTURE, 8, "capture", "a stream is being captured into a graph") \
    X(REASON_INVALID, 9, "invalid", "the arguments are for the driver to judge") \
    X(REASON_DRIVER_ERROR, 10, "driver_error", "a driver call failed") \
    X(REASON_WARM_UP, 11, "warm_up", "too few bytes so far to earn back the set-up") \
    X(REASON_BUSY, 12, "busy", "all staging memory was in use") \
    X(REASON_NO_RESOURCES, 13, "no_resources", "pinned memory or a stream could not be had") \
    X(REASON_COHERENT_SYSTEM, 14, "coherent_system", "this GPU reads pageable memory directly") \
    X(REASON_BATCH_ORDER, 15, "batch_order", "the batch's source order or mix forbids it") \
    X(REASON_SHAPE, 16, "shape", "the pitched copy's shape would not gain") \
    X(REASON_FEW_CORES, 17, "few_cores", "too few usable cores to gain at this size") \
    X(REASON_PENDING_WRITER, 18, "pending_writer", "queued work might still write the source") \
    X(REASON_OTHER_KERNELS, 19, "other_kernels", "another stream's kernel might hold every SM") \
    X(REASON_NO_LANDING_MEMORY, 20, "no_landing_memory", "no device memory to land in") \
    X(REASON_EARLY_READ_OFF, 21, "early_read_off", "early reading is off or unsafe here") \
    X(REASON_VERIFY_FAILED, 22, "verify_failed", "the read-back differed; the driver redid it") \
    X(REASON_SHARED_MEMORY, 23, "shared_memory", "pinned or shared memory could show a lost wait") \
    X(REASON_HOST_WORK, 24, "host_work", "a host function, graph or the like could see a lost wait") \
    X(REASON_THREADS, 25, "threads", "another thread that uses CUDA could see a lost wait") \
    X(REASON_NO_USERFAULTFD, 26, "no_userfaultfd", "no userfaultfd; `doctor` says how to get it") \
    X(REASON_UNGUARDABLE, 27, "unguardable", "the destination's pages cannot be guarded") \
    X(REASON_READ_AT_ONCE, 28, "read_at_once", "this call's results are read at once") \
    X(REASON_TOO_LARGE, 29, "too_large", "larger than run-ahead can keep on the device") \
    X(REASON_UNKNOWN_CALL, 30, "unknown_call", "the program uses a CUDA call that the shim cannot follow") \
    X(REASON_PROTECTED_MEMORY, 31, "protected_memory", "the host memory faults, and the program handles that") \
    X(REASON_POSTED_RING_FULL, 32, "posted_ring_full", "earlier small uploads fill their pinned buffer") \
    X(REASON_TOO_MANY_COPIES, 33, "too_many_copies", "32 other copies were under way") \
    X(REASON_GUARD_LIMIT, 34, "guard_limit", "too many earlier downloads are still unread") \
    X(REASON_UNVERIFIABLE, 35, "unverifiable", "--verify would have to wait where the driver does not") \
    X(REASON_GREEN_CONTEXT, 36, "green_context", "the stream belongs to a green context") \
    X(REASON_NO_GAIN, 37, "no_gain", "such copies were measured to be no faster than the driver's") \
    X(REASON_DRIVER_CONTENDED, 38, "driver_contended", "other threads keep the driver's lock busy") \
    X(REASON_SHARED_GPU, 39, "shared_gpu", "commits had to wait for the GPU, as for another process") \
    X(REASON_MANY_MAPPINGS, 40, "many_mappings", "before Linux 6.11, so many mappings are slow to search") \
    X(REASON_IN_PLACE_NOT_ON, 41, "in_place_not_on", "reused, but only --in-place=on pins it here") \
    X(REASON_UNPINNABLE, 42, "unpinnable", "reused, but its pages cannot be watched or moved") \
    X(REASON_PAGES_CHANGE, 43, "pages_change", "reused, but its pages were freed, protected or forked") \
    X(REASON_PIN_LIMIT, 44, "pin_limit", "reused, but the memory or time for pinning is spent") \
    X(REASON_PIN_FAILED, 45, "pin_failed", "reused, but the driver did not pin it")

#define GAPS(X) \
    X(GAP_NO_CUPTI, 1, "no_cupti", "CUPTI could not be used: there are no GPU timings") \
    X(GAP_OTHER_PROFILER, 2, "other_profiler", "another profiler took CUPTI: GPU timings stop") \
    X(GAP_NO_LIBUNWIND, 3, "no_libunwind", "libunwind is missing: stacks come from glibc") \
    X(GAP_NO_STACKS, 4, "no_stacks", "there are no call stacks") \
    X(GAP_CALLS_DROPPED, 5, "calls_dropped", "host records were dropped: the writer fell behind") \
    X(GAP_ACTIVITY_DROPPED, 6, "activity_dropped", "GPU records were dropped") \
    X(GAP_UNTIMED, 7, "untimed", "GPU records came without valid times and were left out") \
    X(GAP_SIZE_CAP, 8, "size_cap", "the trace reached its size cap") \
    X(GAP_WRITE_FAILED, 9, "write_failed", "records could not be written") \
    X(GAP_WINDOW, 10, "window", "only a window of the run was recorded") \
    X(GAP_MENDED, 11, "mended", "values that were not valid JSON were mended") \
    X(GAP_CUT_SHORT, 12, "cut_short", "the end of the file is missing") \
    X(GAP_IMPOSSIBLE, 13, "impossible", "records that cannot be true were left out") \
    X(GAP_MERGED, 14, "merged", "several processes were merged and are read as one") \
    X(GAP_UNDER_SHIM, 15, "under_shim", "the profiler ran under the shim") \
    X(GAP_NO_PYTHON_FRAMES, 16, "no_python_frames", "this Python's frames cannot be read")

/* Each list, with the name of its C type and of its rows in enum_values. */
#define STORED_ENUMS(X) \
    X(call_kind, CALL_KINDS) X(direction, DIRECTIONS) X(memory_kind, MEMORY_KINDS) \
    X(stream_kind, STREAM_KINDS) X(channel_type, CHANNEL_TYPES) X(role, ROLES) \
    X(action, ACTIONS) X(reason, REASONS) X(gap, GAPS)

#define ENUM_CONSTANT(constant, value, name, meaning) constant = value,
#define ENUM_DECLARE(type, LIST) \
    enum type { type##_none = 0, LIST(ENUM_CONSTANT) type##_count }; \
    const char *type##_name(int value); \
    const char *type##_meaning(int value);
/* clang-format on */

/* Gives `enum direction`, direction_name() and direction_meaning(), and so on for each list.
 * Both functions answer "unknown" for a value outside the list. */
STORED_ENUMS(ENUM_DECLARE)

struct enum_row {
    int value;
    const char *name;
    const char *meaning;
};

struct enum_list {
    const char *name;
    const struct enum_row *rows;
    size_t count;
};

extern const struct enum_list enum_lists[];
extern const size_t enum_list_count;

#endif
