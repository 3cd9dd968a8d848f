#include "shim/copy/ahead/sites.h"

#include <sys/param.h>

#define FIRST_REST_CALLS 64U
#define MAX_DOUBLINGS 8U

struct site *sites_resting_at(struct sites *sites, uintptr_t destination)
{
    for (struct site *site = sites->rows; site < sites->rows + MAX_SITES; site++) {
        if (site->rest_calls > 0 && site->destination == destination)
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

enum reason site_visit(struct site *site)
{
    if (site->rest_calls == 0)
        return reason_none;
    site->rest_calls--;
    return site->rest_reason;
}

void site_strike(struct site *site, enum reason reason)
{
    site->strikes = MIN(site->strikes + 1, STRIKES_BEFORE_REST + MAX_DOUBLINGS);
    site->rest_reason = reason;
    if (site->strikes >= STRIKES_BEFORE_REST)
        site->rest_calls = FIRST_REST_CALLS << (site->strikes - STRIKES_BEFORE_REST);
}

void sites_judge(struct sites *sites, bool (*was_touched)(uint64_t ticket), bool is_launch)
{
    for (struct site *site = sites->rows; site < sites->rows + MAX_SITES; site++) {
        if (!site->ticket)
            continue;
        if (was_touched(site->ticket))
            site_strike(site, REASON_READ_AT_ONCE);
        else if (is_launch)
            site->strikes = 0;
        else
            continue;
        site->ticket = 0;
    }
}
