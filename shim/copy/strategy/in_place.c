#include "shim/copy/strategy/in_place.h"

#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/admit/step_back.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/device/copiers.h"
#include "shim/copy/device/overlap.h"
#include "shim/copy/device/route.h"
#include "shim/copy/inplace/alias.h"
#include "shim/copy/inplace/pin_check.h"
#include "shim/copy/inplace/policy.h"
#include "shim/copy/transfer/layout.h"
#include "shim/cuda/driver.h"
#include "shim/trace/trace.h"

/* One runs and one waits, so the link is never idle. */
#define CHUNKS_IN_FLIGHT 2
/* Once another thread has begun a copy, they go one at a time. No ring has to be filled or emptied
 * here, so that copy would otherwise wait longer than beside a staged one. */
#define SHARED_CHUNK_BYTES (4 * MIB)
#define LINK_BYTES_PER_NS 40

struct copy {
    struct route route; /* a download has one too, for its ring and its count of bytes */
    struct buffer *buffer;
};

/* The driver may move a short run with the CPU, so that gets the program's own address. */
static char *chunk_address(const struct copy *copy, size_t offset, size_t bytes)
{
    const struct pin *pin = &copy->buffer->pin;
    uintptr_t start = pin->buffer.start + offset;

    return (char *)(bytes < IN_PLACE_MIN_BYTES ? start : pin_alias_of(pin, start));
}

static CUresult send_pass(struct copy *copy, size_t bytes)
{
    struct route *route = &copy->route;
    struct backoff backoff = {0};
    CUresult result = CUDA_SUCCESS;

    route_begin_pass(route);
    while (result == CUDA_SUCCESS && !route_pass_is_over(route, bytes)) {
        size_t offset = route->submitted_bytes;
        size_t chunk_bytes =
            offset < bytes ? layout_dma_bytes(copy->buffer->pin.buffer, offset, bytes) : 0;
        unsigned in_flight = ring_in_flight(route->ring);
        bool is_shared = copiers_latest_is_another();

        if (is_shared && chunk_bytes >= SHARED_CHUNK_BYTES + IN_PLACE_MIN_BYTES)
            chunk_bytes = SHARED_CHUNK_BYTES;
        chunk_bytes = MIN(chunk_bytes, route_room(route));
        if (chunk_bytes > 0 && in_flight < (is_shared ? 1 : CHUNKS_IN_FLIGHT) &&
            ring_has_room(route->ring)) {
            result = route_submit(route, chunk_bytes, chunk_address(copy, offset, chunk_bytes));
            continue;
        }
        if (in_flight > 0)
            result = ring_await_chunk(route->ring);
        else if (!route->is_clear)
            result = route_wait_until_clear(route);
        else
            backoff_pause(&backoff);
        if (result == CUDA_SUCCESS)
            result = route_advance(route);
    }
    return result;
}

static CUresult send_in_own_stream(struct copy *copy)
{
    struct route *route = &copy->route;
    CUresult result = send_pass(copy, route->transfer->bytes);

    if (result == CUDA_SUCCESS && route->resend_bytes > 0)
        result = send_pass(copy, route->resend_bytes);
    if (result != CUDA_SUCCESS)
        ring_quiesce(route->ring);
    return result;
}

/* One call, which saves an upload the microsecond of an event. A download gains nothing by it. */
static CUresult send_by_blocking_upload(struct transfer *transfer, const char *pinned)
{
    trace_attribute(transfer->call_id, ROLE_CHUNK, transfer->stream->id);
    CUresult result = driver.cuMemcpyHtoD_v2(transfer->device.start, pinned, transfer->bytes);

    trace_attribute(0, role_none, 0);
    transfer->chunks++;
    return result;
}

/* As the program would do it with pinned memory. */
static CUresult send_in_program_stream(struct copy *copy)
{
    struct transfer *transfer = copy->route.transfer;
    struct ring *ring = copy->route.ring;
    char *pinned = chunk_address(copy, 0, transfer->bytes);

    ring->before_marker = streams_mark();
    if (transfer->is_upload && transfer->stream->kind == STREAM_LEGACY)
        return send_by_blocking_upload(transfer, pinned);
    CUresult result = ring_queue_dma(transfer, ROLE_CHUNK, transfer->stream, &transfer->device, 0,
                                     transfer->bytes, pinned);

    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuEventRecord(ring->marker, transfer->stream->handle);
    if (result == CUDA_SUCCESS)
        result = driver.cuEventSynchronize(ring->marker);
    if (result != CUDA_SUCCESS)
        driver_wait_for_stream(transfer->stream->handle);
    return result;
}

/* The buffer is checked before the earlier work is done, which must therefore leave it alone. */
static bool may_use_program_stream(const struct copy *copy)
{
    const struct transfer *transfer = copy->route.transfer;
    bool may_land =
        transfer->is_upload && transfer->bytes > NO_WAIT_UPLOAD_BYTES && streams_have_work;

    return copy->buffer->is_pinned && transfer->may_wait && !may_land && !transfer->is_clear &&
           layout_dma_bytes(copy->buffer->pin.buffer, 0, transfer->bytes) == transfer->bytes &&
           settings.early_read && !host_write_obstacle(copy->route.context);
}

/* Returns a status of done once the chunks may be submitted. */
static struct outcome open_route(struct copy *copy)
{
    struct route *route = &copy->route;
    struct transfer *transfer = route->transfer;
    CUresult result = CUDA_SUCCESS;

    route->is_clear = transfer->is_clear;
    if (!route->is_clear)
        result = ring_place_marker(route->ring, transfer->stream, &route->is_clear);
    if (result == CUDA_SUCCESS && !route->is_clear && !transfer->may_wait)
        return outcome_declined(reason_none);
    /* Pages are moved only while the copy is under way, when the program must leave them mapped. */
    if (result == CUDA_SUCCESS && !route->is_clear)
        result = transfer->is_upload && copy->buffer->is_pinned ? route_open(route)
                                                                : route_wait_until_clear(route);
    if (result != CUDA_SUCCESS)
        return outcome_failed(REASON_DRIVER_ERROR);
    if (!copy->buffer->is_pinned &&
        !policy_pin(copy->buffer, transfer, route->context, route->ring))
        return outcome_declined(reason_none);
    return outcome_done(ACTION_IN_PLACE, reason_none);
}

static struct outcome carry_out(struct copy *copy)
{
    struct transfer *transfer = copy->route.transfer;
    struct buffer *buffer = copy->buffer;
    bool uses_program_stream = may_use_program_stream(copy);
    bool was_pinned = buffer->is_pinned;

    if (!uses_program_stream) {
        struct outcome opened = open_route(copy);

        if (opened.status != OUTCOME_DONE)
            return opened;
    }
    if (!uses_program_stream && copy->route.is_clear && !transfer->is_clear)
        streams_drained(transfer->stream, copy->route.ring->before_marker);
    if (!pin_check_usable(buffer, transfer->bytes, !transfer->is_upload))
        return outcome_declined(reason_none);
    if (transfer->is_upload)
        alias_fill_edges(&buffer->pin, transfer->bytes);
    if ((uses_program_stream ? send_in_program_stream(copy) : send_in_own_stream(copy)) !=
        CUDA_SUCCESS)
        return outcome_failed(REASON_DRIVER_ERROR);
    if (buffer->is_lost)
        return outcome_failed(REASON_PAGES_CHANGE);
    if (!transfer->is_upload)
        alias_empty_edges(&buffer->pin, transfer->bytes);
    if (!transfer->is_clear)
        streams_drained(transfer->stream, copy->route.ring->before_marker);
    policy_note_use(buffer, transfer);
    /* Where the driver's lock is contended, its one call beats our many. Copies that did not stall
     * count too, since they are what a step back would give up. */
    if (was_pinned && !transfer->is_small)
        step_back_note_staged(transfer, transfer->stalled_ns + transfer->bytes / LINK_BYTES_PER_NS);
    return outcome_done(ACTION_IN_PLACE, copy->route.obstacle);
}

static struct outcome run(struct transfer *transfer, struct context *context)
{
    struct outcome outcome = outcome_declined(reason_none);
    struct copy copy = {.route = {.transfer = transfer, .context = context}};

    if (!policy_is_due(transfer))
        return outcome;
    /* Run-ahead may still be filling the buffer, or a neighbour on its first or last page. */
    if (guard_any_unfilled())
        guard_wait_until_filled(shape_range(&transfer->host));
    copy.buffer = policy_hold(transfer, context);
    if (!copy.buffer)
        return outcome;
    copy.route.ring = context_hold_bare_ring(context);
    if (copy.route.ring) {
        outcome = carry_out(&copy);
        route_abort(&copy.route);
        ring_release(copy.route.ring, outcome.reason);
    }
    buffers_release(copy.buffer);
    return outcome;
}

const struct strategy in_place_strategy = {.run = run, .takes_small = policy_is_due};
