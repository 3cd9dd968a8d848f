#include "analyzer/analysis/explain/obstacle.h"

#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"
#include "analyzer/base/text.h"
#include "analyzer/model/sites.h"

struct refusals {
    uint64_t copies;
    uint64_t bytes;
    uint32_t first_call;
};

/* Small copies and those of the warm-up are left alone by design. */
static bool is_meant_for_the_mode(const struct copy_call *copy)
{
    return copy->action != action_none && copy->host_memory == MEMORY_PAGEABLE &&
           copy->reason != REASON_SMALL && copy->reason != REASON_WARM_UP &&
           copy->bytes >= AUTO_MIN_BYTES;
}

static char *describe_call(const struct model *model, uint32_t index)
{
    const struct call *call = &model->calls[index];
    const char *api = model_string(model, call->api);
    char *site = site_describe(site_of_stack(model, call->stack));
    char *text = alloc_printf("%.64s after %s%s%.300s", api ? api : "a call",
                              format_ns(call->start_ns - model->origin_ns).text,
                              site ? ", from " : "", site ? site : "");

    free(site);
    return text;
}

static bool can_keep_waits(const struct model *model, const struct call *call, int reason,
                           bool counts_pinned)
{
    uint8_t memory = call->kind == CALL_COPY ? model->copy_calls[call->copy].host_memory : 0;

    if (reason == REASON_SHARED_MEMORY)
        return memory == MEMORY_MANAGED || (memory == MEMORY_PINNED && counts_pinned);
    return reason == REASON_HOST_WORK &&
           (call->kind == CALL_HOST_FUNCTION || call->kind == CALL_GRAPH ||
            call->kind == CALL_EXTERNAL_WAIT);
}

/* The call that made run-ahead keep the wait of the call `kept`, or NO_INDEX. */
static uint32_t find_cause(const struct model *model, const struct shim_forecast *forecast,
                           uint32_t kept, int reason)
{
    bool follows_pinned = forecast->copies[model->calls[kept].copy].follows_pinned;
    const char *version = model->processes[0].version;

    /* There the first such call, or a second thread's first, ended run-ahead for good. */
    if (!version || text_starts_with(version, "0.1.")) {
        for (uint32_t i = 0; i <= kept; i++) {
            if (can_keep_waits(model, &model->calls[i], reason, true) ||
                (reason == REASON_THREADS && model->calls[i].thread != model->calls[0].thread))
                return i;
        }
        return NO_INDEX;
    }
    for (uint32_t i = kept; i-- > 0;) {
        if (can_keep_waits(model, &model->calls[i], reason, follows_pinned))
            return i;
    }
    return NO_INDEX;
}

char *obstacle_describe(const struct model *model, const struct shim_forecast *forecast)
{
    struct refusals by_reason[reason_count] = {0};
    bool is_ahead = model_ran_in(model, MODE_AHEAD);
    struct refusals all = {0};
    uint64_t refused_bytes = 0;
    int reason = reason_none;

    if (!is_ahead && !model_ran_in(model, MODE_EXACT))
        return NULL;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        const struct copy_call *copy =
            call->kind == CALL_COPY ? &model->copy_calls[call->copy] : NULL;

        if (!copy || call->failed || !model_shows_call(model, call) || !is_meant_for_the_mode(copy))
            continue;
        all.copies++;
        add_bytes(&all.bytes, copy->bytes);
        if (!copy->reason ||
            (is_ahead ? copy->action == ACTION_DEFERRED : copy->action != ACTION_PASSED))
            continue;
        struct refusals *refusals = &by_reason[copy->reason];

        if (refusals->copies++ == 0)
            refusals->first_call = i;
        add_bytes(&refusals->bytes, copy->bytes);
        add_bytes(&refused_bytes, copy->bytes);
        if (refusals->bytes > by_reason[reason].bytes)
            reason = copy->reason;
    }
    if (refused_bytes <= all.bytes / 2)
        return NULL;
    uint32_t first = by_reason[reason].first_call;
    uint32_t cause = is_ahead ? find_cause(model, forecast, first, reason) : NO_INDEX;
    char *call = describe_call(model, cause != NO_INDEX ? cause : first);
    char *text =
        alloc_printf("%s %s of %s large pageable copies (%s: %s); %s %s",
                     is_ahead ? "--mode ahead had to wait for" : "the shim could not speed up",
                     format_count(by_reason[reason].copies).text, format_count(all.copies).text,
                     reason_name(reason), reason_meaning(reason),
                     cause != NO_INDEX ? "the cause was" : "the first was", call);

    free(call);
    return text;
}
