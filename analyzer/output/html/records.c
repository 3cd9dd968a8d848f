#include "analyzer/output/html/records.h"

#include <zlib.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/json.h"
#include "analyzer/base/numbers.h"

/* Takes the text, which may be NULL, and frees it. */
static void put_owned(struct json *json, char *text)
{
    json_string(json, NULL, text);
    free(text);
}

static void put_enums(struct json *json)
{
    static const struct enum_row unknown = {0, "unknown", "unknown"};

    json_begin_object(json, "enums");
    for (const struct enum_list *list = enum_lists; list < enum_lists + enum_list_count; list++) {
        json_begin_array(json, list->name);
        for (size_t value = 0; value <= list->count; value++) {
            const struct enum_row *row = value ? &list->rows[value - 1] : &unknown;

            json_begin_object(json, NULL);
            json_string(json, "name", row->name);
            json_string(json, "meaning", row->meaning);
            json_end_object(json);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void put_path(struct json *json, const struct critical_path *path)
{
    json_begin_array(json, "pathKindNs");
    for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
        json_int(json, NULL, path->kind_ns[kind]);
    json_end_array(json);
    json_begin_array(json, "pathPlaces");
    for (size_t i = 0; i < path->place_count; i++) {
        json_begin_object(json, NULL);
        json_int(json, "kind", path->places[i].kind);
        json_string(json, "name", path->places[i].name);
        json_int(json, "ns", path->places[i].ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "pathKinds");
    for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
        json_string(json, NULL, path_kind_meaning((enum path_kind)kind));
    json_end_array(json);
}

static void put_names(struct json *json, const struct tracks *tracks)
{
    const struct model *model = tracks->model;

    json_begin_array(json, "strings");
    for (size_t i = 0; i < model->string_count; i++)
        json_string(json, NULL,
                    tracks->kernel_names[i] ? tracks->kernel_names[i] : model->strings[i]);
    json_end_array(json);
    json_begin_array(json, "sites");
    for (size_t i = 0; i < model->stack_count; i++)
        json_string(json, NULL, tracks->sites[i]);
    json_end_array(json);
    json_begin_array(json, "streams");
    for (size_t i = 0; i < model->stream_count; i++)
        put_owned(json, tracks_stream_name(&model->streams[i]));
    json_end_array(json);
    json_begin_array(json, "processes");
    for (size_t i = 0; i < model->process_count; i++)
        put_owned(json, tracks_process_name(&model->processes[i]));
    json_end_array(json);
    json_begin_array(json, "devices");
    for (size_t i = 0; i < model->device_count; i++)
        put_owned(json, tracks_device_name(&model->devices[i]));
    json_end_array(json);
    json_begin_array(json, "deviceIds");
    for (size_t i = 0; i < model->device_count; i++)
        json_int(json, NULL, model->devices[i].id);
    json_end_array(json);
}

void records_write_layout(FILE *out, const struct tracks *tracks, const struct critical_path *path)
{
    static const char *const kinds[] = {[TRACK_ENGINE] = "engine",
                                        [TRACK_STREAM] = "stream",
                                        [TRACK_RANGES] = "ranges",
                                        [TRACK_CALLS] = "calls"};
    struct json json = {.out = out, .compact = true};

    json_begin_object(&json, NULL);
    json_int(&json, "startNs", tracks->start_ns - tracks->model->origin_ns);
    json_int(&json, "endNs", tracks->end_ns - tracks->model->origin_ns);
    json_begin_array(&json, "tracks");
    for (const struct track *track = tracks->items; track < tracks->items + tracks->count;
         track++) {
        json_begin_object(&json, NULL);
        json_string(&json, "kind", kinds[track->kind]);
        json_uint(&json, "owner", track->owner);
        json_string(&json, "name", track->name);
        json_end_object(&json);
    }
    json_end_array(&json);
    put_names(&json, tracks);
    put_enums(&json);
    put_path(&json, path);
    json_end_object(&json);
}

/* The sign in the lowest bit, then seven bits a byte, the low ones first. */
static void pack(FILE *out, int64_t value)
{
    uint64_t bits = value < 0 ? -(uint64_t)value << 1 | 1 : (uint64_t)value << 1;

    for (; bits >= 0x80; bits >>= 7)
        putc_unlocked((int)(bits & 0x7f) | 0x80, out);
    putc_unlocked((int)bits, out);
}

static void pack_all(FILE *out, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pack(out, values[i]);
}

static int64_t signed_index(uint32_t index)
{
    return index == NO_INDEX ? -1 : (int64_t)index;
}

/* Differences between neighbours are small, and repeat. */
static int64_t step_to(int64_t value, int64_t *previous)
{
    int64_t step = value - *previous;

    *previous = value;
    return step;
}

static void pack_ops(FILE *out, const struct model *model)
{
    int64_t start_ns = model->origin_ns;
    int64_t call = 0;

    pack(out, (int64_t)model->op_count);
    for (size_t i = 0; i < model->op_count; i++) {
        const struct op *op = &model->ops[i];
        const int64_t values[] = {
            step_to(op->start_ns, &start_ns),
            op->end_ns - op->start_ns,
            op->kind == OP_KERNEL ? signed_index(op->name) : (int64_t)op->bytes,
            step_to(signed_index(op->call), &call),
            op_stream(model, op),
            op->device,
            op->kind,
            op->role,
            op->direction,
            op->host_memory,
        };

        pack_all(out, values, COUNT_OF(values));
    }
}

static void pack_calls(FILE *out, const struct model *model)
{
    static const struct copy_call no_copy;
    int64_t start_ns = model->origin_ns;

    pack(out, (int64_t)model->call_count);
    for (uint32_t i = 0; i < model->call_count; i++) {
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

        pack_all(out, values, COUNT_OF(values));
    }
}

static void pack_ranges(FILE *out, const struct model *model)
{
    int64_t start_ns = model->origin_ns;

    pack(out, (int64_t)model->nvtx_range_count);
    for (size_t i = 0; i < model->nvtx_range_count; i++) {
        const struct nvtx_range *range = &model->nvtx_ranges[i];

        pack(out, step_to(range->start_ns, &start_ns));
        pack(out, range->end_ns - range->start_ns);
        pack(out, signed_index(range->name));
    }
}

static void pack_path(FILE *out, const struct critical_path *path, int64_t start_ns)
{
    int64_t op = 0;
    int64_t call = 0;

    pack(out, (int64_t)path->segment_count);
    for (size_t i = 0; i < path->segment_count; i++) {
        const struct path_segment *segment = &path->segments[i];

        pack(out, step_to(segment->start_ns, &start_ns));
        pack(out, segment->end_ns - segment->start_ns);
        pack(out, step_to(signed_index(segment->op), &op));
        pack(out, step_to(signed_index(segment->call), &call));
        pack(out, segment->kind);
    }
}

static void pack_track(FILE *out, const struct track *track)
{
    pack(out, (int64_t)track->row_count);
    for (size_t r = 0; r < track->row_count; r++) {
        int64_t item = 0;

        pack(out, (int64_t)track->rows[r].item_count);
        for (size_t i = 0; i < track->rows[r].item_count; i++)
            pack(out, step_to(track->rows[r].items[i], &item));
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

void records_write_packed(FILE *out, const struct tracks *tracks, const struct critical_path *path)
{
    char *packed = NULL;
    size_t packed_bytes = 0;
    FILE *numbers = alloc_check(open_memstream(&packed, &packed_bytes));

    pack_ops(numbers, tracks->model);
    pack_calls(numbers, tracks->model);
    pack_ranges(numbers, tracks->model);
    pack_path(numbers, path, tracks->model->origin_ns);
    for (size_t t = 0; t < tracks->count; t++)
        pack_track(numbers, &tracks->items[t]);
    bool is_whole = !ferror(numbers);

    is_whole = fclose(numbers) == 0 && is_whole;
    uLongf deflated_bytes = compressBound(packed_bytes);
    unsigned char *deflated = alloc_resize(NULL, deflated_bytes, 1);

    /* Either step can fail only for want of memory. */
    is_whole = is_whole && compress2(deflated, &deflated_bytes, (unsigned char *)packed,
                                     packed_bytes, Z_BEST_SPEED) == Z_OK;
    put_base64(out, alloc_check(is_whole ? deflated : NULL), deflated_bytes);
    free(deflated);
    free(packed);
}
