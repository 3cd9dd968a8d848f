#include "analyzer/import/kineto_event.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/text.h"
#include "analyzer/import/python_sites.h"
#include "schema/enums.h"

/* GPU events carry their device in place of a pid, so kineto.sql fills in the process. */
#define PID_LATER 0

static int64_t either(int64_t first, int64_t second)
{
    return first != ABSENT ? first : second;
}

static int64_t end_ns(const struct kineto_event *event)
{
    int64_t start = event->numbers[KINETO_START_NS];
    int64_t duration = event->numbers[KINETO_DURATION_NS];
    int64_t end = 0;

    if (start == ABSENT || duration == ABSENT || __builtin_add_overflow(start, duration, &end))
        return ABSENT;
    return end;
}

static int64_t name_id(struct kineto_sink *sink, const struct kineto_event *event)
{
    return *event->name ? staging_intern(sink->staging, event->name, strlen(event->name)) : ABSENT;
}

/* "HtoD", where A is an array and P a peer. */
static int64_t direction_from(const char *text)
{
    if (strlen(text) != 4 || strncmp(text + 1, "to", 2) != 0)
        return ABSENT;
    if (text[0] == 'P')
        return DIRECTION_PEER;
    if (text[0] == 'H')
        return text[3] == 'H' ? DIRECTION_H2H : DIRECTION_H2D;
    return text[3] == 'H' ? DIRECTION_D2H : DIRECTION_D2D;
}

/* By its first word, since "Device Static" is device memory. */
static int64_t memory_from(const char *text)
{
    for (int kind = 1; kind < memory_kind_count; kind++) {
        if (strncasecmp(text, memory_kind_name(kind), strlen(memory_kind_name(kind))) == 0)
            return kind;
    }
    return ABSENT;
}

static void add_work(struct kineto_sink *sink, const struct kineto_event *event,
                     enum call_kind kind)
{
    const int64_t *n = event->numbers;
    char direction[8] = "";
    char source[24] = "";
    char destination[24] = "";

    /* "Memcpy HtoD (Pageable -> Device)" */
    if (kind == CALL_COPY)
        sscanf(event->name, "Memcpy %7s (%23[^-]-> %23[^)]", direction, source, destination);
    const int64_t row[] = {kind,
                           PID_LATER,
                           n[KINETO_START_NS],
                           end_ns(event),
                           either(n[KINETO_DEVICE], n[KINETO_PID]),
                           n[KINETO_CONTEXT],
                           either(n[KINETO_STREAM], n[KINETO_TID]),
                           n[KINETO_CORRELATION],
                           n[KINETO_GRAPH],
                           kind == CALL_KERNEL ? name_id(sink, event) : ABSENT,
                           n[KINETO_BLOCKS],
                           n[KINETO_BLOCK_THREADS],
                           n[KINETO_BYTES],
                           direction_from(direction),
                           memory_from(source),
                           memory_from(destination)};

    staging_insert(sink->staging, sink->work, row, COUNT_OF(row));
}

static void add_kernel(struct kineto_sink *sink, const struct kineto_event *event)
{
    add_work(sink, event, CALL_KERNEL);
}

static void add_copy(struct kineto_sink *sink, const struct kineto_event *event)
{
    add_work(sink, event, CALL_COPY);
}

static void add_memset(struct kineto_sink *sink, const struct kineto_event *event)
{
    add_work(sink, event, CALL_MEMSET);
}

static void add_call(struct kineto_sink *sink, const struct kineto_event *event)
{
    const int64_t *n = event->numbers;
    const int64_t row[] = {either(n[KINETO_PID], PID_LATER),
                           n[KINETO_TID],
                           n[KINETO_START_NS],
                           end_ns(event),
                           n[KINETO_CORRELATION],
                           name_id(sink, event)};

    staging_insert(sink->staging, sink->call, row, COUNT_OF(row));
}

/* A wait also tells what the trace otherwise lacks: the stream and event of the record call. */
static void add_sync(struct kineto_sink *sink, const struct kineto_event *event)
{
    const int64_t *n = event->numbers;
    int64_t device = either(n[KINETO_DEVICE], n[KINETO_PID]);
    const int64_t wait[] = {PID_LATER,         n[KINETO_CORRELATION], device,
                            n[KINETO_CONTEXT], n[KINETO_STREAM],      n[KINETO_EVENT]};
    const int64_t record[] = {PID_LATER, n[KINETO_RECORD_CORRELATION], device,
                              ABSENT,    n[KINETO_RECORD_STREAM],      n[KINETO_EVENT]};

    staging_insert(sink->staging, sink->arguments, wait, COUNT_OF(wait));
    if (n[KINETO_RECORD_CORRELATION] > 0)
        staging_insert(sink->staging, sink->arguments, record, COUNT_OF(record));
}

static void add_range(struct kineto_sink *sink, const struct kineto_event *event)
{
    const int64_t row[] = {PID_LATER, event->numbers[KINETO_TID], event->numbers[KINETO_START_NS],
                           end_ns(event), name_id(sink, event)};

    staging_insert(sink->staging, sink->range, row, COUNT_OF(row));
}

/* Older versions file a profiler step among the operators. */
static void add_operator(struct kineto_sink *sink, const struct kineto_event *event)
{
    if (text_starts_with(event->name, "ProfilerStep#"))
        add_range(sink, event);
}

static void add_frame(struct kineto_sink *sink, const struct kineto_event *event)
{
    if (!python_is_user_frame(event->name))
        return;
    const int64_t row[] = {event->numbers[KINETO_TID], event->numbers[KINETO_START_NS],
                           end_ns(event), name_id(sink, event)};

    staging_insert(sink->staging, sink->frame, row, COUNT_OF(row));
}

/* The second name in a row is that of older versions. */
static const struct {
    const char *name, *older_name;
    void (*add)(struct kineto_sink *sink, const struct kineto_event *event);
} categories[] = {
    {"cpu_op", "operator", add_operator},  {"python_function", NULL, add_frame},
    {"cuda_runtime", "runtime", add_call}, {"cuda_driver", NULL, add_call},
    {"kernel", NULL, add_kernel},          {"gpu_memcpy", "memcpy", add_copy},
    {"gpu_memset", "memset", add_memset},  {"cuda_sync", NULL, add_sync},
    {"user_annotation", NULL, add_range},
};

void kineto_add_event(struct kineto_sink *sink, const struct kineto_event *event)
{
    if (strcmp(event->phase, "M") == 0 && strcmp(event->name, "process_name") == 0) {
        sqlite3_bind_text(sink->process, 2, event->label, -1, SQLITE_TRANSIENT);
        staging_insert(sink->staging, sink->process, &event->numbers[KINETO_PID], 1);
    }
    if (*event->phase && strcmp(event->phase, "X") != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        const char *older = categories[i].older_name;

        if (strcasecmp(event->category, categories[i].name) == 0 ||
            (older && strcasecmp(event->category, older) == 0)) {
            categories[i].add(sink, event);
            return;
        }
    }
}

void kineto_add_device(struct kineto_sink *sink, const struct kineto_event *event)
{
    const int64_t *n = event->numbers;
    const int64_t row[] = {n[KINETO_DEVICE], n[KINETO_SM_COUNT], n[KINETO_BYTES],
                           n[KINETO_CC_MAJOR], n[KINETO_CC_MINOR]};

    if (n[KINETO_DEVICE] == ABSENT)
        return;
    sqlite3_bind_text(sink->device, COUNT_OF(row) + 1, event->name, -1, SQLITE_TRANSIENT);
    staging_insert(sink->staging, sink->device, row, COUNT_OF(row));
}

void kineto_sink_open(struct kineto_sink *sink, struct staging *staging)
{
    staging_run(staging, "CREATE TEMP TABLE python_frames (thread, start_ns, end_ns, name_id)");
    *sink = (struct kineto_sink){
        .staging = staging,
        .work = staging_prepare(
            staging, "INSERT INTO staged_work VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,NULL)"),
        .call = staging_prepare(staging, "INSERT INTO staged_calls VALUES (?,?,?,?,?,?,NULL,NULL)"),
        .arguments =
            staging_prepare(staging, "INSERT OR IGNORE INTO staged_arguments VALUES (?,?,?,?,?,?)"),
        .range = staging_prepare(staging, "INSERT INTO staged_ranges VALUES (?,?,?,?,?)"),
        .frame = staging_prepare(staging, "INSERT INTO python_frames VALUES (?,?,?,?)"),
        .process = staging_prepare(staging, "INSERT OR IGNORE INTO staged_processes VALUES (?,?)"),
        .device =
            staging_prepare(staging, "INSERT OR IGNORE INTO devices (id, sm_count, memory_bytes, "
                                     "cc_major, cc_minor, name) VALUES (?,?,?,?,?,nullif(?,''))"),
    };
}

void kineto_sink_close(struct kineto_sink *sink)
{
    sqlite3_finalize(sink->work);
    sqlite3_finalize(sink->call);
    sqlite3_finalize(sink->arguments);
    sqlite3_finalize(sink->range);
    sqlite3_finalize(sink->frame);
    sqlite3_finalize(sink->process);
    sqlite3_finalize(sink->device);
}
