#include "analyzer/import/json_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/progress.h"
#include "analyzer/import/non_finite.h"

/* Large, because yajl scans an unfinished token again from its start with every block. */
#define BLOCK_BYTES (1 << 20)

struct json_stream {
    struct staging *staging;
    json_handler *handler;
    void *context;
    gzFile file;
    yajl_handle parser;
    int depth;
    uint64_t total_bytes;
    uint64_t silent_bytes; /* in whole blocks since the last token */
    uint64_t line;
};

static int emit(void *self, enum json_token token, const void *text, size_t length)
{
    struct json_stream *stream = self;

    stream->silent_bytes = 0;
    stream->depth -= token == JSON_END;
    stream->handler(stream->context, &(struct json_event){token, stream->depth, text, length});
    stream->depth += token == JSON_OBJECT || token == JSON_ARRAY;
    if (stream->depth > JSON_DEPTH_LIMIT)
        staging_fail(stream->staging, "its JSON nests deeper than the limit of %d levels",
                     JSON_DEPTH_LIMIT);
    return !stream->staging->failed;
}

static int on_null(void *self)
{
    return emit(self, JSON_LITERAL, "", 0);
}

static int on_boolean(void *self, int value)
{
    (void)value;
    return on_null(self);
}

static int on_number(void *self, const char *text, size_t length)
{
    return emit(self, JSON_NUMBER, text, length);
}

static int on_string(void *self, const unsigned char *text, size_t length)
{
    return emit(self, JSON_STRING, text, length);
}

static int on_key(void *self, const unsigned char *text, size_t length)
{
    return emit(self, JSON_KEY, text, length);
}

static int on_object(void *self)
{
    return emit(self, JSON_OBJECT, "", 0);
}

static int on_array(void *self)
{
    return emit(self, JSON_ARRAY, "", 0);
}

static int on_end(void *self)
{
    return emit(self, JSON_END, "", 0);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

static void count_lines(struct json_stream *stream, const unsigned char *text, size_t length)
{
    const unsigned char *end = text + length;

    for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        stream->line++;
}

static void parse_block(struct json_stream *stream, const unsigned char *block, size_t length)
{
    stream->silent_bytes += length;
    if (yajl_parse(stream->parser, block, length) == yajl_status_ok) {
        count_lines(stream, block, length);
        return;
    }
    size_t consumed = yajl_get_bytes_consumed(stream->parser);
    unsigned char *error = yajl_get_error(stream->parser, 0, NULL, 0);
    const char *reason = error ? (const char *)error : "parse error";

    count_lines(stream, block, consumed < length ? consumed : length);
    staging_fail(stream->staging, "line %" PRIu64 " is not valid JSON (%.*s); export it again",
                 stream->line, (int)strcspn(reason, ".\n"), reason);
    yajl_free_error(stream->parser, error);
}

static void check_sizes(struct json_stream *stream)
{
    if (stream->silent_bytes >= (uint64_t)JSON_TOKEN_LIMIT_MIB << 20)
        staging_fail(stream->staging, "a value on line %" PRIu64 " is over the limit of %d MiB",
                     stream->line, JSON_TOKEN_LIMIT_MIB);
    if (stream->total_bytes > (uint64_t)JSON_SIZE_LIMIT_GIB << 30)
        staging_fail(stream->staging, "it is over the limit of %d GiB; profile fewer steps",
                     JSON_SIZE_LIMIT_GIB);
    if (stream->total_bytes > (uint64_t)JSON_FREE_MIB << 20 && !gzdirect(stream->file) &&
        stream->total_bytes / JSON_EXPANSION_LIMIT > (uint64_t)gzoffset(stream->file))
        staging_fail(stream->staging,
                     "it expands beyond the limit of %d times; gunzip it first if you trust it",
                     JSON_EXPANSION_LIMIT);
}

static void check_ending(struct json_stream *stream)
{
    int error = Z_OK;

    gzerror(stream->file, &error);
    if (error == Z_ERRNO)
        staging_fail(stream->staging, "cannot read it: %s", strerror(errno));
    else if (error != Z_OK && error != Z_BUF_ERROR)
        staging_fail(stream->staging, "its gzip data is damaged; copy or export it again");
    else if (error == Z_BUF_ERROR || yajl_complete_parse(stream->parser) != yajl_status_ok)
        staging_fail(stream->staging,
                     "it is cut short at line %" PRIu64 "; copy or export it again", stream->line);
}

/* Returns how many bytes at the start of the file to skip. */
static size_t check_beginning(struct json_stream *stream, const unsigned char *block, size_t length)
{
    if (length >= 6 && memcmp(block, "SQLite", 6) == 0)
        staging_fail(stream->staging, "it is a gzipped database; gunzip it first");
    return length >= 3 && memcmp(block, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static void read_blocks(struct json_stream *stream, unsigned char *block)
{
    struct non_finite_scan scan = {0};
    size_t held = 0;
    int got = 0;

    while (!stream->staging->failed &&
           (got = gzread(stream->file, block + held, BLOCK_BYTES - (unsigned)held)) > 0) {
        size_t length = held + (size_t)got;
        size_t skipped = stream->total_bytes ? 0 : check_beginning(stream, block, length);
        size_t ready = non_finite_blank(&scan, block, length);

        stream->total_bytes += (uint64_t)got;
        parse_block(stream, block + skipped, ready - skipped);
        held = length - ready;
        memmove(block, block + ready, held);
        check_sizes(stream);
        progress_show("reading JSON", stream->total_bytes, 0);
    }
    if (!stream->staging->failed && held > 0)
        parse_block(stream, block, held);
    if (!stream->staging->failed)
        check_ending(stream);
}

void json_stream_read(struct staging *staging, json_handler *handler, void *context)
{
    struct json_stream stream = {
        .staging = staging, .handler = handler, .context = context, .line = 1};
    unsigned char *block = alloc_resize(NULL, BLOCK_BYTES, 1);

    stream.parser = alloc_check(yajl_alloc(&callbacks, NULL, &stream));
    stream.file = gzopen(staging->path, "rbe");
    if (stream.file) {
        /* The profiler copies names byte for byte, so one may be no UTF-8. */
        yajl_config(stream.parser, yajl_dont_validate_strings, 1);
        read_blocks(&stream, block);
        gzclose(stream.file);
    } else {
        staging_fail(staging, "cannot read it: %s", strerror(errno));
    }
    yajl_free(stream.parser);
    free(block);
}
