#include "shim/copy/admit/step_back.h"

#include <pthread.h>

#include "shim/base/clock.h"
#include "shim/base/payoff.h"
#include "shim/base/settings.h"
#include "shim/copy/host/workers.h"

#define SIZE_CLASSES 5 /* under 1.5 MiB, 3, 6, 24 and the rest */

/* What a fast host's driver reaches, in bytes per ns. Staging that beats this needs no comparison.
 */
#define FAST_DRIVER_SPEED 10.0
#define FAST_DRIVER_FRESH_SPEED 4.0

/* The driver's time counts for this many times its length of staging. Then it must be taken anew.
 */
#define TRUST_FACTOR 32

/* Waking the workers is a small part of a larger copy. */
#define PACED_COPY_BYTES (3 * MIB)

/* Where every core is in use, a smaller copy is over before a worker gets one. */
#define CROWDED_COPY_BYTES (16 * MIB)

/* Copies of one direction, size and pace, between pages that fault or that do not. */
struct kind {
    struct payoff payoff;
    enum reason cause;
    double best_driver_speed; /* in bytes per ns, like the next two */
    double driver_speed;
    double staged_speed;
    int64_t trusted_ns; /* the staging for which driver_speed still counts */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kind kinds[2][2][2][SIZE_CLASSES];

static _Thread_local struct {
    struct kind *kind; /* NULL unless this thread's copy is being timed in the driver */
    size_t bytes;
    uint64_t start_ns;
} passed;

static struct kind *kind_of(const struct transfer *transfer)
{
    static const size_t bounds[SIZE_CLASSES - 1] = {1536 * KIB, 3 * MIB, 6 * MIB, 24 * MIB};
    size_t size = 0;

    while (size < SIZE_CLASSES - 1 && transfer->bytes >= bounds[size])
        size++;
    bool is_paced = transfer->follows_closely && transfer->bytes < PACED_COPY_BYTES;

    return &kinds[transfer->is_upload][transfer->is_fresh][is_paced][size];
}

/* Averages the times, so that a stall counts in full. */
static double blend(double speed, double sample)
{
    return speed > 0 ? 4 / (3 / speed + 1 / sample) : sample;
}

static uint64_t time_ns(size_t bytes, double speed)
{
    return (uint64_t)((double)bytes / speed);
}

static uint64_t expected_driver_ns(const struct kind *kind, const struct transfer *transfer)
{
    double fast = transfer->is_fresh ? FAST_DRIVER_FRESH_SPEED : FAST_DRIVER_SPEED;

    return time_ns(transfer->bytes,
                   kind->trusted_ns > 0 ? kind->driver_speed : MAX(fast, kind->best_driver_speed));
}

enum reason step_back_reason(const struct transfer *transfer)
{
    struct kind *kind = kind_of(transfer);

    if (!settings_allow_stepping_back())
        return reason_none;
    bool is_crowded = workers_are_crowded();

    if (is_crowded && transfer->bytes < CROWDED_COPY_BYTES)
        return REASON_FEW_CORES;
    pthread_mutex_lock(&lock);
    if (kind->cause == REASON_FEW_CORES && !is_crowded)
        *kind = (struct kind){0};
    enum reason reason =
        payoff_is_paused(&kind->payoff, clock_now_ns()) ? kind->cause : reason_none;

    pthread_mutex_unlock(&lock);
    return reason;
}

void step_back_note_staged(const struct transfer *transfer, uint64_t taken_ns, enum reason cause)
{
    struct kind *kind = kind_of(transfer);

    pthread_mutex_lock(&lock);
    payoff_add(&kind->payoff, taken_ns, expected_driver_ns(kind, transfer), clock_now_ns());
    kind->cause = cause;
    kind->staged_speed =
        blend(kind->staged_speed, (double)transfer->bytes / (double)(taken_ns + 1));
    kind->trusted_ns -= (int64_t)taken_ns;
    pthread_mutex_unlock(&lock);
}

void step_back_note_passed(const struct transfer *transfer, bool is_clear)
{
    struct kind *kind = kind_of(transfer);

    if (is_clear) {
        passed.kind = kind;
        passed.bytes = transfer->bytes;
        passed.start_ns = clock_now_ns();
        return;
    }
    pthread_mutex_lock(&lock);
    payoff_wait(&kind->payoff, expected_driver_ns(kind, transfer), 0);
    pthread_mutex_unlock(&lock);
}

void step_back_note_returned(bool succeeded)
{
    struct kind *kind = passed.kind;

    passed.kind = NULL;
    if (!kind || !succeeded)
        return;
    uint64_t taken_ns = clock_now_ns() - passed.start_ns + 1;

    workers_note_passed_copy();
    pthread_mutex_lock(&lock);
    kind->driver_speed = blend(kind->trusted_ns > 0 ? kind->driver_speed : 0,
                               (double)passed.bytes / (double)taken_ns);
    kind->best_driver_speed = MAX(kind->best_driver_speed, kind->driver_speed);
    uint64_t driver_ns = time_ns(passed.bytes, kind->driver_speed);
    uint64_t staged_ns = kind->staged_speed > 0 ? time_ns(passed.bytes, kind->staged_speed) : 0;

    kind->trusted_ns = (int64_t)(TRUST_FACTOR * taken_ns);
    payoff_wait(&kind->payoff, taken_ns, driver_ns - MIN(driver_ns, staged_ns));
    pthread_mutex_unlock(&lock);
}
