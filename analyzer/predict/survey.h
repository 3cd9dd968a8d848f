/* What in a recording decides which scenarios can differ, and what a reader must be told. Pure. */
#ifndef ANALYZER_PREDICT_SURVEY_H
#define ANALYZER_PREDICT_SURVEY_H

#include "analyzer/predict/copy_plan.h"

struct remarks {
    char **texts;
    size_t count;
};

/* Of the work in the span. */
struct survey {
    bool changes[HANDLING_COUNT]; /* whether any copy would take another path */
    bool has_peer_copies;
    bool has_pins;               /* the shim would pin some buffer in place */
    bool has_deferred_downloads; /* under run-ahead */
    bool lacks_host_memory;
    enum reason passed_for; /* that of the largest pageable copy that the shim would not rewrite */
    uint64_t copies_without_size;
    uint64_t orphans; /* ops whose call is not in the trace */
    int64_t orphans_ns;
    uint64_t bytes_of_unknown_faults;
};

struct survey survey_make(const struct recording *recording);

/* Why there can only be bounds, if there is any reason. `replay_error` is the unchanged replay's.
 */
struct remarks survey_find_lacks(const struct survey *survey, const struct recording *recording,
                                 double replay_error);

struct remarks survey_write_notes(const struct survey *survey, const struct recording *recording,
                                  const struct machine *machine);

#endif
