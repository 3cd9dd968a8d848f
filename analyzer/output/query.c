#include "analyzer/output/query.h"

#include <stdlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/csv.h"
#include "analyzer/base/json.h"
#include "analyzer/output/screen.h"

/* A table is kept in memory to be aligned. A longer result gets a table, and a header, for each. */
#define TABLE_CELLS 1000000

/* NULL for NULL. To be freed. */
static char *column_as_text(sqlite3_stmt *query, int column)
{
    if (sqlite3_column_type(query, column) != SQLITE_BLOB)
        return alloc_optional_string((const char *)sqlite3_column_text(query, column));
    const unsigned char *bytes = sqlite3_column_blob(query, column);
    size_t count = (size_t)sqlite3_column_bytes(query, column);
    char *text = alloc_zeroed(2 * count + 1, 1);

    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

/* A reader that has gone away ends even an endless query. */
static int next_row(FILE *out, sqlite3_stmt *query)
{
    return ferror(out) ? SQLITE_DONE : sqlite3_step(query);
}

static void add_header(struct table *table, sqlite3_stmt *query)
{
    for (int i = 0; i < sqlite3_column_count(query); i++)
        table_cell(table, "%s", sqlite3_column_name(query, i));
}

static void add_row(struct table *table, char *alignments, sqlite3_stmt *query)
{
    for (int i = 0; i < sqlite3_column_count(query); i++) {
        if (sqlite3_column_type(query, i) == SQLITE_TEXT)
            alignments[i] = 'l';
        char *text = column_as_text(query, i);

        table_cell(table, "%s", text ? text : "NULL");
        free(text);
    }
}

int query_write_text(FILE *out, sqlite3_stmt *query)
{
    struct screen screen = screen_open(out, COLOR_AUTO);
    int columns = sqlite3_column_count(query);
    char *alignments = alloc_zeroed((size_t)columns + 1, 1);
    struct table table = {.alignments = alignments};
    int rc;

    for (int i = 0; i < columns; i++)
        alignments[i] = 'r';
    add_header(&table, query);
    while ((rc = next_row(out, query)) == SQLITE_ROW) {
        if (table.cell_count >= TABLE_CELLS) {
            table_print(&table, &screen, 0);
            add_header(&table, query);
        }
        add_row(&table, alignments, query);
    }
    if (rc == SQLITE_DONE)
        table_print(&table, &screen, 0);
    free_strings(table.cells, table.cell_count);
    free(alignments);
    return rc;
}

/* To whichever of the two writers is not NULL. */
static void write_value(struct json *json, struct csv *csv, sqlite3_stmt *query, int column)
{
    const char *name = sqlite3_column_name(query, column);
    int type = sqlite3_column_type(query, column);
    char *text = type == SQLITE_TEXT || type == SQLITE_BLOB ? column_as_text(query, column) : NULL;

    if (type == SQLITE_INTEGER && json)
        json_int(json, name, sqlite3_column_int64(query, column));
    else if (type == SQLITE_INTEGER)
        csv_int(csv, sqlite3_column_int64(query, column));
    else if (type == SQLITE_FLOAT && json)
        json_double(json, name, sqlite3_column_double(query, column));
    else if (type == SQLITE_FLOAT)
        csv_double(csv, sqlite3_column_double(query, column));
    else if (json)
        json_string(json, name, text);
    else
        csv_text(csv, text);
    free(text);
}

int query_write_json(FILE *out, sqlite3_stmt *query)
{
    struct json json = {.out = out};
    int rc;

    json_begin_array(&json, NULL);
    while ((rc = next_row(out, query)) == SQLITE_ROW) {
        json_begin_object(&json, NULL);
        for (int i = 0; i < sqlite3_column_count(query); i++)
            write_value(&json, NULL, query, i);
        json_end_object(&json);
    }
    json_end_array(&json);
    return rc;
}

int query_write_csv(FILE *out, sqlite3_stmt *query)
{
    struct csv csv = {.out = out};
    int rc;

    for (int i = 0; i < sqlite3_column_count(query); i++)
        csv_text(&csv, sqlite3_column_name(query, i));
    csv_end_row(&csv);
    while ((rc = next_row(out, query)) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(query); i++)
            write_value(NULL, &csv, query, i);
        csv_end_row(&csv);
    }
    return rc;
}
