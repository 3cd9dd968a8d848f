/*
 * Guards a deferred download's destination. Its pages are moved *aside*, to another address, and
 * filled there. Any access to their *home*, by the program or by a system call, waits until they
 * are back. One thread at a time may prepare and raise; the rest is for any thread.
 */
#ifndef SHIM_COPY_AHEAD_GUARD_H
#define SHIM_COPY_AHEAD_GUARD_H

#include "schema/enums.h"
#include "shim/copy/ahead/segments.h"

/* Starts the restorer on the first call. Returns whether pages can be guarded. */
bool guard_start(void);

/* Whether that has been tried, and they cannot. */
bool guard_is_refused(void);

/* Whether the destination's place alone rules it out: a test that costs next to nothing. */
bool guard_rules_out(struct range destination);

/* Why the destination cannot be guarded, if it cannot. May wait for earlier downloads into it. */
enum reason guard_prepare(struct range destination);

/* Returns a new id, counting from 1. guard_filled must follow. */
uint64_t guard_begin_download(void);

/*
 * Returns where the destination's first byte now lies, or NULL if it stays at home. Until the
 * download is sure to finish without it, the caller must not touch the heap: its neighbours on the
 * first and last page are guarded too.
 */
char *guard_raise(struct range destination, uint64_t download_id);

/* The download is over. */
void guard_filled(uint64_t download_id, bool has_its_bytes);
bool guard_any_unfilled(void);

/* Waits until no page of `range` lies aside. */
void guard_release(struct range range, enum restore restore);

/* Waits until no page of `range` is waiting for its download. */
void guard_wait_until_filled(struct range range);

/* For the child of a fork. */
void guard_abandon(void);

#endif
