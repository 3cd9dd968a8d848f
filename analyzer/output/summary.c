#include "analyzer/output/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/analysis/jobs/job.h"
#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"
#include "analyzer/base/numbers.h"
#include "analyzer/base/text.h"
#include "analyzer/output/phrases.h"
#include "common/host/userfault.h"

#define PREFIX "slipstream: "
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
#define MAX_PATHS_SHOWN 8

/* docs/performance.md has what a trace costs a call. */
#define TRACED_CALL_NS 3000
#define NOTABLE_COST_NS 10000000
#define NOTABLE_SLOWDOWN 0.03

static void print_time(FILE *out, const struct job *job)
{
    struct overlap sum = job_total(job);
    const struct rank *rank = job_main_rank(job);

    if (sum.kernels + sum.copies == 0) {
        text_printf(out, PREFIX "no timings of kernels or copies\n");
        text_printf(out, PREFIX "the trace is %s\n", job->ranks[0].completeness);
    } else {
        text_printf(out, PREFIX "%s%s%s%s\n", rank->verdict,
                    rank->steps ? " A typical step takes " : "",
                    rank->steps ? format_ns(rank->step_ns).text : "", rank->steps ? "." : "");
        text_printf(out, PREFIX "%s %s of %s took %s, of which %s ran under kernels\n",
                    format_count(sum.copies).text, plural(sum.copies, "copy", "copies"),
                    format_bytes(sum.copy_bytes).text, format_ns(sum.copy_busy_ns).text,
                    format_share(overlap_hidden_share(&sum)).text);
    }
}

static void print_copies(FILE *out, const struct run_counters *counters)
{
    const struct copy_count *rewritten = &counters->rewritten;
    struct copy_count passed = {0};
    int main_reason = reason_none;

    for (int reason = 0; reason < reason_count; reason++) {
        passed.copies += counters->passed_for[reason].copies;
        add_bytes(&passed.bytes, counters->passed_for[reason].bytes);
        if (counters->passed_for[reason].bytes > counters->passed_for[main_reason].bytes)
            main_reason = reason;
    }
    text_printf(out, PREFIX "rewrote %s %s (%s), passed %s through (%s)%s%s\n",
                format_count(rewritten->copies).text, plural(rewritten->copies, "copy", "copies"),
                format_bytes(rewritten->bytes).text, format_count(passed.copies).text,
                format_bytes(passed.bytes).text, main_reason ? "; main reason: " : "",
                main_reason ? reason_meaning(main_reason) : "");
    if (counters->lacked_userfaultfd)
        text_printf(out,
                    PREFIX "only uploads could run ahead, and %s %s waited. For downloads too, "
                           "allow userfaultfd: " USERFAULT_REMEDY "\n",
                    format_count(counters->lacked_userfaultfd).text,
                    plural(counters->lacked_userfaultfd, "download", "downloads"));
}

static void print_actions(FILE *out, const struct job *job)
{
    struct run_counters counters = {0};

    for (int reason = 0; reason < reason_count; reason++) {
        for (int action = ACTION_PASSED; action < action_count; action++) {
            struct copy_count *count =
                action == ACTION_PASSED ? &counters.passed_for[reason] : &counters.rewritten;

            count->copies += job->actions[action][reason].calls;
            add_bytes(&count->bytes, job->actions[action][reason].bytes);
            if (reason == REASON_NO_USERFAULTFD)
                counters.lacked_userfaultfd += job->actions[action][reason].calls;
        }
    }
    print_copies(out, &counters);
}

void summary_print_counters(FILE *out, const struct run_counters *counters)
{
    print_copies(out, counters);
    if (counters->rewritten.copies == 0)
        return;
    text_printf(out, PREFIX "the rewritten copies took %s, and the shim's threads %s of CPU\n",
                format_ns((int64_t)counters->rewritten.host_ns).text,
                format_ns((int64_t)counters->cpu_ns).text);
    if (counters->in_place_pins)
        text_printf(out, PREFIX "pinned %s %s in place\n",
                    format_count(counters->in_place_pins).text,
                    plural(counters->in_place_pins, "buffer", "buffers"));
    if (counters->saved_ns)
        text_printf(out,
                    PREFIX "that saved about %s%s, going by the copies that the driver made in "
                           "this run\n",
                    format_ns((int64_t)counters->saved_ns).text,
                    counters->processes > 1 ? " over all processes" : "");
}

/* What recording costs the host shows only as far as the GPU was left waiting. */
static void print_slowdown(FILE *out, const struct job *job)
{
    double worst = 0;

    for (const struct rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        int64_t cost_ns =
            min_ns((int64_t)rank->call_count * TRACED_CALL_NS, overlap_idle_ns(&rank->overlap));

        if (cost_ns >= NOTABLE_COST_NS)
            worst = fmax(worst, share_of(cost_ns, rank->overlap.span_ns));
    }
    if (worst > NOTABLE_SLOWDOWN / (1 + NOTABLE_SLOWDOWN))
        text_printf(out,
                    PREFIX "tracing probably slowed the program, and took about %.0f%% of its "
                           "time; use --no-trace with `slipstream capture`, or --every\n",
                    100 * worst);
}

static void print_finding(FILE *out, const struct job *job)
{
    if (job->finding_count == 0) {
        text_printf(out, PREFIX "no finding\n");
        return;
    }
    const struct job_finding *finding = &job->findings[0];
    char *site = phrase_site(finding->site);

    text_printf(out, PREFIX "%s at stake: %s%s%s\n",
                finding->worst_ns ? format_ns(finding->worst_ns).text : "nothing", finding->title,
                site ? "; " : "", site ? site : "");
    free(site);
}

static void put_shell_word(FILE *out, const char *word)
{
    bool is_plain = !word[strspn(word, PLAIN_IN_SHELL)];
    char *copy = alloc_string(word);

    fprintf(out, " %s%s", is_plain ? "" : "'", *word == '-' ? "./" : "");
    for (char *rest = copy; rest;) {
        text_put(out, strsep(&rest, "'"));
        fputs(rest ? "'\\''" : "", out);
    }
    fputs(is_plain ? "" : "'", out);
    free(copy);
}

static void print_command(FILE *out, const struct job *job, char *const *paths, size_t path_count)
{
    fprintf(out, PREFIX "%sfor the rest: slipstream report",
            job_is_complete(job) ? "" : "the trace is incomplete; ");
    if (path_count <= MAX_PATHS_SHOWN) {
        for (size_t i = 0; i < path_count; i++)
            put_shell_word(out, paths[i]);
    } else {
        char *folder = alloc_printf("%.*s", (int)(text_base_name(paths[0]) - paths[0]), paths[0]);

        put_shell_word(out, *folder ? folder : ".");
        free(folder);
    }
    fputc('\n', out);
}

void summary_print_windows(FILE *out, char *const *paths, size_t path_count)
{
    text_printf(out, PREFIX "kept %s %s; for the last: slipstream report",
                format_count(path_count).text, plural(path_count, "window", "windows"));
    put_shell_word(out, paths[path_count - 1]);
    fputc('\n', out);
}

bool summary_print(FILE *out, char *const *paths, size_t path_count, bool is_whole_run)
{
    struct job *job = job_build(paths, path_count, &(struct selection){0});
    bool has_work = job->rank_count > 0;

    if (has_work) {
        print_time(out, job);
        print_actions(out, job);
        if (job->obstacle)
            text_printf(out, PREFIX "%s\n", job->obstacle);
        print_finding(out, job);
        if (is_whole_run)
            print_slowdown(out, job);
        print_command(out, job, paths, path_count);
    }
    job_free(job);
    return has_work;
}
