/* Writes the rows of an SQL query. Values stay text in each format; a blob becomes hexadecimal. */
#ifndef ANALYZER_OUTPUT_QUERY_H
#define ANALYZER_OUTPUT_QUERY_H

#include <sqlite3.h>
#include <stdio.h>

/* Each steps through the query, and returns the last result code: SQLITE_DONE if all went well. */
int query_write_text(FILE *out, sqlite3_stmt *query);
int query_write_json(FILE *out, sqlite3_stmt *query);
int query_write_csv(FILE *out, sqlite3_stmt *query);

#endif
