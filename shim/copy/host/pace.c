#include "shim/copy/host/pace.h"

#include <stdatomic.h>

#include "shim/base/bytes.h"
#include "shim/base/clock.h"

#define FAST_LINK_SPEED 55.0 /* PCIe 5 x16 */
#define MARGIN 1.15

/* A link that is shared may become free, and fewer workers would never show that. */
#define LINK_MEMORY_NS (200 * MILLISECOND_NS)

/* The calls and the first and last chunk take as long as this many bytes do on the link, so a small
 * copy gains little from the last few workers. */
#define OVERHEAD_BYTES (384 * KIB)

/* By direction, and the first also by whether the thread demotes; 0 until measured. */
static _Atomic double thread_speeds[2][2];
static _Atomic double link_speeds[2];
static atomic_ulong link_noted_ns[2];

static double link_speed(bool is_upload, uint64_t now_ns)
{
    uint64_t noted_ns = link_noted_ns[is_upload];

    return noted_ns && now_ns < noted_ns + LINK_MEMORY_NS ? link_speeds[is_upload]
                                                          : FAST_LINK_SPEED;
}

unsigned pace_helpers(const struct plan *plan, uint64_t now_ns)
{
    double thread_speed = thread_speeds[plan->is_upload][plan->demotes];
    double share = (double)plan->bytes / (double)(plan->bytes + OVERHEAD_BYTES);
    double wanted_speed =
        share * MIN(FAST_LINK_SPEED, MARGIN * link_speed(plan->is_upload, now_ns));

    if (plan->is_fresh || thread_speed * plan->helpers <= wanted_speed)
        return plan->helpers;
    return MAX(1, (unsigned)(wanted_speed / thread_speed)); /* the caller makes up the rest */
}

void pace_note_thread(const struct plan *plan, double speed)
{
    _Atomic double *known = &thread_speeds[plan->is_upload][plan->demotes];
    double before = *known;

    if (!plan->is_fresh)
        *known = before > 0 ? (3 * before + speed) / 4 : speed;
}

/* Falls slowly, since a run also looks slow when the thread that timed it lost its core. */
void pace_note_link(bool is_upload, double speed, uint64_t now_ns)
{
    link_speeds[is_upload] = MAX(speed, 0.8 * link_speed(is_upload, now_ns));
    link_noted_ns[is_upload] = now_ns;
}
