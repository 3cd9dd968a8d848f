/*
 * The page watcher: tells its subscribers when the program faults on, unmaps, discards or moves
 * pages that one of them has added or follows. It knows nothing of CUDA.
 *
 * A thread that waits for the watcher may hold any lock of the program's, malloc's and the driver's
 * included. So the holder of the watcher's lock takes no other lock, and touches neither the heap
 * nor the program's memory. Subscribers keep their own tables under the same lock.
 */
#ifndef SHIM_WATCH_WATCH_H
#define SHIM_WATCH_WATCH_H

#include "shim/watch/userfault.h"

struct watch_subscriber {
    /*
     * Runs for every event, on whichever thread has read it, with the lock held. It must not wait.
     * For a fault, returns whether the subscriber will supply the page; if none will, it gets
     * zeros.
     */
    bool (*on_event)(const struct watch_event *event);
    /* Optional, and run in the same way: changes to these followed pages are about to go unreported
     * for a moment, while they are being added. */
    void (*before_gap)(struct range range);
    bool needs_no_privilege; /* see userfault_is_privileged */
    struct watch_subscriber *next;
};

/* Starts the watcher on the first call. Returns false if userfaultfd or a thread cannot be had. */
bool watch_subscribe(struct watch_subscriber *subscriber);

/* For the child of a fork, in which nothing is registered. */
void watch_abandon(void);

/* Any thread. Signals are blocked in between: a handler might fault on a watched page. */
void watch_lock(void);
void watch_unlock(void);

/* Whether every change that has begun has been delivered. False also if none ever will be again.
 * It takes no lock, so that it costs one system call. */
bool watch_is_settled(void);

/* The rest needs the lock. */

/*
 * The kernel reports an unmapping only after the address is free, so another thread may have mapped
 * it again by then. Call this before looking up an address that the program has just passed in: it
 * delivers the events of every change that has begun.
 */
void watch_catch_up(void);

/*
 * A page is registered with the kernel while it has been added more often than removed. Its count
 * goes wherever it is moved, and ends when it is unmapped. Removing also wakes the threads that
 * are asleep in the range. Both take whole pages.
 */
bool watch_add(struct range range);
void watch_remove(struct range range);

/* Whether any page of the range is added. */
bool watch_any_added(struct range range);

/*
 * Followed pages report their changes but no faults, so the program cannot tell. There is no count:
 * a page is followed until it is unmapped or moved, or until no page of its stretch is needed.
 * Following splits a VMA unless it takes all of it, and mremap refuses a range that has been split.
 */
bool watch_follow(struct range range);
void watch_unfollow_unless(bool (*is_needed)(struct range stretch));

/* From the first to the last of the unbroken followed stretches that meet the range; or empty. */
struct range watch_followed_around(struct range range);

/*
 * Move added pages to another address for a while, and back from there; see remap.h. Where they are
 * followed, they stay so, and the events say that they are still the same pages. One thread at a
 * time calls each, and the lock is dropped during the move. The move back ends the pages' count.
 */
bool watch_move_aside(struct range home, uintptr_t aside);
bool watch_move_back(struct range home, uintptr_t aside);

/* Before pages that lie aside are given up, or a copy takes their place. */
void watch_report_replaced(struct range home);

/* Drops the lock until an event, watch_notify or watch_unlock, or for `limit_ns` (WAIT_FOREVER). */
void watch_wait(uint64_t limit_ns);
void watch_notify(void);

#endif
