/*
 * What a copy does, and when. A DMA touches its two ends only as it executes. Pageable memory is
 * touched by the calling thread, and a page fault there holds up every other thread's calls.
 */
#include "tests/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An asynchronous pageable upload reads this much at once, and waits only if there is more. */
enum {
    EAGER_BYTES = 2 << 20
};

static size_t total_bytes(const struct copy *copy)
{
    return copy->width_bytes * copy->height * copy->depth;
}

static size_t span_bytes(const struct copy *copy, const struct copy_end *end)
{
    return (copy->depth - 1) * end->slice_bytes + (copy->height - 1) * end->pitch_bytes +
           copy->width_bytes;
}

static bool is_host(const struct copy_end *end)
{
    return end->memory == MEMORY_PAGEABLE || end->memory == MEMORY_PINNED;
}

static CUresult classify(const struct copy *copy, struct copy_end *end, unsigned access)
{
    const struct region *region = region_at(end->address);
    if (!region)
        return end->address && end->memory == MEMORY_PAGEABLE ? CUDA_SUCCESS
                                                              : CUDA_ERROR_INVALID_VALUE;
    end->memory = region->memory;
    end->device = region->device;
    bool allowed = (region->access & access) == access;
    return allowed && region_bytes(end->address, span_bytes(copy, end)) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_INVALID_VALUE;
}

static uint8_t *locate(const struct copy *copy, const struct copy_end *end)
{
    if (end->memory == MEMORY_PAGEABLE)
        return (uint8_t *)end->address;
    return region_bytes(end->address, span_bytes(copy, end));
}

/* Even if a small upload's source is pinned, the driver reads it with the CPU. */
static bool reaches_page_pins(const struct copy *copy)
{
    return settings.pins_pages && copy->src.memory != MEMORY_PAGEABLE &&
           copy->dst.memory != MEMORY_PAGEABLE &&
           (is_host(&copy->dst) || total_bytes(copy) > settings.cpu_read_bytes);
}

static void move_rows(const struct copy *copy, uint8_t *dst, const uint8_t *src)
{
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++) {
            uint8_t *to = dst + z * copy->dst.slice_bytes + y * copy->dst.pitch_bytes;
            const uint8_t *from = src + z * copy->src.slice_bytes + y * copy->src.pitch_bytes;
            if (!reaches_page_pins(copy) || !page_pins_move(to, from, copy->width_bytes))
                memmove(to, from, copy->width_bytes);
        }
}

static bool should_corrupt(const struct copy *copy)
{
    static uint64_t pinned_dmas;
    if (copy->src.memory != MEMORY_PINNED && copy->dst.memory != MEMORY_PINNED)
        return false;
    return ++pinned_dmas == settings.corrupt_dma;
}

static bool needs_more_time(const struct op *op)
{
    uint64_t elapsed_us = (now_ns() - op->activity.start_ns) / 1000;
    if (op->needs_sms)
        return elapsed_us < settings.time_slice_us;
    return settings.dma_mib_per_s &&
           elapsed_us < (total_bytes(&op->copy) * 1000000 >> 20) / settings.dma_mib_per_s;
}

static bool run_copy(struct op *op)
{
    const struct copy *copy = &op->copy;
    if (needs_more_time(op))
        return false;
    uint8_t *dst = locate(copy, &copy->dst), *src = locate(copy, &copy->src);
    if (!dst || !src) {
        op_fault(op);
        return true;
    }
    move_rows(copy, dst, src);
    if (should_corrupt(copy)) {
        fprintf(stderr, "sim: corrupted a DMA\n");
        dst[copy->width_bytes / 2] ^= 0x10;
    }
    return true;
}

static struct sim_activity describe(const struct copy *copy)
{
    static const CUpti_ActivityMemoryKind memory_kinds[] = {
        [MEMORY_PAGEABLE] = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
        [MEMORY_PINNED] = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        [MEMORY_MANAGED] = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
        [MEMORY_DEVICE] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        [MEMORY_ARRAY] = CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
    };
    /* By source, then destination: host, device, array. */
    static const CUpti_ActivityMemcpyKind copy_kinds[3][3] = {
        {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_HTOA},
        {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_DTOA},
        {CUPTI_ACTIVITY_MEMCPY_KIND_ATOH, CUPTI_ACTIVITY_MEMCPY_KIND_ATOD,
         CUPTI_ACTIVITY_MEMCPY_KIND_ATOA},
    };
    int from = !is_host(&copy->src) + (copy->src.memory == MEMORY_ARRAY);
    int to = !is_host(&copy->dst) + (copy->dst.memory == MEMORY_ARRAY);
    bool peer = from && to && copy->src.device != copy->dst.device;
    return (struct sim_activity){
        .kind = peer ? CUPTI_ACTIVITY_KIND_MEMCPY2 : CUPTI_ACTIVITY_KIND_MEMCPY,
        .bytes = total_bytes(copy),
        .copy_kind = peer ? CUPTI_ACTIVITY_MEMCPY_KIND_PTOP : copy_kinds[from][to],
        .src_kind = memory_kinds[copy->src.memory],
        .dst_kind = memory_kinds[copy->dst.memory],
    };
}

/* Needs no lock. */
static uint8_t *pack_source(struct copy copy)
{
    uint8_t *packed = allocate(total_bytes(&copy));
    copy.dst.pitch_bytes = copy.width_bytes;
    copy.dst.slice_bytes = copy.width_bytes * copy.height;
    move_rows(&copy, packed, (const uint8_t *)copy.src.address);
    return packed;
}

static CUresult read_now_send_later(struct CUstream_st stream, struct op *op)
{
    struct copy *copy = &op->copy;
    entry_touch_begin();
    op->owned = pack_source(*copy);
    entry_touch_end();
    copy->src.address = (uintptr_t)op->owned;
    copy->src.pitch_bytes = copy->width_bytes;
    copy->src.slice_bytes = copy->width_bytes * copy->height;
    queue_add(&stream, op);
    return CUDA_SUCCESS;
}

static CUresult copy_in_caller(struct CUstream_st stream, struct op *op, size_t eager_bytes)
{
    const struct copy *copy = &op->copy;
    uint8_t *head = NULL;
    if (eager_bytes) {
        entry_touch_begin();
        head = memcpy(allocate(eager_bytes), (const void *)copy->src.address, eager_bytes);
        entry_touch_end();
    }
    op->runner = BY_CALLER;
    op->owned = head;
    struct op *queued = queue_add(&stream, op);
    queue_wait_turn(queued);

    uint8_t *dst = locate(copy, &copy->dst), *src = locate(copy, &copy->src);
    if (!dst || !src) {
        op_fault(queued);
    } else if (!stream.context->error) {
        entry_touch_begin();
        move_rows(copy, dst, src);
        if (head)
            memcpy(dst, head, eager_bytes);
        entry_touch_end();
    }
    queue_finish(queued);
    return stream.context->error;
}

static CUresult queue_copy(CUstream stream, struct op *op, enum copy_order order)
{
    const struct copy *copy = &op->copy;
    bool pageable_source = copy->src.memory == MEMORY_PAGEABLE;
    bool pageable = pageable_source || copy->dst.memory == MEMORY_PAGEABLE;
    bool eager = order == COPY_ASYNC && pageable_source && !is_host(&copy->dst);

    if ((eager && total_bytes(copy) <= EAGER_BYTES) || (order == COPY_READ_NOW && pageable_source))
        return read_now_send_later(*stream, op);
    if (pageable && (order == COPY_SYNC || order == COPY_ASYNC))
        return copy_in_caller(*stream, op,
                              eager && copy->width_bytes > EAGER_BYTES ? EAGER_BYTES : 0);

    CUcontext context = stream->context;
    uint64_t id = queue_add(stream, op)->id;
    bool on_device = copy->src.memory >= MEMORY_DEVICE && copy->dst.memory >= MEMORY_DEVICE;
    if (order == COPY_READ_NOW || (order == COPY_SYNC && !on_device))
        queue_wait_op(id);
    return context->error;
}

CUresult copy_submit(struct copy copy, CUstream handle, enum copy_order order)
{
    CUstream stream;
    CUresult result = stream_use(handle, &stream);
    if (result || !total_bytes(&copy))
        return result;
    if ((result = classify(&copy, &copy.dst, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)) ||
        (result = classify(&copy, &copy.src, CU_MEM_ACCESS_FLAGS_PROT_READ)))
        return result;

    struct op op = {.name = "copy", .run = run_copy, .activity = describe(&copy), .copy = copy};
    op.needs_sms = op.activity.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
    if (!stream->capture)
        return queue_copy(stream, &op, order);
    if (order != COPY_ASYNC)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return capture_add(stream->capture, &op);
}
