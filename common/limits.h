/* The sizes and times by which the shim decides what to do with a copy. `predict` and the report's
 * advice go by the same ones. */
#ifndef COMMON_LIMITS_H
#define COMMON_LIMITS_H

#include <stddef.h>

/* What `auto` means for the least size, the warm-up and the threads. Setting up costs about as much
 * as staging the warm-up's bytes saves. */
#define AUTO_MIN_BYTES ((size_t)512 << 10)
#define AUTO_WARM_UP_BYTES ((size_t)64 << 20)
#define AUTO_MAX_THREADS 16

/* A copy of this size earns back the time that it takes to wake the workers, and a smaller one only
 * as part of a long burst. A longer pause between the starts of two copies ends a burst. */
#define LONE_COPY_BYTES ((size_t)1 << 20)
#define LONG_BURST_BYTES ((size_t)6 << 20)
#define BURST_GAP_NS 500000ULL

/* Between copies that come back to back, a worker waits this long before it sleeps. */
#define WORKER_SPIN_NS 60000ULL

/* The driver returns from an asynchronous pageable upload up to this size without waiting. */
#define NO_WAIT_UPLOAD_BYTES ((size_t)2 << 20)

/* A copy engine stays with one stream for as long as that has DMAs queued, and other streams'
 * copies wait. So a long copy lets its stream drain after this much. Changing streams would cost
 * less, but a second one could share a hardware queue with a stream that is waiting for this very
 * copy. */
#define MAX_DMA_RUN_BYTES ((size_t)20 << 20)
#define SHORT_DMA_RUN_BYTES ((size_t)8 << 20) /* once another thread has begun a copy beside it */

/* Below these, a call per row on the host or a DMA per slice costs more than it moves. */
#define MIN_ROW_BYTES 64
#define MIN_SLICE_BYTES ((size_t)64 << 10)

/* The pinned memory has four equal shares, called rings: one for small asynchronous uploads, and
 * these for other copies. The last of them is split up, so that more threads can copy at once. */
#define MAX_SPLIT_RINGS 8
#define RINGS_PER_CONTEXT 3

/* No more of the program's memory waits for deferred downloads, or lies unread after them. */
#define MAX_BYTES_ASIDE ((size_t)16 << 30)

/* No smaller buffer is pinned in place. The driver reads sources of a few pages with the CPU. */
#define IN_PLACE_MIN_BYTES ((size_t)128 << 10)

/* The ranks on a machine together pin at most one part in this many of the memory. */
#define IN_PLACE_MEMORY_SHARE 16

/* A buffer is pinned by this copy of it, an even number. By then the driver has lost more time on
 * it than the pin costs. */
static inline size_t in_place_copies(size_t bytes)
{
    return 8 + 2 * (((size_t)8 << 20) / bytes);
}

#endif
