/* What a hook knows about the call that it intercepts. Whatever it leaves out is zero. */
#ifndef SHIM_HOOK_CALL_INFO_H
#define SHIM_HOOK_CALL_INFO_H

#include "shim/copy/dispatch.h"
#include "shim/cuda/kernels.h"
#include "shim/hook/functions.h"

struct call;

struct call_info {
    struct entry_point *entry;
    unsigned traits;
    bool is_per_thread; /* stream 0 means the thread's own default stream */
    bool shares_memory; /* SHARES_MEMORY, where only the arguments tell */
    CUstream handle;
    CUevent event;
    struct launch launch;
    CUdeviceptr target; /* the TARGET argument */
    const struct request *request;
    const struct batch_request *batch;
    void (*before)(struct call *call);
    void (*after)(struct call *call, CUresult result);
    void *subject; /* for `before` and `after` */
};

static inline enum call_kind call_info_kind(const struct call_info *info)
{
    return (enum call_kind)trait_value(info->traits, KIND_FIELD);
}

static inline bool call_info_is_async(const struct call_info *info)
{
    return trait_value(info->traits, STREAM_FIELD) != 0;
}

/* The stream's explicit handle. */
static inline CUstream call_info_stream(const struct call_info *info)
{
    CUstream by_default = info->is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;

    return info->handle ? info->handle : by_default;
}

/* The address that the call's work may still write after the call has returned, or 0. */
static inline CUdeviceptr call_info_target(const struct call_info *info)
{
    return info->request && call_info_is_async(info) ? info->request->to.shape.start : info->target;
}

#endif
