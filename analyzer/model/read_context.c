/* The small tables, which say where and by whom the records were made. */
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/model/loader.h"

static char *column_text(sqlite3_value **row, int column)
{
    const char *text = (const char *)sqlite3_value_text(row[column]);

    return text ? alloc_check(strndup(text, MAX_TEXT_BYTES)) : NULL;
}

static int64_t known(int64_t value)
{
    return value >= 0 && value <= MAX_TIME_NS ? value : UNKNOWN;
}

static int64_t column_known(sqlite3_value **row, int column)
{
    return known(column_value(row, column));
}

/* Gives the id's index. An id that is new gets `next`. */
static uint32_t intern(struct idmap *map, uint64_t id, size_t next)
{
    uint32_t index = idmap_get(map, id);

    if (index != NO_INDEX)
        return index;
    idmap_put(map, id, (uint32_t)next);
    return (uint32_t)next;
}

uint32_t loader_process(struct loader *loader, int64_t id)
{
    struct model *model = loader->model;
    uint32_t index = intern(&loader->processes, (uint64_t)id, model->process_count);

    if (index == model->process_count)
        *ARRAY_APPEND(model->processes, model->process_count) = (struct process){
            .id = known(id),
            .pid = UNKNOWN,
            .rank = UNKNOWN,
            .usable_cores = UNKNOWN,
            .start_ns = UNKNOWN,
            .end_ns = UNKNOWN,
        };
    return index;
}

uint32_t loader_thread(struct loader *loader, int64_t process_id, int64_t id)
{
    struct model *model = loader->model;
    uint64_t key = idmap_combine((uint64_t)process_id, (uint64_t)id);
    uint32_t index = intern(&loader->threads, key, model->thread_count);

    if (index == model->thread_count) {
        struct thread thread = {.process = loader_process(loader, process_id),
                                .id = id == NO_VALUE ? UNKNOWN : id};

        *ARRAY_APPEND(model->threads, model->thread_count) = thread;
    }
    return index;
}

uint32_t loader_device(struct loader *loader, int64_t id)
{
    struct model *model = loader->model;
    uint32_t index = intern(&loader->devices, (uint64_t)id, model->device_count);

    if (index >= MAX_DEVICES) {
        loader->has_too_many_devices = true;
        return 0;
    }
    if (index == model->device_count)
        *ARRAY_APPEND(model->devices, model->device_count) = (struct device){
            .id = id,
            .copy_engines = UNKNOWN,
            .sm_count = UNKNOWN,
            .cc_major = UNKNOWN,
            .cc_minor = UNKNOWN,
        };
    return index;
}

static uint32_t intern_stream(struct model *model, struct idmap *map, uint64_t key, int64_t id)
{
    uint32_t index = intern(map, key, model->stream_count);

    if (index == model->stream_count)
        *ARRAY_APPEND(model->streams, model->stream_count) =
            (struct stream){.id = id, .context = UNKNOWN, .device = NO_INDEX};
    return index;
}

uint32_t loader_stream(struct loader *loader, int64_t id)
{
    return intern_stream(loader->model, &loader->streams, (uint64_t)id, id);
}

uint32_t loader_stand_in_stream(struct loader *loader, uint32_t device)
{
    return intern_stream(loader->model, &loader->stand_in_streams, device, UNKNOWN);
}

void read_string(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;
    char *text = column_text(row, 1);

    idmap_put(&loader->strings, (uint64_t)column_value(row, 0), (uint32_t)model->string_count);
    *ARRAY_APPEND(model->strings, model->string_count) = text ? text : alloc_string("");
}

void read_process(struct loader *loader, sqlite3_value **row)
{
    size_t count = loader->model->process_count;

    if (loader_process(loader, column_value(row, 0)) != count)
        return;
    loader->model->processes[count] = (struct process){
        .id = column_known(row, 0),
        .source = column_text(row, 1),
        .host = column_text(row, 2),
        .program = column_text(row, 3),
        .command = column_text(row, 4),
        .mode = column_text(row, 5),
        .pid = column_known(row, 6),
        .rank = column_known(row, 7),
        .usable_cores = column_known(row, 8),
        .start_ns = column_known(row, 9),
        .end_ns = column_known(row, 10),
        .is_unfinished = column_value(row, 11) == 0,
        .version = column_text(row, 12),
    };
}

void read_device(struct loader *loader, sqlite3_value **row)
{
    size_t count = loader->model->device_count;
    int64_t id = column_value(row, 0);

    if (id < 0 || loader_device(loader, id) != count)
        return;
    loader->model->devices[count] = (struct device){
        .id = id,
        .uuid = column_text(row, 1),
        .name = column_text(row, 2),
        .copy_engines = column_known(row, 3),
        .sm_count = column_known(row, 4),
        .cc_major = column_known(row, 5),
        .cc_minor = column_known(row, 6),
    };
}

void read_stream(struct loader *loader, sqlite3_value **row)
{
    uint32_t index = loader_stream(loader, column_value(row, 0));
    struct stream *stream = &loader->model->streams[index];
    int64_t device = column_value(row, 2);

    stream->process = loader_process(loader, column_value(row, 1));
    stream->device = device < 0 ? NO_INDEX : loader_device(loader, device);
    stream->context = column_known(row, 3);
    stream->kind = enum_of(column_value(row, 4), stream_kind_count);
}

void read_module(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;
    char *path = column_text(row, 1);

    idmap_put(&loader->modules, (uint64_t)column_value(row, 0), (uint32_t)model->module_count);
    *ARRAY_APPEND(model->modules, model->module_count) = (struct module){
        .path = path ? path : alloc_string(""),
        .build_id = column_text(row, 2),
        .load_address = (uint64_t)column_value(row, 3),
        .framework = framework_of_module(path),
    };
}

static struct stack *stack_of(struct loader *loader, int64_t id)
{
    struct model *model = loader->model;
    uint32_t index = intern(&loader->stacks, (uint64_t)id, model->stack_count);

    if (index == model->stack_count)
        *ARRAY_APPEND(model->stacks, model->stack_count) =
            (struct stack){.id = id, .first_frame = model->frame_count};
    return &model->stacks[index];
}

void read_frame(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;
    struct stack *stack = stack_of(loader, column_value(row, 0));

    if (stack->first_frame + stack->frame_count != model->frame_count)
        return;
    stack->frame_count++;
    *ARRAY_APPEND(model->frames, model->frame_count) = (struct frame){
        (uint64_t)column_value(row, 1), index_of(column_value(row, 2), &loader->modules)};
}

void read_site(struct loader *loader, sqlite3_value **row)
{
    struct stack *stack = stack_of(loader, column_value(row, 0));

    if (stack->site)
        return;
    stack->site = alloc_zeroed(1, sizeof *stack->site);
    *stack->site = (struct site){
        .function = column_text(row, 1),
        .file = column_text(row, 2),
        .line = column_known(row, 3),
        .module = column_text(row, 4),
        .module_offset = column_known(row, 5),
        .library.line = UNKNOWN,
    };
}

void read_site_details(struct loader *loader, sqlite3_value **row)
{
    struct stack *stack = stack_of(loader, column_value(row, 0));

    if (!stack->site || stack->has_stored_details)
        return;
    stack->has_stored_details = true;
    stack->site->framework = framework_named((const char *)sqlite3_value_text(row[1]));
    stack->site->operation = operation_named((const char *)sqlite3_value_text(row[2]));
    stack->site->is_backward = column_value(row, 3) == 1;
    stack->site->source = column_text(row, 4);
}

void read_python_file(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;
    char *path = column_text(row, 1);
    int64_t checksum = column_value(row, 3);

    idmap_put(&loader->python_files, (uint64_t)column_value(row, 0),
              (uint32_t)model->python_file_count);
    *ARRAY_APPEND(model->python_files, model->python_file_count) = (struct python_file){
        .path = path ? path : alloc_string(""),
        .package = column_text(row, 2),
        .rules = path ? operation_rules_of_file(path) : 0,
        .checksum = checksum == NO_VALUE ? 0 : (uint64_t)checksum,
    };
}

void read_python_frame(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;
    struct stack *stack = stack_of(loader, column_value(row, 0));
    struct python_frame frame = {index_of(column_value(row, 1), &loader->python_files),
                                 index_of(column_value(row, 2), &loader->strings),
                                 column_known(row, 3)};

    if (stack->python_frame_count == 0)
        stack->first_python_frame = model->python_frame_count;
    if (frame.file == NO_INDEX || frame.function == NO_INDEX ||
        stack->first_python_frame + stack->python_frame_count != model->python_frame_count)
        return;
    stack->python_frame_count++;
    *ARRAY_APPEND(model->python_frames, model->python_frame_count) = frame;
}

void read_thread(struct loader *loader, sqlite3_value **row)
{
    uint32_t index = loader_thread(loader, column_value(row, 0), column_value(row, 1));
    struct thread *thread = &loader->model->threads[index];

    if (!thread->name)
        thread->name = column_text(row, 2);
}

void read_gap(struct loader *loader, sqlite3_value **row)
{
    struct model *model = loader->model;

    *ARRAY_APPEND(model->gaps, model->gap_count) = (struct trace_gap){
        .kind = enum_of(column_value(row, 0), gap_count),
        .records = column_known(row, 1),
        .since_ns = column_known(row, 2),
        .detail = column_text(row, 3),
    };
}

void read_pause(struct loader *loader, sqlite3_value **row)
{
    struct timing_pause pause = {column_value(row, 0), column_value(row, 1)};

    if (pause.start_ns >= 0 && pause.end_ns > pause.start_ns)
        *ARRAY_APPEND(loader->model->pauses, loader->model->pause_count) = pause;
}
