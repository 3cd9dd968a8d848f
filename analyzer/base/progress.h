/*
 * One line on stderr that says how far a long step has come. It appears only on a terminal, and
 * only once the work has taken a second. For the main thread.
 */
#ifndef ANALYZER_BASE_PROGRESS_H
#define ANALYZER_BASE_PROGRESS_H

#include <stdint.h>

/* Cheap enough for every few thousand records. `total` is 0 when unknown. */
void progress_show(const char *step, uint64_t done, uint64_t total);

/* Wipes the line, if there is one. */
void progress_clear(void);

#endif
