#include "analyzer/output/html/records.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/diag.h"
#include "analyzer/base/format.h"

#define COMFORTABLE_RECORDS 5000000
#define MAX_COLUMNS 10
#define PACKED_NUMBER_MAX_BYTES 10

struct packed {
    unsigned char *bytes;
    size_t count;
    size_t capacity;
};

/* The calls or ranges that a filter leaves on the page, numbered anew in the same order. */
struct subset {
    uint32_t *ordinals; /* from 1; 0 for one that is left out */
    size_t count;
};

static void reserve(struct packed *packed, size_t more_bytes)
{
    if (packed->count + more_bytes <= packed->capacity)
        return;
    packed->capacity = 2 * packed->capacity + more_bytes;
    packed->bytes = alloc_resize(packed->bytes, packed->capacity, 1);
}

/* The sign in the lowest bit, then seven bits a byte, the low ones first. */
static void pack(struct packed *packed, int64_t value)
{
    uint64_t bits = value < 0 ? -(uint64_t)value << 1 | 1 : (uint64_t)value << 1;

    reserve(packed, PACKED_NUMBER_MAX_BYTES);
    for (; bits >= 0x80; bits >>= 7)
        packed->bytes[packed->count++] = (unsigned char)(bits | 0x80);
    packed->bytes[packed->count++] = (unsigned char)bits;
}

static void add_record(struct packed *columns, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pack(&columns[i], values[i]);
}

/* Column after column, which deflates better and unpacks faster. Frees the columns. */
static void pack_table(struct packed *out, size_t record_count, struct packed *columns)
{
    pack(out, (int64_t)record_count);
    for (size_t i = 0; i < MAX_COLUMNS && columns[i].count > 0; i++) {
        reserve(out, columns[i].count);
        memcpy(out->bytes + out->count, columns[i].bytes, columns[i].count);
        out->count += columns[i].count;
        free(columns[i].bytes);
    }
}

static int64_t signed_index(uint32_t index)
{
    return index == NO_INDEX ? -1 : (int64_t)index;
}

static int64_t index_in(const struct subset *subset, uint32_t index)
{
    return index == NO_INDEX ? -1 : (int64_t)subset->ordinals[index] - 1;
}

/* Those of the tracks of one kind; and of calls, also those that queued the work shown. */
static struct subset choose_subset(const struct tracks *tracks, enum track_kind kind, size_t total)
{
    const struct model *model = tracks->model;
    struct subset subset = {.ordinals = alloc_zeroed(total, sizeof(uint32_t))};

    for (size_t t = 0; t < tracks->count; t++) {
        const struct track *track = &tracks->items[t];

        for (size_t r = 0; track->kind == kind && r < track->row_count; r++) {
            for (size_t i = 0; i < track->rows[r].item_count; i++)
                subset.ordinals[track->rows[r].items[i]] = 1;
        }
    }
    for (size_t i = 0; kind == TRACK_CALLS && i < model->op_count; i++) {
        if (model->ops[i].call != NO_INDEX)
            subset.ordinals[model->ops[i].call] = 1;
    }
    for (size_t i = 0; i < total; i++) {
        if (subset.ordinals[i])
            subset.ordinals[i] = (uint32_t)++subset.count;
    }
    return subset;
}

/* Differences between neighbours are small, and repeat. */
static int64_t step_to(int64_t value, int64_t *previous)
{
    int64_t step = value - *previous;

    *previous = value;
    return step;
}

static void pack_ops(struct packed *out, const struct model *model, const struct subset *calls)
{
    int64_t start_ns = model->origin_ns;
    int64_t call = 0;
    struct packed columns[MAX_COLUMNS] = {0};

    for (size_t i = 0; i < model->op_count; i++) {
        const struct op *op = &model->ops[i];
        const int64_t values[] = {
            step_to(op->start_ns, &start_ns),
            op->end_ns - op->start_ns,
            op->kind == OP_KERNEL ? signed_index(op->name) : (int64_t)op->bytes,
            step_to(index_in(calls, op->call), &call),
            op_stream(model, op),
            op->device,
            op->kind,
            op->role,
            op->direction,
            op->host_memory,
        };

        add_record(columns, values, COUNT_OF(values));
    }
    pack_table(out, model->op_count, columns);
}

static void pack_calls(struct packed *out, const struct model *model, const struct subset *calls)
{
    static const struct copy_call no_copy;
    int64_t start_ns = model->origin_ns;
    struct packed columns[MAX_COLUMNS] = {0};

    for (uint32_t i = 0; i < model->call_count; i++) {
        if (!calls->ordinals[i])
            continue;
        const struct call *call = &model->calls[i];
        const struct copy_call *copy =
            call->kind == CALL_COPY ? &model->copy_calls[call->copy] : &no_copy;
        const int64_t values[] = {
            step_to(call->start_ns, &start_ns),
            call->end_ns - call->start_ns,
            call->kind,
            signed_index(call->api),
            signed_index(call->stack),
            signed_index(model_range_name(model, i)),
            (int64_t)copy->bytes,
            copy->action,
            copy->reason,
        };

        add_record(columns, values, COUNT_OF(values));
    }
    pack_table(out, calls->count, columns);
}

static void pack_ranges(struct packed *out, const struct model *model, const struct subset *ranges)
{
    int64_t start_ns = model->origin_ns;
    struct packed columns[MAX_COLUMNS] = {0};

    for (size_t i = 0; i < model->nvtx_range_count; i++) {
        if (!ranges->ordinals[i])
            continue;
        const struct nvtx_range *range = &model->nvtx_ranges[i];
        const int64_t values[] = {
            step_to(range->start_ns, &start_ns),
            range->end_ns - range->start_ns,
            signed_index(range->name),
        };

        add_record(columns, values, COUNT_OF(values));
    }
    pack_table(out, ranges->count, columns);
}

static void pack_path(struct packed *out, const struct critical_path *path, int64_t start_ns,
                      const struct subset *calls)
{
    int64_t op = 0;
    int64_t call = 0;
    struct packed columns[MAX_COLUMNS] = {0};

    for (size_t i = 0; i < path->segment_count; i++) {
        const struct path_segment *segment = &path->segments[i];
        const int64_t values[] = {
            step_to(segment->start_ns, &start_ns),
            segment->end_ns - segment->start_ns,
            step_to(signed_index(segment->op), &op),
            step_to(index_in(calls, segment->call), &call),
            segment->kind,
        };

        add_record(columns, values, COUNT_OF(values));
    }
    pack_table(out, path->segment_count, columns);
}

/* `subset` is NULL for a track of ops. */
static void pack_track(struct packed *out, const struct track *track, const struct subset *subset)
{
    pack(out, (int64_t)track->row_count);
    for (size_t r = 0; r < track->row_count; r++) {
        int64_t item = 0;

        pack(out, (int64_t)track->rows[r].item_count);
        for (size_t i = 0; i < track->rows[r].item_count; i++) {
            uint32_t index = track->rows[r].items[i];

            pack(out, step_to(subset ? index_in(subset, index) : index, &item));
        }
    }
}

static void put_base64(FILE *out, const unsigned char *bytes, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < count; at += 3) {
        uint32_t group = 0;

        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < count ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(at + i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static struct packed pack_everything(const struct tracks *tracks, const struct critical_path *path)
{
    const struct model *model = tracks->model;
    struct subset calls = choose_subset(tracks, TRACK_CALLS, model->call_count);
    struct subset ranges = choose_subset(tracks, TRACK_RANGES, model->nvtx_range_count);
    const struct subset *const by_kind[] = {[TRACK_RANGES] = &ranges, [TRACK_CALLS] = &calls};
    size_t record_count = model->op_count + calls.count + ranges.count;
    struct packed packed = {0};

    if (record_count > COMFORTABLE_RECORDS)
        diag_warning("a page of %s records may be too much for a browser; choose a part with "
                     "--from and --to",
                     format_count(record_count).text);
    pack_ops(&packed, model, &calls);
    pack_calls(&packed, model, &calls);
    pack_ranges(&packed, model, &ranges);
    pack_path(&packed, path, model->origin_ns, &calls);
    for (size_t t = 0; t < tracks->count; t++)
        pack_track(&packed, &tracks->items[t], by_kind[tracks->items[t].kind]);
    free(calls.ordinals);
    free(ranges.ordinals);
    return packed;
}

void records_write(FILE *out, const struct tracks *tracks, const struct critical_path *path)
{
    struct packed packed = pack_everything(tracks, path);
    uLongf deflated_bytes = compressBound(packed.count);
    unsigned char *deflated = alloc_resize(NULL, deflated_bytes, 1);
    int result = compress2(deflated, &deflated_bytes, packed.bytes, packed.count, Z_BEST_SPEED);

    /* With room for the worst case, it can fail only for want of memory. */
    put_base64(out, alloc_check(result == Z_OK ? deflated : NULL), deflated_bytes);
    free(deflated);
    free(packed.bytes);
}
