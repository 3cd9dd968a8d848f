/*
 * Gives a buffer's pages their alias. Part by part they are moved there, registered, and moved
 * back. The driver then reaches them through an address at which nothing is mapped, and still takes
 * the program's own address for pageable. No byte is copied, so other devices' pins stay good.
 *
 * While a part lies aside, whoever touches it waits, and changes to its mapping wait at the gate.
 */
#ifndef SHIM_COPY_INPLACE_ALIAS_H
#define SHIM_COPY_INPLACE_ALIAS_H

#include "schema/enums.h"
#include "shim/copy/inplace/registrar.h"
#include "shim/watch/userfault.h"

/*
 * For a thread that is inside a copy of the whole buffer, and has claimed the registrar. The buffer
 * must be followed. Stops once `*is_lost`. Returns reason_none, or why the pin is incomplete.
 */
enum reason alias_create(struct pin *pin, const atomic_bool *is_lost);

/* From now on the CPU faults at the alias, where it would find zeros in place of the buffer. */
void alias_forbid(const struct pin *pin);

/* Once nothing of it is registered. */
void alias_destroy(struct pin *pin);

/* Copies between the first `bytes` of the buffer and the edges, as far as they lie there. */
void alias_fill_edges(const struct pin *pin, size_t bytes);
void alias_empty_edges(const struct pin *pin, size_t bytes);

/* For the watcher's subscriber. Whether the event is a fault on a part that lies aside, or comes
 * from moving it. */
bool alias_claims_event(const struct watch_event *event);

#endif
