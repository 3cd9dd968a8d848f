/*
 * One intercepted driver call. A HOOK names an entry point and says, in the fields of `struct
 * call`, what that call means; call.c does the rest. Runs on the program's threads, and keeps
 * errno.
 */
#ifndef SHIM_HOOK_CALL_H
#define SHIM_HOOK_CALL_H

#include "shim/copy/rewrite.h"
#include "shim/hook/entry_point.h"

struct call {
    /* What the hook says. */
    struct entry_point *entry;
    enum call_kind kind; /* none for a call that is not recorded */
    bool has_stream;
    bool is_per_thread; /* stream 0 means the thread's own default stream */
    CUstream handle;
    CUevent event;
    unsigned effects;
    const struct request *request;
    const struct batch_request *batch;
    bool is_async;
    bool is_passive;    /* can neither see nor disturb queued work */
    bool observes;      /* tells the host how far the work in its stream has come */
    bool shares_memory; /* gives the host or another process a view of the GPU's progress */
    void (*before)(struct call *call);
    void (*after)(struct call *call, CUresult result);
    void *subject; /* for `before` and `after` */
    size_t subject_bytes;
    CUdevice device;

    /* What call.c keeps. */
    bool is_outermost;
    bool is_watched;
    unsigned attempts;
    int saved_errno;
    bool is_considered;
    bool is_involved;
    int cancel_state;
    void *target;
    struct stream *stream;
    struct stream_mark mark;
    CUresult result;
    struct call_record record;
};

void call_begin(struct call *call);

/* Whether the real function is to be called now: not if the shim has done the work, and twice if
 * it ran out of device memory while we held some. */
bool call_goes_to_driver(struct call *call);

CUresult call_end(struct call *call);

#define HOOK(name, parameters, arguments, ...)                                                     \
    ENTRY_POINT(CUresult, name, parameters, false);                                                \
    CUresult name parameters                                                                       \
    {                                                                                              \
        struct call call = {.entry = &entry_##name, __VA_ARGS__};                                  \
                                                                                                   \
        for (call_begin(&call); call_goes_to_driver(&call);)                                       \
            call.result = ((__typeof__(name) *)call.target)arguments;                              \
        return call_end(&call);                                                                    \
    }

/* An entry point and its twin for per-thread default streams, whose name ends in `suffix`. */
#define HOOK_PAIR(name, suffix, parameters, arguments, ...)                                        \
    HOOK(name, parameters, arguments, __VA_ARGS__)                                                 \
    HOOK(name##suffix, parameters, arguments, .is_per_thread = true, __VA_ARGS__)

#define ON_STREAM(stream) .has_stream = true, .handle = (stream)

#endif
