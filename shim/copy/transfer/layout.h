/*
 * How a buffer that is pinned in place lies at its *alias*, the second address at which the driver
 * knows its pages.
 *
 * Only its *inner* pages, which it fills, are pinned: the program may be using their neighbours.
 * In place of a partial first and last page the alias has *edges*, pages of the shim's own, so that
 * one DMA still moves everything. The alias is registered in *parts*, since registering stops other
 * threads' launches, and no DMA can cross from one into the next. Pure.
 */
#ifndef SHIM_COPY_TRANSFER_LAYOUT_H
#define SHIM_COPY_TRANSFER_LAYOUT_H

#include "shim/base/range.h"

#define PART_BYTES (8 * MIB)

/* Run-ahead puts a destination's first two pages and its last one back by copying, which ends a pin
 * on them. From this size on those are edges too; a smaller copy would notice their cost. */
#define GUARDABLE_PIN_BYTES (6 * MIB)

/* All of these take and give the program's addresses. A buffer has IN_PLACE_MIN_BYTES or more. */

struct range layout_inner(struct range buffer);

size_t layout_part_count(struct range buffer);

/* Whole pages. Each part has inner pages, and at least IN_PLACE_MIN_BYTES of the buffer. */
struct range layout_part(struct range buffer, size_t index);
struct range layout_inner_part(struct range buffer, size_t index);

/* The end of the part that holds the address. */
uintptr_t layout_part_end(struct range buffer, uintptr_t address);

/* How much one DMA can move of its first `bytes`, from `offset` on. */
size_t layout_dma_bytes(struct range buffer, size_t offset, size_t bytes);

/* Copies what lies in the edges of its first `bytes`, between two places of the whole buffer. */
void layout_copy_edges(struct range buffer, size_t bytes, char *to, const char *from);

#endif
