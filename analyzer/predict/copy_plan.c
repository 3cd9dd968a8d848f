#include "analyzer/predict/copy_plan.h"

#include <math.h>

#include "analyzer/base/numbers.h"
#include "common/allowance.h"
#include "common/limits.h"

/* What the benchmark measures, by enum estimate. */
static const double set_up_ns[ESTIMATE_COUNT] = {12e6, 4e6, 30e6};
static const double wake_up_ns[ESTIMATE_COUNT] = {100e3, 30e3, 300e3};
#define GUARD_NS 200e3

/* One copy being planned. */
struct subject {
    const struct recording *recording;
    const struct scenario *scenario;
    const struct machine *machine;
    const struct call *call;
    const struct copy_call *details;
    const struct copy_forecast *forecast;
    const struct transfer *transfer;
    uint32_t index;
    enum way way;
    double bytes;
    double link_ns;
};

const char *handling_name(enum handling handling)
{
    static const char *const names[] = {"recorded", "off", "exact", "ahead", "pinned", "hidden"};

    return names[handling];
}

/* What a recorded time on the link would have been with the link to itself, on this hardware. */
static double on_other_link(const struct subject *copy, int64_t recorded_ns)
{
    double factor = copy->scenario->hardware.link_factor;
    double shared_ns = (double)min_ns(copy->transfer->duplex_ns, recorded_ns);
    double alone_ns =
        (double)recorded_ns - shared_ns * (1 - 1 / copy->machine->duplex_slowdown.value);

    if (copy->transfer->path == VIA_PINNED)
        return alone_ns / factor;
    /* The host sets a staged copy's pace until the link is the slower of the two. */
    return factor < 1 ? fmax(alone_ns, copy->link_ns) : alone_ns;
}

static struct copy_plan plan_recorded_queued(const struct subject *copy)
{
    const struct recording *recording = copy->recording;
    const struct transfer *transfer = copy->transfer;
    const struct op *last = &recording->model->ops[recording->graph.calls[copy->index].last_op];
    int64_t queued_ns = min_ns(copy->call->end_ns, transfer->start_ns);
    struct copy_plan plan = {
        .queue_ns =
            (double)max_ns(0, queued_ns - copy->call->start_ns) + copy->machine->start_ns.value,
        .has_latency = true,
        .return_ns = (double)(copy->call->end_ns - copy->call->start_ns),
    };
    double moving_ns = on_other_link(copy, transfer->link_end_ns - transfer->link_start_ns);

    if (last->role == ROLE_COMMIT)
        plan.early_ns = moving_ns;
    else if (last->role == ROLE_SNAPSHOT)
        plan.late_ns = moving_ns;
    else
        plan.held_ns = moving_ns;
    if (last->role == ROLE_COMMIT || last->role == ROLE_SNAPSHOT)
        plan.rest_ns = (double)(last->end_ns - last->start_ns);
    return plan;
}

static struct copy_plan plan_recorded_blocking(const struct subject *copy)
{
    const struct recording *recording = copy->recording;
    const struct transfer *transfer = copy->transfer;
    int64_t from_ns = recording_unhindered_ns(recording, copy->index, transfer);
    int64_t early_ns = transfer->landed_ns ? max_ns(0, transfer->landed_ns - from_ns) : 0;
    int64_t main_from_ns =
        transfer->landed_ns ? recording_ready_ns(recording, copy->index) : from_ns;
    int64_t main_to_ns = max_ns(main_from_ns, min_ns(transfer->end_ns, copy->call->end_ns));
    int64_t recorded_ns = early_ns + main_to_ns - main_from_ns;
    double scale = recorded_ns ? on_other_link(copy, recorded_ns) / (double)recorded_ns : 0;
    double rest_ns = (double)max_ns(0, transfer->end_ns - main_to_ns);

    return (struct copy_plan){
        .early_ns = scale * (double)early_ns,
        .held_ns = scale * (double)(main_to_ns - main_from_ns),
        .rest_ns = rest_ns,
        .returns = RETURNS_AFTER_MAIN,
        .return_ns = (double)max_ns(0, copy->call->end_ns - transfer->end_ns) - rest_ns,
    };
}

static struct copy_plan plan_pinned(const struct subject *copy)
{
    const struct machine *machine = copy->machine;

    return (struct copy_plan){
        .queue_ns = machine->call_ns.value + machine->start_ns.value,
        .held_ns = copy->link_ns *
                   copy_cost_factor(machine, VIA_PINNED, copy->way, copy->scenario->estimate),
        .has_latency = true,
        .returns = copy->details->is_async ? RETURNS_AT_ONCE : RETURNS_AFTER_MAIN,
        .return_ns = copy->details->is_async ? machine->call_ns.value : machine->wake_ns.value,
    };
}

static struct copy_plan plan_staged(const struct subject *copy, enum copy_path path)
{
    const struct machine *machine = copy->machine;
    enum estimate estimate = copy->scenario->estimate;
    struct copy_cost cost = copy_cost_by(machine, copy->details, copy->transfer, path, estimate);
    double moving_ns = fmax(cost.moving_ns, copy->link_ns);
    double host_ns = cost.faults_ns;

    if (path == VIA_SHIM && copy->forecast->wakes_workers)
        host_ns += wake_up_ns[estimate];
    if (copy->way == WAY_UP && copy->details->is_async &&
        copy->transfer->bytes <= NO_WAIT_UPLOAD_BYTES) {
        struct copy_plan plan = plan_pinned(copy);

        plan.return_ns =
            fmax(plan.return_ns, moving_ns + host_ns - copy->link_ns - machine->wake_ns.value);
        plan.queue_ns = plan.return_ns + machine->start_ns.value;
        return plan;
    }
    /* The shim wakes its workers and faults a destination in while earlier work still runs. */
    if (path == VIA_SHIM)
        return (struct copy_plan){
            .queue_ns = host_ns, .held_ns = moving_ns, .returns = RETURNS_AFTER_MAIN};
    return (struct copy_plan){.held_ns = moving_ns + host_ns, .returns = RETURNS_AFTER_MAIN};
}

static double device_copy_ns(const struct subject *copy, double bytes)
{
    return 1e9 * bytes / copy->machine->device_bytes_per_s.value;
}

static void land(const struct subject *copy, bool runs_ahead, struct copy_plan *plan)
{
    const struct machine *machine = copy->machine;
    double landed_bytes = fmin(copy->bytes, (double)copy->recording->forecast.landing_bytes);

    plan->early_ns = plan->held_ns * landed_bytes / copy->bytes;
    plan->held_ns -= plan->early_ns;
    plan->rest_ns = device_copy_ns(copy, landed_bytes);
    plan->has_latency = true;
    if (runs_ahead && landed_bytes == copy->bytes) {
        plan->returns = RETURNS_AFTER_EARLY;
        return;
    }
    /* The host sees the stream become free, and only then queues the commit. */
    plan->rest_ns += machine->wake_ns.value + machine->call_ns.value;
    plan->return_ns = machine->wake_ns.value;
}

static void defer(const struct subject *copy, struct copy_plan *plan)
{
    *plan = (struct copy_plan){
        .queue_ns = copy->machine->call_ns.value,
        .rest_ns = device_copy_ns(copy, copy->bytes),
        .late_ns = plan->held_ns + plan->queue_ns,
        .has_latency = true,
        .return_ns = GUARD_NS,
    };
}

static struct copy_plan plan_rewritten(const struct subject *copy, enum action action)
{
    struct copy_plan plan = plan_staged(copy, VIA_SHIM);

    if (action == ACTION_DEFERRED && copy->way == WAY_DOWN)
        defer(copy, &plan);
    else if (action != ACTION_STAGED && plan.returns == RETURNS_AFTER_MAIN)
        land(copy, action == ACTION_DEFERRED, &plan);
    return plan;
}

static struct copy_plan plan_in_place(const struct subject *copy)
{
    struct copy_plan plan = plan_pinned(copy);

    plan.returns = RETURNS_AFTER_MAIN;
    plan.return_ns = copy->machine->wake_ns.value;
    if (copy->forecast->lands)
        land(copy, false, &plan);
    if (copy->forecast->pins)
        plan.held_ns += (double)allowance_pin_cost_ns(copy->transfer->bytes);
    return plan;
}

static struct copy_plan plan_recorded(const struct subject *copy)
{
    return copy->recording->steps[copy->index].blocks ? plan_recorded_blocking(copy)
                                                      : plan_recorded_queued(copy);
}

/* For a copy that takes another path than it did: adds what its call does besides copying. */
static struct copy_plan instead_of_recorded(const struct subject *copy, struct copy_plan plan,
                                            double before_ns)
{
    struct unexplained kept = {0};

    if (copy->transfer->path != VIA_PINNED)
        kept = copy_cost_unexplained(copy->recording, copy->index, copy->transfer);
    before_ns += kept.before_ns;
    plan.queue_ns += before_ns;
    plan.return_ns += kept.after_ns + (plan.returns == RETURNS_AT_ONCE ? before_ns : 0);
    return plan;
}

static struct copy_plan plan_under_shim(const struct subject *copy, struct treatment treatment)
{
    /* The trace does not show whether the buffer could be pinned. */
    if (treatment.action == ACTION_IN_PLACE && copy->scenario->estimate == ESTIMATE_HIGH)
        treatment = copy->forecast->unpinned;
    if (!treatment_rewrites(treatment) ||
        (copy->transfer->path == VIA_SHIM &&
         (treatment.action != ACTION_DEFERRED || copy->forecast->sets_up)))
        return plan_recorded(copy);
    return instead_of_recorded(copy,
                               treatment.action == ACTION_IN_PLACE
                                   ? plan_in_place(copy)
                                   : plan_rewritten(copy, treatment.action),
                               copy->forecast->sets_up ? set_up_ns[copy->scenario->estimate] : 0);
}

/* A small download is a value that the host needs before it can go on. */
static bool can_be_hidden(const struct copy_call *copy)
{
    return copy->direction == DIRECTION_H2D ||
           (copy->direction == DIRECTION_D2H && copy->bytes >= AUTO_MIN_BYTES);
}

static struct copy_plan plan_hidden(const struct subject *copy)
{
    bool blocks = copy->recording->steps[copy->index].blocks;
    struct copy_plan plan = {.return_ns = (double)(copy->call->end_ns - copy->call->start_ns)};

    /* A call that queued a pinned copy keeps its length, as a launch does. */
    if (copy->transfer->path != VIA_PINNED || blocks)
        plan.return_ns = fmin(plan.return_ns, copy->machine->call_ns.value);
    if (blocks && !can_be_hidden(copy->details))
        plan.returns = RETURNS_AFTER_MAIN;
    return instead_of_recorded(copy, plan, 0);
}

bool copy_plan_drops_wait(const struct recording *recording, const struct scenario *scenario,
                          uint32_t call)
{
    const struct model *model = recording->model;
    uint32_t copy = graph_copy_before_sync(&recording->graph, call);

    if (copy == NO_INDEX)
        return false;
    if (scenario->handling == HANDLING_AHEAD)
        return recording->forecast.copies[model->calls[copy].copy].drops_sync;
    return scenario->handling == HANDLING_HIDDEN &&
           can_be_hidden(&model->copy_calls[model->calls[copy].copy]);
}

struct copy_plan copy_plan_make(const struct recording *recording, const struct machine *machine,
                                const struct scenario *scenario, uint32_t call,
                                const struct transfer *transfer)
{
    const struct call *made = &recording->model->calls[call];
    enum handling handling = scenario->handling;
    struct subject copy = {
        .recording = recording,
        .scenario = scenario,
        .machine = machine,
        .call = made,
        .details = &recording->model->copy_calls[made->copy],
        .forecast = &recording->forecast.copies[made->copy],
        .transfer = transfer,
        .index = call,
        .way = transfer->unit == UNIT_UPLOAD ? WAY_UP : WAY_DOWN,
        .bytes = transfer->bytes ? (double)transfer->bytes : 1,
    };

    copy.link_ns = hardware_link_ns(&scenario->hardware, machine, copy.way, copy.bytes);
    if (handling == HANDLING_HIDDEN)
        return plan_hidden(&copy);
    if (handling == HANDLING_RECORDED || transfer->path == VIA_PINNED ||
        (handling == HANDLING_OFF && transfer->path == VIA_DRIVER))
        return plan_recorded(&copy);
    if (handling == HANDLING_PINNED)
        return instead_of_recorded(&copy, plan_pinned(&copy), 0);
    if (handling == HANDLING_OFF)
        return instead_of_recorded(&copy, plan_staged(&copy, VIA_DRIVER), 0);
    return plan_under_shim(&copy, handling == HANDLING_AHEAD ? copy.forecast->ahead
                                                             : copy.forecast->exact);
}
