/*
 * The requests to the process's one userfaultfd. In a registered range, an access to a missing page
 * sleeps until the page is supplied or the range is unregistered. Any thread; nothing here touches
 * the heap. Subscribers register through watch.h, which counts.
 */
#ifndef SHIM_WATCH_USERFAULT_H
#define SHIM_WATCH_USERFAULT_H

#include "shim/base/range.h"

enum watch_event_kind {
    WATCH_FAULT,     /* a thread is asleep on this missing page */
    WATCH_UNMAPPED,  /* munmap, or a new mapping on top; the kernel has ended the registration */
    WATCH_DISCARDED, /* MADV_DONTNEED or the like; the range stays registered */
    WATCH_MOVED,     /* mremap; the new place is registered too. WATCH_UNMAPPED usually follows */
    WATCH_REPLACED,  /* not the kernel's: see watch_report_replaced */
};

/* The thread that caused it sleeps at least until it has been read. */
struct watch_event {
    enum watch_event_kind kind;
    struct range range;
    uintptr_t moved_to;
    bool keeps_pages; /* it comes from watch_move_aside or watch_move_back */
};

bool userfault_start(void);
void userfault_close(void);
bool userfault_is_open(void);

/* Whether a system call sleeps on a missing page too. If not, it fails with EFAULT. */
bool userfault_is_privileged(void);

/* Each replaces the other, but a newer kernel (7.3, not 6.18) refuses the first with EBUSY while
 * the second holds. The second reports changes, and leaves missing pages to the kernel. */
bool userfault_register(struct range range);
bool userfault_register_for_changes(struct range range);
void userfault_unregister(struct range range);

/* Has the threads that are asleep in the range try their access again. */
void userfault_wake(struct range range);

/* Sleeps until there may be an event. Returns false if there never will be one. */
bool userfault_await_event(void);
bool userfault_read_event(struct watch_event *event);

enum userfault_state {
    USERFAULT_SETTLED,
    USERFAULT_CHANGING, /* a thread has begun to change a registered mapping; its event is not over
                         */
    USERFAULT_LOST, /* the program has closed the descriptor, and nothing is reported any more */
};

enum userfault_state userfault_state(void);

/* Fills missing pages from `from` and wakes nobody. Returns the bytes filled, or minus errno:
 * EAGAIN while an event about the mappings has not been read. */
long userfault_supply(struct range range, uintptr_t from);

/* Gives a missing page the zeros that it would have had if it were not registered. */
void userfault_supply_zeros(struct range page);

#endif
