/* A machine's latencies and bandwidths, as a trace shows them. */
#include <math.h>
#include <stdlib.h>

#include "analyzer/analysis/measure/statistics.h"
#include "analyzer/base/alloc.h"
#include "analyzer/base/numbers.h"
#include "analyzer/predict/recording.h"

/* A longer delay has a cause other than latency, such as work that is not in the trace. */
#define LONGEST_LATENCY_NS 200000

/* Enough for a median. Beyond it, ever fewer of the values are taken. */
#define MAX_SAMPLES 16384

struct sample_list {
    double *values;
    size_t count;
    size_t seen;
    unsigned halvings;
};

struct totals {
    double bytes;
    double ns;
    double duplex_ns;
};

struct observations {
    struct sample_list call, start, next_kernel, hand_over, wake;
    struct totals alone[COPY_PATH_COUNT][WAY_COUNT];
    struct totals duplex[COPY_PATH_COUNT][WAY_COUNT];
};

static void observe_latency(struct sample_list *list, int64_t ns)
{
    if (ns > LONGEST_LATENCY_NS || list->seen++ % ((size_t)1 << list->halvings) != 0)
        return;
    *ARRAY_APPEND(list->values, list->count) = (double)max_ns(ns, 0);
    if (list->count < MAX_SAMPLES)
        return;
    list->count /= 2;
    list->halvings++;
    for (size_t i = 0; i < list->count; i++)
        list->values[i] = list->values[2 * i];
}

static void observe_queued_work(const struct recording *recording, uint32_t index,
                                struct observations *seen)
{
    const struct model *model = recording->model;
    const struct call *call = &model->calls[index];
    uint32_t first_op = graph_ops(&recording->graph, index).items[0];
    uint32_t awaited = graph_awaited_op(&recording->graph, index);
    const struct op *op = &model->ops[first_op];
    int64_t ready_ns = recording_ready_ns(recording, index);
    int64_t queued_ns = min_ns(call->end_ns, op->start_ns);

    observe_latency(&seen->call, call->end_ns - call->start_ns);
    if (recording_unit_free_ns(recording, first_op) > max_ns(ready_ns, queued_ns))
        return;
    if (ready_ns <= queued_ns)
        observe_latency(&seen->start, op->start_ns - queued_ns);
    else if (op->kind == OP_KERNEL && model->ops[awaited].kind == OP_KERNEL)
        observe_latency(&seen->next_kernel, op->start_ns - ready_ns);
    else
        observe_latency(&seen->hand_over, op->start_ns - ready_ns);
}

static void observe_transfer(const struct recording *recording, uint32_t index,
                             const struct transfer *transfer, struct observations *seen)
{
    uint32_t copy = recording->model->calls[index].copy;

    if (transfer->unit > UNIT_DOWNLOAD || transfer->bytes < LEAST_TELLING_BYTES ||
        transfer->landed_ns != 0 || recording->model->copy_calls[copy].untouched_percent > 0 ||
        recording->model->copy_calls[copy].action == ACTION_IN_PLACE ||
        (transfer->path == VIA_SHIM && recording->forecast.copies[copy].sets_up))
        return;
    /* Staging begins before the first byte crosses the link. */
    int64_t start_ns = transfer->path == VIA_PINNED
                           ? transfer->start_ns
                           : recording_unhindered_ns(recording, index, transfer);
    struct totals *totals =
        &(transfer->duplex_ns ? seen->duplex : seen->alone)[transfer->path][transfer->unit];

    totals->bytes += (double)transfer->bytes;
    totals->ns += (double)(transfer->end_ns - start_ns);
    totals->duplex_ns += (double)transfer->duplex_ns;
}

static void observe_call(const struct recording *recording, uint32_t index,
                         struct observations *seen)
{
    const struct call *call = &recording->model->calls[index];
    struct transfer transfer = {.path = VIA_PINNED};

    if (recording_transfer(recording, index, &transfer))
        observe_transfer(recording, index, &transfer, seen);
    if (call_is_sync(call) && recording_ready_ns(recording, index) > call->start_ns)
        observe_latency(&seen->wake, call->end_ns - recording_ready_ns(recording, index));
    if (graph_ops(&recording->graph, index).count > 0 && transfer.path == VIA_PINNED &&
        !graph_call_blocks(&recording->graph, index))
        observe_queued_work(recording, index, seen);
}

static void offer_median(struct figure *figure, struct sample_list *list)
{
    if (list->count > 0)
        figure_offer(figure, quantile(list->values, list->count, 0.5), ORIGIN_TRACE);
    free(list->values);
}

/* Copies that shared the link took longer than their bytes need alone; the excess is put down to
 * the time that they shared it. */
static void fit_duplex(const struct observations *seen, struct machine *machine)
{
    double shared_ns = 0;
    double excess_ns = 0;

    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct totals *alone = &seen->alone[VIA_PINNED][way];
        const struct totals *duplex = &seen->duplex[VIA_PINNED][way];

        if (alone->bytes > 0 && duplex->duplex_ns > duplex->ns / 4) {
            shared_ns += duplex->duplex_ns;
            excess_ns += duplex->ns - duplex->bytes * alone->ns / alone->bytes;
        }
    }
    if (shared_ns > 0)
        figure_offer(&machine->duplex_slowdown, 1 / (1 - fmin(fmax(excess_ns / shared_ns, 0), 0.5)),
                     ORIGIN_TRACE);
}

static void fit_curves(const struct observations *seen, struct machine *machine)
{
    double latency_ns = machine->call_ns.value + machine->start_ns.value + machine->wake_ns.value;

    for (enum copy_path path = 0; path < COPY_PATH_COUNT; path++) {
        for (enum way way = 0; way < WAY_COUNT; way++) {
            const struct totals *totals = &seen->alone[path][way];

            if (totals->bytes == 0)
                totals = &seen->duplex[path][way];
            if (totals->ns > 0)
                curve_offer_line(&machine->copies[path][way], latency_ns,
                                 1e9 * totals->bytes / totals->ns, ORIGIN_TRACE);
        }
    }
}

void machine_fit(const struct recording *recording, struct machine *machine)
{
    const struct model *model = recording->model;
    struct observations seen = {0};

    for (uint32_t i = 0; i < model->call_count; i++) {
        if (graph_includes(model, &model->calls[i]))
            observe_call(recording, i, &seen);
    }
    offer_median(&machine->call_ns, &seen.call);
    offer_median(&machine->start_ns, &seen.start);
    offer_median(&machine->next_kernel_ns, &seen.next_kernel);
    offer_median(&machine->hand_over_ns, &seen.hand_over);
    offer_median(&machine->wake_ns, &seen.wake);
    fit_duplex(&seen, machine);
    fit_curves(&seen, machine);
    if (model->processes[0].usable_cores > 0)
        figure_offer(&machine->cores, (double)model->processes[0].usable_cores, ORIGIN_TRACE);
}
