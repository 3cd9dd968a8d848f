#include "shim/copy/device/route.h"

#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/copy/device/commit.h"
#include "shim/copy/device/overlap.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pending.h"

/* About what an upload takes when it starts only after the earlier work. */
static uint64_t time_without_landing_ns(size_t bytes)
{
    const uint64_t bytes_per_ns = 30;

    return 100 * MICROSECOND_NS + bytes / bytes_per_ns;
}

/* On a GPU that is shared with another process, a commit waits for this one's next time slice. */
static void judge_commit(const struct route *route)
{
    uint64_t now_ns = clock_now_ns();

    if (settings_allow_stepping_back())
        payoff_add(&route->landing->payoff, now_ns - route->commit_start_ns,
                   time_without_landing_ns(route->landed_bytes), now_ns);
}

static enum reason claim_landing(struct route *route)
{
    struct landing *landing = &route->context->landing;
    size_t bytes = route->transfer->bytes;
    size_t room_bytes = ring_build_commit_stream(route->ring) ? landing_claim(landing, bytes) : 0;

    if (room_bytes == 0)
        return REASON_NO_LANDING_MEMORY;
    if (payoff_is_paused(&landing->payoff, clock_now_ns())) {
        payoff_wait(&landing->payoff, time_without_landing_ns(bytes), 0);
        landing_release(landing);
        return REASON_SHARED_GPU;
    }
    route->landing = landing;
    route->room_bytes = room_bytes;
    return reason_none;
}

static void leave_landing(struct route *route)
{
    if (route->is_committing)
        pending_release_launches(route->transfer->stream);
    if (route->landing)
        landing_release(route->landing);
    route->is_committing = false;
    route->landing = NULL;
}

static void abandon_landing(struct route *route, enum reason obstacle)
{
    route->resend_bytes = route->landed_bytes;
    route->landed_bytes = 0;
    route->obstacle = obstacle;
    leave_landing(route);
}

CUresult route_wait_until_clear(struct route *route)
{
    if (route->landing)
        landing_park(route->landing);
    CUresult result = driver.cuEventSynchronize(route->ring->marker);

    if (route->landing && !landing_resume(route->landing))
        abandon_landing(route, REASON_NO_LANDING_MEMORY);
    route->is_clear = result == CUDA_SUCCESS;
    route->transfer->clear_ns = clock_now_ns();
    return result;
}

static CUresult begin_commit(struct route *route)
{
    struct transfer *transfer = route->transfer;
    const struct stream *stream = &route->ring->commit_stream;

    streams_drained(transfer->stream, route->ring->before_marker);
    /* Streams share hardware queues, so a wait for the host could still delay the commit. */
    enum reason obstacle = host_write_obstacle(route->context);

    if (obstacle || !pending_hold_launches(transfer->stream)) {
        abandon_landing(route, obstacle ? obstacle : REASON_OTHER_KERNELS);
        return CUDA_SUCCESS;
    }
    route->is_committing = true;
    route->commit_start_ns = clock_now_ns();
    if (!commit_queue(transfer, stream, route->landing->start, route->landed_bytes,
                      &route->ring->marker))
        return CUDA_ERROR_UNKNOWN;
    pending_hold_until(transfer->stream, route->ring->marker);
    return CUDA_SUCCESS;
}

static CUresult advance_commit(struct route *route)
{
    bool is_over = route->landed_bytes == 0;
    CUresult result = CUDA_SUCCESS;

    if (!route->landing || !route->is_clear || route->ring->retired_up_to < route->landed_bytes)
        return CUDA_SUCCESS;
    if (route->is_committing)
        result = ring_poll_marker(route->ring, &is_over);
    else if (!is_over)
        result = begin_commit(route);
    if (is_over && route->is_committing)
        judge_commit(route);
    if (is_over)
        leave_landing(route);
    return result;
}

CUresult route_open(struct route *route)
{
    if (route->is_clear)
        return CUDA_SUCCESS;
    enum reason obstacle = early_read_obstacle(route->transfer, route->context);

    if (obstacle) {
        route->obstacle = obstacle;
        return route_wait_until_clear(route);
    }
    obstacle = landing_obstacle(route->transfer);
    route->obstacle = obstacle ? obstacle : claim_landing(route);
    return CUDA_SUCCESS;
}

void route_begin_pass(struct route *route)
{
    route->submitted_bytes = route->ring->retired_up_to = 0;
}

bool route_pass_is_over(const struct route *route, size_t bytes)
{
    return route->ring->retired_up_to >= bytes && route->is_clear && !route->landing;
}

CUresult route_advance(struct route *route)
{
    CUresult result = ring_retire(route->ring);

    if (result == CUDA_SUCCESS && !route->is_clear) {
        result = ring_poll_marker(route->ring, &route->is_clear);
        route->transfer->clear_ns = clock_now_ns();
    }
    return result == CUDA_SUCCESS ? advance_commit(route) : result;
}

size_t route_room(const struct route *route)
{
    return route->is_clear ? SIZE_MAX : route->room_bytes - route->submitted_bytes;
}

CUresult route_submit(struct route *route, size_t bytes, char *pinned)
{
    struct transfer *transfer = route->transfer;
    struct ring *ring = route->ring;
    struct shape target = transfer->device;

    if (!route->is_clear) {
        target = shape_linear(route->landing->start, route->room_bytes);
        route->landed_bytes += bytes;
    }
    CUresult result = ring_queue_dma(transfer, ROLE_CHUNK, &ring->stream, &target,
                                     route->submitted_bytes, bytes, pinned);

    route->submitted_bytes += bytes;
    if (result != CUDA_SUCCESS)
        return result;
    return ring_close_chunk(ring, ring->stream.handle, route->submitted_bytes);
}

void route_abort(struct route *route)
{
    if (!route->landing)
        return;
    /* The next owner must find nothing of ours still reading or writing it. */
    ring_quiesce(route->ring);
    if (route->is_committing)
        driver_wait_for_stream(route->ring->commit_stream.handle);
    leave_landing(route);
}
