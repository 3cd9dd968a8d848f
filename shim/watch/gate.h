/*
 * Keeps the program's changes to its mappings apart from a moment in which the shim has moved some
 * of its pages aside: moving them back would undo such a change. Any thread, a signal handler and
 * the inside of malloc included. One thread at a time closes the gate.
 */
#ifndef SHIM_WATCH_GATE_H
#define SHIM_WATCH_GATE_H

#include "shim/base/range.h"

/* Around a change to `range`. Waits while the gate is closed for any of it. */
void gate_enter(struct range range);
void gate_leave(void);

/* Whether no change is under way. */
bool gate_is_quiet(void);

/* Waits briefly for the changes that have begun. Returns false, with the gate open, if they last.
 */
bool gate_close(struct range range);
void gate_open(void);

#endif
