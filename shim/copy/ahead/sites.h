/*
 * Remembers the call sites where deferring a download only costs time: those whose results are read
 * before the next kernel is launched, or cannot be guarded, and those whose waits are short. After
 * a few such losses a site's calls are skipped, that is, not deferred, for longer each time. Pure;
 * one thread at a time.
 */
#ifndef SHIM_COPY_AHEAD_SITES_H
#define SHIM_COPY_AHEAD_SITES_H

#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"

#define MAX_SITES 64
#define LOSSES_BEFORE_SKIPPING 3

struct site {
    uint64_t key;
    uintptr_t destination; /* the latest */
    uint64_t download_id;  /* the download that has yet to be judged, or 0 */
    unsigned losses;
    unsigned skip_calls;
    enum reason skip_reason; /* reason_none for short waits */
    unsigned untimed_calls;  /* that are still taken to wait long */
};

struct sites {
    struct site rows[MAX_SITES];
    unsigned next_row;
};

/* The skipping site that last wrote there, or NULL. Finding it spares the caller a stack walk. */
struct site *sites_skipping_at(struct sites *sites, uintptr_t destination);

/* The site with this key; a new one takes the place of the oldest. */
struct site *sites_find(struct sites *sites, uint64_t key, uintptr_t destination);

/* Counts a call. Returns whether it is to be skipped. */
bool site_count_call(struct site *site);

/* Whether this call must find out how long its wait is. After a long one, the next few need not. */
bool site_times_wait(struct site *site);
void site_note_wait(struct site *site, bool is_long);

void site_note_loss(struct site *site, enum reason reason);

/* Judges the open downloads. One that is unread when a kernel is launched has paid off. */
void sites_judge(struct sites *sites, bool (*was_read)(uint64_t download_id), bool is_launch);

#endif
