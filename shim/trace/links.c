#include "shim/trace/links.h"

#include <stdlib.h>

#define SETS 32749 /* a prime, so that ids at any regular stride spread over all sets */
#define WAYS 6

struct slot {
    struct link_record link;
    bool waiting; /* for its first record */
};

struct links {
    struct slot sets[SETS][WAYS];
};

struct links *links_create(void)
{
    return calloc(1, sizeof(struct links));
}

static bool goes_before(const struct slot *a, const struct slot *b)
{
    return a->waiting != b->waiting ? b->waiting : a->link.call_id < b->link.call_id;
}

void links_add(struct links *links, const struct link_record *link)
{
    struct slot *set = links->sets[link->correlation_id % SETS];
    struct slot *victim = set;

    for (struct slot *slot = set; slot < set + WAYS; slot++) {
        /* The id has come round again, or one call of the runtime made several of ours. */
        if (slot->link.correlation_id == link->correlation_id) {
            victim = slot;
            break;
        }
        if (goes_before(slot, victim))
            victim = slot;
    }
    *victim = (struct slot){*link, true};
}

struct link_record links_find(struct links *links, uint32_t correlation_id)
{
    struct slot *set = links->sets[correlation_id % SETS];

    for (struct slot *slot = set; slot < set + WAYS; slot++) {
        if (slot->link.correlation_id == correlation_id) {
            slot->waiting = false;
            return slot->link;
        }
    }
    return (struct link_record){0};
}
