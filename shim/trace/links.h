/*
 * Remembers which call each correlation id belongs to until its GPU records arrive. The table has
 * a fixed size; when it must forget, links that were already used go first. One thread.
 */
#ifndef SHIM_TRACE_LINKS_H
#define SHIM_TRACE_LINKS_H

#include "shim/trace/records.h"

struct links;

/* Returns NULL when out of memory. Release with free(). */
struct links *links_create(void);

void links_add(struct links *links, const struct link_record *link);

/* Returns a link of all zeroes for an id that is not known. */
struct link_record links_find(struct links *links, uint32_t correlation_id);

#endif
