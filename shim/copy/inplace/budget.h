/*
 * The memory and the time that this process's pins may take; common/allowance.h has the rules for
 * the time. Any thread.
 */
#ifndef SHIM_COPY_INPLACE_BUDGET_H
#define SHIM_COPY_INPLACE_BUDGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Once, before the rest. The program's work earns time from here on. */
void budget_start(void);

/* For one more pin. About the time, see allowance_permits. */
bool budget_has_memory(size_t bytes);
bool budget_has_time(size_t bytes, unsigned copies, bool is_staged);

/* Lost pins included, until they are released. */
size_t budget_pinned_bytes(void);

void budget_charge_watch(void);
void budget_charge_pin(size_t bytes); /* of a buffer whose watch has been charged */
void budget_return_memory(size_t bytes);
void budget_add_saving(int64_t saved_ns);

/* For one of the watcher's events. Returns false if the time for those is spent. */
bool budget_pay_for_event(void);

/* Before the pins are given up for a fork; and after that, for those that remain. */
void budget_note_fork(void);
void budget_charge_fork(void);

#endif
