/*
 * Lets a second thread put one batch of a table's rows into the model while SQLite decodes the
 * next. Rows reach the reader in order, one at a time. From the first relay_add() until
 * relay_finish() returns, the caller must leave the loader and its model alone.
 */
#ifndef ANALYZER_MODEL_RELAY_H
#define ANALYZER_MODEL_RELAY_H

#include <pthread.h>

#include "analyzer/model/loader.h"

typedef void row_reader(struct loader *loader, const int64_t *row);

struct batch {
    int64_t *values;
    size_t count;
};

/* Start with `loader` and `read` set and the rest zeroed. */
struct relay {
    struct loader *loader;
    row_reader *read;
    size_t columns;
    struct batch filling;
    struct batch handed_over;
    pthread_t thread;
    bool has_thread;
};

void relay_add(struct relay *relay, sqlite3_value **row, int column_count);
void relay_finish(struct relay *relay);

#endif
