/*
 * The system calls that guarding is made of. A touch of a missing page in a trapped range sleeps
 * until the page is supplied or the trap is lifted. Any thread; nothing here touches the heap.
 */
#ifndef SHIM_COPY_AHEAD_TRAPS_H
#define SHIM_COPY_AHEAD_TRAPS_H

#include "shim/copy/ahead/segments.h"

enum news_kind {
    NEWS_TOUCHED,
    NEWS_UNMAPPED,
    NEWS_EMPTIED,
    NEWS_MOVED,
};

/* The thread that caused it sleeps at least until it has been read. */
struct news {
    enum news_kind kind;
    struct range range;
    uintptr_t moved_to;
};

bool traps_open(void);
void traps_close(void);

bool traps_set(struct range range);
void traps_lift(struct range range);
void traps_wake(struct range range);

/* Sleeps until there may be news. Returns false if there never will be. */
bool traps_await_news(void);
bool traps_read_news(struct news *news);

/* Fills missing pages from `from` and wakes nobody. Returns the bytes filled, or minus errno:
 * EAGAIN while a change to the mappings has not been read. */
long traps_supply(struct range range, uintptr_t from);

/* Gives a missing page the zeros that it would have had with no trap. */
void traps_supply_zeros(struct range page);

/* Address space to which `range` can be moved a page table at a time, or 0. */
uintptr_t traps_reserve(struct range range);
void traps_unreserve(uintptr_t start, size_t bytes);

/* Both make news, so neither may be called by the thread that reads it or under its lock. */
bool traps_move_aside(struct range range, uintptr_t to);
bool traps_move_back(struct range range, uintptr_t from);

/* Makes a touch of the range a segmentation fault. */
void traps_forbid(struct range range);

#endif
