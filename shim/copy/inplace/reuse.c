#include "shim/copy/inplace/reuse.h"

#include "common/options.h"
#include "shim/base/thread.h"

#define SET_BITS 10
#define WAYS 4
#define MAX_COPIES (1U << 24)

size_t reuse_least_bytes = SIZE_MAX;
static uint64_t fixed_due_copies;
static struct reuse rows[1 << SET_BITS][WAYS];

void reuse_start(size_t least_bytes, uint64_t due_copies)
{
    fixed_due_copies = due_copies;
    reuse_least_bytes = least_bytes;
}

static struct reuse *set_of(uintptr_t start)
{
    return rows[start * 0x9e3779b97f4a7c15U >> (64 - SET_BITS)];
}

struct reuse *reuse_find(uintptr_t start, size_t bytes)
{
    struct reuse *set = set_of(start);

    for (size_t i = 0; i < WAYS && start && bytes >= reuse_least_bytes; i++) {
        if (set[i].start == start)
            return &set[i];
    }
    return NULL;
}

void reuse_forgive(struct reuse *reuse, size_t bytes)
{
    reuse->refusal = reason_none;
    reuse->copies = 0;
    /* One step begins to watch the buffer, and the second pins it. */
    reuse->due_copies =
        (unsigned)(fixed_due_copies == OPTION_AUTO ? in_place_copies(bytes) / 2 : fixed_due_copies);
}

/* Takes the place of the least copied neighbour, and ages the others. */
static struct reuse *add(uintptr_t start, size_t bytes)
{
    struct reuse *set = set_of(start);
    struct reuse *least = NULL;

    for (struct reuse *each = set; each < set + WAYS; each++) {
        if (each->buffer)
            continue;
        if (!least || !each->start || (least->start && each->copies < least->copies))
            least = each;
    }
    for (struct reuse *each = set; least && least->start && each < set + WAYS; each++) {
        if (!each->buffer)
            each->copies -= each->copies / 8;
    }
    if (least) {
        least->start = start;
        reuse_forgive(least, bytes);
    }
    return least;
}

static enum reason count_side(const struct side *side, const struct side *other, size_t bytes)
{
    if ((side->declared != CU_MEMORYTYPE_HOST && side->declared != CU_MEMORYTYPE_UNIFIED) ||
        (other->declared != CU_MEMORYTYPE_DEVICE && other->declared != CU_MEMORYTYPE_UNIFIED) ||
        !side->shape.start)
        return REASON_SMALL;
    struct reuse *reuse = reuse_find(side->shape.start, bytes);

    if (!reuse && !(reuse = add(side->shape.start, bytes)))
        return REASON_SMALL;
    STORE_RELAXED(reuse->copies, MIN(reuse->copies + 1, MAX_COPIES));
    enum reason refusal = reuse->refusal;

    if (reuse_is_due(reuse))
        return reason_none;
    return refusal ? refusal : REASON_SMALL;
}

/* Where the call leaves the direction to the addresses, either may be the host's. */
enum reason reuse_count_request(const struct request *request)
{
    size_t bytes = shape_bytes(&request->from.shape);
    enum reason from = count_side(&request->from, &request->to, bytes);
    enum reason to = count_side(&request->to, &request->from, bytes);

    return !to || from == REASON_SMALL ? to : from;
}

void reuse_restart(struct reuse *reuse)
{
    reuse->copies = 0;
}

void reuse_restart_all(void)
{
    for (size_t set = 0; set < 1 << SET_BITS && fixed_due_copies == OPTION_AUTO; set++) {
        for (struct reuse *each = rows[set]; each < rows[set] + WAYS; each++) {
            if (each->copies) /* so that unused rows take no memory */
                reuse_restart(each);
        }
    }
}

void reuse_set_back(struct reuse *reuse, enum reason refusal)
{
    reuse->refusal = refusal;
    reuse->copies = 0;
    if (fixed_due_copies == OPTION_AUTO)
        reuse->due_copies = MIN(2 * reuse->due_copies, MAX_COPIES);
}
