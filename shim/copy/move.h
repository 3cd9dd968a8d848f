/* The routines that move bytes on the host. Any thread. */
#ifndef SHIM_COPY_MOVE_H
#define SHIM_COPY_MOVE_H

#include <stddef.h>

/* Every byte is visible to other cores and to the device when one of these returns. */
typedef void (*mover)(char *to, const char *from, size_t bytes);

/* An ordinary copy, which leaves the bytes in the cache. */
void move_cached(char *to, const char *from, size_t bytes);

/* The routines with non-temporal stores that this CPU can run, the best first, ended by NULL.
 * Where there is none, the list holds move_cached. */
const mover *move_streaming_routines(void);

#endif
