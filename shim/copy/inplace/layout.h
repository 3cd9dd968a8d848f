/*
 * How a buffer lies at its *alias*, the second address at which the driver knows its pages.
 *
 * Only its *inner* pages, which it fills, are pinned: the program may be using their neighbours.
 * In place of a partial first and last page the alias has *edges*, pages of the shim's own, so that
 * one DMA still moves everything. The alias is registered in *parts*, since registering stops other
 * threads' launches, and no DMA can cross from one into the next. Pure.
 */
#ifndef SHIM_COPY_INPLACE_LAYOUT_H
#define SHIM_COPY_INPLACE_LAYOUT_H

#include "shim/base/range.h"

#define PART_BYTES (8 * MIB)

/* All of these take and give the program's addresses. A buffer has IN_PLACE_MIN_BYTES or more. */

struct range layout_inner(struct range buffer);

size_t layout_part_count(struct range buffer);

/* Whole pages. Each part has inner pages, and at least IN_PLACE_MIN_BYTES of the buffer. */
struct range layout_part(struct range buffer, size_t index);
struct range layout_inner_part(struct range buffer, size_t index);

/* The end of the part that holds the address. */
uintptr_t layout_part_end(struct range buffer, uintptr_t address);

#endif
