/* slipstream run: turns flags into the shim's variables, runs the program, sums up its traces. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/args.h"
#include "analyzer/base/diag.h"
#include "analyzer/base/text.h"
#include "analyzer/cmd/commands.h"
#include "analyzer/launch/destination.h"
#include "analyzer/launch/launch.h"
#include "analyzer/launch/target.h"
#include "analyzer/output/summary.h"
#include "common/host/rank.h"
#include "common/options.h"

/* A setting's flag has the key KEY_SET plus its row, and its --no- form KEY_CLEAR plus its row. */
enum {
    KEY_OUTPUT = 'o',
    KEY_FORCE = 'f',
    KEY_SET = 0x1000,
    KEY_CLEAR = 0x2000,
};

struct run {
    struct options options;
    char **variables;
    size_t variable_count;
    bool force;
};

struct flag_table {
    struct argp_option *rows;
    size_t row_count;
    char **texts;
    size_t text_count;
};

static const char *const value_names[] = {
    [OPTION_MODE] = "MODE",          [OPTION_PATH] = "PATH",
    [OPTION_SWITCH] = "on|off",      [OPTION_COUNT] = "N",
    [OPTION_SIZE] = "SIZE",          [OPTION_DURATION] = "TIME",
    [OPTION_CHOICE] = "auto|on|off",
};

static bool is_trace_row(const struct option_row *row)
{
    return row->offset == offsetof(struct options, trace);
}

static const struct option_row *trace_row(void)
{
    const struct option_row *row = option_rows;

    while (!is_trace_row(row))
        row++;
    return row;
}

static const char *keep_text(struct flag_table *table, char *text)
{
    return *ARRAY_APPEND(table->texts, table->text_count) = text;
}

static void add_flag(struct flag_table *table, struct argp_option flag)
{
    *ARRAY_APPEND(table->rows, table->row_count) = flag;
}

static void add_setting(struct flag_table *table, int index)
{
    const struct option_row *row = &option_rows[index];
    char *help = alloc_printf("%s (default %s; %s)", row->help, row->fallback, row->variable);

    add_flag(table, (struct argp_option){
                        .name = row->flag,
                        .key = is_trace_row(row) ? KEY_OUTPUT : KEY_SET + index,
                        .arg = value_names[row->type],
                        .flags = row->type == OPTION_SWITCH ? OPTION_ARG_OPTIONAL : 0,
                        .doc = keep_text(table, help),
                    });
    if (is_trace_row(row) || strcmp(row->fallback, "on") == 0)
        add_flag(table, (struct argp_option){
                            .name = keep_text(table, alloc_printf("no-%s", row->flag)),
                            .key = KEY_CLEAR + index,
                            .doc = keep_text(table, alloc_printf("same as --%s=off", row->flag)),
                        });
}

static const char *set(struct run *run, const struct option_row *row, const char *value)
{
    const char *expected = options_set(&run->options, row, value);

    if (!expected)
        *ARRAY_APPEND(run->variables, run->variable_count) =
            alloc_printf("%s=%s", row->variable, value);
    return expected;
}

static const char *take_flag(int key, const char *value, void *context)
{
    struct run *run = context;

    if (key == KEY_FORCE) {
        run->force = true;
        return NULL;
    }
    if (key == KEY_OUTPUT)
        return set(run, trace_row(), value);
    if (key >= KEY_CLEAR)
        return set(run, &option_rows[key - KEY_CLEAR], "off");
    return set(run, &option_rows[key - KEY_SET], value ? value : "on");
}

static int parse_flags(int argc, char **argv, struct run *run)
{
    struct flag_table table = {0};

    for (int i = 0; i < (int)option_row_count; i++)
        add_setting(&table, i);
    add_flag(&table, (struct argp_option){"force", KEY_FORCE, .doc = "replace an existing trace"});
    add_flag(&table, (struct argp_option){0});

    const struct args_spec spec = {
        .options = table.rows,
        .arguments = "[--] PROGRAM [ARGUMENT...]",
        .about = "Run a program under the shim, then sum up its trace on stderr. The exit status "
                 "is the program's own; 125, 126 and 127 mean that it never started.",
        .examples = "  slipstream run -- ./app --size 4096\n"
                    "  slipstream run --mode off -o before.db -- python train.py\n"
                    "  slipstream run --delay 60s --duration 10s -- ./server\n"
                    "  slipstream run --every 10min -o windows/ -- ./server\n"
                    "  mpirun -n 8 slipstream run -o traces/ -- ./app\n",
        .error_status = LAUNCH_FAILED,
        .stops_at_argument = true,
        .take = take_flag,
    };
    int first = args_parse(&spec, argc, argv, run);

    for (size_t i = 0; i < table.text_count; i++)
        free(table.texts[i]);
    free(table.texts);
    free(table.rows);
    return first;
}

static bool is_launcher(const struct target *target)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", "srun"};

    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (text_starts_with(text_base_name(target->path), launchers[i]))
            return true;
    }
    return false;
}

static bool may_span_machines(const struct target *target)
{
    return host_rank_count() <= 1 && (is_launcher(target) || getenv("SLURM_JOB_ID") ||
                                      getenv("PBS_JOBID") || getenv("LSB_JOBID"));
}

/* The shim warns about the environment as CUDA starts; `run` does only where that never was. */
static void ignore_line(const char *line)
{
    (void)line;
}

static void warn_line(const char *line)
{
    diag_warning("%s", line);
}

static void explain_no_trace(const struct target *target, int wait_status)
{
    struct options unused;

    options_from_environment(&unused, environ, warn_line);
    if (target->obstacle != OBSTACLE_NONE)
        diag_error("nothing was captured: %s %s; %s", target->path,
                   target_obstacle_cause(target->obstacle),
                   target_obstacle_remedy(target->obstacle));
    else if (is_launcher(target))
        diag_error("nothing was captured: no process on this machine started CUDA under the "
                   "shim; put `slipstream run` after %s and its options",
                   text_base_name(target->path));
    else if (!dlopen("libcuda.so.1", RTLD_LAZY))
        diag_error("nothing was captured: this machine has no NVIDIA driver (libcuda.so.1); "
                   "`slipstream doctor` says more");
    else if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) != 0)
        diag_error("nothing was captured: the program failed, probably before it started CUDA");
    else
        diag_error("nothing was captured: the program never started CUDA, or did so in a process "
                   "that lost LD_PRELOAD (sudo, ssh, env -i, a container); put `slipstream run` "
                   "directly before that process");
}

static bool is_traced(const struct run *run)
{
    return strcmp(run->options.trace, "off") != 0;
}

static void sum_up_counters(const struct run *run, const struct launch_result *result)
{
    if (result->counters.processes)
        summary_print_counters(stderr, &result->counters);
    if (result->trace_count)
        summary_print_windows(stderr, result->traces, result->trace_count);
    else if (run->options.every_ns)
        diag_error("nothing was captured: no window began, or none could be written; change "
                   "--delay or -o");
}

static void sum_up(const struct run *run, const struct target *target,
                   const struct launch_result *result)
{
    /* A closed pipe on stderr must not replace the program's exit status. */
    signal(SIGPIPE, SIG_IGN);
    /* One summary serves a job: a thousand ranks would bury the program's own output. */
    bool is_later_rank = host_rank_count() > 1 && host_rank() > 0;
    bool is_whole_run = !run->options.delay_ns && !run->options.duration_ns;

    if (!is_traced(run) || (run->options.every_ns && result->started_cuda)) {
        if (!is_later_rank)
            sum_up_counters(run, result);
        return;
    }
    if (result->trace_count == 0 && result->started_cuda) {
        diag_error("nothing was captured: the program started CUDA, but its trace could not be "
                   "written or was removed; choose another path with -o");
        return;
    }
    if (result->trace_count == 0) {
        explain_no_trace(target, result->wait_status);
        return;
    }
    if (!is_later_rank && !summary_print(stderr, result->traces, result->trace_count, is_whole_run))
        diag_error("nothing was captured: %s",
                   is_whole_run
                       ? "the program started CUDA, but recorded no copy and no launch"
                       : "there was no GPU work in the window; change --delay or --duration");
}

static int run_program(struct run *run, char **argv, int *wait_status)
{
    struct launch_request request = {.argv = argv};
    struct destination destination;
    struct launch_result result;
    struct target target;
    /* The program is checked first, so that a mistyped name does not delete the old trace. */
    int failure = target_find(argv[0], &target);

    if (failure)
        return failure;
    if (is_traced(run)) {
        if (!destination_prepare(run->options.trace, target.path, run->force, &destination))
            return LAUNCH_FAILED;
        set(run, trace_row(), destination.pattern);
        request.shared_folder = may_span_machines(&target) ? destination.folder : NULL;
    } else if (target.obstacle != OBSTACLE_NONE && !run->options.quiet) {
        diag_warning("%s %s; %s", target.path, target_obstacle_cause(target.obstacle),
                     target_obstacle_remedy(target.obstacle));
    }
    *ARRAY_APPEND(run->variables, run->variable_count) = NULL;
    request.variables = run->variables;
    failure = launch_program(&request, &result);
    if (!failure && !run->options.quiet)
        sum_up(run, &target, &result);
    *wait_status = result.wait_status;
    launch_result_free(&result);
    return failure;
}

int cmd_run(int argc, char **argv)
{
    struct run run = {0};
    int wait_status = 0;
    int failure = LAUNCH_FAILED;

    options_from_environment(&run.options, environ, ignore_line);
    int first = parse_flags(argc, argv, &run);

    if (first >= argc)
        diag_error("no program is named; write `slipstream run [OPTION...] -- PROGRAM`");
    else if (run.options.every_ns && !is_traced(&run))
        diag_error("--every writes traces, and --no-trace forbids them; leave one of the two out");
    else if (run.options.every_ns && run.options.duration_ns >= run.options.every_ns)
        diag_error("each window would last until the next; make --duration shorter than --every");
    else
        failure = run_program(&run, argv + first, &wait_status);
    for (size_t i = 0; i < run.variable_count; i++)
        free(run.variables[i]);
    free(run.variables);
    return failure ? failure : launch_pass_on_status(wait_status);
}
