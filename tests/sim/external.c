/* Waiting for the world outside CUDA: words in memory, and semaphores, which are eventfds here. */
#include "tests/sim/entry.h"

#include <poll.h>

static bool run_value_wait(struct op *op)
{
    uint32_t *word = (uint32_t *)region_bytes(op->word.address, sizeof *word);
    if (!word) {
        op_fault(op);
        return true;
    }
    uint32_t found = __atomic_load_n(word, __ATOMIC_ACQUIRE), wanted = (uint32_t)op->word.value;
    if (op->word.flags == CU_STREAM_WAIT_VALUE_AND)
        return found & wanted;
    if (op->word.flags == CU_STREAM_WAIT_VALUE_EQ)
        return found == wanted;
    return (int32_t)(found - wanted) >= 0;
}

STREAM_ENTRY(cuStreamWaitValue32, _v2, _ptsz, 11070,
             (CUstream handle, CUdeviceptr address, cuuint32_t value, unsigned flags),
             (handle, address, value, flags))
{
    struct op op = {.name = "value wait",
                    .run = run_value_wait,
                    .word = {.address = address, .value = value, .flags = flags}};
    if (!region_bytes(address, sizeof value) || flags > CU_STREAM_WAIT_VALUE_AND)
        return CUDA_ERROR_INVALID_VALUE;
    return queue_submit(handle, &op);
}

static bool run_value_write(struct op *op)
{
    uint32_t *word = (uint32_t *)region_bytes(op->word.address, sizeof *word);
    if (word)
        __atomic_store_n(word, (uint32_t)op->word.value, __ATOMIC_RELEASE);
    else
        op_fault(op);
    return true;
}

STREAM_ENTRY(cuStreamWriteValue32, _v2, _ptsz, 11070,
             (CUstream handle, CUdeviceptr address, cuuint32_t value, unsigned flags),
             (handle, address, value, flags))
{
    struct op op = {.name = "value write",
                    .run = run_value_write,
                    .word = {.address = address, .value = value}};
    if (!region_bytes(address, sizeof value) || flags > 1)
        return CUDA_ERROR_INVALID_VALUE;
    return queue_submit(handle, &op);
}

struct CUextSemaphore_st {
    int file;
};

ENTRY(cuImportExternalSemaphore, , 10000, NEEDS_CONTEXT,
      (CUexternalSemaphore * out, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *source), (out, source))
{
    if (source->type != CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD)
        return CUDA_ERROR_NOT_SUPPORTED;
    *out = allocate(sizeof **out);
    (*out)->file = source->handle.fd;
    return CUDA_SUCCESS;
}

static bool run_semaphore_wait(struct op *op)
{
    return poll(&(struct pollfd){.fd = (int)op->word.value, .events = POLLIN}, 1, 0) == 1;
}

STREAM_ENTRY(cuWaitExternalSemaphoresAsync, , _ptsz, 10000,
             (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *how,
              unsigned count, CUstream handle),
             (semaphores, how, count, handle))
{
    if (!how || count != 1)
        return CUDA_ERROR_INVALID_VALUE;
    struct op op = {.name = "semaphore wait",
                    .run = run_semaphore_wait,
                    .word = {.value = (uint64_t)semaphores[0]->file}};
    return queue_submit(handle, &op);
}
