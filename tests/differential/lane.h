/*
 * One thread of a generated program, with its own buffers and streams. Lanes share only the
 * legacy stream. A lane draws an action, adds whatever synchronization keeps it free of races,
 * issues it, and applies it to a model of every buffer. Without races, the order of issue decides
 * all bytes, so the model is what any correct driver must give.
 */
#ifndef TESTS_DIFFERENTIAL_LANE_H
#define TESTS_DIFFERENTIAL_LANE_H

#include <stdio.h>

#include "tests/support/gpu.h"

enum stream {
    LEGACY,
    PER_THREAD,
    BLOCKING,
    NON_BLOCKING_A,
    NON_BLOCKING_B,
    STREAM_COUNT,
    HOST = STREAM_COUNT,
};

enum buffer_id {
    DEVICE_A,
    DEVICE_B,
    DEVICE_C,
    PAGEABLE_A,
    PAGEABLE_B,
    PAGEABLE_C,
    PINNED,
    REGISTERED,
    MANAGED,
    BUFFER_COUNT,
};

enum verb {
    COPY,
    PITCHED_COPY,
    BATCH_COPY,
    KERNEL,
    MEMSET,
    HOST_FUNCTION,
    HOST_WRITE,
    HOST_READ,
};

enum {
    MAX_STEPS = 40,
    MAX_GRAPH_ACTIONS = 3,
    MAX_ACTIONS = MAX_STEPS * MAX_GRAPH_ACTIONS
};

struct range {
    enum buffer_id buffer;
    size_t offset;
    size_t pitch_bytes, slice_rows;
};

struct action {
    enum verb verb;
    enum stream stream;
    struct range dst, src;
    size_t width_bytes, height, depth;
    bool reads, writes; /* whether src and dst are in use */
    bool async;
    bool in_graph;
    bool is_awaited;  /* a stream synchronization follows, as in a framework's blocking copy */
    unsigned flavour; /* picks among the entry points that mean the same */
    enum kernel kernel;
    uint64_t salt, delay_ns;
    uint8_t *host_dst, *host_src; /* for a host function */
};

/* What is known to have ended: in each stream, the actions up to this number. */
struct clock {
    unsigned ticks[STREAM_COUNT];
};

struct access {
    enum buffer_id buffer;
    size_t start, end;
    bool writes;
    enum stream stream;
    unsigned tick;
};

struct buffer {
    CUdeviceptr address; /* the part in use, which ends where the allocation ends */
    size_t bytes;
    uint8_t *model;
};

struct lane {
    const struct gpu *gpu;
    uint64_t seed, draws;
    bool plain; /* no memory that both sides see, and nothing that runs on the host later */
    bool has_managed;
    bool kernels_use_pinned;
    bool hands_over; /* some of its calls are made by other threads, one at a time */
    bool alone;      /* no other lane runs */
    struct buffer buffers[BUFFER_COUNT];
    CUstream streams[STREAM_COUNT];
    CUevent event;
    uint8_t *scratch; /* as large as any buffer */

    struct clock clocks[STREAM_COUNT + 1];
    struct access accesses[2 * MAX_ACTIONS];
    size_t access_count;
    struct action actions[MAX_ACTIONS]; /* kept, since host functions point into it */
    size_t action_count;
    CUgraphExec graph;
    struct action *graph_actions;
    size_t graph_action_count;

    FILE *log;
    uint64_t results; /* a digest of the codes of the invalid calls */
    bool wrong;
};

/* draw.c: random actions. */

uint64_t draw_below(struct lane *lane, uint64_t limit);
/* From 1 to `most`, with every magnitude likely. */
size_t draw_size(struct lane *lane, size_t most);
struct action *draw_action(struct lane *lane, bool for_graph);
bool is_device(enum buffer_id buffer);
bool is_pageable(enum buffer_id buffer);
bool is_pinned(enum buffer_id buffer);
size_t span_bytes(const struct action *action, const struct range *range);

/* order.c: what is ordered before what. */

/* Synchronizes as needed, so that the action may be issued now. */
void order_before(struct lane *lane, const struct action *action);
void order_after(struct lane *lane, const struct action *action);
void order_wait_on_host(struct lane *lane, enum stream stream);

/* pages.c: reused buffers, and changes to their pages. */

/* Makes the range one mapping again, since only such a buffer is pinned. */
void renew_pages(CUdeviceptr start, size_t bytes);
void change_pages(struct lane *lane);
void aim_at_reused(struct lane *lane, struct action *action);
/* Now and then issues the action while another thread changes a neighbour. Returns whether it did.
 */
bool issue_beside_a_change(struct lane *lane, struct action *action);

/* issue.c: the driver calls, and the same effects on the model. */

void issue(struct lane *lane, struct action *action);
void issue_invalid_copy(struct lane *lane);
void apply_to_model(struct lane *lane, const struct action *action);
void compare_with_model(struct lane *lane, enum buffer_id buffer, size_t offset, size_t bytes);

#endif
