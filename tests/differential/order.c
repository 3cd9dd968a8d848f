/*
 * Vector clocks, one per stream and one for the host. They hold only what CUDA promises, so the
 * programs lean on each promise and on nothing else.
 */
#include "tests/differential/lane.h"

static void join(struct clock *clock, const struct clock *other)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        if (clock->ticks[i] < other->ticks[i])
            clock->ticks[i] = other->ticks[i];
}

/* What is over when work that is queued in `stream` now begins. */
static struct clock clock_for(const struct lane *lane, enum stream stream)
{
    struct clock clock = lane->clocks[stream];
    join(&clock, &lane->clocks[HOST]);
    if (stream == LEGACY) {
        join(&clock, &lane->clocks[PER_THREAD]);
        join(&clock, &lane->clocks[BLOCKING]);
    } else if (stream == PER_THREAD || stream == BLOCKING) {
        join(&clock, &lane->clocks[LEGACY]);
    }
    return clock;
}

static void spin_until_ready(CUstream stream, CUevent event)
{
    CUresult result;
    do
        result = event ? cu.EventQuery(event) : cu.StreamQuery(stream);
    while (result == CUDA_ERROR_NOT_READY);
    OK(result);
}

void order_wait_on_host(struct lane *lane, enum stream stream)
{
    CUstream handle = lane->streams[stream];
    uint64_t way = draw_below(lane, 6);
    fprintf(lane->log, "the host waits for stream %d in way %lu\n", stream, way);
    if (way <= 1)
        OK(cu.EventRecord(lane->event, handle));
    if (way == 0)
        OK(cu.EventSynchronize(lane->event));
    else if (way == 1)
        spin_until_ready(NULL, lane->event);
    else if (way == 2 && (lane->alone || stream != LEGACY))
        spin_until_ready(handle, NULL);
    else if (way == 3 && lane->alone)
        OK(cu.CtxSynchronize());
    else
        OK(cu.StreamSynchronize(handle));
    join(&lane->clocks[HOST], &lane->clocks[stream]);
}

static void wait_in_stream(struct lane *lane, enum stream waiter, enum stream stream)
{
    fprintf(lane->log, "stream %d waits for stream %d\n", waiter, stream);
    OK(cu.EventRecord(lane->event, lane->streams[stream]));
    OK(cu.StreamWaitEvent(lane->streams[waiter], lane->event, 0));
    join(&lane->clocks[waiter], &lane->clocks[stream]);
}

static struct access access_of(const struct action *action, bool writes)
{
    const struct range *range = writes ? &action->dst : &action->src;
    return (struct access){.buffer = range->buffer,
                           .start = range->offset,
                           .end = range->offset + span_bytes(action, range),
                           .writes = writes,
                           .stream = action->stream};
}

static void clear_the_way(struct lane *lane, struct access wanted)
{
    for (size_t i = 0; i < lane->access_count; i++) {
        const struct access *earlier = &lane->accesses[i];
        if (earlier->buffer != wanted.buffer || earlier->end <= wanted.start ||
            wanted.end <= earlier->start || !(earlier->writes || wanted.writes) ||
            clock_for(lane, wanted.stream).ticks[earlier->stream] >= earlier->tick)
            continue;
        if (wanted.stream == HOST || draw_below(lane, 5) == 0)
            order_wait_on_host(lane, earlier->stream);
        else
            wait_in_stream(lane, wanted.stream, earlier->stream);
    }
}

static bool is_copy(const struct action *action)
{
    return action->verb <= BATCH_COPY;
}

static bool is_pageable_upload(const struct action *action)
{
    return is_copy(action) && is_pageable(action->src.buffer);
}

void order_before(struct lane *lane, const struct action *action)
{
    if (action->reads) {
        struct access read = access_of(action, false);
        /* An asynchronous upload may read a pageable source at once. */
        if (is_pageable_upload(action) && action->async)
            read.stream = HOST;
        clear_the_way(lane, read);
    }
    if (action->writes)
        clear_the_way(lane, access_of(action, true));
}

static void remember(struct lane *lane, struct access access)
{
    CHECK(lane->access_count < sizeof lane->accesses / sizeof *lane->accesses);
    access.tick = lane->clocks[access.stream].ticks[access.stream];
    lane->accesses[lane->access_count++] = access;
}

static bool is_complete_at_return(const struct action *action)
{
    if (!is_copy(action) || action->in_graph || action->verb == BATCH_COPY)
        return false;
    if (action->async)
        return action->verb == COPY && is_device(action->src.buffer) &&
               is_pageable(action->dst.buffer);
    return is_pageable(action->dst.buffer) ||
           (is_pinned(action->dst.buffer) && is_device(action->src.buffer));
}

void order_after(struct lane *lane, const struct action *action)
{
    if (action->stream == HOST)
        return;
    struct clock *clock = &lane->clocks[action->stream];
    /*
     * A synchronous upload has waited for its own stream, but its last DMA may still be in flight,
     * and in another stream the driver does not wait for the legacy stream's work ahead of it.
     */
    if (action->stream == LEGACY)
        *clock = clock_for(lane, LEGACY);
    if (is_pageable_upload(action) && !action->async && is_device(action->dst.buffer))
        join(&lane->clocks[HOST], clock);
    *clock = clock_for(lane, action->stream);
    clock->ticks[action->stream]++;

    bool source_is_free = is_pageable_upload(action) && !action->in_graph &&
                          is_device(action->dst.buffer) &&
                          (action->verb != BATCH_COPY || action->flavour % 3 == 0);
    if (action->reads && !source_is_free)
        remember(lane, access_of(action, false));
    if (action->writes)
        remember(lane, access_of(action, true));
    if (is_complete_at_return(action) || action->is_awaited)
        join(&lane->clocks[HOST], clock);
}
