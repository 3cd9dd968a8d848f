/* Whether a copy may use a pin. For the thread that holds the buffer. */
#ifndef SHIM_COPY_INPLACE_PIN_CHECK_H
#define SHIM_COPY_INPLACE_PIN_CHECK_H

#include "shim/copy/inplace/buffers.h"

/* Whether the watcher, having heard of every change, has reported none. Touches no page. */
bool pin_check_unchanged(struct buffer *buffer);

/* Whether the pin still stands for the first `bytes` at the program's address, and the calling
 * thread may access them. If not, the buffer is lost. */
bool pin_check_usable(struct buffer *buffer, size_t bytes, bool writing);

#endif
