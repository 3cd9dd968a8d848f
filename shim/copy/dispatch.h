/*
 * The copy engine, as the hooks see it: admits a copy, tries the strategies, and says in the call's
 * record what happened and why. Any thread of the program's may call in. Both functions return true
 * when the copy is done; otherwise the driver must be given the original call.
 */
#ifndef SHIM_COPY_DISPATCH_H
#define SHIM_COPY_DISPATCH_H

#include "shim/copy/admit/gain.h"
#include "shim/trace/records.h"

/* Once, after the settings are loaded. Takes only the counters' memory and one idle thread. */
void dispatch_start(struct core_limits cores);

/* `size_refusal` is gain_judge_size's answer. `stream` is NULL if the driver does not know it. */
bool dispatch_copy(const struct request *request, enum reason size_refusal, struct stream *stream,
                   struct call_record *call);
bool dispatch_batch(const struct batch_request *batch, struct stream *stream,
                    struct call_record *call);

/* The driver has returned from a call that one of these left to it. */
void dispatch_driver_returned(bool succeeded);

/* For a stream synchronization directly behind a copy. Returns true if it need not wait. */
bool dispatch_wait(struct stream *stream);

#endif
