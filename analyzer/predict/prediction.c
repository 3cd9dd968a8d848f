#include "analyzer/predict/prediction.h"

#include <math.h>
#include <stdlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"
#include "analyzer/base/numbers.h"
#include "analyzer/base/progress.h"
#include "analyzer/predict/cold_cache.h"
#include "analyzer/predict/launch_runs.h"
#include "analyzer/predict/replay.h"

#define MOST_ENGINES 3

/* Shares of a time. The first is what two runs of one program differ by. The second is the largest
 * error in the published experiment on other hardware, and is taken for rewritten code too. */
#define NOISE 0.05
#define UNTESTED_CHANGE_ERROR 0.15
#define TELLING_ERROR 0.005
#define TELLING_CHANGE 0.02

struct replayed {
    struct scenario scenario;
    double ns;
};

struct maker {
    struct recording recording;
    struct survey survey;
    double cold_cache_ns;
    struct prediction *prediction;
    struct replayed *replays;
    size_t replay_count;
};

const char *change_name(enum change change)
{
    static const char *const names[] = {"setting", "code", "hardware", "custom"};

    return names[change];
}

double prediction_error(const struct prediction *prediction)
{
    return prediction->replayed_ns / prediction->measured_ns - 1;
}

double prediction_speed_up(const struct prediction *prediction, double ns)
{
    return (prediction->lacks.count ? prediction->measured_ns : prediction->replayed_ns) /
           (ns < 1 ? 1 : ns);
}

bool prediction_is_telling(const struct prediction *prediction, const struct outcome *outcome)
{
    bool has_time = !isnan(outcome->ns);
    double least =
        1 / prediction_speed_up(prediction, has_time ? outcome->ns : outcome->bounds.low_ns);
    double most =
        1 / prediction_speed_up(prediction, has_time ? outcome->ns : outcome->bounds.high_ns);

    return outcome->change == CHANGE_CUSTOM || least <= 1 - TELLING_CHANGE ||
           most >= 1 + TELLING_CHANGE;
}

static const struct device *busiest_device(const struct model *model)
{
    const struct device *busiest = model->devices;

    for (size_t i = 1; i < model->device_count; i++) {
        if (model->devices[i].op_count > busiest->op_count)
            busiest = &model->devices[i];
    }
    return busiest;
}

static enum handling recorded_handling(const struct model *model)
{
    if (model_ran_in(model, MODE_EXACT) || model_has_gap(model, GAP_UNDER_SHIM))
        return HANDLING_EXACT;
    return model_ran_in(model, MODE_AHEAD) ? HANDLING_AHEAD : HANDLING_OFF;
}

/* Without the differences that cannot matter to this program. */
static struct scenario simplify(const struct maker *maker, struct scenario scenario)
{
    const bool *changes = maker->survey.changes;

    if (scenario.handling == HANDLING_AHEAD && maker->prediction->handling != HANDLING_AHEAD &&
        !changes[HANDLING_AHEAD])
        scenario.handling = HANDLING_EXACT;
    /* Run-ahead's own copies all take another path in exact mode. */
    bool leaves_run_ahead = maker->prediction->handling == HANDLING_AHEAD && changes[HANDLING_OFF];

    if (scenario.handling == maker->prediction->handling ||
        (!changes[scenario.handling] && !leaves_run_ahead))
        scenario.handling = HANDLING_RECORDED;
    if (scenario.handling == HANDLING_RECORDED)
        scenario.estimate = ESTIMATE_LIKELY;
    if (scenario.hardware.engines > 2)
        scenario.hardware.engines = maker->survey.has_peer_copies ? MOST_ENGINES : 2;
    return scenario;
}

static bool is_alike(const struct maker *maker, struct scenario a, struct scenario b)
{
    a = simplify(maker, a);
    b = simplify(maker, b);
    return a.handling == b.handling && a.estimate == b.estimate &&
           hardware_is_same(&a.hardware, &b.hardware);
}

/* Alike scenarios are replayed once. */
static double replay(struct maker *maker, struct scenario scenario)
{
    for (size_t i = 0; i < maker->replay_count; i++) {
        if (is_alike(maker, maker->replays[i].scenario, scenario))
            return maker->replays[i].ns;
    }
    progress_show("Replaying scenarios", maker->replay_count + 1, 0);
    scenario = simplify(maker, scenario);
    double ns = replay_ns(&maker->recording, &maker->prediction->machine, &scenario);

    *ARRAY_APPEND(maker->replays, maker->replay_count) = (struct replayed){scenario, ns};
    return ns;
}

/* No trace says whether work could pass work that was issued before it, and with one engine some
 * drivers forbid it despite Hyper-Q. Strict order is taken as the truth if it explains the trace
 * clearly better. */
static void replay_unchanged(struct maker *maker)
{
    struct prediction *prediction = maker->prediction;
    const struct device *device = busiest_device(prediction->model);
    int engines = device->copy_engines > 0 ? (int)min_ns(device->copy_engines, MOST_ENGINES) : 2;
    struct scenario scenario = {.hardware = {engines, true, 1}};

    prediction->hardware = scenario.hardware;
    prediction->replayed_ns = replay(maker, scenario);
    double error = fabs(prediction_error(prediction));

    if (engines > 1 || error < TELLING_ERROR)
        return;
    scenario.hardware.hyper_q = false;
    double in_order_ns = replay(maker, scenario);

    if (fabs(in_order_ns / prediction->measured_ns - 1) < error / 2) {
        prediction->hardware = scenario.hardware;
        prediction->replayed_ns = in_order_ns;
    }
}

static struct outcome *add_outcome(struct prediction *prediction, char *name, char *title,
                                   enum change change, struct scenario scenario)
{
    struct outcome *outcome = ARRAY_APPEND(prediction->outcomes, prediction->outcome_count);

    *outcome = (struct outcome){name, title, change, scenario, .ns = (double)NAN};
    return outcome;
}

static void widen(struct outcome *outcome, double share)
{
    outcome->bounds.low_ns = fmin(outcome->bounds.low_ns, outcome->ns) * (1 - share);
    outcome->bounds.high_ns = fmax(outcome->bounds.high_ns, outcome->ns) * (1 + share);
}

static void allow_for_cold_cache(const struct maker *maker, struct outcome *outcome)
{
    const struct prediction *prediction = maker->prediction;
    enum handling handling = simplify(maker, outcome->scenario).handling;
    struct bounds *bounds = &outcome->bounds;

    if (handling == HANDLING_OFF) {
        bounds->high_ns += maker->cold_cache_ns;
    } else if (handling != HANDLING_RECORDED && prediction->handling == HANDLING_OFF) {
        double busiest_ns = bounds_busiest_unit_ns(&maker->recording, &prediction->machine,
                                                   &outcome->scenario.hardware);

        bounds->low_ns =
            fmax(bounds->low_ns - maker->cold_cache_ns, fmin(bounds->low_ns, busiest_ns));
    }
}

static void estimate(struct maker *maker, struct outcome *outcome)
{
    struct scenario low = outcome->scenario;
    struct scenario high = outcome->scenario;
    struct scenario same_hardware = {low.handling, maker->prediction->hardware, low.estimate};

    low.estimate = ESTIMATE_LOW;
    high.estimate = ESTIMATE_HIGH;
    /* At worst, run-ahead keeps every wait. */
    if (high.handling == HANDLING_AHEAD)
        high.handling = HANDLING_EXACT;
    outcome->ns = replay(maker, outcome->scenario);
    outcome->bounds = (struct bounds){replay(maker, low), replay(maker, high)};
    allow_for_cold_cache(maker, outcome);
    /* A thread that waited for another would follow its gain or loss, and the replay's does not. */
    if (maker->recording.graph.has_parallel_threads &&
        simplify(maker, outcome->scenario).handling != HANDLING_RECORDED) {
        struct bounds hard = bounds_of(&maker->recording, &maker->prediction->machine,
                                       &outcome->scenario, &maker->prediction->hardware);

        if (outcome->scenario.handling == HANDLING_OFF)
            outcome->bounds.high_ns = fmax(outcome->bounds.high_ns, hard.high_ns);
        else
            outcome->bounds.low_ns = fmin(outcome->bounds.low_ns, hard.low_ns);
    }
    widen(outcome,
          is_alike(maker, outcome->scenario, same_hardware) ? NOISE : UNTESTED_CHANGE_ERROR);
}

static void work_out(struct maker *maker, struct outcome *outcome)
{
    const struct prediction *prediction = maker->prediction;
    struct scenario recorded = simplify(maker, (struct scenario){.hardware = prediction->hardware});
    struct scenario scenario = simplify(maker, outcome->scenario);

    if (prediction->lacks.count == 0)
        estimate(maker, outcome);
    else if (is_alike(maker, scenario, recorded))
        outcome->bounds = (struct bounds){prediction->measured_ns, prediction->measured_ns};
    else
        outcome->bounds =
            bounds_of(&maker->recording, &prediction->machine, &scenario, &recorded.hardware);
}

static void add_scenario(struct maker *maker, char *name, char *title, enum change change,
                         struct scenario scenario)
{
    struct prediction *prediction = maker->prediction;
    struct outcome *outcome = add_outcome(prediction, name, title, change, scenario);

    outcome->is_recorded =
        (scenario.handling == HANDLING_RECORDED || scenario.handling == prediction->handling) &&
        hardware_is_same(&scenario.hardware, &prediction->hardware);
    work_out(maker, outcome);
}

static void add_handling(struct maker *maker, enum handling handling, const char *title)
{
    add_scenario(maker, alloc_string(handling_name(handling)), alloc_string(title),
                 handling == HANDLING_PINNED ? CHANGE_CODE : CHANGE_SETTING,
                 (struct scenario){.handling = handling, .hardware = maker->prediction->hardware});
}

/* Overlap hides copies. It leaves the host's own time, its launches and its waits for kernels. */
static struct outcome perfect_overlap(struct maker *maker, const struct outcome *pinned)
{
    const struct prediction *prediction = maker->prediction;
    struct scenario hidden = {.handling = HANDLING_HIDDEN, .hardware = prediction->hardware};
    double least_ns = pinned->bounds.low_ns;

    if (prediction->lacks.count > 0)
        return (struct outcome){.ns = least_ns, .bounds = {least_ns, least_ns}};
    double busiest_ns =
        bounds_busiest_unit_ns(&maker->recording, &prediction->machine, &prediction->hardware);
    double ns = fmin(fmax(replay(maker, hidden), busiest_ns), pinned->ns);
    struct outcome perfect = {.scenario = pinned->scenario, .ns = ns, .bounds = {ns, ns}};

    allow_for_cold_cache(maker, &perfect);
    widen(&perfect, NOISE);
    /* Whatever makes another way of copying quicker than expected lowers the bound too. */
    for (size_t i = 0; i < prediction->outcome_count; i++)
        perfect.bounds.low_ns = fmin(perfect.bounds.low_ns, prediction->outcomes[i].bounds.low_ns);
    return perfect;
}

/* Follows the outcomes for the recorded hardware, of which the last has all memory pinned. */
static void add_rewrites(struct maker *maker)
{
    struct prediction *prediction = maker->prediction;
    const struct pipeline *pipeline = &prediction->pipeline;
    struct outcome pinned = prediction->outcomes[prediction->outcome_count - 1];
    bool has_graph = prediction->lacks.count == 0;
    struct outcome perfect = perfect_overlap(maker, &pinned);
    struct outcome *outcome;

    prediction->has_pipeline =
        has_graph && pipeline_find(&maker->recording, &prediction->machine, &prediction->hardware,
                                   &prediction->pipeline);
    if (prediction->has_pipeline) {
        double gain_ns = (double)pipeline->rounds * (pipeline->serial_ns - pipeline->best_ns);
        double ns = fmax(pinned.ns - gain_ns, perfect.ns);
        double low_ns = fmin(ns * (1 - UNTESTED_CHANGE_ERROR), pinned.bounds.low_ns);

        outcome = add_outcome(
            prediction, alloc_string("chunked"),
            alloc_printf("pinned, %d chunks on %d streams", pipeline->chunks, pipeline->streams),
            CHANGE_CODE, pinned.scenario);
        outcome->ns = ns;
        /* At worst, the kernels cannot be cut. */
        outcome->bounds =
            (struct bounds){fmax(low_ns, perfect.bounds.low_ns), pinned.bounds.high_ns};
    }
    outcome = add_outcome(prediction, alloc_string("perfect_overlap"),
                          alloc_string("pinned, perfect overlap (a bound)"), CHANGE_CODE,
                          pinned.scenario);
    outcome->ns = perfect.ns;
    outcome->bounds = perfect.bounds;
}

static double link_bytes_per_s(const struct prediction *prediction)
{
    return curve_bytes_per_s(&prediction->machine.copies[VIA_PINNED][WAY_UP]);
}

static void add_hardware(struct maker *maker)
{
    static const char *const engine_words[] = {"1 copy engine", "2 copy engines",
                                               "3 or more copy engines"};
    static const struct {
        const char *name;
        double factor;
    } links[] = {{"half", 0.5}, {"double", 2}};
    struct scenario scenario = {.hardware = maker->prediction->hardware};

    for (int i = 0; i < 2 * MOST_ENGINES; i++) {
        struct hardware *hardware = &scenario.hardware;

        *hardware = (struct hardware){i / 2 + 1, i % 2 == 1, 1};
        add_scenario(
            maker,
            alloc_printf("engines_%d%s", hardware->engines, hardware->hyper_q ? "_hyper_q" : ""),
            alloc_printf("%s, %sHyper-Q", engine_words[i / 2], hardware->hyper_q ? "" : "no "),
            CHANGE_HARDWARE, scenario);
    }
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        scenario.hardware = maker->prediction->hardware;
        scenario.hardware.link_factor = links[i].factor;
        add_scenario(maker, alloc_printf("link_%s", links[i].name),
                     alloc_printf("%s the link's bandwidth (%.3g GB/s)", links[i].name,
                                  links[i].factor * link_bytes_per_s(maker->prediction) / 1e9),
                     CHANGE_HARDWARE, scenario);
    }
}

static void add_custom(struct maker *maker, const struct prediction_request *request)
{
    struct scenario scenario = {.handling = request->handling,
                                .hardware = maker->prediction->hardware};
    struct hardware *hardware = &scenario.hardware;

    if (request->engines > 0)
        hardware->engines = request->engines;
    if (request->has_hyper_q_choice)
        hardware->hyper_q = request->hyper_q;
    if (request->link_bytes_per_s > 0)
        hardware->link_factor = request->link_bytes_per_s / link_bytes_per_s(maker->prediction);
    add_scenario(maker, alloc_string("custom"),
                 alloc_printf("%s, %d %s, %sHyper-Q, %.3g GB/s", handling_name(scenario.handling),
                              hardware->engines,
                              plural((uint64_t)hardware->engines, "engine", "engines"),
                              hardware->hyper_q ? "" : "no ",
                              hardware->link_factor * link_bytes_per_s(maker->prediction) / 1e9),
                 CHANGE_CUSTOM, scenario);
}

void prediction_make(const struct model *model, const struct prediction_request *request,
                     struct prediction *prediction)
{
    struct maker maker = {.prediction = prediction};

    *prediction = (struct prediction){
        .model = model, .machine = request->machine, .handling = recorded_handling(model)};
    recording_make(model, request->from_ns, request->to_ns, &maker.recording);
    pacing_find(&maker.recording);
    maker.survey = survey_make(&maker.recording);
    maker.cold_cache_ns = cold_cache_most_ns(&maker.recording);
    prediction->measured_ns = fmax((double)(maker.recording.end_ns - maker.recording.start_ns), 1);
    machine_fit(&maker.recording, &prediction->machine);
    machine_assume_rest(busiest_device(model), &prediction->machine);
    launch_runs_find(&maker.recording, &prediction->machine);
    replay_unchanged(&maker);
    prediction->lacks =
        survey_find_lacks(&maker.survey, &maker.recording, prediction_error(prediction));
    prediction->notes = survey_write_notes(&maker.survey, &maker.recording, &prediction->machine);

    add_handling(&maker, HANDLING_OFF, "without the shim");
    add_handling(&maker, HANDLING_EXACT, "under the shim");
    add_handling(&maker, HANDLING_AHEAD, "under the shim, --mode ahead");
    add_handling(&maker, HANDLING_PINNED, "all host memory pinned");
    add_rewrites(&maker);
    add_hardware(&maker);
    if (request->has_custom)
        add_custom(&maker, request);
    progress_clear();
    free(maker.replays);
    recording_free(&maker.recording);
}

void prediction_free(struct prediction *prediction)
{
    for (size_t i = 0; i < prediction->outcome_count; i++) {
        free(prediction->outcomes[i].name);
        free(prediction->outcomes[i].title);
    }
    free(prediction->outcomes);
    free_strings(prediction->lacks.texts, prediction->lacks.count);
    free_strings(prediction->notes.texts, prediction->notes.count);
}
