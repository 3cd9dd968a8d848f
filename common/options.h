/*
 * The settings. One row of OPTIONS gives a setting's field, flag, variable, type, default and
 * help, for the shim and for `slipstream run` alike. Nothing here prints or keeps state.
 */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/limits.h"

enum mode {
    MODE_EXACT,
    MODE_OFF,
    MODE_AHEAD,
};

enum choice {
    CHOICE_AUTO,
    CHOICE_ON,
    CHOICE_OFF,
};

/* Of a capture, and of a repeated window. */
#define DEFAULT_WINDOW_NS 5000000000ULL

/* clang-format off */
#define OPTIONS(X) \
    X(mode, "mode", "SLIPSTREAM_MODE", MODE, "exact", \
      "exact speeds up copies, off only records, ahead also returns before a copy is done") \
    X(trace, "trace", "SLIPSTREAM_TRACE", PATH, "slipstream-%n-%h-%p.db", \
      "the trace's path, with %n program, %h host, %p pid, %r rank; off for none") \
    X(verify, "verify", "SLIPSTREAM_VERIFY", SWITCH, "off", \
      "read every rewritten copy back and compare it (slow)") \
    X(early_read, "early-read", "SLIPSTREAM_EARLY_READ", SWITCH, "on", \
      "read an upload's source while earlier kernels still run") \
    X(threads, "threads", "SLIPSTREAM_THREADS", COUNT, "auto", \
      "threads that move bytes, the caller's included") \
    X(min_bytes, "min-size", "SLIPSTREAM_MIN_SIZE", SIZE, "auto", \
      "leave smaller copies to the driver") \
    X(step_back, "step-back", "SLIPSTREAM_STEP_BACK", SWITCH, "on", \
      "leave copies to the driver for a while when rewriting them is measured to lose") \
    X(warm_up_bytes, "warm-up", "SLIPSTREAM_WARM_UP", SIZE, "auto", \
      "pageable bytes that a context copies before the shim sets itself up") \
    X(pinned_bytes, "pinned-memory", "SLIPSTREAM_PINNED_MEMORY", SIZE, "64MiB", \
      "the most pinned memory per context for staging") \
    X(landing_bytes, "landing-memory", "SLIPSTREAM_LANDING_MEMORY", SIZE, "512MiB", \
      "the most device memory per context for uploads that run under earlier kernels") \
    X(in_place, "in-place", "SLIPSTREAM_IN_PLACE", CHOICE, "auto", \
      "pin reused buffers in place: auto where the program cannot tell, on wherever possible") \
    X(in_place_bytes, "in-place-memory", "SLIPSTREAM_IN_PLACE_MEMORY", SIZE, "auto", \
      "the most memory of the program's that is pinned in place") \
    X(in_place_copies, "in-place-after", "SLIPSTREAM_IN_PLACE_AFTER", COUNT, "auto", \
      "pin a buffer at this copy of it, whether or not that pays") \
    X(trace_bytes, "trace-size", "SLIPSTREAM_TRACE_SIZE", SIZE, "1GiB", \
      "stop recording when the trace is this large") \
    X(delay_ns, "delay", "SLIPSTREAM_DELAY", DURATION, "0s", \
      "start recording this long after CUDA starts") \
    X(duration_ns, "duration", "SLIPSTREAM_DURATION", DURATION, "0s", \
      "record for this long; 0 for the whole run") \
    X(every_ns, "every", "SLIPSTREAM_EVERY", DURATION, "0s", \
      "record a window this often, and keep the newest within the trace size") \
    X(stacks, "stacks", "SLIPSTREAM_STACKS", SWITCH, "on", \
      "record the call stack of each copy and synchronization") \
    X(cupti, "cupti", "SLIPSTREAM_CUPTI", PATH, "auto", \
      "the path of libcupti; auto to search, off for no GPU timings") \
    X(quiet, "quiet", "SLIPSTREAM_QUIET", SWITCH, "off", \
      "print no warnings and no summary")

#define OPTION_FIELD_MODE(field) enum mode field;
#define OPTION_FIELD_CHOICE(field) enum choice field;
#define OPTION_FIELD_PATH(field) char field[PATH_MAX];
#define OPTION_FIELD_SWITCH(field) bool field;
#define OPTION_FIELD_COUNT(field) uint64_t field;
#define OPTION_FIELD_SIZE(field) uint64_t field;
#define OPTION_FIELD_DURATION(field) uint64_t field;
#define OPTION_FIELD(field, flag, variable, type, fallback, help) OPTION_FIELD_##type(field)
/* clang-format on */

/* The value of a count or size whose default is "auto", while it is left so. */
#define OPTION_AUTO UINT64_MAX

/* Set by `slipstream run`, and no setting: a file to which each process appends its trace's
 * absolute path and a NUL, or else its counters. */
#define RUN_LIST_VARIABLE "SLIPSTREAM_RUN_LIST"

struct options {
    OPTIONS(OPTION_FIELD)
};

enum option_type {
    OPTION_MODE,
    OPTION_CHOICE,
    OPTION_PATH,
    OPTION_SWITCH,
    OPTION_COUNT,
    OPTION_SIZE,
    OPTION_DURATION,
};

struct option_row {
    const char *flag;
    const char *variable;
    enum option_type type;
    const char *fallback;
    const char *help;
    size_t offset;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

void options_set_defaults(struct options *options);

/* Returns NULL, or what a good value looks like; the setting is then unchanged. */
const char *options_set(struct options *options, const struct option_row *row, const char *text);

/* Writes the value in a form that options_set accepts. */
void options_format(const struct options *options, const struct option_row *row, char *out,
                    size_t out_bytes);

/* Sets the defaults, then whatever `environment` holds. Calls `warn` with one line for each bad
 * value and each unknown SLIPSTREAM_ variable. An empty variable counts as unset. */
void options_from_environment(struct options *options, char *const *environment,
                              void (*warn)(const char *line));

/* How long a window lasts; 0 for the rest of the run. */
uint64_t options_window_ns(const struct options *options);

/* Whether these settings let any buffer be pinned in place. */
bool options_pin_in_place(const struct options *options);

const char *mode_name(enum mode mode);

#endif
