/*
 * Times staged copies against the driver's, and leaves a kind of copy to the driver for a while
 * when staging it loses. Only time after the stream's earlier work counts. Any thread.
 */
#ifndef SHIM_COPY_ADMIT_STEP_BACK_H
#define SHIM_COPY_ADMIT_STEP_BACK_H

#include "shim/copy/transfer/transfer.h"

/* Why copies like this one are left to the driver now, if they are. */
enum reason step_back_reason(const struct transfer *transfer);

void step_back_note_staged(const struct transfer *transfer, uint64_t taken_ns);

/* The transfer goes to the driver. If `is_clear`, its time until step_back_note_returned, on the
 * same thread, is that of the copy alone. */
void step_back_note_passed(const struct transfer *transfer, bool is_clear);
void step_back_note_returned(bool succeeded);

#endif
