#include "analyzer/analysis/explain/copy_costs.h"

#include "analyzer/base/alloc.h"
#include "analyzer/base/numbers.h"

#define LINK_SPEED_BYTES (1 << 20)
#define LEAST_COPIES_TO_PIN 3

/* What cuMemHostAlloc took on a Xeon host with 4 KiB pages. */
#define PIN_NS_PER_MIB 700000

/* Slower than any host stages a copy. A call that idles for longer waits for something else. */
#define MOST_CALL_NS 200000
#define MOST_NS_PER_BYTE 4

/* From the end of a DMA to the return of its call. */
#define RETURN_NS 20000

/* One copy as the program issued it, over all its chunks. */
struct copy_cost {
    int64_t exposed_ns;
    int64_t busy_ns;
    uint32_t last_op;
    uint8_t cause;
    bool has_ops;
    bool would_be_rewritten; /* by the shim, in its default mode */
    bool would_be_deferred;
};

struct buffer {
    struct charge best; /* the copy that would gain most */
    int64_t gain_ns;
    uint64_t copies;
    uint64_t copied_bytes;
    uint64_t size_bytes;
    bool has_many_sizes;
};

struct collector {
    struct evidence *evidence;
    struct device_report *device;
    const struct work *work;
    struct copy_cost *costs; /* one for each of the model's copy_calls */
    struct idmap buffer_at;
    struct buffer *buffers;
    size_t buffer_count;
};

static void add_to_link(struct copy_total *total, const struct op *copy)
{
    total->bytes += copy->bytes;
    cover_add(&total->busy, copy->start_ns, copy->end_ns);
}

static void note_link_use(struct collector *collector, const struct op *copy, enum route route)
{
    struct charge charge =
        charge_of_op(collector->work->model, copy, copy->end_ns - copy->start_ns);

    if (copy->bytes < LINK_SPEED_BYTES || (route != ROUTE_PINNED && route != ROUTE_REWRITTEN))
        return;
    add_to_link(&collector->evidence->link.directions[copy->direction], copy);
    add_to_link(&collector->evidence->link.both, copy);
    tally_add(&collector->evidence->parts[collector->evidence->phases->main_part]
                   .tallies[FINDING_SATURATED_LINK],
              collector->work->model, &charge);
}

/* Pinned memory would remove the host's share, and let the transfer run at the link's speed.
 * Where the trace does not show that speed, it is taken to be twice the driver's staging. */
static int64_t gain_from_pinning(const struct evidence *evidence, const struct charge *charge,
                                 const struct copy_cost *cost)
{
    const struct copy_total *link = &evidence->link.directions[charge->direction];
    double pinned_ns =
        link->bytes ? (double)charge->bytes * (double)link->busy.total_ns / (double)link->bytes
                    : (double)cost->busy_ns / 2;

    if (!cost->has_ops)
        return charge->ns / 2;
    if (pinned_ns >= (double)cost->busy_ns)
        return charge->ns - cost->exposed_ns;
    return max_ns(0, charge->ns - scale_int(cost->exposed_ns, (int64_t)pinned_ns, cost->busy_ns));
}

static void note_buffer(struct collector *collector, const struct charge *charge,
                        const struct copy_cost *cost, uint64_t address)
{
    const struct model *model = collector->work->model;
    uint64_t process = model->threads[model->calls[charge->call].thread].process;
    uint64_t key = idmap_combine(process, address);
    uint32_t index = idmap_get(&collector->buffer_at, key);
    int64_t gain_ns = gain_from_pinning(collector->evidence, charge, cost);

    if (index == NO_INDEX) {
        index = (uint32_t)collector->buffer_count;
        idmap_put(&collector->buffer_at, key, index);
        (void)ARRAY_APPEND(collector->buffers, collector->buffer_count);
    }
    struct buffer *buffer = &collector->buffers[index];

    if (buffer->copies++ == 0 || gain_ns > buffer->best.ns) {
        buffer->best = *charge;
        buffer->best.ns = gain_ns;
    }
    add_ns(&buffer->gain_ns, gain_ns);
    buffer->copied_bytes += charge->bytes;
    buffer->has_many_sizes |= buffer->copies > 1 && charge->bytes != buffer->size_bytes;
    buffer->size_bytes = charge->bytes;
}

/* An address that is copied with several sizes is one that the allocator hands out again. */
static void charge_buffers(struct collector *collector)
{
    for (size_t i = 0; i < collector->buffer_count; i++) {
        struct buffer *buffer = &collector->buffers[i];
        struct charge charge = buffer->best;

        charge.ns =
            buffer->gain_ns - scale_int((int64_t)buffer->size_bytes, PIN_NS_PER_MIB, 1 << 20);
        charge.count = buffer->copies;
        charge.bytes = buffer->copied_bytes;
        if (buffer->copies < LEAST_COPIES_TO_PIN || buffer->has_many_sizes || charge.ns <= 0)
            continue;
        struct part_evidence *part = evidence_part(collector->evidence, &charge);

        part->buffers_to_pin++;
        part->bytes_to_pin += buffer->size_bytes;
        evidence_add(collector->evidence, FINDING_PIN_BUFFER, &charge);
    }
}

static void charge_cause(struct collector *collector, const struct charge *charge,
                         const struct copy_cost *cost, enum route route)
{
    struct part_evidence *part = evidence_part(collector->evidence, charge);
    struct charge exposed = *charge;

    exposed.ns = cost->exposed_ns;
    if (cost->cause == CAUSE_BLOCKING_CALL) {
        evidence_add(collector->evidence, FINDING_BLOCKING_COPIES, charge);
        add_ns(&part->blocking_rewritten_ns, route == ROUTE_REWRITTEN ? charge->ns : 0);
        if (route == ROUTE_REWRITTEN && cost->would_be_deferred)
            add_ns(&part->blocking_deferrable_ns, charge->ns);
    } else if (cost->cause == CAUSE_SAME_STREAM) {
        evidence_add(collector->evidence, FINDING_SAME_STREAM, &exposed);
        if (collector->work->model->streams[charge->stream].kind == STREAM_LEGACY)
            part->same_legacy_stream_ns += exposed.ns;
    } else if (cost->cause == CAUSE_LEGACY_STREAM) {
        evidence_add(collector->evidence, FINDING_LEGACY_STREAM, &exposed);
    } else if (cost->cause == CAUSE_LATE_SUBMISSION) {
        evidence_add(collector->evidence, FINDING_LATE_SUBMISSION, &exposed);
    }
}

static void charge_pageable(struct collector *collector, const struct charge *charge,
                            const struct copy_cost *cost, const struct copy_call *call)
{
    struct part_evidence *part = evidence_part(collector->evidence, charge);
    struct reason_total *reason = &part->pageable_by_reason[call ? call->reason : reason_none];

    evidence_add(collector->evidence, FINDING_PAGEABLE, charge);
    add_ns(&reason->ns, charge->ns);
    reason->copies++;
    add_bytes(&reason->bytes, charge->bytes);
    add_ns(&part->pageable_took_ns, cost->busy_ns + (charge->ns - cost->exposed_ns));
    if (cost->would_be_rewritten)
        add_ns(&part->pageable_rewritable_ns, charge->ns);
}

/* `charge` holds the copy's exposed time, and the device's idle time during its call. */
static void charge_copy(struct collector *collector, const struct charge *charge,
                        const struct copy_cost *cost, enum route route,
                        const struct copy_call *call)
{
    struct evidence *evidence = collector->evidence;

    /* A framework's copies within the device are operators like any other. */
    if (charge->direction == DIRECTION_D2D && evidence->callers->framework != FRAMEWORK_NONE)
        return;
    struct caller caller = callers_of_call(evidence->callers, charge->call);
    bool is_direct = caller.framework == FRAMEWORK_NONE;

    if (phases_part_at(evidence->phases, charge->at_ns) == PART_CHECKPOINTS &&
        charge->direction == DIRECTION_D2H) {
        evidence_add(evidence, FINDING_CHECKPOINTS, charge);
        if (!is_direct)
            return;
    }
    if (caller.purpose == PURPOSE_SAVE)
        evidence_add(evidence, FINDING_CHECKPOINTS, charge);
    if (caller.purpose == PURPOSE_INTERNAL ||
        (caller.purpose == PURPOSE_GRADIENT &&
         (charge->bytes < SMALL_COPY_BYTES || route == ROUTE_PINNED)))
        return;
    if (evidence_is_weight(evidence, charge)) {
        evidence_add(evidence, FINDING_MOVED_WEIGHTS, charge);
        if (route != ROUTE_PAGEABLE || charge->bytes < SMALL_COPY_BYTES)
            return;
    }
    if (charge->direction == DIRECTION_H2D && (route == ROUTE_PAGEABLE || route == ROUTE_REWRITTEN))
        add_ns(&evidence_part(evidence, charge)->unpinned_uploads_ns, charge->ns);
    if (charge->bytes < SMALL_COPY_BYTES) {
        evidence_add(evidence,
                     !is_direct && charge->direction == DIRECTION_D2H ? FINDING_SMALL_READS
                                                                      : FINDING_SMALL_COPIES,
                     charge);
        return;
    }
    if (route == ROUTE_PAGEABLE)
        charge_pageable(collector, charge, cost, call);
    else if (cost->exposed_ns > 0)
        charge_cause(collector, charge, cost, route);
    /* A framework's arrays come and go, and the same address says nothing about them. */
    if (is_direct && call && call->host_address && call->bytes && call->action != ACTION_IN_PLACE &&
        (route == ROUTE_PAGEABLE || route == ROUTE_REWRITTEN))
        note_buffer(collector, charge, cost, call->host_address);
}

static void note_forecast(struct copy_cost *cost, struct copy_forecast forecast)
{
    cost->would_be_rewritten = treatment_rewrites(forecast.exact);
    cost->would_be_deferred = forecast.ahead.action == ACTION_DEFERRED;
}

static void note_exposure(const struct exposure *exposure, void *context)
{
    struct collector *collector = context;
    const struct model *model = collector->work->model;
    const struct op *copy = exposure->copy;
    bool has_call =
        op_copy_call(model, copy) && work_has_call(collector->work, &model->calls[copy->call]);
    enum route route = route_of_copy(model, copy);
    struct charge charge = charge_of_op(model, copy, exposure->exposed_ns);
    struct copy_cost alone = {0};
    struct copy_cost *cost = has_call ? &collector->costs[model->calls[copy->call].copy] : &alone;

    collector->device->exposed_ns[exposure->cause] += exposure->exposed_ns;
    note_link_use(collector, copy, route);
    if (exposure->exposed_ns > cost->exposed_ns)
        cost->cause = (uint8_t)exposure->cause;
    cost->exposed_ns += exposure->exposed_ns;
    add_ns(&cost->busy_ns, copy->end_ns - copy->start_ns);
    cost->last_op = (uint32_t)(copy - collector->work->ops);
    cost->has_ops = true;
    note_forecast(cost, shim_forecast_of(collector->evidence->forecast, model, copy));
    if (!has_call)
        charge_copy(collector, &charge, cost, route, NULL);
    if (exposure->sync && exposure->sync->looks_needless) {
        charge =
            (struct charge){exposure->sync->call, NO_INDEX, .ns = charge.ns, .when = charge.when,
                            .at_ns = model->calls[exposure->sync->call].start_ns};
        evidence_add(collector->evidence, FINDING_NEEDLESS_SYNC, &charge);
    }
}

/* Idle time counts only between the device's first and last work, and once however many threads
 * were copying. A trace with no GPU timings has only the calls to go by. */
static int64_t idle_during(const struct work *work, struct cover *in_calls, const struct call *call)
{
    struct interval fresh = cover_add(in_calls, call->start_ns, call->end_ns);
    int64_t bytes = (int64_t)work->model->copy_calls[call->copy].bytes;

    if (work->busy.count > 0) {
        fresh.start_ns = max_ns(fresh.start_ns, work->span.start_ns);
        fresh.end_ns = min_ns(fresh.end_ns, work->span.end_ns);
    }
    return min_ns(interval_set_outside(&work->busy, fresh.start_ns, fresh.end_ns) -
                      interval_set_inside(&work->unrecorded, fresh.start_ns, fresh.end_ns),
                  MOST_CALL_NS + MOST_NS_PER_BYTE * bytes);
}

static void charge_call(struct collector *collector, uint32_t index, int64_t idle_ns)
{
    const struct work *work = collector->work;
    const struct call *call = &work->model->calls[index];
    const struct copy_call *copy = &work->model->copy_calls[call->copy];
    struct copy_cost *cost = &collector->costs[call->copy];
    enum route route = route_of_call(copy);
    struct charge charge = charge_of_call(work->model, index, idle_ns);

    note_forecast(cost, collector->evidence->forecast->copies[call->copy]);
    charge.direction = copy->direction;
    charge.bytes = copy_call_bytes(copy);
    /* The GPU's record is more reliable than the call's, above all in another tool's trace. */
    if (cost->has_ops) {
        const struct op *last = &work->ops[cost->last_op];

        route = route_of_copy(work->model, last);
        charge.stream = op_stream(work->model, last);
        charge.direction = last->direction;
        charge.at_ns = last->start_ns;
        charge.bytes = copy->bytes ? copy->bytes : op_bytes(last);
        charge.when.start_ns = last->start_ns > call->end_ns ? last->start_ns : call->start_ns;
        charge.when.end_ns = max_ns(call->end_ns, last->end_ns);
    }
    add_ns(&collector->device->idle_in_calls_ns[charge.direction][route], idle_ns);
    /* An upload is staged before its DMA, so a call that lasts beyond that is doing something else.
     */
    if (cost->has_ops && charge.direction == DIRECTION_H2D)
        charge.ns =
            min_ns(idle_ns, interval_set_outside(&work->busy, call->start_ns,
                                                 work->ops[cost->last_op].end_ns + RETURN_NS));
    add_ns(&charge.ns, cost->exposed_ns);
    charge_copy(collector, &charge, cost, route, copy);
}

static void charge_calls(struct collector *collector)
{
    const struct work *work = collector->work;
    struct cover in_calls = {0};

    for (uint32_t i = 0; i < work->model->call_count; i++) {
        const struct call *call = &work->model->calls[i];

        if (call->kind == CALL_COPY && work_has_call(work, call) && !call->failed &&
            (collector->costs[call->copy].has_ops || work->busy.count == 0))
            charge_call(collector, i, idle_during(work, &in_calls, call));
    }
}

static void charge_migrations(struct collector *collector)
{
    const struct work *work = collector->work;
    struct cover moving = {0};

    for (uint32_t i = 0; i < work->op_count; i++) {
        const struct op *op = &work->ops[i];

        if (op->kind != OP_COPY || op->role != ROLE_MIGRATION)
            continue;
        struct interval fresh = cover_add(&moving, op->start_ns, op->end_ns);
        struct charge charge = charge_of_op(work->model, op, fresh.end_ns - fresh.start_ns);

        evidence_add(collector->evidence, FINDING_MIGRATION, &charge);
    }
}

void copy_costs_collect(struct evidence *evidence, struct device_report *device,
                        const struct syncs *syncs)
{
    const struct work *work = evidence->work;
    struct blockers blockers = {.work = work, .evidence = evidence, .engines = &device->engines};
    struct wait *waits = waits_find(work, &blockers);
    struct collector collector = {
        .evidence = evidence,
        .device = device,
        .work = work,
        .costs = alloc_zeroed(work->model->copy_call_count, sizeof *collector.costs),
    };

    causes_visit(work, waits, syncs, note_exposure, &collector);
    free(waits);
    charge_calls(&collector);
    charge_buffers(&collector);
    charge_migrations(&collector);
    device->blocking_count = blockers_rank(&blockers, device->blockings, MAX_BLOCKINGS);
    blockers_free(&blockers);
    idmap_free(&collector.buffer_at);
    free(collector.buffers);
    free(collector.costs);
}
