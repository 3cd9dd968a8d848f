#include "tests/differential/lane.h"

uint64_t draw_below(struct lane *lane, uint64_t limit)
{
    /* One round of the pattern's mixing leaves neighbouring draws alike. */
    uint64_t word = pattern_word(0, pattern_word(lane->seed, lane->draws++));
    return (pattern_word(0, word) >> 16) % limit;
}

size_t draw_size(struct lane *lane, size_t most)
{
    size_t limit = draw_below(lane, 2) ? most : most >> draw_below(lane, 16);
    size_t size = 1 + draw_below(lane, limit ? limit : 1);
    if (draw_below(lane, 4))
        return size;
    /* At a power of two or next to one, where chunks and slots end. */
    size = ((size_t)1 << (63 - __builtin_clzl(size))) + draw_below(lane, 3) - 1;
    return size && size <= most ? size : most;
}

bool is_device(enum buffer_id buffer)
{
    return buffer <= DEVICE_C;
}

bool is_pageable(enum buffer_id buffer)
{
    return buffer >= PAGEABLE_A && buffer <= PAGEABLE_C;
}

bool is_pinned(enum buffer_id buffer)
{
    return buffer == PINNED || buffer == REGISTERED;
}

size_t span_bytes(const struct action *action, const struct range *range)
{
    size_t rows = (action->depth - 1) * range->slice_rows + action->height;
    return (rows - 1) * range->pitch_bytes + action->width_bytes;
}

static enum buffer_id draw_device(struct lane *lane)
{
    return DEVICE_A + draw_below(lane, 3);
}

static enum buffer_id draw_pageable(struct lane *lane)
{
    return PAGEABLE_A + draw_below(lane, 3);
}

static enum buffer_id draw_pinned(struct lane *lane)
{
    return PINNED + draw_below(lane, 2);
}

static enum buffer_id draw_host_side(struct lane *lane)
{
    return lane->plain || draw_below(lane, 6) ? draw_pageable(lane) : draw_pinned(lane);
}

static enum buffer_id draw_device_side(struct lane *lane)
{
    return !lane->has_managed || draw_below(lane, 8) ? draw_device(lane) : MANAGED;
}

static enum buffer_id draw_for_kernel(struct lane *lane)
{
    return !lane->kernels_use_pinned || draw_below(lane, 6) ? draw_device_side(lane)
                                                            : draw_pinned(lane);
}

static void draw_two(struct lane *lane, struct action *action,
                     enum buffer_id (*draw)(struct lane *))
{
    action->dst.buffer = draw(lane);
    do
        action->src.buffer = draw(lane);
    while (action->src.buffer == action->dst.buffer);
}

static void draw_copy(struct lane *lane, struct action *action)
{
    bool upload = draw_below(lane, 5) < 3;
    enum buffer_id host = action->verb == BATCH_COPY ? draw_pageable(lane) : draw_host_side(lane);
    bool may_be_managed = action->verb == COPY && !action->in_graph;
    enum buffer_id device = may_be_managed ? draw_device_side(lane) : draw_device(lane);
    action->dst.buffer = upload ? device : host;
    action->src.buffer = upload ? host : device;
    if (action->verb == COPY && draw_below(lane, 10) == 0)
        draw_two(lane, action, draw_device);
    if (action->verb == BATCH_COPY && action->stream == LEGACY)
        action->stream = BLOCKING;
    action->async = action->in_graph || action->stream > PER_THREAD || action->verb == BATCH_COPY ||
                    draw_below(lane, 3) == 0;
    action->is_awaited = action->async && !action->in_graph && draw_below(lane, 2);
}

static void draw_buffers(struct lane *lane, struct action *action)
{
    switch (action->verb) {
    case COPY:
    case PITCHED_COPY:
    case BATCH_COPY:
        draw_copy(lane, action);
        break;
    case KERNEL:
        draw_two(lane, action, draw_for_kernel);
        action->kernel = KERNEL_FILL + draw_below(lane, 3);
        action->reads = action->kernel != KERNEL_FILL;
        action->delay_ns =
            draw_below(lane, 3) < (lane->has_managed ? 2 : 1) ? 0 : draw_below(lane, 400000);
        break;
    case MEMSET:
        action->dst.buffer = draw_device(lane);
        action->reads = false;
        break;
    case HOST_FUNCTION:
        /* A graph's upload may read a pageable source before the graph's host function has run. */
        draw_two(lane, action, action->in_graph ? draw_pinned : draw_host_side);
        break;
    case HOST_WRITE:
    case HOST_READ:
        action->stream = HOST;
        action->dst.buffer =
            !lane->has_managed || draw_below(lane, 8) ? draw_host_side(lane) : MANAGED;
        action->src.buffer = action->dst.buffer;
        action->reads = action->verb == HOST_READ;
        action->writes = !action->reads;
        break;
    }
}

static void draw_shape(struct lane *lane, struct action *action, size_t most)
{
    action->height = action->depth = 1;
    action->width_bytes = draw_size(lane, most);
    if (action->verb != PITCHED_COPY)
        return;
    /* Pitch and slice each at most double the span. */
    action->depth = draw_below(lane, 2) ? 1 : 2 + draw_below(lane, 3);
    action->height = draw_size(lane, 64);
    action->width_bytes = draw_size(lane, most / 4 / action->depth / action->height);
    struct range *ranges[] = {&action->dst, &action->src};
    for (int i = 0; i < 2; i++) {
        size_t gap_bytes = draw_below(lane, 3) ? draw_size(lane, action->width_bytes) : 0;
        ranges[i]->pitch_bytes = action->width_bytes + gap_bytes;
        ranges[i]->slice_rows = action->height + draw_below(lane, 2);
    }
}

static void draw_offset(struct lane *lane, const struct action *action, struct range *range)
{
    size_t room = lane->buffers[range->buffer].bytes - span_bytes(action, range);
    /* The driver wants whole rows and slices inside the allocation, the last ones too. */
    if (action->verb == PITCHED_COPY)
        room = lane->buffers[range->buffer].bytes -
               range->pitch_bytes * range->slice_rows * action->depth;
    uint64_t choice = draw_below(lane, 4);
    range->offset = choice == 0 ? 0 : choice == 1 ? room : draw_below(lane, room + 1);
}

static enum verb draw_verb(struct lane *lane, bool for_graph)
{
    static const enum verb verbs[] = {
        COPY,   COPY,   COPY,         COPY,      COPY,          COPY,       COPY,
        KERNEL, KERNEL, KERNEL,       KERNEL,    HOST_FUNCTION, MEMSET,     COPY,
        COPY,   KERNEL, PITCHED_COPY, HOST_READ, HOST_WRITE,    BATCH_COPY,
    };
    enum {
        GRAPH_VERBS = 13
    };
    enum verb verb =
        verbs[draw_below(lane, for_graph ? GRAPH_VERBS : sizeof verbs / sizeof *verbs)];
    if (verb == BATCH_COPY && (lane->plain || CUDA_VERSION < 13000))
        return PITCHED_COPY;
    return verb == HOST_FUNCTION && lane->plain ? HOST_WRITE : verb;
}

/* The default streams come up most, since only they take synchronous copies. */
static enum stream draw_stream(struct lane *lane)
{
    return draw_below(lane, draw_below(lane, 3) ? STREAM_COUNT : PER_THREAD + 1);
}

/* The case that landing exists for: an upload into what the kernel before it uses. */
static void aim_at_kernel(struct lane *lane, struct action *upload, const struct action *kernel)
{
    enum buffer_id used = kernel->reads ? kernel->src.buffer : kernel->dst.buffer;
    upload->dst.buffer = is_device(used) ? used : draw_device(lane);
    upload->src.buffer = draw_pageable(lane);
}

/* The case that run-ahead must not get wrong: behind a copy that blocks, the host writes the pinned
 * memory that earlier work has read, or reads what it has written. */
static bool aim_at_pinned(struct lane *lane, struct action *action)
{
    const struct action *copy = action - 1, *user = copy;
    if (copy->verb != COPY || copy->in_graph || (copy->async && !copy->is_awaited))
        return false;
    while (user >= lane->actions &&
           (user->stream == HOST ||
            !(is_pinned(user->dst.buffer) || (user->reads && is_pinned(user->src.buffer)))))
        user--;
    if (user < lane->actions || draw_below(lane, 2))
        return false;
    bool was_written = is_pinned(user->dst.buffer);
    struct range range = was_written ? user->dst : user->src;
    *action = (struct action){.verb = was_written ? HOST_READ : HOST_WRITE,
                              .stream = HOST,
                              .dst = range,
                              .src = range,
                              .width_bytes = user->width_bytes,
                              .height = 1,
                              .depth = 1,
                              .reads = was_written,
                              .writes = !was_written,
                              .salt = draw_below(lane, 1 << 20)};
    return true;
}

struct action *draw_action(struct lane *lane, bool for_graph)
{
    struct action *action = &lane->actions[lane->action_count++];
    if (!for_graph && lane->action_count > 1 && aim_at_pinned(lane, action))
        return action;
    *action = (struct action){.reads = true, .writes = true, .async = true, .in_graph = for_graph};
    action->verb = draw_verb(lane, for_graph);
    action->flavour = (unsigned)draw_below(lane, 1024);
    action->salt = draw_below(lane, 1 << 20);
    /* Runs in one stream are what makes an upload find its stream busy. */
    bool stays = lane->action_count > 1 && action[-1].stream != HOST &&
                 draw_below(lane, lane->seed % 2 ? 3 : 12);
    action->stream = stays ? action[-1].stream : draw_stream(lane);
    draw_buffers(lane, action);
    if (stays && action->verb == COPY && action[-1].verb == KERNEL && draw_below(lane, 2))
        aim_at_kernel(lane, action, &action[-1]);

    size_t dst_bytes = lane->buffers[action->dst.buffer].bytes;
    size_t src_bytes = lane->buffers[action->src.buffer].bytes;
    draw_shape(lane, action, dst_bytes < src_bytes ? dst_bytes : src_bytes);
    draw_offset(lane, action, &action->dst);
    draw_offset(lane, action, &action->src);
    return action;
}
