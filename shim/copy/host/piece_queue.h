/*
 * The pieces of one copy, to be moved between the program's memory and a ring. One thread owns a
 * queue and says how far it may go; any thread may claim a piece and move it. A piece is claimed
 * only when it can be moved at once, so whoever helps never waits.
 */
#ifndef SHIM_COPY_HOST_PIECE_QUEUE_H
#define SHIM_COPY_HOST_PIECE_QUEUE_H

#include <stdbool.h>

#include "shim/copy/host/move.h"
#include "shim/copy/host/plan.h"
#include "shim/copy/transfer/shape.h"

struct piece_queue;

struct piece_spec {
    struct plan plan;
    struct shape host;
    char *ring;
    size_t ring_offset; /* where byte 0 lies in the ring */
    mover move;
    bool may_fault; /* a fault would run the program's handler, so the kernel moves the bytes */
    uint64_t key_rights; /* the owner's, under which every thread moves them */
};

/* For the owner. piece_queue_begin returns NULL when too many copies are under way. */
struct piece_queue *piece_queue_begin(const struct piece_spec *spec);

/* Lets the first `bytes` be moved, or faulted in. Both return whether that added work. */
bool piece_queue_allow(struct piece_queue *queue, size_t bytes);
bool piece_queue_allow_prefault(struct piece_queue *queue, size_t bytes);

/* How many bytes from the start have been moved. */
size_t piece_queue_moved(struct piece_queue *queue);

/* The speed of one thread, in bytes per ns, from a few of the pieces so far; or 0. */
double piece_queue_thread_speed(const struct piece_queue *queue);

/* Whether a piece could not be moved without a fault. Such a piece still counts as moved. */
bool piece_queue_has_faulted(const struct piece_queue *queue);

/* Withdraws what is unclaimed and waits for the rest. No thread touches either side after it.
 * Returns false if a piece has faulted. */
bool piece_queue_end(struct piece_queue *queue);

/* For any thread: does one piece of this queue. Returns false if there was none. */
bool piece_queue_help(struct piece_queue *queue);

enum help {
    HELP_NONE,    /* no copy is under way that this worker may join */
    HELP_NO_MORE, /* one is, but all its pieces are claimed */
    HELP_LATER,   /* one will have more pieces */
    HELP_GIVEN,
};

/* For a worker: does one piece of any queue. A `turn` that counts up serves them all alike. */
enum help piece_queue_help_any(unsigned worker, unsigned turn);

/* For a worker that goes to sleep: lets another take its place. */
void piece_queue_leave_all(unsigned worker);

#endif
