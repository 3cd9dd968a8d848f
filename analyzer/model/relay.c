#include "analyzer/model/relay.h"

#include <stdlib.h>

#include "analyzer/base/alloc.h"

/* Enough that a thread for each batch costs nothing. */
#define BATCH_ROWS 32768

static void *read_batch(void *context)
{
    const struct relay *relay = context;
    /* Copied, as the caller keeps writing beside these. */
    const struct batch batch = relay->handed_over;
    const size_t columns = relay->columns;
    struct loader *loader = relay->loader;
    row_reader *read = relay->read;

    for (size_t at = 0; at < batch.count; at += columns)
        read(loader, &batch.values[at]);
    return NULL;
}

static void swap_batches(struct relay *relay)
{
    if (relay->has_thread)
        pthread_join(relay->thread, NULL);
    int64_t *spare = relay->handed_over.values;

    relay->handed_over = relay->filling;
    relay->filling = (struct batch){spare, 0};
}

void relay_add(struct relay *relay, sqlite3_value **row, int column_count)
{
    struct batch *batch = &relay->filling;

    if (!relay->columns)
        relay->columns = (size_t)column_count;
    if (!batch->values)
        batch->values = alloc_resize(NULL, BATCH_ROWS * relay->columns, sizeof *batch->values);
    for (int i = 0; i < column_count; i++)
        batch->values[batch->count++] = column_value(row, i);
    if (batch->count < BATCH_ROWS * relay->columns)
        return;
    swap_batches(relay);
    relay->has_thread = pthread_create(&relay->thread, NULL, read_batch, relay) == 0;
    if (!relay->has_thread)
        read_batch(relay);
}

void relay_finish(struct relay *relay)
{
    swap_batches(relay);
    read_batch(relay);
    free(relay->filling.values);
    free(relay->handed_over.values);
}
