#include "analyzer/analysis/measure/shim_rules.h"

#include "analyzer/analysis/measure/overlap.h"
#include "analyzer/analysis/measure/reuse_rules.h"
#include "analyzer/base/alloc.h"
#include "common/limits.h"

#define SMALLEST_PAGE_BYTES 4096

/* What the shim remembers in one process. */
struct shim_state {
    const struct options *settings;
    uint64_t pageable_bytes;
    int64_t workers_idle_since_ns;
    int64_t burst_end_ns;
    uint64_t burst_bytes;
    bool last_burst_was_long;
    bool has_one_core;
    const struct call *last_copy; /* of those that are rewritten */
    enum reason barred_for;       /* why no wait is dropped any more */
    struct reuse_state reuse;
};

static bool is_from(const struct process *process, const char *source)
{
    return process->source && strcmp(process->source, source) == 0;
}

/* Such a trace is a short stretch of a long run, which is past the shim's warm-up. */
static bool is_excerpt(const struct model *model, const struct process *process)
{
    return model_has_gap(model, GAP_WINDOW) || is_from(process, "kineto") ||
           is_from(process, "xla");
}

/* As it starts, NCCL gives the device the addresses of pinned memory. */
static bool uses_nccl(const struct model *model)
{
    for (size_t i = 0; i < model->string_count; i++) {
        if (overlap_is_nccl_kernel(model->strings[i]))
            return true;
    }
    return false;
}

static struct treatment passed(enum reason reason)
{
    return (struct treatment){ACTION_PASSED, reason};
}

/* ACTION_STAGED if nothing in the copy itself speaks against that. */
static struct treatment judge_alone(enum direction direction, enum memory_kind memory,
                                    uint64_t bytes)
{
    if (direction && direction != DIRECTION_H2D && direction != DIRECTION_D2H)
        return passed(REASON_NOT_HOST_DEVICE);
    if (memory == MEMORY_PINNED || memory == MEMORY_MANAGED)
        return passed(memory == MEMORY_PINNED ? REASON_PINNED : REASON_MANAGED);
    if (bytes < AUTO_MIN_BYTES)
        return passed(REASON_SMALL);
    if (!direction || memory != MEMORY_PAGEABLE || bytes == UNKNOWN_BYTES)
        return (struct treatment){action_none, reason_none};
    return (struct treatment){ACTION_STAGED, reason_none};
}

static bool workers_are_awake(const struct shim_state *state, const struct call *call)
{
    return call->start_ns - state->workers_idle_since_ns <= (int64_t)WORKER_SPIN_NS;
}

static bool is_worth_a_wake_up(struct shim_state *state, const struct call *call,
                               const struct copy_call *copy)
{
    if (copy->bytes >= LONE_COPY_BYTES)
        return true;
    if (call->start_ns - state->burst_end_ns > (int64_t)BURST_GAP_NS) {
        state->last_burst_was_long = state->burst_bytes >= LONG_BURST_BYTES;
        state->burst_bytes = 0;
    }
    state->burst_end_ns = call->end_ns;
    state->burst_bytes += copy->bytes;
    return state->burst_bytes >= LONG_BURST_BYTES || state->last_burst_was_long ||
           workers_are_awake(state, call);
}

static bool may_wait(const struct copy_call *copy)
{
    return copy->direction == DIRECTION_D2H || !copy->is_async ||
           copy->bytes > NO_WAIT_UPLOAD_BYTES;
}

static enum reason early_obstacle(struct backlog backlog)
{
    if (backlog.host_writer)
        return REASON_PENDING_WRITER;
    return backlog.other_kernels ? REASON_OTHER_KERNELS : reason_none;
}

static struct treatment judge_exact(struct shim_state *state, const struct call *call,
                                    const struct copy_call *copy, struct backlog backlog)
{
    struct treatment alone = judge_alone(copy->direction, copy->host_memory, copy_call_bytes(copy));

    if (alone.action != ACTION_STAGED)
        return alone;
    if (state->has_one_core)
        return passed(REASON_FEW_CORES);
    if (!is_worth_a_wake_up(state, call, copy))
        return passed(REASON_SMALL);
    add_bytes(&state->pageable_bytes, copy->bytes);
    if (state->pageable_bytes < AUTO_WARM_UP_BYTES)
        return passed(REASON_WARM_UP);
    if (copy->direction == DIRECTION_D2H || !may_wait(copy) || !backlog.own_stream)
        return alone;
    enum reason obstacle = early_obstacle(backlog);

    return (struct treatment){obstacle ? ACTION_STAGED : ACTION_LANDED, obstacle};
}

/* Follows judge_exact, whose answer is in `forecast`. */
static void judge_in_place(const struct model *model, struct shim_state *state,
                           const struct call *call, struct backlog backlog,
                           struct copy_forecast *forecast)
{
    const struct copy_call *copy = &model->copy_calls[call->copy];
    bool is_staged = treatment_rewrites(forecast->exact);
    bool pins;

    if (!reuse_rules_count(&state->reuse, model, call))
        return;
    if (!is_staged && forecast->exact.reason != REASON_WARM_UP)
        add_bytes(&state->pageable_bytes, copy->bytes);
    if (state->pageable_bytes < AUTO_WARM_UP_BYTES || (!may_wait(copy) && backlog.own_stream) ||
        !reuse_rules_pin(&state->reuse, model, call, is_staged, &pins))
        return;
    forecast->exact = (struct treatment){ACTION_IN_PLACE, reason_none};
    forecast->pins = pins;
    forecast->lands = !pins && copy->direction == DIRECTION_H2D && backlog.own_stream &&
                      copy->bytes > NO_WAIT_UPLOAD_BYTES && !early_obstacle(backlog);
}

static enum reason size_obstacle(const struct options *settings, const struct copy_call *copy)
{
    if (copy->direction != DIRECTION_D2H)
        return copy->bytes > settings->landing_bytes ? REASON_TOO_LARGE : reason_none;
    if (copy->host_address % SMALLEST_PAGE_BYTES + copy->bytes <= SMALLEST_PAGE_BYTES)
        return REASON_UNGUARDABLE;
    return copy->bytes > MAX_BYTES_ASIDE ? REASON_GUARD_LIMIT : reason_none;
}

/* Why no wait would be dropped at this moment. */
static enum reason wait_obstacle(const struct shim_state *state, struct backlog backlog)
{
    if (state->barred_for)
        return state->barred_for;
    if (backlog.pinned_copy)
        return REASON_SHARED_MEMORY;
    return backlog.host_writer ? REASON_HOST_WORK : reason_none;
}

static struct treatment judge_ahead(const struct shim_state *state, const struct copy_call *copy,
                                    struct treatment exact, struct backlog backlog)
{
    bool is_small = exact.action == ACTION_PASSED && exact.reason == REASON_SMALL &&
                    copy->host_memory == MEMORY_PAGEABLE && backlog.own_stream &&
                    state->pageable_bytes >= AUTO_WARM_UP_BYTES;
    enum reason obstacle = wait_obstacle(state, backlog);

    if (!(treatment_rewrites(exact) || is_small) || !may_wait(copy))
        return exact;
    if (!obstacle)
        obstacle = early_obstacle(backlog);
    if (!obstacle)
        obstacle = size_obstacle(state->settings, copy);
    if (!obstacle)
        return (struct treatment){ACTION_DEFERRED, reason_none};
    return is_small ? exact : (struct treatment){exact.action, obstacle};
}

static bool drops_sync(const struct shim_state *state, const struct copy_call *copy,
                       struct treatment ahead, struct backlog backlog)
{
    if (!copy->is_async || ahead.action == ACTION_DEFERRED)
        return copy->is_async;
    return !may_wait(copy) && copy->direction == DIRECTION_H2D &&
           copy->host_memory == MEMORY_PAGEABLE && state->pageable_bytes >= AUTO_WARM_UP_BYTES &&
           !wait_obstacle(state, backlog);
}

/* Why no wait is dropped from this call on. */
static enum reason bars_run_ahead(const struct model *model, const struct shim_state *state,
                                  const struct call *call)
{
    const struct call *copy = state->last_copy;

    if (call->kind == CALL_COPY && model->copy_calls[call->copy].host_memory == MEMORY_MANAGED)
        return REASON_SHARED_MEMORY;
    /* A thread queues work in a stream of its own while another waits in a copy. */
    if (copy && call->start_ns < copy->end_ns && call->thread != copy->thread &&
        call->stream != copy->stream && (call->kind == CALL_KERNEL || call->kind == CALL_COPY))
        return REASON_THREADS;
    return reason_none;
}

static struct copy_forecast judge(const struct model *model, struct shim_state *state,
                                  const struct call *call, struct backlog backlog)
{
    const struct copy_call *copy = &model->copy_calls[call->copy];
    struct treatment recorded = {copy->action, copy->reason};
    bool is_decided = copy->action && copy->reason != REASON_MODE_OFF;
    bool was_set_up = state->pageable_bytes >= AUTO_WARM_UP_BYTES;
    const char *api = model_string(model, call->api);

    /* The shim is for CUDA alone. */
    if (api && strncmp(api, "hip", strlen("hip")) == 0)
        return (struct copy_forecast){.exact = passed(reason_none), .ahead = passed(reason_none)};
    struct copy_forecast forecast = {.exact = judge_exact(state, call, copy, backlog)};

    forecast.unpinned = forecast.exact;
    if (is_decided && !model_ran_in(model, MODE_AHEAD))
        forecast.exact = forecast.unpinned = recorded;
    else
        judge_in_place(model, state, call, backlog, &forecast);
    if (treatment_rewrites(forecast.unpinned)) {
        forecast.sets_up = !was_set_up;
        forecast.wakes_workers = !workers_are_awake(state, call);
        state->pageable_bytes = AUTO_WARM_UP_BYTES;
        state->workers_idle_since_ns = call->end_ns;
    }
    forecast.ahead = is_decided && model_ran_in(model, MODE_AHEAD)
                         ? recorded
                         : judge_ahead(state, copy, forecast.unpinned, backlog);
    if (!is_decided && forecast.exact.action == ACTION_IN_PLACE &&
        forecast.ahead.action != ACTION_DEFERRED)
        forecast.ahead = (struct treatment){ACTION_IN_PLACE, forecast.ahead.action == ACTION_PASSED
                                                                 ? reason_none
                                                                 : forecast.ahead.reason};
    forecast.follows_pinned = backlog.pinned_copy;
    forecast.drops_sync = drops_sync(state, copy, forecast.ahead, backlog);
    return forecast;
}

void shim_forecast_make(const struct graph *graph, struct shim_forecast *forecast)
{
    const struct model *model = graph->model;
    struct shim_state *states = alloc_zeroed(model->process_count, sizeof *states);
    enum reason barred_for = uses_nccl(model) ? REASON_SHARED_MEMORY : reason_none;
    struct options defaults;

    options_set_defaults(&defaults);
    *forecast = (struct shim_forecast){
        .copies = alloc_zeroed(model->copy_call_count, sizeof *forecast->copies),
        .backlog = backlog_find(graph),
        .landing_bytes = defaults.landing_bytes,
    };
    for (size_t i = 0; i < model->process_count; i++) {
        states[i] = (struct shim_state){
            .settings = &defaults,
            .barred_for = barred_for,
            .pageable_bytes = is_excerpt(model, &model->processes[i]) ? AUTO_WARM_UP_BYTES : 0,
            .has_one_core = model->processes[i].usable_cores == 1,
        };
    }
    /* Calls that a filter leaves out count too: the shim would have seen them. */
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        struct shim_state *state = &states[model->threads[call->thread].process];

        if (!state->barred_for)
            state->barred_for = bars_run_ahead(model, state, call);
        if (call->kind != CALL_COPY || call->failed)
            continue;
        struct copy_forecast judged = judge(model, state, call, forecast->backlog[i]);

        forecast->copies[call->copy] = judged;
        if (!treatment_rewrites(judged.ahead))
            continue;
        state->last_copy = call;
        if (!forecast->ahead_kept_for)
            forecast->ahead_kept_for = judged.ahead.reason;
    }
    for (size_t i = 0; i < model->process_count; i++)
        idmap_free(&states[i].reuse.copies);
    free(states);
}

void shim_forecast_free(struct shim_forecast *forecast)
{
    free(forecast->copies);
    free(forecast->backlog);
}

struct copy_forecast shim_forecast_of(const struct shim_forecast *forecast,
                                      const struct model *model, const struct op *op)
{
    struct treatment treatment = judge_alone(op->direction, op->host_memory, op_bytes(op));

    if (op_copy_call(model, op))
        return forecast->copies[model->calls[op->call].copy];
    if (op->role == ROLE_CHUNK)
        treatment = (struct treatment){ACTION_STAGED, reason_none};
    else if (op->in_graph && treatment_rewrites(treatment))
        treatment = passed(REASON_CAPTURE);
    return (struct copy_forecast){.exact = treatment, .ahead = treatment};
}
