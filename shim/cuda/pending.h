/*
 * Questions about the program's unfinished work. This is how the shim knows when a source may be
 * read early and when a commit is sure to get an SM. Any thread. Whatever cannot be known, for
 * want of memory or of an answer from the driver, counts as still running.
 */
#ifndef SHIM_CUDA_PENDING_H
#define SHIM_CUDA_PENDING_H

#include "shim/cuda/streams.h"

/* Whether work with any of these effects is unfinished, anywhere in the process. */
bool pending_any(unsigned effects);
bool pending_host_writer(void);

/* Whether a kernel that `own` does not wait for is unfinished on its device. It is enough that it
 * waits for an event behind the kernel. `own` must be entered. */
bool pending_other_kernels(const struct stream *own);

/*
 * Returns true if no kernel is unfinished on the stream's device. Other threads' launches there
 * then wait, so that a device-to-device copy queued now is sure of an SM. They go on once the
 * event given to pending_hold_until has passed, or at pending_release_launches.
 */
bool pending_hold_launches(const struct stream *own);
void pending_hold_until(const struct stream *own, CUevent commit);
void pending_release_launches(const struct stream *own);

enum pause_state {
    PAUSE_IDLE,     /* no kernel, host function or wait is unfinished on any device */
    PAUSE_BUSY,     /* one may be */
    PAUSE_UNSTABLE, /* a stream is being captured, or a context destroyed */
};

/*
 * Holds back every thread's launches, captures and teardowns, and waits at most `limit_ns` for the
 * running kernels. Call streams_resume whatever the answer; a thread that has been held for two
 * seconds goes on without it.
 */
enum pause_state streams_pause(uint64_t limit_ns);
void streams_resume(void);

#endif
