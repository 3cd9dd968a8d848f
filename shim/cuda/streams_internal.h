/* The table that streams.c keeps for pending.c and order.c. For those three files only. */
#ifndef SHIM_CUDA_STREAMS_INTERNAL_H
#define SHIM_CUDA_STREAMS_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>

#include "shim/base/hash.h"
#include "shim/cuda/stream_facts.h"

#define EFFECT_COUNT 4
#define MAX_LINKS 32 /* cuDNN alone spreads a training step over more than a dozen streams */
#define HOLD_SLOTS 64
#define MAX_STREAM_QUERIES 64

struct stream_key {
    CUstream handle;   /* NULL for the entry that holds the work of a context's destroyed streams */
    CUcontext context; /* NULL for a created stream, whose handle is unique */
    uint64_t thread;   /* set for a per-thread stream */
};

/* A wait for the work that another stream had been given by some mark. */
struct link {
    uint64_t serial;
    uint64_t queued;
};

struct links {
    size_t count;
    struct link to[MAX_LINKS];
};

/* What a launch touches comes first. */
struct stream_entry {
    struct stream stream; /* first, so that a stream leads back to its entry */
    struct stream_key key;
    unsigned users;
    unsigned queueing[EFFECT_COUNT]; /* calls that are inside the driver now */
    bool capturing;
    bool retired;
    struct stream_entry *prev, *next; /* in `busy`, if prev is set */
    uint64_t latest[EFFECT_COUNT];    /* when such work was last queued; 0 once it is finished */
    struct links links;
    UT_hash_handle hh;
};

/* Keeps one device's launches back while a commit needs an SM. */
struct hold {
    bool is_held;
    unsigned pollers; /* launching threads that are asking the driver about `commit` */
    CUevent commit;   /* recorded behind the commit; NULL until that is queued */
};

struct stream_table {
    pthread_mutex_t lock;
    struct stream_entry *entries;
    struct stream_entry *last_entered; /* most calls name the same stream as the one before */
    struct stream_entry *busy;
    atomic_ulong queued; /* counts every piece of work with an effect */
    unsigned pauses;
    atomic_uint assumed_effects;
    atomic_uint captures;
    unsigned teardowns; /* while there are captures or teardowns, no stream is queried */
    unsigned borrowers; /* threads that are using handles which a teardown could destroy */
    struct hold holds[HOLD_SLOTS];
    pthread_cond_t changed; /* a pause is over, or the last borrower is done */
};

extern struct stream_table stream_table;

static inline struct hold *stream_table_hold(const struct stream *stream)
{
    return &stream_table.holds[(unsigned)stream->device % HOLD_SLOTS];
}

/* The rest needs the lock. */

bool stream_entry_has_effect(const struct stream_entry *entry, unsigned effects);

static inline bool stream_entry_is_linked(const struct stream_entry *entry,
                                          const struct stream *other, uint64_t queued)
{
    for (const struct link *link = entry->links.to; link < entry->links.to + entry->links.count;
         link++) {
        if (link->serial == other->serial)
            return link->queued >= queued;
    }
    return false;
}

/* Whether the calling thread could name the stream to the driver. */
bool stream_entry_is_reachable(const struct stream_entry *entry);

/*
 * Drops the lock, and asks the driver about each entry in turn: about all of them, or only up to
 * the first that is busy. Returns whether work with these effects is left in any.
 */
bool stream_entries_query(struct stream_entry **entries, size_t count, bool asks_all,
                          unsigned effects);

#endif
