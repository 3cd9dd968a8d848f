#include "analyzer/analysis/measure/overlap.h"

#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"
#include "analyzer/base/numbers.h"

bool overlap_counts_copy(const struct op *op, bool *seen)
{
    if (op->role != ROLE_CHUNK || op->call == NO_INDEX)
        return true;
    bool is_first = !seen[op->call];

    seen[op->call] = true;
    return is_first;
}

struct overlap overlap_measure(const struct work *work)
{
    struct overlap overlap = {
        .start_ns = work->span.start_ns,
        .end_ns = work->span.end_ns,
        .span_ns = work->span.end_ns - work->span.start_ns - work->unrecorded.cover.total_ns,
        .kernel_busy_ns = work->kernels.cover.total_ns,
        .copy_busy_ns = work->copies.cover.total_ns,
    };
    bool *seen = alloc_zeroed(work->model->call_count, sizeof *seen);

    overlap.overlap_ns = overlap.kernel_busy_ns + overlap.copy_busy_ns - work->busy.cover.total_ns;
    for (uint32_t i = 0; i < work->op_count; i++) {
        const struct op *op = &work->ops[i];

        overlap.kernels += op->kind == OP_KERNEL;
        if (op_is_program_copy(op)) {
            overlap.copies += overlap_counts_copy(op, seen);
            add_bytes(&overlap.copy_bytes, op_bytes(op));
        }
    }
    free(seen);
    return overlap;
}

static void add_other_work(struct other_work *part, const struct op *op)
{
    part->count++;
    add_bytes(&part->bytes, op_bytes(op));
    cover_add(&part->busy, op->start_ns, op->end_ns);
}

bool overlap_is_nccl_kernel(const char *name)
{
    return strstr(name, "ncclKernel") || strstr(name, "ncclDevKernel") || strstr(name, "ncclSym");
}

struct other_figures overlap_measure_other(const struct work *work)
{
    const struct model *model = work->model;
    bool *is_nccl = alloc_zeroed(model->string_count, sizeof *is_nccl);
    struct other_figures other = {0};
    struct cover own_kernels = {0};
    struct cover own_work = {0};

    for (size_t i = 0; i < model->string_count; i++)
        is_nccl[i] = overlap_is_nccl_kernel(model->strings[i]);
    for (uint32_t i = 0; i < work->op_count; i++) {
        const struct op *op = &work->ops[i];

        if (op->kind == OP_MEMSET) {
            add_other_work(&other.memsets, op);
        } else if (op->kind == OP_COPY && !op_is_program_copy(op)) {
            add_other_work(op->role == ROLE_MIGRATION ? &other.migrations : &other.overhead, op);
        } else if (op->kind == OP_KERNEL && op->name != NO_INDEX && is_nccl[op->name]) {
            other.nccl_kernels++;
        } else {
            cover_add(&own_work, op->start_ns, op->end_ns);
            if (op->kind == OP_KERNEL)
                cover_add(&own_kernels, op->start_ns, op->end_ns);
        }
    }
    other.overlap_without_nccl_ns =
        own_kernels.total_ns + work->copies.cover.total_ns - own_work.total_ns;
    other.nccl_only_ns = work->busy.cover.total_ns - own_work.total_ns;
    free(is_nccl);
    return other;
}

int64_t overlap_compute_only_ns(const struct overlap *overlap)
{
    return overlap->kernel_busy_ns - overlap->overlap_ns;
}

int64_t overlap_copy_only_ns(const struct overlap *overlap)
{
    return overlap->copy_busy_ns - overlap->overlap_ns;
}

int64_t overlap_idle_ns(const struct overlap *overlap)
{
    return overlap->span_ns - overlap->kernel_busy_ns - overlap_copy_only_ns(overlap);
}

double overlap_hidden_share(const struct overlap *overlap)
{
    return share_of(overlap->overlap_ns, overlap->copy_busy_ns);
}

double overlap_kernel_share(const struct overlap *overlap)
{
    return share_of(overlap->overlap_ns, overlap->kernel_busy_ns);
}

double overlap_efficiency(const struct overlap *overlap)
{
    return share_of(overlap->overlap_ns, min_ns(overlap->copy_busy_ns, overlap->kernel_busy_ns));
}

void overlap_add(struct overlap *sum, const struct overlap *part)
{
    sum->kernels += part->kernels;
    sum->copies += part->copies;
    add_bytes(&sum->copy_bytes, part->copy_bytes);
    add_ns(&sum->span_ns, part->span_ns);
    add_ns(&sum->kernel_busy_ns, part->kernel_busy_ns);
    add_ns(&sum->copy_busy_ns, part->copy_busy_ns);
    add_ns(&sum->overlap_ns, part->overlap_ns);
}
