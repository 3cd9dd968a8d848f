#include "analyzer/live/stats_output.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/clock.h"
#include "analyzer/base/format.h"
#include "analyzer/base/json.h"
#include "analyzer/base/text.h"
#include "analyzer/output/screen.h"
#include "common/options.h"

struct samples stats_sample(const struct live_list *list)
{
    struct samples samples = {alloc_zeroed(list->count, sizeof *samples.items), list->count};

    for (size_t i = 0; i < list->count; i++) {
        const struct live_page *page = list->items[i].page;
        struct sample *sample = &samples.items[i];

        sample->pid = list->items[i].pid;
        memcpy(sample->program, page->program, sizeof sample->program - 1);
        sample->rank = page->rank;
        sample->mode = page->is_serving && page->mode <= MODE_AHEAD ? mode_name(page->mode) : NULL;
        sample->cupti = page->cupti_state;
        sample->time_ns = clock_now_ns();
        live_page_read(page, &sample->counters);
    }
    return samples;
}

/* A line of the counters that is not zero: a direction and an action, or else a reason. */
struct row {
    const struct copy_count *count;
    enum direction direction;
    enum action action;
    enum reason reason;
    size_t next;
};

static bool next_action(const struct counters *counters, struct row *row)
{
    while (row->next < (size_t)direction_count * action_count) {
        row->direction = (enum direction)(row->next / action_count);
        row->action = (enum action)(row->next++ % action_count);
        row->count = &counters->by_action[row->direction][row->action];
        if (row->count->copies)
            return true;
    }
    return false;
}

static bool next_reason(const struct counters *counters, struct row *row)
{
    while (row->next < reason_count) {
        row->reason = (enum reason)row->next++;
        row->count = &counters->passed_for[row->reason];
        if (row->count->copies)
            return true;
    }
    return false;
}

static void add_count_cells(struct table *table, const struct copy_count *count)
{
    table_cell(table, "%s", format_count(count->copies).text);
    table_cell(table, "%s", format_bytes(count->bytes).text);
    table_cell(table, "%s", format_count(count->timed_copies).text);
    table_cell(table, "%s", count->timed_copies ? format_ns((int64_t)count->host_ns).text : "-");
}

static void print_copies(const struct screen *screen, const struct sample *now,
                         const struct sample *earlier)
{
    struct table actions = {.alignments = earlier ? "llrrrrr" : "llrrrr"};
    struct table reasons = {.alignments = "lrrrrl"};

    if (!next_action(&now->counters, &(struct row){0})) {
        screen_print(screen, STYLE_PLAIN, "  no copy so far\n");
        return;
    }
    table_header(&actions, "direction|action|copies|bytes|timed|host time");
    if (earlier)
        table_cell(&actions, "now");
    for (struct row row = {0}; next_action(&now->counters, &row);) {
        table_cell(&actions, "%s", direction_name((int)row.direction));
        table_cell(&actions, "%s", action_name((int)row.action));
        add_count_cells(&actions, row.count);
        if (!earlier)
            continue;
        uint64_t old_bytes = earlier->counters.by_action[row.direction][row.action].bytes;

        table_cell(&actions, "%s",
                   format_rate(row.count->bytes - old_bytes, now->time_ns - earlier->time_ns).text);
    }
    table_print(&actions, screen, 2);
    if (!next_reason(&now->counters, &(struct row){0}))
        return;
    table_header(&reasons, "passed for|copies|bytes|timed|host time|why");
    for (struct row row = {0}; next_reason(&now->counters, &row);) {
        table_cell(&reasons, "%s", reason_name((int)row.reason));
        add_count_cells(&reasons, row.count);
        table_cell(&reasons, "%s", reason_meaning((int)row.reason));
    }
    table_print(&reasons, screen, 2);
}

static void print_process(const struct screen *screen, const struct sample *now,
                          const struct sample *earlier)
{
    uint64_t saved_ns = counters_saved_ns(&now->counters);

    screen_print(screen, STYLE_BOLD, "%d  %s", now->pid, now->program);
    if (now->rank >= 0)
        screen_print(screen, STYLE_PLAIN, "  rank %d", now->rank);
    if (now->mode)
        screen_print(screen, STYLE_PLAIN, "  mode %s", now->mode);
    screen_print(screen, STYLE_PLAIN, "  shim's threads: %s of CPU",
                 format_ns((int64_t)now->counters.cpu_ns).text);
    if (saved_ns)
        screen_print(screen, STYLE_PLAIN, "  saved: about %s", format_ns((int64_t)saved_ns).text);
    if (now->counters.in_place_pins)
        screen_print(screen, STYLE_PLAIN, "  pinned in place: %s",
                     format_bytes(now->counters.in_place_bytes).text);
    fputc('\n', screen->out);
    if (now->cupti != CUPTI_DETACHED)
        screen_paragraph(screen, STYLE_WARNING, "  ", cupti_state_meaning(now->cupti));
    print_copies(screen, now, earlier);
}

void stats_write_text(FILE *out, struct samples now, struct samples earlier)
{
    struct screen screen = screen_open(out, COLOR_AUTO);

    if (now.count == 0)
        fputs("No process of yours has started CUDA under the shim.\n", out);
    for (size_t i = 0; i < now.count; i++) {
        const struct sample *same = NULL;

        for (size_t j = 0; j < earlier.count; j++)
            same = earlier.items[j].pid == now.items[i].pid ? &earlier.items[j] : same;
        fputs(i ? "\n" : "", out);
        print_process(&screen, &now.items[i], same);
    }
}

static void write_count(struct json *json, const struct copy_count *count)
{
    json_uint(json, "copies", count->copies);
    json_uint(json, "bytes", count->bytes);
    json_uint(json, "timed_copies", count->timed_copies);
    json_uint(json, "host_ns", count->host_ns);
    json_end_object(json);
}

static void write_process(struct json *json, const struct sample *sample)
{
    uint64_t saved_ns = counters_saved_ns(&sample->counters);

    json_begin_object(json, NULL);
    json_int(json, "pid", sample->pid);
    json_string(json, "program", sample->program);
    json_known_int(json, "rank", sample->rank);
    json_string(json, "mode", sample->mode);
    json_string(json, "cupti", cupti_state_name(sample->cupti));
    json_uint(json, "cpu_ns", sample->counters.cpu_ns);
    json_known_int(json, "saved_ns", saved_ns ? (int64_t)saved_ns : -1);
    json_uint(json, "in_place_pins", sample->counters.in_place_pins);
    json_uint(json, "in_place_bytes", sample->counters.in_place_bytes);
    json_begin_array(json, "actions");
    for (struct row row = {0}; next_action(&sample->counters, &row);) {
        json_begin_object(json, NULL);
        json_string(json, "direction", direction_name((int)row.direction));
        json_string(json, "action", action_name((int)row.action));
        write_count(json, row.count);
    }
    json_end_array(json);
    json_begin_array(json, "passed");
    for (struct row row = {0}; next_reason(&sample->counters, &row);) {
        json_begin_object(json, NULL);
        json_string(json, "reason", reason_name((int)row.reason));
        write_count(json, row.count);
    }
    json_end_array(json);
    json_end_object(json);
}

void stats_write_json(FILE *out, struct samples now, bool is_one_line)
{
    struct json json = {.out = out, .compact = is_one_line};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "processes");
    for (size_t i = 0; i < now.count; i++)
        write_process(&json, &now.items[i]);
    json_end_array(&json);
    json_end_object(&json);
}

static void begin_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP slipstream_%s %s\n# TYPE slipstream_%s %s\n", name, help, name, type);
}

/* Leaves the braces open. A label must be UTF-8 on one line, which a program's name need not be. */
static void begin_sample(FILE *out, const char *name, const struct sample *sample)
{
    fprintf(out, "slipstream_%s{pid=\"%d\",program=\"", name, sample->pid);
    for (const char *c = sample->program; *c; c++) {
        fputs(*c == '"' || *c == '\\' ? "\\" : "", out);
        fputc(*c >= ' ' && *c <= '~' ? *c : '?', out);
    }
    fputc('"', out);
    if (sample->rank >= 0)
        fprintf(out, ",rank=\"%d\"", sample->rank);
}

static void end_sample(FILE *out, uint64_t value, bool is_ns)
{
    if (is_ns)
        fprintf(out, "} %" PRIu64 ".%09" PRIu64 "\n", value / 1000000000, value % 1000000000);
    else
        fprintf(out, "} %" PRIu64 "\n", value);
}

static const struct family {
    const char *name;
    const char *help;
    size_t offset;
    bool is_by_reason;
} families[] = {
    {"copies_total", "Copies, by what the shim did.", offsetof(struct copy_count, copies), false},
    {"copy_bytes_total", "Their bytes.", offsetof(struct copy_count, bytes), false},
    {"timed_copies_total", "Those whose host time was taken.",
     offsetof(struct copy_count, timed_copies), false},
    {"copy_host_seconds_total", "Time inside the timed calls.",
     offsetof(struct copy_count, host_ns), false},
    {"passed_copies_total", "Copies left to the driver, by reason.",
     offsetof(struct copy_count, copies), true},
    {"passed_bytes_total", "Their bytes.", offsetof(struct copy_count, bytes), true},
};

/* One figure for each process. */
static const struct total {
    const char *name;
    const char *type;
    const char *help;
    size_t offset;
} totals[] = {
    {"cpu_seconds_total", "counter", "CPU time of the shim's own threads.",
     offsetof(struct counters, cpu_ns)},
    {"in_place_pins_total", "counter", "Buffers that were pinned in place.",
     offsetof(struct counters, in_place_pins)},
    {"in_place_bytes", "gauge", "The program's memory that is pinned in place.",
     offsetof(struct counters, in_place_bytes)},
};

static void write_rows(FILE *out, const struct family *family, const struct sample *sample)
{
    bool (*next)(const struct counters *, struct row *) =
        family->is_by_reason ? next_reason : next_action;

    for (struct row row = {0}; next(&sample->counters, &row);) {
        begin_sample(out, family->name, sample);
        if (family->is_by_reason)
            fprintf(out, ",reason=\"%s\"", reason_name((int)row.reason));
        else
            fprintf(out, ",direction=\"%s\",action=\"%s\"", direction_name((int)row.direction),
                    action_name((int)row.action));
        end_sample(out, *(const uint64_t *)((const char *)row.count + family->offset),
                   family->offset == offsetof(struct copy_count, host_ns));
    }
}

void stats_write_prometheus(FILE *out, struct samples now)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        begin_family(out, families[i].name, "counter", families[i].help);
        for (size_t j = 0; j < now.count; j++)
            write_rows(out, &families[i], &now.items[j]);
    }
    for (const struct total *total = totals; total < totals + COUNT_OF(totals); total++) {
        begin_family(out, total->name, total->type, total->help);
        for (size_t i = 0; i < now.count; i++) {
            begin_sample(out, total->name, &now.items[i]);
            end_sample(out,
                       *(const uint64_t *)((const char *)&now.items[i].counters + total->offset),
                       total->offset == offsetof(struct counters, cpu_ns));
        }
    }
    begin_family(out, "cupti_attached", "gauge", "1 while CUPTI is attached and slows launches.");
    for (size_t i = 0; i < now.count; i++) {
        begin_sample(out, "cupti_attached", &now.items[i]);
        end_sample(out, now.items[i].cupti != CUPTI_DETACHED, false);
    }
}
