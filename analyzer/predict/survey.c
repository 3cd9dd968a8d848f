#include "analyzer/predict/survey.h"

#include <math.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"

/* Shares of the span. */
#define TOLERABLE_ORPHANS 0.01
#define TOLERABLE_ERROR 0.15
#define TELLING_FAULTS 0.1

static bool is_in_span(const struct recording *recording, const struct op *op)
{
    if (op->call != NO_INDEX)
        return recording->steps[op->call].is_replayed;
    return op->end_ns > recording->start_ns && op->start_ns < recording->end_ns;
}

static void survey_copy(const struct recording *recording, const struct op *op,
                        uint64_t *largest_passed_bytes, struct survey *survey)
{
    const struct model *model = recording->model;
    const struct copy_call *call = op_copy_call(model, op);
    bool is_chunk = op->role == ROLE_CHUNK;

    survey->has_peer_copies |= op->direction == DIRECTION_PEER;
    survey->lacks_host_memory |= op_lacks_host_memory(model, op);
    if (unit_of(model, op) > UNIT_DOWNLOAD)
        return;
    survey->changes[HANDLING_HIDDEN] = true;
    survey->copies_without_size += op_bytes(op) == UNKNOWN_BYTES;
    if (!is_chunk && op->host_memory != MEMORY_PAGEABLE &&
        !(call && call->host_memory == MEMORY_PAGEABLE))
        return;
    struct copy_forecast forecast = shim_forecast_of(&recording->forecast, model, op);
    bool is_deferred = forecast.ahead.action == ACTION_DEFERRED;

    survey->changes[HANDLING_PINNED] = true;
    survey->changes[HANDLING_OFF] |= is_chunk;
    survey->changes[HANDLING_EXACT] |= !is_chunk && forecast.exact.action != ACTION_PASSED;
    survey->has_pins |= !is_chunk && forecast.exact.action == ACTION_IN_PLACE;
    survey->changes[HANDLING_AHEAD] |= is_deferred;
    survey->has_deferred_downloads |= is_deferred && op->direction == DIRECTION_D2H;
    if (forecast.exact.action == ACTION_PASSED && op->bytes >= *largest_passed_bytes) {
        *largest_passed_bytes = op->bytes;
        survey->passed_for = forecast.exact.reason;
    }
    if (is_chunk && op->direction == DIRECTION_D2H && !(call && call->has_untouched_percent))
        add_bytes(&survey->bytes_of_unknown_faults, op->bytes);
}

struct survey survey_make(const struct recording *recording)
{
    const struct model *model = recording->model;
    struct survey survey = {0};
    uint64_t largest_passed_bytes = 0;

    for (const struct op *op = model->ops; op < model->ops + model->op_count; op++) {
        if (!is_in_span(recording, op))
            continue;
        if (op->call == NO_INDEX && op->role != ROLE_MIGRATION) {
            add_ns(&survey.orphans_ns, op->end_ns - op->start_ns);
            survey.orphans++;
        }
        if (op_is_program_copy(op))
            survey_copy(recording, op, &largest_passed_bytes, &survey);
    }
    return survey;
}

static void add(struct remarks *remarks, char *text)
{
    *ARRAY_APPEND(remarks->texts, remarks->count) = text;
}

static double span_ns(const struct recording *recording)
{
    return (double)(recording->end_ns - recording->start_ns);
}

static bool loses_records(enum gap kind)
{
    return kind == GAP_CALLS_DROPPED || kind == GAP_ACTIVITY_DROPPED || kind == GAP_WRITE_FAILED ||
           kind == GAP_CUT_SHORT || kind == GAP_MERGED;
}

static bool has_pause(const struct recording *recording)
{
    const struct model *model = recording->model;

    for (size_t i = 0; i < model->pause_count; i++) {
        if (model->pauses[i].start_ns < recording->end_ns &&
            model->pauses[i].end_ns > recording->start_ns)
            return true;
    }
    return false;
}

struct remarks survey_find_lacks(const struct survey *survey, const struct recording *recording,
                                 double replay_error)
{
    struct remarks lacks = {0};
    const struct model *model = recording->model;
    size_t waits = recording->graph.unknown_waits;

    if ((double)survey->orphans_ns > TOLERABLE_ORPHANS * span_ns(recording))
        add(&lacks,
            alloc_printf("the calls behind %s of GPU work (%s %s)",
                         format_ns(survey->orphans_ns).text, format_count(survey->orphans).text,
                         plural(survey->orphans, "record", "records")));
    if (waits > 0)
        add(&lacks, alloc_printf("what %s %s waited for", format_count(waits).text,
                                 plural(waits, "call", "calls")));
    if (survey->copies_without_size > 0)
        add(&lacks,
            alloc_printf("the size of %s %s", format_count(survey->copies_without_size).text,
                         plural(survey->copies_without_size, "copy", "copies")));
    for (size_t i = 0; i < model->gap_count; i++) {
        if (loses_records(model->gaps[i].kind))
            add(&lacks, alloc_printf("some records: %s", gap_meaning((int)model->gaps[i].kind)));
    }
    if (has_pause(recording))
        add(&lacks, alloc_string("the GPU's timings for a part of the time"));
    if (model->doubtful_ops > 0)
        add(&lacks, alloc_string("times that agree: many records contradict others"));
    if (model_ran_in(model, MODE_AHEAD))
        add(&lacks, alloc_string("the host's waits for results, which run-ahead hides; "
                                 "record with --mode off"));
    if (lacks.count == 0 && fabs(replay_error) > TOLERABLE_ERROR)
        add(&lacks, alloc_string("whatever made it run so unlike its replay, such as "
                                 "another process on the GPU"));
    return lacks;
}

static char *describe_shim(const struct survey *survey, const struct shim_forecast *forecast)
{
    if (!survey->changes[HANDLING_PINNED] && survey->lacks_host_memory)
        return alloc_string("The trace cannot tell pageable copies from pinned ones, so nothing is "
                            "predicted for the shim.");
    if (!survey->changes[HANDLING_PINNED])
        return alloc_string("No copy is pageable, so the shim has none to rewrite.");
    if (!survey->changes[HANDLING_EXACT] && !survey->changes[HANDLING_OFF])
        return alloc_printf("The shim would leave every copy to the driver: %s.",
                            survey->passed_for ? reason_meaning((int)survey->passed_for)
                                               : "it works with CUDA only");
    if (survey->has_deferred_downloads)
        return alloc_string(
            "The time for --mode ahead needs userfaultfd, results that are not read "
            "at once, and kernels that use no pinned memory. A trace does not show "
            "these, so its range reaches the time under the shim.");
    if (forecast->ahead_kept_for && !survey->changes[HANDLING_AHEAD])
        return alloc_printf("Run-ahead would keep its waits: %s.",
                            reason_meaning((int)forecast->ahead_kept_for));
    return NULL;
}

static uint64_t count_left_out(const struct model *model)
{
    uint64_t records = model->invalid_rows;

    for (const struct trace_gap *gap = model->gaps; gap < model->gaps + model->gap_count; gap++) {
        if ((gap->kind == GAP_UNTIMED || gap->kind == GAP_IMPOSSIBLE) && gap->records > 0)
            add_bytes(&records, (uint64_t)gap->records);
    }
    return records;
}

struct remarks survey_write_notes(const struct survey *survey, const struct recording *recording,
                                  const struct machine *machine)
{
    struct remarks notes = {0};
    char *shim = describe_shim(survey, &recording->forecast);
    uint64_t left_out = count_left_out(recording->model);
    double faults_ns = (double)survey->bytes_of_unknown_faults *
                       machine->fault_ns_per_byte[VIA_DRIVER][WAY_DOWN].value;

    if (left_out > 0)
        add(&notes, alloc_printf("The trace is incomplete: %s %s left out for impossible times or "
                                 "sizes. Waits for that work count as the host's own time.",
                                 format_count(left_out).text,
                                 plural(left_out, "record was", "records were")));
    if (shim)
        add(&notes, shim);
    if (survey->has_pins)
        add(&notes, alloc_string("The time under the shim needs reused buffers to be pinned in "
                                 "place: `slipstream doctor` says whether that takes "
                                 "--in-place=on. Its range reaches the time without."));
    if (faults_ns > TELLING_FAULTS * span_ns(recording))
        add(&notes, alloc_string("The trace does not say which downloads went into "
                                 "untouched memory, whose page faults cost the driver "
                                 "most. The range without the shim covers both cases."));
    if (recording->graph.has_parallel_threads && survey->changes[HANDLING_PINNED])
        add(&notes, alloc_string("Threads were in CUDA at the same time, and are taken not to wait "
                                 "for each other. The ranges allow for it if they do."));
    if (recording->paced_calls > 0)
        add(&notes, alloc_printf("%s copies keep to a clock, which no scenario speeds up.",
                                 format_count(recording->paced_calls).text));
    if (recording->resident_kernels > 0)
        add(&notes, alloc_string("A resident kernel lives on the host's uploads, and is "
                                 "taken to end when they do."));
    if (machine->copies[VIA_PINNED][WAY_UP].origin == ORIGIN_ASSUMED)
        add(&notes, alloc_string("The link's bandwidth is assumed. To measure it and "
                                 "narrow the ranges: `slipstream doctor --format json > "
                                 "FILE`, then --machine FILE."));
    return notes;
}
