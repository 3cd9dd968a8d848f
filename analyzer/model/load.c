/* Runs the queries of read.sql and hands each row to its reader. */
#include "analyzer/model/load.h"

#include <stdlib.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/database.h"
#include "analyzer/base/diag.h"
#include "analyzer/base/progress.h"
#include "analyzer/model/loader.h"
#include "analyzer/model/open.h"
#include "analyzer/model/row_batches.h"
#include "analyzer/model/sites.h"
#include "analyzer/model/symbols.h"
#include "common/embed.h"

EMBED_FILE(read_sql, "analyzer/model/read.sql");

#define MAX_ROWS 2000000000 /* indices have 32 bits */
#define LEAST_ROW_BYTES 4
#define PROGRESS_ROWS 65536

/* One of the two readers is set. */
struct table {
    const char *name;
    void (*read)(struct loader *loader, sqlite3_value **row);
    row_reader *read_integers;
};

/* Each comes after those that it refers to. The first seven describe the stacks. */
static const struct table tables[] = {
    {"strings", .read = read_string},
    {"modules", .read = read_module},
    {"stack_frames", .read = read_frame},
    {"python_files", .read = read_python_file},
    {"python_stack_frames", .read = read_python_frame},
    {"call_sites", .read = read_site},
    {"call_site_details", .read = read_site_details},
    {"processes", .read = read_process},
    {"threads", .read = read_thread},
    {"devices", .read = read_device},
    {"streams", .read = read_stream},
    {"gaps", .read = read_gap},
    {"timing_pauses", .read = read_pause},
    {"calls", .read_integers = read_call},
    {"copy_calls", .read_integers = read_copy_call},
    {"kernels", .read_integers = read_kernel},
    {"copies", .read_integers = read_copy},
    {"memsets", .read_integers = read_memset},
    {"nvtx_ranges", .read_integers = read_nvtx_range},
    {"untouched_memory", .read_integers = read_untouched_memory},
};
#define STACK_TABLE_COUNT 7

/* A damaged file can lead SQLite through the same pages again and again. */
static int64_t most_rows(sqlite3 *db)
{
    int64_t rows = database_size_bytes(db) / LEAST_ROW_BYTES;

    return rows > 0 && rows < MAX_ROWS ? rows : MAX_ROWS;
}

struct reading {
    struct loader *loader;
    const struct table *table;
    struct row_batches batches;
    int64_t rows;
    int64_t row_limit;
};

static void take_row(sqlite3_context *context, int column_count, sqlite3_value **row)
{
    struct reading *reading = sqlite3_user_data(context);

    if (++reading->rows > reading->row_limit) {
        sqlite3_result_error(context, "more records than the file or the limit of 2 billion allows",
                             -1);
        return;
    }
    if (reading->table->read)
        reading->table->read(reading->loader, row);
    else
        row_batches_add(&reading->batches, row, column_count);
    if (reading->rows % PROGRESS_ROWS == 0)
        progress_show("Reading records", (uint64_t)reading->rows, 0);
}

static bool read_table(sqlite3 *db, const char *path, const char *name)
{
    char *heading = alloc_printf("-- %s\n", name);
    sqlite3_stmt *query = NULL;
    bool is_read =
        sqlite3_prepare_v2(db, strstr(read_sql, heading), -1, &query, NULL) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_DONE;

    if (!is_read)
        database_report(db, path);
    sqlite3_finalize(query);
    free(heading);
    return is_read;
}

static bool read_tables(struct loader *loader, sqlite3 *db, size_t table_count)
{
    const char *path = loader->model->path;
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    struct reading reading = {.loader = loader, .row_limit = most_rows(db)};
    bool is_read = true;

    sqlite3_create_function(db, "take", -1, flags, &reading, take_row, NULL, NULL);
    for (size_t i = 0; i < table_count && is_read; i++) {
        reading.table = &tables[i];
        reading.batches = (struct row_batches){.loader = loader, .read = tables[i].read_integers};
        is_read = read_table(db, path, tables[i].name);
        row_batches_finish(&reading.batches);
    }
    sqlite3_create_function(db, "take", -1, flags, NULL, NULL, NULL, NULL);
    return is_read;
}

void loader_free(struct loader *loader)
{
    struct idmap *maps[] = {
        &loader->strings, &loader->processes,     &loader->threads,      &loader->devices,
        &loader->streams, &loader->modules,       &loader->channels,     &loader->stand_in_streams,
        &loader->stacks,  &loader->event_records, &loader->python_files,
    };

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        idmap_free(maps[i]);
    free(loader->call_ids);
}

static void free_texts(struct model *model)
{
    for (size_t i = 0; i < model->process_count; i++) {
        free(model->processes[i].source);
        free(model->processes[i].host);
        free(model->processes[i].program);
        free(model->processes[i].command);
        free(model->processes[i].mode);
        free(model->processes[i].version);
    }
    for (size_t i = 0; i < model->device_count; i++) {
        free(model->devices[i].uuid);
        free(model->devices[i].name);
    }
    for (size_t i = 0; i < model->module_count; i++) {
        free(model->modules[i].path);
        free(model->modules[i].build_id);
    }
    for (size_t i = 0; i < model->python_file_count; i++) {
        free(model->python_files[i].path);
        free(model->python_files[i].package);
        free(model->python_files[i].text);
    }
    for (size_t i = 0; i < model->thread_count; i++)
        free(model->threads[i].name);
    free_strings(model->strings, model->string_count);
    for (size_t i = 0; i < model->gap_count; i++)
        free(model->gaps[i].detail);
    free(model->path);
}

void model_free(struct model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->stack_count; i++)
        site_free(model->stacks[i].site);
    symbols_free(model->symbols);
    free_texts(model);
    free(model->ops);
    free(model->calls);
    free(model->copy_calls);
    free(model->nvtx_ranges);
    free(model->processes);
    free(model->threads);
    free(model->devices);
    free(model->streams);
    free(model->modules);
    free(model->frames);
    free(model->python_files);
    free(model->python_frames);
    free(model->stacks);
    free(model->gaps);
    free(model->pauses);
    free(model->false_records);
    free(model);
}

static struct model *load_tables(sqlite3 *db, const char *path, size_t table_count)
{
    struct loader loader = {.model = alloc_zeroed(1, sizeof *loader.model)};

    loader.model->path = alloc_string(path);
    loader.model->symbols = symbols_create();
    bool is_read = read_tables(&loader, db, table_count);

    if (is_read && loader.has_too_many_devices) {
        diag_error("%s names more than %d devices; it is probably damaged, so record it again",
                   path, MAX_DEVICES);
        is_read = false;
    }
    if (is_read)
        loader_finish(&loader);
    loader_free(&loader);
    if (is_read)
        return loader.model;
    model_free(loader.model);
    return NULL;
}

struct model *model_load_stacks(sqlite3 *db, const char *path)
{
    return load_tables(db, path, STACK_TABLE_COUNT);
}

struct model *model_load_from(sqlite3 *db, const char *path)
{
    struct model *model = load_tables(db, path, COUNT_OF(tables));

    progress_clear();
    return model;
}

struct model *model_load(const char *path)
{
    sqlite3 *db = trace_open(path);
    struct model *model = db ? model_load_from(db, path) : NULL;

    sqlite3_close(db);
    return model;
}
