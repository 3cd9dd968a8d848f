/* What a hook says about the call that it intercepts. Whatever it leaves out is zero. */
#ifndef SHIM_HOOK_MEANING_H
#define SHIM_HOOK_MEANING_H

#include "shim/copy/rewrite.h"
#include "shim/hook/entry_point.h"

struct call;

struct meaning {
    struct entry_point *entry;
    enum call_kind kind; /* none for a call that is not recorded */
    unsigned effects;
    CUstream handle;
    CUevent event;
    const struct request *request;
    const struct batch_request *batch;
    void (*before)(struct call *call);
    void (*after)(struct call *call, CUresult result);
    void *subject; /* for `before` and `after` */
    size_t subject_bytes;
    CUdevice device;
    bool has_stream;
    bool is_per_thread; /* stream 0 means the thread's own default stream */
    bool is_async;
    bool is_passive;    /* can neither see nor disturb queued work */
    bool observes;      /* tells the host how far the work in its stream has come */
    bool shares_memory; /* gives the host or another process a view of the GPU's progress */
};

#define ON_STREAM(stream) .has_stream = true, .handle = (stream)

#endif
