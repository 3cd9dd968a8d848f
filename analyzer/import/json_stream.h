/*
 * Reads a JSON file, plain or gzipped, as a stream of events in constant memory, within the limits
 * below. It fails through staging_fail(), and stops as soon as a handler has failed that way.
 */
#ifndef ANALYZER_IMPORT_JSON_STREAM_H
#define ANALYZER_IMPORT_JSON_STREAM_H

#include "analyzer/import/staging.h"

#define JSON_DEPTH_LIMIT 64
#define JSON_TOKEN_LIMIT_MIB 8
#define JSON_SIZE_LIMIT_GIB 64

/* Profiler traces shrink 10 to 30 times. The ratio is not checked for the first JSON_FREE_MIB. */
#define JSON_EXPANSION_LIMIT 200
#define JSON_FREE_MIB 64

enum json_token {
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_END, /* of an object or array */
    JSON_KEY,
    JSON_STRING,
    JSON_NUMBER,
    JSON_LITERAL, /* true, false or null */
};

struct json_event {
    enum json_token token;
    int depth;        /* how many objects and arrays lie around the token */
    const char *text; /* of a key, string or number: not terminated, valid during the call */
    size_t length;
};

typedef void json_handler(void *context, const struct json_event *event);

void json_stream_read(struct staging *staging, json_handler *handler, void *context);

#endif
