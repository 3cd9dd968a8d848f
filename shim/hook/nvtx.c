/*
 * NVTX calls InitializeInjectionNvtx2 in the library that NVTX_INJECTION64_PATH names, once for
 * each copy of NVTX in the process. We take its ranges and leave its other calls doing nothing.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "shim/hook/entry_point.h"
#include "shim/trace/ranges.h"
#include "shim/trace/records.h"

EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

static const char *narrow(const wchar_t *wide, char name[MAX_RANGE_NAME_BYTES])
{
    size_t length = 0;

    for (; wide && *wide && length + 4 < MAX_RANGE_NAME_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : '?';
        int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0}; /* UTF-8 */

        name[length++] = (char)(leads[extra] | code >> 6 * extra);
        while (extra-- > 0)
            name[length++] = (char)(0x80 | (code >> 6 * extra & 0x3f));
    }
    name[length] = '\0';
    return name;
}

static const char *name_of(const nvtxEventAttributes_t *event, char scratch[MAX_RANGE_NAME_BYTES])
{
    if (event && event->messageType == NVTX_MESSAGE_TYPE_ASCII)
        return event->message.ascii;
    if (event && event->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        return narrow(event->message.unicode, scratch);
    if (event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
        return (const char *)event->message.registered;
    return NULL;
}

static int push_in(const void *domain, const nvtxEventAttributes_t *event)
{
    return ranges_push(domain, name_of(event, (char[MAX_RANGE_NAME_BYTES]){0}));
}

static int push_event(const nvtxEventAttributes_t *event)
{
    return push_in(NULL, event);
}

static int push_text(const char *name)
{
    return ranges_push(NULL, name);
}

static int push_wide(const wchar_t *name)
{
    return ranges_push(NULL, narrow(name, (char[MAX_RANGE_NAME_BYTES]){0}));
}

static int pop(void)
{
    return ranges_pop(NULL);
}

static uint64_t start_event(const nvtxEventAttributes_t *event)
{
    return ranges_start(name_of(event, (char[MAX_RANGE_NAME_BYTES]){0}));
}

static uint64_t start_wide(const wchar_t *name)
{
    return ranges_start(narrow(name, (char[MAX_RANGE_NAME_BYTES]){0}));
}

static uint64_t start_in(const void *domain, const nvtxEventAttributes_t *event)
{
    (void)domain;
    return start_event(event);
}

static void end_in(const void *domain, uint64_t id)
{
    (void)domain;
    ranges_end(id);
}

/* A registered string is its own handle, and lives as long as the process, as NVTX promises. */
static char *register_text(const void *domain, const char *name)
{
    (void)domain;
    return name ? strndup(name, MAX_RANGE_NAME_BYTES) : NULL;
}

static char *register_wide(const void *domain, const wchar_t *name)
{
    return register_text(domain, narrow(name, (char[MAX_RANGE_NAME_BYTES]){0}));
}

/* Domains need only be told apart, and one name must always give one handle. */
static uintptr_t domain_named(const char *name)
{
    uintptr_t handle = 1;

    for (; name && *name; name++)
        handle = handle * 131 + (unsigned char)*name;
    return handle;
}

static uintptr_t domain_named_wide(const wchar_t *name)
{
    return domain_named(narrow(name, (char[MAX_RANGE_NAME_BYTES]){0}));
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    static const struct {
        NvtxCallbackModule module;
        unsigned id;
        void *function;
    } hooks[] = {
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, push_event},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_text},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, push_wide},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartEx, start_event},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartA, ranges_start},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartW, start_wide},
        {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeEnd, ranges_end},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push_in},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, ranges_pop},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeStartEx, start_in},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeEnd, end_in},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, register_text},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringW, register_wide},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, domain_named},
        {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateW, domain_named_wide},
    };
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);

    if (!callbacks)
        return 0;
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
        NvtxFunctionTable table;
        unsigned size;

        if (callbacks->GetModuleFunctionTable(hooks[i].module, &table, &size) &&
            hooks[i].id < size && table[hooks[i].id])
            *table[hooks[i].id] = (NvtxFunctionPointer)hooks[i].function;
    }
    return 1;
}
