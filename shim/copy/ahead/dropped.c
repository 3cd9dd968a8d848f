#include "shim/copy/ahead/dropped.h"

#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/thread.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/order.h"

#define SUSPICIOUS_WAIT_NS (10 * SECOND_NS)
#define MAX_ORDERED_STREAMS 8

/* For this long a query lets new waits be dropped, each of which may keep it waiting longer. */
#define QUERY_PATIENCE_NS (500 * MILLISECOND_NS)

/* The lock is held across driver calls, but none that waits for the GPU. */
static struct {
    pthread_mutex_t lock;
    atomic_bool is_dropping; /* between dropped_begin and dropped_end */
    atomic_ulong serial;     /* of `stream`; 0 once the waits are over */
    atomic_int thread;
    atomic_uint waiters;
    struct stream stream;
    struct stream_mark mark;
    CUevent event;
    uint64_t ordered[MAX_ORDERED_STREAMS]; /* the streams that have been told to wait for it */
    unsigned ordered_count;
} last = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool dropped_any(void)
{
    return last.serial != 0;
}

int dropped_thread(void)
{
    return last.thread;
}

bool dropped_are_awaited(void)
{
    return last.waiters > 0;
}

/* Needs the lock. */
static bool ask_if_over(void)
{
    if (!last.serial)
        return true;
    CUstreamCaptureMode mode = driver_relax_capture();

    if (driver_event_is_over(last.event))
        last.serial = 0;
    driver_restore_capture(mode);
    return !last.serial;
}

void dropped_poll(void)
{
    if (!last.serial)
        return;
    pthread_mutex_lock(&last.lock);
    ask_if_over();
    pthread_mutex_unlock(&last.lock);
}

/* Needs the lock. Returns false if the driver could not be told. */
static bool order_on_device(struct stream *stream)
{
    bool is_ordered = !last.serial || last.serial == stream->serial;

    for (unsigned i = 0; i < MIN(last.ordered_count, MAX_ORDERED_STREAMS); i++)
        is_ordered |= last.ordered[i] == stream->serial;
    if (is_ordered || ask_if_over())
        return true;
    /* A stream that is being captured cannot wait for work outside its graph. */
    if (streams_capture_active() ||
        driver.cuStreamWaitEvent(stream->handle, last.event, 0) != CUDA_SUCCESS)
        return false;
    order_note_wait(last.event, stream);
    last.ordered[last.ordered_count++ % MAX_ORDERED_STREAMS] = stream->serial;
    return true;
}

void dropped_begin(void)
{
    pthread_mutex_lock(&last.lock);
    last.is_dropping = true;
}

bool dropped_end(struct stream *stream, CUevent *event)
{
    /* Another thread may have dropped a wait since this call began. */
    bool is_dropped =
        stream && order_on_device(stream) && driver_record_event(event, stream->handle);

    if (is_dropped) {
        last.stream = *stream;
        last.mark = order_new_mark();
        last.event = *event;
        last.ordered_count = 0;
        last.thread = thread_id();
        last.serial = stream->serial;
        order_note_record(*event, stream, last.mark);
    }
    last.is_dropping = false;
    pthread_mutex_unlock(&last.lock);
    return is_dropped;
}

void dropped_forget(CUevent event)
{
    pthread_mutex_lock(&last.lock);
    if (last.event == event)
        last.serial = 0;
    pthread_mutex_unlock(&last.lock);
}

bool dropped_make_up(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct backoff backoff = {0};

    if (!last.serial)
        return false;
    bool is_others = last.thread != thread_id();

    last.waiters++;
    for (dropped_poll(); last.serial; dropped_poll()) {
        backoff_pause(&backoff);
        if (is_others && clock_now_ns() - backoff.since_ns > SUSPICIOUS_WAIT_NS)
            log_once(&said,
                     "a CUDA call is waiting for a kernel that another thread has run ahead "
                     "of; if that kernel waits for this call, run with SLIPSTREAM_MODE=exact");
    }
    last.waiters--;
    return is_others && backoff.since_ns;
}

bool dropped_order_before(struct stream *stream)
{
    /*
     * A launch is counted in its stream and then reads `is_dropping`; a deferred copy sets that and
     * then looks for kernels. So a kernel is either seen or ordered behind the copy's commit.
     */
    if (!last.is_dropping && (!last.serial || last.serial == stream->serial))
        return false;
    pthread_mutex_lock(&last.lock);
    /* Another thread that may have nothing to do with the copy waits where that can be noticed. */
    bool is_related = last.thread == thread_id() || order_follows(stream, &last.stream, last.mark);
    bool is_ordered = is_related && order_on_device(stream);

    pthread_mutex_unlock(&last.lock);
    return !is_ordered && dropped_make_up();
}

void dropped_make_up_for_query(CUevent event, CUstream stream)
{
    if (!last.serial)
        return;
    CUstreamCaptureMode mode = driver_relax_capture();
    struct backoff backoff = {0};
    bool is_counted = false;

    for (dropped_poll(); last.serial; dropped_poll()) {
        if ((event ? driver.cuEventQuery(event) : driver.cuStreamQuery(stream)) !=
            CUDA_ERROR_NOT_READY)
            break;
        backoff_pause(&backoff);
        if (clock_now_ns() - backoff.since_ns > QUERY_PATIENCE_NS && !is_counted) {
            is_counted = true;
            last.waiters++;
        }
    }
    last.waiters -= is_counted;
    driver_restore_capture(mode);
}
