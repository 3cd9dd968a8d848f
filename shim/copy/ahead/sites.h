/*
 * Remembers the call sites where deferring a download only costs: those whose results are touched
 * before the next kernel is launched, or cannot be guarded. Such a site rests, for longer each
 * time. Pure; one thread at a time.
 */
#ifndef SHIM_COPY_AHEAD_SITES_H
#define SHIM_COPY_AHEAD_SITES_H

#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"

#define MAX_SITES 64
#define STRIKES_BEFORE_REST 3

struct site {
    uint64_t key;
    uintptr_t destination; /* the latest */
    uint64_t ticket;       /* the download that has yet to be judged, or 0 */
    unsigned strikes;
    unsigned rest_calls;
    enum reason rest_reason;
};

struct sites {
    struct site rows[MAX_SITES];
    unsigned next_row;
};

/* The resting site that last wrote there, or NULL. Finding it spares the caller a stack walk. */
struct site *sites_resting_at(struct sites *sites, uintptr_t destination);

/* The site with this key; a new one takes the place of the oldest. */
struct site *sites_find(struct sites *sites, uint64_t key, uintptr_t destination);

/* Counts a call. Returns why the site rests, or reason_none. */
enum reason site_visit(struct site *site);

void site_strike(struct site *site, enum reason reason);

/* Judges the open downloads. One that is untouched when a kernel is launched has paid off. */
void sites_judge(struct sites *sites, bool (*was_touched)(uint64_t ticket), bool is_launch);

#endif
