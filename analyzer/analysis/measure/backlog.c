#include "analyzer/analysis/measure/backlog.h"

#include "analyzer/base/alloc.h"

/* The ends of the two latest kernels queued so far on a device that differ in their stream. */
struct latest_kernels {
    uint32_t stream;
    int64_t end_ns;
    int64_t other_end_ns;
};

static int64_t end_of(const struct model *model, uint32_t op)
{
    return op == NO_INDEX ? 0 : model->ops[op].end_ns;
}

static bool finds_other_kernels(const struct graph *graph, uint32_t index, int64_t awaited_ns,
                                struct latest_kernels *latest)
{
    const struct model *model = graph->model;
    const struct call *call = &model->calls[index];
    uint32_t stream = graph_stream(graph, index);
    int64_t end_ns = end_of(model, graph->calls[index].last_op);
    int64_t others_end_ns = stream == latest->stream ? latest->other_end_ns : latest->end_ns;

    if (call->kind == CALL_KERNEL || call->kind == CALL_GRAPH) {
        if (end_ns >= latest->end_ns)
            *latest = (struct latest_kernels){stream, end_ns, others_end_ns};
        else if (stream != latest->stream)
            latest->other_end_ns = max_ns(latest->other_end_ns, end_ns);
    }
    /* Kernels that the call has to wait for anyway are not in its way. */
    return others_end_ns > max_ns(call->start_ns, awaited_ns);
}

/* Until when the call's stream waits for other streams. `by_events_ns` is kept for each stream. */
static int64_t awaits_others_until(const struct graph *graph, uint32_t index, int64_t ready_ns,
                                   int64_t *by_events_ns)
{
    const struct model *model = graph->model;
    const struct call *call = &model->calls[index];
    uint32_t stream = graph_stream(graph, index);

    if (stream == NO_INDEX)
        return 0;
    if (call->kind == CALL_EVENT_WAIT && call->record != NO_INDEX)
        by_events_ns[stream] =
            max_ns(by_events_ns[stream], end_of(model, graph->calls[call->record].last_op));
    return model->streams[stream].kind == STREAM_LEGACY ? ready_ns : by_events_ns[stream];
}

static bool is_pinned_copy(const struct model *model, const struct call *call)
{
    return call->kind == CALL_COPY && model->copy_calls[call->copy].host_memory == MEMORY_PINNED;
}

static bool may_write_host(const struct model *model, const struct call *call)
{
    if (call->kind == CALL_COPY)
        return model->copy_calls[call->copy].direction == DIRECTION_D2H &&
               is_pinned_copy(model, call);
    return call->kind == CALL_HOST_FUNCTION || call->kind == CALL_GRAPH ||
           call->kind == CALL_EXTERNAL_WAIT;
}

struct backlog *backlog_find(const struct graph *graph)
{
    const struct model *model = graph->model;
    struct backlog *backlog = alloc_zeroed(model->call_count, sizeof *backlog);
    struct latest_kernels *kernels = alloc_zeroed(model->device_count, sizeof *kernels);
    int64_t *writers_end_ns = alloc_zeroed(model->process_count, sizeof *writers_end_ns);
    int64_t *pinned_end_ns = alloc_zeroed(model->process_count, sizeof *pinned_end_ns);
    int64_t *by_events_ns = alloc_zeroed(model->stream_count + 1, sizeof *by_events_ns);

    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        uint32_t process = model->threads[call->thread].process;

        if (!graph_includes(model, call))
            continue;
        int64_t ready_ns = end_of(model, graph_awaited_op(graph, i));
        int64_t awaited_ns = awaits_others_until(graph, i, ready_ns, by_events_ns);
        int64_t end_ns = end_of(model, graph->calls[i].last_op);

        backlog[i] = (struct backlog){
            .own_stream = ready_ns > call->start_ns,
            .other_kernels = finds_other_kernels(graph, i, awaited_ns, &kernels[call->device]),
            .host_writer = writers_end_ns[process] > call->start_ns,
            .pinned_copy = pinned_end_ns[process] > call->start_ns,
        };
        if (may_write_host(model, call))
            writers_end_ns[process] = max_ns(writers_end_ns[process], end_ns);
        if (is_pinned_copy(model, call))
            pinned_end_ns[process] = max_ns(pinned_end_ns[process], end_ns);
    }
    free(by_events_ns);
    free(pinned_end_ns);
    free(writers_end_ns);
    free(kernels);
    return backlog;
}
