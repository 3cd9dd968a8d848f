#include "shim/copy/plan.h"

#include "shim/base/bytes.h"
#include "shim/copy/tune.h"

struct plan plan_make(size_t bytes, size_t ring_bytes, unsigned workers)
{
    ring_bytes = MIN(ring_bytes, (size_t)TUNE(0, 1 << 20) * KIB);
    struct plan plan = {.bytes = bytes, .ring_bytes = ring_bytes};
    size_t most_piece_bytes = MIN(TUNE(1, 256) * KIB, ring_bytes / 16);
    size_t least_piece_bytes = MIN(TUNE(2, 32) * KIB, most_piece_bytes);

    plan.piece_bytes =
        clamp(power_of_two_below(bytes / TUNE(3, 256) + 1), least_piece_bytes, most_piece_bytes);
    plan.piece_bytes = MAX(plan.piece_bytes, ring_bytes / MAX_RING_PIECES);
    plan.max_chunk_bytes = ring_bytes / TUNE(4, 4);
    plan.min_chunk_bytes = clamp(TUNE(5, 256) * KIB, plan.piece_bytes, plan.max_chunk_bytes);
    plan.helpers = (unsigned)MIN(MIN(workers, TUNE(6, 99)), bytes / plan.piece_bytes / 2);
    return plan;
}

static size_t to_ring_end(const struct plan *plan, size_t offset)
{
    return plan->ring_bytes - offset % plan->ring_bytes;
}

/*
 * Self-clocking: whatever is ready goes as soon as the link is about to run dry. Chunks grow large
 * while the link is the bottleneck and stay small while the cores are, so the tail is short.
 */
size_t plan_upload_chunk(const struct plan *plan, size_t submitted, size_t ready,
                         unsigned in_flight)
{
    size_t most =
        MIN(MIN(plan->max_chunk_bytes, plan->bytes - submitted), to_ring_end(plan, submitted));
    size_t run = ready - submitted;

    if (run >= most)
        return most;
    return in_flight < TUNE(7, 2) && run >= plan->min_chunk_bytes ? run : 0;
}

/*
 * Chunks grow at the start, so that the workers begin early, and shrink towards the end, so that
 * little is left to move when the last one arrives.
 */
size_t plan_download_chunk(const struct plan *plan, size_t submitted, size_t emptied)
{
    size_t left = plan->bytes - submitted;
    size_t wanted = MIN(submitted * 2 + plan->bytes / TUNE(8, 8), left * TUNE(9, 50) / 100);
    size_t chunk =
        clamp(round_down(wanted, plan->piece_bytes), plan->min_chunk_bytes, plan->max_chunk_bytes);

    if (left < chunk + plan->min_chunk_bytes / 2)
        chunk = left;
    chunk = MIN(chunk, to_ring_end(plan, submitted));
    return submitted + chunk - emptied <= plan->ring_bytes ? chunk : 0;
}
