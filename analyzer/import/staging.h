/*
 * The half of an import that all formats share. An importer fills the temporary tables of
 * staging.sql; staging_link() makes the trace from them. The first failure is reported and sticks:
 * every later call does nothing, so a caller may check once, at the end. One thread.
 */
#ifndef ANALYZER_IMPORT_STAGING_H
#define ANALYZER_IMPORT_STAGING_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number that the input lacks. It is stored as NULL. */
#define ABSENT INT64_MIN

/* A longer name is cut. */
#define NAME_LIMIT_BYTES (64 * 1024)

struct staging {
    sqlite3 *db;
    const char *path; /* of the input, for messages */
    bool failed;
    struct interned *names;
    sqlite3_stmt *insert_name;
};

/* Creates the trace's tables, the staging tables and the SQL function intern(text). */
void staging_open(struct staging *staging, const char *path, sqlite3 *empty);

/* Returns whether all went well. Statements from staging_prepare() must be finalized by then. */
bool staging_close(struct staging *staging);

/* Reports "PATH: MESSAGE", unless a failure is already known. */
__attribute__((format(printf, 2, 3))) void staging_fail(struct staging *staging, const char *format,
                                                        ...);

/* Fails with the database's own message unless `result` is OK, ROW or DONE. */
void staging_check(struct staging *staging, int result);

void staging_run(struct staging *staging, const char *script);

/* NULL after a failure, which the functions below accept. */
sqlite3_stmt *staging_prepare(struct staging *staging, const char *sql);

/* Binds the numbers to the first parameters and runs the statement. */
void staging_insert(struct staging *staging, sqlite3_stmt *insert, const int64_t *values,
                    size_t count);

/* The text's id in the trace's strings; ABSENT after a failure. */
int64_t staging_intern(struct staging *staging, const char *text, size_t length);

/* Fails, naming `remedy`, when the input holds no GPU work. */
void staging_link(struct staging *staging, const char *remedy);

#endif
