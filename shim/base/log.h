/*
 * Warnings on stderr, from any thread. They bypass stdio, whose locks belong to the program, and
 * stop after a few.
 */
#ifndef SHIM_BASE_LOG_H
#define SHIM_BASE_LOG_H

#include <stdatomic.h>

__attribute__((format(printf, 1, 2))) void log_warning(const char *format, ...);

/* Warns the first time that it is called with this flag. */
__attribute__((format(printf, 2, 3))) void log_once(atomic_flag *said, const char *format, ...);

/* For the one message that no setting may hide. */
void log_always(const char *text);

void log_silence(void);

#endif
