#include "shim/copy/ahead/sites.h"

#include <sys/param.h>

#define FIRST_SKIP_CALLS 64U
#define MAX_DOUBLINGS 8U
#define SHORT_SKIP_CALLS 15U
#define UNTIMED_CALLS 31U

struct site *sites_skipping_at(struct sites *sites, uintptr_t destination)
{
    for (struct site *site = sites->rows; site < sites->rows + MAX_SITES; site++) {
        if (site->skip_calls > 0 && site->destination == destination)
            return site;
    }
    return NULL;
}

struct site *sites_find(struct sites *sites, uint64_t key, uintptr_t destination)
{
    struct site *site = sites->rows;

    while (site < sites->rows + MAX_SITES && site->key != key)
        site++;
    if (site == sites->rows + MAX_SITES) {
        site = &sites->rows[sites->next_row++ % MAX_SITES];
        *site = (struct site){.key = key};
    }
    site->destination = destination;
    return site;
}

bool site_count_call(struct site *site)
{
    if (site->skip_calls == 0)
        return false;
    site->skip_calls--;
    return true;
}

bool site_times_wait(struct site *site)
{
    if (site->untimed_calls == 0)
        return true;
    site->untimed_calls--;
    return false;
}

void site_note_wait(struct site *site, bool is_long)
{
    if (is_long) {
        site->untimed_calls = UNTIMED_CALLS;
        return;
    }
    /* Timing a wait costs little, so the site is soon tried again. */
    site->skip_reason = reason_none;
    site->losses = MIN(site->losses + 1, LOSSES_BEFORE_SKIPPING);
    if (site->losses == LOSSES_BEFORE_SKIPPING)
        site->skip_calls = SHORT_SKIP_CALLS;
}

void site_note_loss(struct site *site, enum reason reason)
{
    site->losses = MIN(site->losses + 1, LOSSES_BEFORE_SKIPPING + MAX_DOUBLINGS);
    site->skip_reason = reason;
    if (site->losses >= LOSSES_BEFORE_SKIPPING)
        site->skip_calls = FIRST_SKIP_CALLS << (site->losses - LOSSES_BEFORE_SKIPPING);
}

void sites_judge(struct sites *sites, bool (*was_read)(uint64_t download_id), bool is_launch)
{
    for (struct site *site = sites->rows; site < sites->rows + MAX_SITES; site++) {
        if (!site->download_id)
            continue;
        if (was_read(site->download_id))
            site_note_loss(site, REASON_READ_AT_ONCE);
        else if (is_launch)
            site->losses = 0;
        else
            continue;
        site->download_id = 0;
    }
}
