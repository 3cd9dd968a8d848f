/*
 * differential FIRST_SEED COUNT BUFFER_KIB plain|pinned|full [reuse]
 *
 * Runs generated programs, and prints for each its seed, a digest of its return codes and whether
 * all bytes were right. A seed gives the same program wherever it stands in the range. The steps
 * of the first few wrong programs go to stderr; stream and buffer numbers are those of lane.h.
 *
 * Plain programs have only pageable and device memory. Pinned ones also have pinned and registered
 * memory, host functions and graphs, and full ones managed memory too.
 * With `reuse`, copies come back to the same addresses, and the pages there change; see pages.c.
 */
#include "tests/differential/lane.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/pattern.h"

enum {
    MAX_LANES = 3,
    MAX_LOGS = 3,
    LEAST_BYTES = 4096,
    TIME_LIMIT_S = 60
};

static struct gpu gpu;
static size_t most_bytes;
static bool plain, has_managed, reuses;

/* Allocating is slow on a GPU, so all programs use the ends of the same allocations. */
static struct storage {
    CUdeviceptr ends[BUFFER_COUNT];
    uint8_t *models[BUFFER_COUNT];
    uint8_t *scratch;
} storages[MAX_LANES];

static enum buffer_id buffer_count(void)
{
    return plain ? PINNED : has_managed ? BUFFER_COUNT : MANAGED;
}

static void allocate(struct storage *storage)
{
    /* The pageable buffers are neighbours that share pages, as on a heap. */
    uint8_t *heap = map_pages(3 * most_bytes + 4096);
    for (enum buffer_id id = 0; id < buffer_count(); id++) {
        CUdeviceptr start;
        if (is_device(id)) {
            OK(cu.MemAlloc(&start, most_bytes));
        } else if (is_pageable(id)) {
            start = (uintptr_t)heap + 1001 + (id - PAGEABLE_A) * most_bytes;
        } else if (is_pinned(id)) {
            start = id == REGISTERED ? (uintptr_t)map_pages(most_bytes) : 0;
        } else {
            OK(cu.MemAllocManaged(&start, most_bytes, CU_MEM_ATTACH_GLOBAL));
        }
        storage->ends[id] = start + most_bytes;
        storage->models[id] = map_pages(most_bytes);
    }
    storage->scratch = map_pages(most_bytes);
}

static void *start_of(const struct storage *storage, enum buffer_id id)
{
    return (void *)(storage->ends[id] - most_bytes);
}

static void pin(struct storage *storage)
{
    void *pinned;
    OK(cu.MemHostAlloc(&pinned, most_bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    storage->ends[PINNED] = (uintptr_t)pinned + most_bytes;
    OK(cu.MemHostRegister(start_of(storage, REGISTERED), most_bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
}

/* Once a kernel has been given its address, pinned memory keeps the waits until it is freed. */
static void pin_afresh(struct storage *storage)
{
    OK(cu.MemFreeHost(start_of(storage, PINNED)));
    OK(cu.MemHostUnregister(start_of(storage, REGISTERED)));
    pin(storage);
}

static void open_lane(struct lane *lane, const struct storage *storage)
{
    lane->streams[LEGACY] = CU_STREAM_LEGACY;
    lane->streams[PER_THREAD] = CU_STREAM_PER_THREAD;
    for (enum stream id = BLOCKING; id < STREAM_COUNT; id++)
        OK(cu.StreamCreate(&lane->streams[id], id == BLOCKING ? 0 : CU_STREAM_NON_BLOCKING));
    OK(cu.EventCreate(&lane->event, CU_EVENT_DISABLE_TIMING));
    lane->scratch = storage->scratch;
    if (reuses)
        renew_pages(storage->ends[PAGEABLE_A] - most_bytes, 3 * most_bytes);

    size_t scale_bytes = most_bytes >> draw_below(lane, 4);
    for (enum buffer_id id = 0; id < buffer_count(); id++) {
        size_t bytes = scale_bytes - (draw_below(lane, 2) ? draw_below(lane, scale_bytes / 2) : 0);
        struct buffer *buffer = &lane->buffers[id];
        *buffer = (struct buffer){storage->ends[id] - bytes, bytes, storage->models[id]};
        struct kernel_args args = {
            .dst = buffer->address, .bytes = bytes, .salt = draw_below(lane, 1 << 20)};
        pattern_fill(buffer->model, bytes, args.salt);
        if (is_device(id))
            OK(gpu_launch(&gpu, KERNEL_FILL, CU_STREAM_PER_THREAD, args));
        else
            memcpy((void *)buffer->address, buffer->model, bytes);
    }
    OK(cu.StreamSynchronize(CU_STREAM_PER_THREAD));
}

static void close_lane(struct lane *lane)
{
    for (enum stream id = 0; id < STREAM_COUNT; id++)
        OK(cu.StreamSynchronize(lane->streams[id]));
    for (enum buffer_id id = 0; id < buffer_count(); id++)
        compare_with_model(lane, id, 0, lane->buffers[id].bytes);
    if (lane->graph)
        OK(cu.GraphExecDestroy(lane->graph));
    for (enum stream id = BLOCKING; id < STREAM_COUNT; id++)
        OK(cu.StreamDestroy(lane->streams[id]));
    OK(cu.EventDestroy(lane->event));
}

/* Other lanes use the legacy stream and wait meanwhile, which limits the stream and the mode. */
static void capture_graph(struct lane *lane)
{
    enum stream stream = lane->alone ? 1 + draw_below(lane, STREAM_COUNT - 1) : NON_BLOCKING_A;
    CUstreamCaptureMode mode = lane->alone ? draw_below(lane, 3) : 1 + draw_below(lane, 2);
    fprintf(lane->log, "capture in mode %d begins\n", mode);
    OK(cu.StreamBeginCapture(lane->streams[stream], mode));
    lane->graph_actions = &lane->actions[lane->action_count];
    lane->graph_action_count = 1 + draw_below(lane, MAX_GRAPH_ACTIONS);
    for (size_t i = 0; i < lane->graph_action_count; i++) {
        struct action *action = draw_action(lane, true);
        /* The driver may read a pageable source before an earlier node's host function is done. */
        while (reuses && action->verb == HOST_FUNCTION) {
            lane->action_count--;
            action = draw_action(lane, true);
        }
        action->stream = stream;
        issue(lane, action);
    }
    CUgraph graph;
    OK(cu.StreamEndCapture(lane->streams[stream], &graph));
    OK(cu.GraphInstantiateWithFlags(&lane->graph, graph, 0));
    OK(cu.GraphDestroy(graph));
    fprintf(lane->log, "capture ends\n");
}

static void launch_graph(struct lane *lane)
{
    enum stream stream = draw_below(lane, STREAM_COUNT);
    for (size_t i = 0; i < lane->graph_action_count; i++) {
        lane->graph_actions[i].stream = stream;
        order_before(lane, &lane->graph_actions[i]);
    }
    fprintf(lane->log, "graph in stream %d\n", stream);
    OK(cu.GraphLaunch(lane->graph, lane->streams[stream]));
    for (size_t i = 0; i < lane->graph_action_count; i++) {
        order_after(lane, &lane->graph_actions[i]);
        apply_to_model(lane, &lane->graph_actions[i]);
    }
}

static void *issue_last(void *data)
{
    struct lane *lane = data;
    OK(cu.CtxSetCurrent(gpu.context));
    issue(lane, &lane->actions[lane->action_count - 1]);
    return NULL;
}

/* No CUDA call shows that the other thread's call comes after the lane's earlier ones. */
static void issue_on_some_thread(struct lane *lane, struct action *action)
{
    pthread_t thread;
    if (!lane->hands_over || action->stream == PER_THREAD || draw_below(lane, 4)) {
        issue(lane, action);
        return;
    }
    fprintf(lane->log, "on another thread: ");
    CHECK(pthread_create(&thread, NULL, issue_last, lane) == 0 && pthread_join(thread, NULL) == 0);
}

static void take_step(struct lane *lane, bool uses_graphs)
{
    uint64_t choice = draw_below(lane, 32);
    if (choice == 0) {
        issue_invalid_copy(lane);
    } else if (choice == 1) {
        order_wait_on_host(lane, draw_below(lane, STREAM_COUNT));
    } else if (choice < 6 && uses_graphs) {
        (lane->graph ? launch_graph : capture_graph)(lane);
    } else if (choice >= 30 && reuses) {
        change_pages(lane);
    } else {
        struct action *action = draw_action(lane, false);
        if (reuses)
            aim_at_reused(lane, action);
        order_before(lane, action);
        if (!reuses || !issue_beside_a_change(lane, action))
            issue_on_some_thread(lane, action);
        order_after(lane, action);
        apply_to_model(lane, action);
    }
}

static struct lane lanes[MAX_LANES];

static void *run_lane(void *data)
{
    struct lane *lane = data;
    OK(cu.CtxSetCurrent(gpu.context));
    open_lane(lane, &storages[lane - lanes]);
    bool uses_graphs = !plain && draw_below(lane, has_managed ? 2 : 4) == 0;
    lane->kernels_use_pinned = has_managed || (!plain && draw_below(lane, 2));
    lane->hands_over = draw_below(lane, 3) == 0;
    for (uint64_t steps = 8 + draw_below(lane, MAX_STEPS - 8); steps && !lane->wrong; steps--)
        take_step(lane, uses_graphs);
    close_lane(lane);
    return NULL;
}

static bool run_program(uint64_t seed, bool may_log)
{
    size_t count = seed % 4 ? 1 : 2 + seed / 4 % 2, log_bytes[MAX_LANES];
    char *logs[MAX_LANES];
    pthread_t threads[MAX_LANES];
    for (size_t i = 0; i < count; i++) {
        lanes[i] = (struct lane){.gpu = &gpu,
                                 .seed = seed * MAX_LANES + i,
                                 .plain = plain,
                                 .has_managed = has_managed,
                                 .alone = count == 1,
                                 .log = open_memstream(&logs[i], &log_bytes[i])};
        CHECK(lanes[i].log && (!i || pthread_create(&threads[i], NULL, run_lane, &lanes[i]) == 0));
    }
    run_lane(&lanes[0]);

    uint64_t results = 0;
    bool wrong = false;
    for (size_t i = 0; i < count; i++) {
        CHECK(!i || pthread_join(threads[i], NULL) == 0);
        fclose(lanes[i].log);
        if (lanes[i].wrong && may_log)
            fprintf(stderr, "seed %lu, lane %zu of %zu:\n%s", seed, i, count, logs[i]);
        free(logs[i]);
        results = pattern_word(results, lanes[i].results);
        wrong |= lanes[i].wrong;
    }
    for (size_t i = 0; i < count && !has_managed; i++) {
        if (lanes[i].kernels_use_pinned)
            pin_afresh(&storages[i]);
    }
    printf("%016lx %s\n", results, wrong ? "wrong" : "right");
    return !wrong;
}

int main(int argc, char **argv)
{
    reuses = argc == 6 && strcmp(argv[5], "reuse") == 0;
    if (argc != 5 + reuses)
        fail_at(__FILE__, __LINE__, "usage: differential FIRST_SEED COUNT BUFFER_KIB KIND [reuse]");
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    most_bytes = strtoull(argv[3], NULL, 10) * KIB;
    plain = strcmp(argv[4], "plain") == 0;
    has_managed = strcmp(argv[4], "full") == 0;
    CHECK(most_bytes / 16 >= LEAST_BYTES);
    gpu_open(&gpu, 0);
    for (size_t i = 0; i < MAX_LANES; i++) {
        allocate(&storages[i]);
        if (!plain)
            pin(&storages[i]);
    }

    size_t wrong = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        /* The seed goes out first, so that it is known after a crash or a hang. */
        printf("%lu ", seed);
        fflush(stdout);
        alarm(TIME_LIMIT_S);
        wrong += !run_program(seed, wrong < MAX_LOGS);
    }
    return wrong != 0;
}
