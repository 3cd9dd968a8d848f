#include "shim/copy/staging.h"

#include "shim/base/bytes.h"
#include "shim/base/pages.h"
#include "shim/copy/crew.h"
#include "shim/copy/tune.h"

/* With this many workers, one more pair of hands adds less than a late submission loses. */
#define ENOUGH_WORKERS TUNE(11, 6)

static mover choose_mover(bool into_ring)
{
    unsigned choice = into_ring ? TUNE(12, 2) : TUNE(13, 2);

    return choice == 1 ? move_cached : move_streaming_routines()[choice - 2];
}

bool staging_begin(struct staging *staging, const struct shape *host, size_t bytes, char *ring,
                   size_t ring_bytes, size_t ring_offset, bool into_ring)
{
    struct job_spec spec = {
        .plan = plan_make(bytes, ring_bytes, crew_available()),
        .host = *host,
        .ring = ring,
        .ring_offset = ring_offset,
        .into_ring = into_ring,
        .move = choose_mover(into_ring),
        .touch_first =
            !into_ring && shape_is_linear(host) && pages_untouched((char *)host->start, bytes),
    };

    *staging = (struct staging){.job = job_begin(&spec), .plan = spec.plan};
    return staging->job != NULL;
}

void staging_allow(struct staging *staging, size_t bytes)
{
    if (job_allow(staging->job, bytes)) {
        crew_rouse(staging->plan.helpers);
        staging->backoff.since_ns = 0;
    }
}

void staging_allow_touch(struct staging *staging, size_t bytes)
{
    if (job_allow_touch(staging->job, bytes))
        crew_rouse(staging->plan.helpers);
}

void staging_idle(struct staging *staging, bool link_needs_caller)
{
    if ((!link_needs_caller || crew_running() < ENOUGH_WORKERS) && job_help(staging->job))
        staging->backoff.since_ns = 0;
    else
        backoff_pause(&staging->backoff);
}

void staging_finish(struct staging *staging)
{
    while (job_moved(staging->job) < staging->plan.bytes) {
        staging_allow(staging, staging->plan.bytes);
        staging_idle(staging, false);
    }
    job_end(staging->job);
}
