/* An upload through a ring: the workers fill the ring, and DMAs empty it. */
#include "shim/base/bytes.h"
#include "shim/copy/device/route.h"
#include "shim/copy/host/host_copy.h"
#include "shim/copy/strategy/staged.h"

struct upload {
    struct route route;
    struct host_copy host_copy;
};

static CUresult take_step(struct upload *upload)
{
    struct route *route = &upload->route;
    struct ring *ring = route->ring;
    struct host_copy *host_copy = &upload->host_copy;
    CUresult result = route_advance(route);

    if (result != CUDA_SUCCESS)
        return result;
    host_copy_allow(host_copy, ring->retired_up_to + host_copy->plan.ring_bytes);

    unsigned in_flight = ring_in_flight(ring);
    size_t room_bytes = route_room(route);
    size_t chunk_bytes = plan_upload_chunk(&host_copy->plan, route->submitted_bytes,
                                           piece_queue_moved(host_copy->queue), in_flight);

    /* Asked after the chunk is chosen, because a piece that faulted also counts as moved. */
    if (piece_queue_has_faulted(host_copy->queue))
        return CUDA_SUCCESS;
    if (room_bytes == 0 && in_flight == 0) {
        result = route_wait_until_clear(route);
    } else if (room_bytes > 0 && chunk_bytes > 0 && ring_has_room(ring)) {
        result = route_submit(route, MIN(chunk_bytes, room_bytes),
                              ring->memory + route->submitted_bytes % host_copy->plan.ring_bytes);
    } else {
        host_copy_idle(host_copy, true);
        return CUDA_SUCCESS;
    }
    host_copy->backoff.since_ns = 0;
    return result;
}

static enum reason send(struct upload *upload, size_t bytes)
{
    const struct transfer *transfer = upload->route.transfer;
    struct ring *ring = upload->route.ring;
    CUresult result = CUDA_SUCCESS;

    if (!host_copy_begin(&upload->host_copy, transfer->is_fresh ? PLAN_FRESH_UPLOAD : PLAN_UPLOAD,
                         &transfer->host, bytes, ring->memory, ring->bytes, 0))
        return REASON_TOO_MANY_COPIES;
    route_begin_pass(&upload->route);
    host_copy_allow(&upload->host_copy, upload->host_copy.plan.ring_bytes);
    while (result == CUDA_SUCCESS && !piece_queue_has_faulted(upload->host_copy.queue) &&
           !route_pass_is_over(&upload->route, bytes))
        result = take_step(upload);
    if (!host_copy_end(&upload->host_copy))
        return REASON_PROTECTED_MEMORY;
    return result == CUDA_SUCCESS ? reason_none : REASON_DRIVER_ERROR;
}

struct outcome staged_upload(struct transfer *transfer, struct context *context, struct ring *ring,
                             bool is_clear)
{
    struct upload upload = {
        .route = {.transfer = transfer, .context = context, .ring = ring, .is_clear = is_clear}};
    struct route *route = &upload.route;

    if (route_open(route) != CUDA_SUCCESS)
        return outcome_failed(REASON_DRIVER_ERROR);
    enum reason failure = send(&upload, transfer->bytes);

    if (!failure && route->resend_bytes > 0)
        failure = send(&upload, route->resend_bytes);
    if (failure) {
        route_abort(route);
        return outcome_failed(failure);
    }
    return outcome_done(route->landed_bytes ? ACTION_LANDED : ACTION_STAGED, route->obstacle);
}
