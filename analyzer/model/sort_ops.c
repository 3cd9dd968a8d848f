/* A merge sort that moves only what is out of place. Each table comes almost in order, so this
 * takes a few passes where qsort() would take twenty. */
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/model/loader.h"

static bool precedes(const struct op *a, const struct op *b)
{
    if (a->device != b->device)
        return a->device < b->device;
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->end_ns < b->end_ns;
}

/* Merges the two sorted parts on either side of `middle`. */
static void merge(struct op *ops, size_t middle, size_t count, struct op *spare)
{
    size_t first = middle;

    while (first > 0 && precedes(&ops[middle], &ops[first - 1]))
        first--;
    size_t spare_count = middle - first;
    size_t left = 0;
    size_t right = middle;

    memcpy(spare, &ops[first], spare_count * sizeof *ops);
    while (left < spare_count)
        ops[first++] =
            right < count && precedes(&ops[right], &spare[left]) ? ops[right++] : spare[left++];
}

static void sort(struct op *ops, size_t count, struct op *spare)
{
    size_t middle = count / 2;

    if (count < 2)
        return;
    sort(ops, middle, spare);
    sort(ops + middle, count - middle, spare);
    if (precedes(&ops[middle], &ops[middle - 1]))
        merge(ops, middle, count, spare);
}

void loader_sort_ops(struct op *ops, size_t count)
{
    struct op *spare = alloc_resize(NULL, count / 2, sizeof *spare);

    sort(ops, count, spare);
    free(spare);
}
