/*
 * Counts the copies that start at each host address, to find the buffers that a program reuses.
 * Any thread, with no lock: a race costs a wrong count, and nothing here is trusted for more.
 */
#ifndef SHIM_COPY_INPLACE_REUSE_H
#define SHIM_COPY_INPLACE_REUSE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "shim/copy/transfer/request.h"

struct buffer;

struct reuse {
    atomic_uintptr_t start;
    struct buffer *_Atomic buffer; /* once it is watched */
    atomic_uint copies;            /* since the last step or setback */
    atomic_uint due_copies;        /* with so many, the next step is due */
    _Atomic enum reason refusal;   /* of the last setback */
};

/* No smaller copy is counted; SIZE_MAX while none is. */
extern size_t reuse_least_bytes;

/* Begins to count. With OPTION_AUTO, the copies that make a step due depend on the size. */
void reuse_start(size_t least_bytes, uint64_t due_copies);

enum reason reuse_count_request(const struct request *request);

/* For the hooks' fast path; call it once for each copy. Returns reason_none if its buffer is due
 * for a step or is pinned, else why it was not pinned, or else REASON_SMALL. */
static inline enum reason reuse_count(const struct request *request)
{
    return shape_bytes(&request->from.shape) < reuse_least_bytes ? REASON_SMALL
                                                                 : reuse_count_request(request);
}

/* The row of a copy that has been counted, or NULL. */
struct reuse *reuse_find(uintptr_t start, size_t bytes);

static inline bool reuse_is_due(const struct reuse *reuse)
{
    return reuse->copies >= reuse->due_copies;
}

/* Starts the count again. After a setback the next step takes twice as many copies as the last; a
 * pin that has earned its cost ends that. */
void reuse_restart(struct reuse *reuse);
void reuse_set_back(struct reuse *reuse, enum reason refusal);
void reuse_forgive(struct reuse *reuse, size_t bytes);

/* At a fork: copies on either side of one could not have shared a pin. */
void reuse_restart_all(void);

#endif
