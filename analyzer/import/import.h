/*
 * Other tools' traces: recognizes a file by its content and converts it to our schema.
 * The input is untrusted and is only ever read. One thread at a time. A function that returns
 * false has said why in one line on stderr.
 */
#ifndef ANALYZER_IMPORT_IMPORT_H
#define ANALYZER_IMPORT_IMPORT_H

#include <sqlite3.h>
#include <stdbool.h>

enum trace_format {
    FORMAT_SLIPSTREAM, /* an SQLite file with our application id, of any version */
    FORMAT_NSYS,       /* any other SQLite file: to be read as an Nsight Systems export */
    FORMAT_KINETO,     /* JSON, plain or gzipped: to be read as a PyTorch profiler trace */
};

/* Fails for a file that is missing, unreadable, empty, an .nsys-rep or of no known format. */
bool import_recognize(const char *path, enum trace_format *format);

/* Lays out the schema in `empty`, a writable database without tables, and fills it from a file
 * of one of the two foreign formats. After a failure the database is to be discarded. */
bool import_convert(const char *path, enum trace_format format, sqlite3 *empty);

#endif
