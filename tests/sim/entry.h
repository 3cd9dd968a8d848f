/*
 * Defines the driver's entry points. ENTRY heads a function body, which runs with the lock held.
 * It adds the export, the resolver's row, and a check of the signature against cudaTypedefs.h.
 * STREAM_ENTRY also adds the twin for per-thread default streams.
 */
#ifndef TESTS_SIM_ENTRY_H
#define TESTS_SIM_ENTRY_H

#include "tests/sim/sim.h"

#include <cupti_driver_cbid.h>

enum needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,
};

struct entry {
    const char *base;
    const char *symbol;
    int version;
    bool per_thread;
    enum needs needs;
    CUpti_CallbackId callback_id;
    void *address;
};

struct visit {
    const struct entry *entry;
    int saved_errno;
    int cancel_state;
    uint64_t correlation_data;
};

/* Call without the lock, and always as a pair. The body runs only if entry_begin succeeds. */
CUresult entry_begin(struct visit *visit);
CUresult entry_end(struct visit *visit, CUresult result);

/* clang-format off */
#define ENTRY_EXPORT(id, body, base, symbol, version, per_thread, needs, callback_id, params, args) \
    SIM_EXPORT CUresult export_##id params __asm__(symbol); \
    static const struct entry row_##id = {base, symbol, version, per_thread, needs, callback_id, \
                                          (void *)export_##id}; \
    static const struct entry *const link_##id __attribute__((used, section("entries"))) = \
        &row_##id; \
    CUresult export_##id params \
    { \
        struct visit visit = {.entry = &row_##id}; \
        CUresult begun = entry_begin(&visit); \
        return entry_end(&visit, begun ? begun : body args); \
    }

#define ENTRY_DECLARE(body, type, params) \
    static CUresult body params; \
    _Static_assert(__builtin_types_compatible_p(type, __typeof__(&body)), #type);

#define ENTRY(base, suffix, version, needs, params, args) \
    ENTRY_DECLARE(do_##base##suffix, PFN_##base##_v##version, params) \
    ENTRY_EXPORT(of_##base##suffix, do_##base##suffix, #base, #base #suffix, version, false, \
                 needs, CUPTI_DRIVER_TRACE_CBID_##base##suffix, params, args) \
    static CUresult do_##base##suffix params

#define STREAM_ENTRY(base, suffix, twin, version, params, args) \
    ENTRY_DECLARE(do_##base##suffix, PFN_##base##_v##version, params) \
    ENTRY_EXPORT(of_##base##suffix, do_##base##suffix, #base, #base #suffix, version, false, \
                 NEEDS_INIT, CUPTI_DRIVER_TRACE_CBID_##base##suffix, params, args) \
    ENTRY_EXPORT(of_##base##suffix##twin, do_##base##suffix, #base, #base #suffix #twin, \
                 (version) > 7000 ? (version) : 7000, true, NEEDS_INIT, \
                 CUPTI_DRIVER_TRACE_CBID_##base##suffix##twin, params, args) \
    static CUresult do_##base##suffix params
/* clang-format on */

#endif
