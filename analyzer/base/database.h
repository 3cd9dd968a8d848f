/*
 * Reads SQLite files that may be anything: damaged, hostile, in a read-only folder, or still being
 * written. The file is never changed. Each failure is reported here.
 */
#ifndef ANALYZER_BASE_DATABASE_H
#define ANALYZER_BASE_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* The longest text, blob or row that is read. */
#define DATABASE_MAX_VALUE_BYTES (16 << 20)

/* Returns a read-only connection inside one read transaction, so that all queries see the same
 * moment of a live file; or NULL. End it with sqlite3_close(). */
sqlite3 *database_open(const char *path);

/* Whether `name` is an ordinary table with stored columns only. Reading anything else, such as a
 * view, could run the file's own SQL without end. */
bool database_has_plain_table(sqlite3 *db, const char *name);

/* The first value that a query gives, or -1. */
int64_t database_integer(sqlite3 *db, const char *sql);

int64_t database_size_bytes(sqlite3 *db);

/* Reports the connection's last error as the reason why `path` cannot be read. */
void database_report(sqlite3 *db, const char *path);

#endif
