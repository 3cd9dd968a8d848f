/* What the shim has done in one process so far, with or without a trace. Pure. */
#ifndef COMMON_LIVE_COUNTERS_H
#define COMMON_LIVE_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"

struct copy_count {
    uint64_t copies;
    uint64_t bytes;
    uint64_t timed_copies; /* the others went straight to the driver, with no clock read */
    uint64_t host_ns;      /* inside the timed calls */
};

/* Large pageable copies that the driver made while no kernel could hold them up. */
struct driver_speed {
    uint64_t copies;
    uint64_t best_bytes_per_s;
};

/* Nothing but uint64_t, so that it can be copied and written word by word. */
struct counters {
    struct copy_count by_action[direction_count][action_count];
    struct copy_count passed_for[reason_count];
    struct driver_speed driver[direction_count];
    uint64_t cpu_ns;             /* of the shim's own threads */
    uint64_t lacked_userfaultfd; /* downloads that run-ahead could not defer for that reason */
    uint64_t in_place_pins;      /* how often a buffer has been pinned in place */
    uint64_t in_place_bytes;     /* pinned in place now */
};

/* The sums over the processes of a run. */
struct run_counters {
    uint64_t processes;
    struct copy_count rewritten;
    struct copy_count passed_for[reason_count];
    uint64_t saved_ns;
    uint64_t cpu_ns;
    uint64_t lacked_userfaultfd;
    uint64_t in_place_pins;
};

#define COUNTERS_WORDS (sizeof(struct counters) / sizeof(uint64_t))

/* As an entry of the run list: an equals sign, each word in 16 hexadecimal digits, and a NUL. */
#define COUNTERS_TEXT_BYTES (16 * COUNTERS_WORDS + 2)

void counters_to_text(const struct counters *counters, char text[COUNTERS_TEXT_BYTES]);
bool counters_from_text(const char *text, struct counters *counters);

void copy_count_add(struct copy_count *sum, const struct copy_count *part);

/* The copies of one direction that were not passed through. */
struct copy_count counters_rewritten(const struct counters *counters, enum direction direction);

/*
 * The host time that the rewritten copies would have taken at the driver's best speed in this
 * process, less what they took. A direction in which the driver made too few copies is left out.
 * Returns 0 where that shows no saving.
 */
uint64_t counters_saved_ns(const struct counters *counters);

#endif
