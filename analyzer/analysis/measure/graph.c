#include "analyzer/analysis/measure/graph.h"

#include <stdlib.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "common/limits.h"

#define MANY_STREAMS (NO_INDEX - 1)

/* The streams that have had work since the last call that gathered them all. Gathering only
 * these keeps the edges in proportion to the calls, however many streams there are. */
struct gathering {
    uint32_t last_call;
    uint32_t *streams;
    size_t stream_count;
};

/* One process on one device. */
struct context {
    struct gathering legacy; /* by work in the legacy stream */
    struct gathering whole;  /* by a synchronization of the context */
};

struct stream_state {
    uint32_t tail; /* calls */
    bool awaits_legacy;
    bool awaits_whole;
};

struct builder {
    const struct model *model;
    struct graph *graph;
    struct stream_state *streams;
    uint32_t *only_streams; /* by process: the one that has all its work, or MANY_STREAMS */
    struct idmap context_indices;
    struct context *contexts;
    size_t context_count;
};

static uint32_t *alloc_indices(size_t count)
{
    return memset(alloc_zeroed(count + 1, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static uint32_t process_of(const struct model *model, const struct call *call)
{
    return model->threads[call->thread].process;
}

static void group_ops(struct graph *graph)
{
    const struct model *model = graph->model;
    uint32_t total = 0;

    for (size_t i = 0; i < model->op_count; i++) {
        if (model->ops[i].call != NO_INDEX)
            graph->calls[model->ops[i].call].first_op++;
    }
    for (size_t i = 0; i <= model->call_count; i++)
        graph->calls[i].first_op = total += graph->calls[i].first_op;
    graph->ops = alloc_zeroed(total + 1, sizeof *graph->ops);
    for (uint32_t i = (uint32_t)model->op_count; i-- > 0;) {
        if (model->ops[i].call != NO_INDEX)
            graph->ops[--graph->calls[model->ops[i].call].first_op] = i;
    }
}

/* A trace does not show threads waking each other. Where a process's threads were never in CUDA
 * at the same moment, as with PyTorch's backward thread, they are taken to hand over to each
 * other. Otherwise each goes its own way from its first call on. */
static void link_host(struct graph *graph)
{
    const struct model *model = graph->model;
    uint32_t *by_process = alloc_indices(model->process_count);
    uint32_t *by_thread = alloc_indices(model->thread_count);
    bool *is_parallel = alloc_zeroed(model->process_count, sizeof *is_parallel);

    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        uint32_t process = process_of(model, call);
        uint32_t previous = graph->calls[i].previous = by_process[process];

        if (!graph_includes(model, call))
            continue;
        if (previous != NO_INDEX && model->calls[previous].thread != call->thread &&
            model->calls[previous].end_ns > call->start_ns)
            is_parallel[process] = graph->has_parallel_threads = true;
        by_process[process] = i;
    }
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        uint32_t *previous = &graph->calls[i].previous;

        if (!graph_includes(model, call) || !is_parallel[process_of(model, call)])
            continue;
        if (by_thread[call->thread] != NO_INDEX)
            *previous = by_thread[call->thread];
        else if (*previous != NO_INDEX && model->calls[*previous].end_ns > call->start_ns)
            *previous = graph->calls[*previous].previous;
        by_thread[call->thread] = i;
    }
    free(is_parallel);
    free(by_thread);
    free(by_process);
}

static void find_only_streams(struct builder *builder)
{
    const struct model *model = builder->model;

    builder->only_streams = alloc_indices(model->process_count);
    for (size_t i = 0; i < model->op_count; i++) {
        uint32_t stream = op_stream(model, &model->ops[i]);
        uint32_t *only = &builder->only_streams[model->streams[stream].process];

        *only = *only == NO_INDEX || *only == stream ? stream : MANY_STREAMS;
    }
}

static struct context *context_of(struct builder *builder, const struct call *call)
{
    uint64_t key = (uint64_t)process_of(builder->model, call) * MAX_DEVICES + call->device;
    uint32_t index = idmap_get(&builder->context_indices, key);

    if (index != NO_INDEX)
        return &builder->contexts[index];
    idmap_put(&builder->context_indices, key, (uint32_t)builder->context_count);
    struct context *context = ARRAY_APPEND(builder->contexts, builder->context_count);

    context->legacy.last_call = context->whole.last_call = NO_INDEX;
    return context;
}

static void add_edge(struct builder *builder, uint32_t earlier_call)
{
    struct graph *graph = builder->graph;

    if (earlier_call != NO_INDEX &&
        graph_includes(builder->model, &builder->model->calls[earlier_call]))
        *ARRAY_APPEND(graph->edges, graph->edge_count) = earlier_call;
}

static void gather_context(struct builder *builder, struct gathering *whole, uint32_t call)
{
    add_edge(builder, whole->last_call);
    for (size_t i = 0; i < whole->stream_count; i++) {
        add_edge(builder, builder->streams[whole->streams[i]].tail);
        builder->streams[whole->streams[i]].awaits_whole = false;
    }
    whole->stream_count = 0;
    whole->last_call = call;
}

static void gather_blocking_streams(struct builder *builder, struct gathering *legacy,
                                    uint32_t call)
{
    for (size_t i = 0; i < legacy->stream_count; i++) {
        add_edge(builder, builder->streams[legacy->streams[i]].tail);
        builder->streams[legacy->streams[i]].awaits_legacy = false;
    }
    legacy->stream_count = 0;
    legacy->last_call = call;
}

static void queue_in_stream(struct builder *builder, uint32_t call, uint32_t stream)
{
    struct context *context = context_of(builder, &builder->model->calls[call]);
    struct stream_state *state = &builder->streams[stream];
    uint8_t kind = builder->model->streams[stream].kind;

    add_edge(builder, state->tail);
    if (kind == STREAM_LEGACY) {
        gather_blocking_streams(builder, &context->legacy, call);
    } else if ((kind == STREAM_BLOCKING || kind == STREAM_PER_THREAD) && !state->awaits_legacy) {
        add_edge(builder, context->legacy.last_call);
        *ARRAY_APPEND(context->legacy.streams, context->legacy.stream_count) = stream;
        state->awaits_legacy = true;
    }
    if (!state->awaits_whole)
        *ARRAY_APPEND(context->whole.streams, context->whole.stream_count) = stream;
    state->awaits_whole = true;
    state->tail = call;
}

/* In a trace of ours, an event with no record was never recorded, and waiting for it is free. */
static bool lacks_record(const struct builder *builder, const struct call *call)
{
    const char *source = builder->model->processes[process_of(builder->model, call)].source;

    if (call->record == NO_INDEX)
        return !source || strcmp(source, "slipstream") != 0;
    return graph_stream(builder->graph, call->record) == NO_INDEX &&
           builder->only_streams[process_of(builder->model, call)] == MANY_STREAMS;
}

static void link_work(struct builder *builder, uint32_t index)
{
    const struct model *model = builder->model;
    const struct call *call = &model->calls[index];
    uint32_t only_stream = builder->only_streams[process_of(model, call)];
    uint32_t stream = graph_stream(builder->graph, index);
    bool is_unknown = call->kind == CALL_EXTERNAL_WAIT;

    if (stream == NO_INDEX && only_stream != MANY_STREAMS)
        stream = only_stream;
    if (call->kind == CALL_CONTEXT_SYNC || call->kind == CALL_FREE) {
        gather_context(builder, &context_of(builder, call)->whole, index);
    } else if (call->kind == CALL_EVENT_SYNC) {
        add_edge(builder, call->record);
        is_unknown = lacks_record(builder, call);
    } else if (stream == NO_INDEX) {
        is_unknown |= only_stream == MANY_STREAMS &&
                      (call->kind == CALL_STREAM_SYNC || call->kind == CALL_EVENT_WAIT);
    } else if (call->kind == CALL_STREAM_SYNC && model->streams[stream].kind != STREAM_LEGACY) {
        add_edge(builder, builder->streams[stream].tail);
    } else {
        queue_in_stream(builder, index, stream);
        if (call->kind == CALL_EVENT_WAIT) {
            add_edge(builder, call->record);
            is_unknown = only_stream == MANY_STREAMS && lacks_record(builder, call);
        }
    }
    builder->graph->unknown_waits += is_unknown;
}

/* A deferred download holds its stream only for the snapshot; its chunks follow on their own. */
static uint32_t find_last_op(const struct graph *graph, uint32_t call)
{
    struct index_list ops = graph_ops(graph, call);
    uint32_t last = ops.count ? NO_INDEX : graph_awaited_op(graph, call);
    uint32_t snapshot = NO_INDEX;

    for (size_t i = 0; i < ops.count; i++) {
        if (graph->model->ops[ops.items[i]].role == ROLE_SNAPSHOT)
            snapshot = ops.items[i];
        last = later_op(graph->model, last, ops.items[i]);
    }
    return snapshot == NO_INDEX ? last : snapshot;
}

void graph_build(const struct model *model, struct graph *graph)
{
    struct builder builder = {.model = model, .graph = graph};

    *graph = (struct graph){.model = model};
    graph->calls = alloc_zeroed(model->call_count + 1, sizeof *graph->calls);
    /* Never NULL, so that an empty list can be taken from it. */
    *ARRAY_APPEND(graph->edges, graph->edge_count) = NO_INDEX;
    graph->calls[0].first_edge = 1;
    group_ops(graph);
    link_host(graph);
    find_only_streams(&builder);
    builder.streams = alloc_zeroed(model->stream_count + 1, sizeof *builder.streams);
    for (size_t i = 0; i < model->stream_count; i++)
        builder.streams[i].tail = NO_INDEX;

    for (uint32_t i = 0; i < model->call_count; i++) {
        if (graph_includes(model, &model->calls[i]))
            link_work(&builder, i);
        graph->calls[i + 1].first_edge = (uint32_t)graph->edge_count;
        graph->calls[i].last_op = find_last_op(graph, i);
    }

    for (size_t i = 0; i < builder.context_count; i++) {
        free(builder.contexts[i].legacy.streams);
        free(builder.contexts[i].whole.streams);
    }
    free(builder.contexts);
    idmap_free(&builder.context_indices);
    free(builder.only_streams);
    free(builder.streams);
}

void graph_free(struct graph *graph)
{
    free(graph->calls);
    free(graph->ops);
    free(graph->edges);
}

uint32_t graph_stream(const struct graph *graph, uint32_t call)
{
    const struct model *model = graph->model;
    struct index_list ops = graph_ops(graph, call);

    if (model->calls[call].stream != NO_INDEX || ops.count == 0)
        return model->calls[call].stream;
    return model->ops[ops.items[0]].stream;
}

uint32_t graph_copy_before_sync(const struct graph *graph, uint32_t call)
{
    const struct call *calls = graph->model->calls;
    uint32_t before = graph->calls[call].previous;

    if (calls[call].kind != CALL_STREAM_SYNC || before == NO_INDEX ||
        calls[before].kind != CALL_COPY || calls[before].thread != calls[call].thread)
        return NO_INDEX;
    return calls[call].stream == NO_INDEX || calls[call].stream == graph_stream(graph, before)
               ? before
               : NO_INDEX;
}

uint32_t graph_awaited_op(const struct graph *graph, uint32_t call)
{
    struct index_list edges = graph_edges(graph, call);
    uint32_t latest = NO_INDEX;

    for (size_t i = 0; i < edges.count; i++)
        latest = later_op(graph->model, latest, graph->calls[edges.items[i]].last_op);
    return latest;
}

static bool copy_blocks(const struct copy_call *copy)
{
    bool is_upload = copy->direction == DIRECTION_H2D;

    if (copy->action == ACTION_DEFERRED || (!is_upload && copy->direction != DIRECTION_D2H))
        return false;
    if (!copy->is_async)
        return true;
    return copy->host_memory == MEMORY_PAGEABLE &&
           (!is_upload || copy_call_bytes(copy) > NO_WAIT_UPLOAD_BYTES);
}

bool graph_call_blocks(const struct graph *graph, uint32_t index)
{
    const struct model *model = graph->model;
    const struct call *call = &model->calls[index];

    if (call->kind == CALL_COPY ? !copy_blocks(&model->copy_calls[call->copy])
                                : !call_is_sync(call) && call->kind != CALL_FREE)
        return false;
    /* The rules have exceptions, so a call that returned before earlier work ended did not wait. */
    uint32_t awaited = graph_awaited_op(graph, index);
    bool always_waits = call_is_sync(call) && !(model_ran_in(model, MODE_AHEAD) &&
                                                graph_copy_before_sync(graph, index) != NO_INDEX);

    return awaited == NO_INDEX || always_waits ||
           model->ops[awaited].end_ns <= call->end_ns + GRAPH_CLOCK_SLACK_NS;
}
