/*
 * For programs that reuse their pageable buffers, and change those buffers' pages between and
 * beside the copies. A pin that outlives its pages then shows as wrong bytes.
 */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/differential/lane.h"
#include "tests/support/pattern.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum way {
    MAP_ANEW,
    DISCARD,
    FREE_LAZILY,
    MOVE_AWAY,
    MOVE_AND_RETURN,
    PROTECT,
    FORK,
    WAY_COUNT,
};

struct change {
    enum way way;
    uint8_t *start, *model;
    size_t bytes;
    bool is_bare; /* made by a system call that no library sees */
    bool is_wrong;
};

static void map_anew(void *start, size_t bytes, int rights)
{
    CHECK(mmap(start, bytes, rights, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start);
}

void renew_pages(CUdeviceptr start, size_t bytes)
{
    size_t lead_bytes = start % (size_t)getpagesize();
    map_anew((void *)(start - lead_bytes), lead_bytes + bytes, READ_WRITE);
}

static void advise(const struct change *change, int advice)
{
    CHECK((change->is_bare ? syscall(SYS_madvise, change->start, change->bytes, (long)advice)
                           : madvise(change->start, change->bytes, advice)) == 0);
}

static void protect(const struct change *change, int rights)
{
    CHECK((change->is_bare ? syscall(SYS_mprotect, change->start, change->bytes, (long)rights)
                           : mprotect(change->start, change->bytes, rights)) == 0);
}

/* Leaves no hole, which another thread might map. Older kernels refuse a range of several VMAs. */
static bool move(void *from, void *to, size_t bytes)
{
    return mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to;
}

static void move_away(struct change *change)
{
    uint8_t *away = map_pages(change->bytes);
    if (!move(change->start, away, change->bytes)) {
        /* The target may be gone, and is left alone. */
        if (change->way == MOVE_AWAY)
            memset(change->start, 0, change->bytes);
        return;
    }
    change->is_wrong = memcmp(away, change->model, change->bytes) != 0;
    if (change->way == MOVE_AND_RETURN && !move(away, change->start, change->bytes))
        memcpy(change->start, away, change->bytes);
    CHECK(munmap(away, change->bytes) == 0);
}

static void fork_and_compare(struct change *change)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        bool is_wrong = memcmp(change->start, change->model, change->bytes) != 0;
        memset(change->start, 0xee, change->bytes);
        _exit(is_wrong);
    }
    memcpy(change->start, change->model, change->bytes / 2);
    CHECK(waitpid(child, &status, 0) == child);
    change->is_wrong = status != 0;
}

static void *make_change(void *data)
{
    struct change *change = data;
    if (change->way == MAP_ANEW) {
        map_anew(change->start, change->bytes, PROT_NONE);
        map_anew(change->start, change->bytes, READ_WRITE);
    } else if (change->way == DISCARD) {
        advise(change, MADV_DONTNEED);
    } else if (change->way == FREE_LAZILY) {
        advise(change, MADV_FREE);
        memset(change->start, 0, change->bytes);
    } else if (change->way == MOVE_AWAY || change->way == MOVE_AND_RETURN) {
        move_away(change);
    } else if (change->way == PROTECT) {
        protect(change, PROT_NONE);
        protect(change, READ_WRITE);
    } else {
        fork_and_compare(change);
    }
    if (change->way <= MOVE_AWAY)
        memset(change->model, 0, change->bytes);
    return NULL;
}

/* All of the buffer's whole pages, or some. Waits for the work that uses them. */
static struct change draw_change(struct lane *lane, enum buffer_id id)
{
    const struct buffer *buffer = &lane->buffers[id];
    size_t page_bytes = (size_t)getpagesize();
    size_t offset = -buffer->address % page_bytes, pages = (buffer->bytes - offset) / page_bytes;
    if (draw_below(lane, 2)) {
        size_t skipped = draw_below(lane, pages);
        offset += skipped * page_bytes;
        pages = draw_size(lane, pages - skipped);
    }
    struct change change = {.way = draw_below(lane, WAY_COUNT),
                            .start = (uint8_t *)buffer->address + offset,
                            .model = buffer->model + offset,
                            .bytes = pages * page_bytes,
                            .is_bare = draw_below(lane, 2)};
    order_before(lane, &(struct action){.verb = HOST_WRITE,
                                        .stream = HOST,
                                        .dst = {.buffer = id, .offset = offset},
                                        .width_bytes = change.bytes,
                                        .height = 1,
                                        .depth = 1,
                                        .writes = true});
    fprintf(lane->log, "pages change in way %d: %zu at %d+%zu\n", change.way, change.bytes, id,
            offset);
    return change;
}

static void judge(struct lane *lane, const struct change *change)
{
    if (change->is_wrong)
        fprintf(lane->log, "WRONG: those pages had other bytes\n");
    lane->wrong |= change->is_wrong;
}

void change_pages(struct lane *lane)
{
    struct change change = draw_change(lane, PAGEABLE_A + draw_below(lane, 3));
    make_change(&change);
    judge(lane, &change);
}

static struct range *pageable_end(struct action *action)
{
    if (action->verb != COPY || action->in_graph)
        return NULL;
    if (is_pageable(action->src.buffer))
        return &action->src;
    return is_pageable(action->dst.buffer) ? &action->dst : NULL;
}

/* Most copies start at one of two places in their buffer, and many go as far as they can. */
void aim_at_reused(struct lane *lane, struct action *action)
{
    struct range *host = pageable_end(action);
    if (!host || draw_below(lane, 8) == 0)
        return;
    struct range *device = host == &action->src ? &action->dst : &action->src;
    size_t host_bytes = lane->buffers[host->buffer].bytes;
    size_t device_bytes = lane->buffers[device->buffer].bytes;
    host->offset = draw_below(lane, 4) ? 0 : host_bytes / 4;
    size_t most_bytes = MIN(host_bytes - host->offset, device_bytes);
    action->width_bytes = most_bytes - (draw_below(lane, 4) ? 0 : draw_below(lane, most_bytes / 2));
    device->offset = draw_below(lane, device_bytes - action->width_bytes + 1);
}

bool issue_beside_a_change(struct lane *lane, struct action *action)
{
    const struct range *host = pageable_end(action);
    pthread_t thread;
    if (!host || draw_below(lane, 5))
        return false;
    enum buffer_id neighbour =
        PAGEABLE_A + (host->buffer - PAGEABLE_A + 1 + draw_below(lane, 2)) % 3;
    struct change change = draw_change(lane, neighbour);
    CHECK(pthread_create(&thread, NULL, make_change, &change) == 0);
    issue(lane, action);
    CHECK(pthread_join(thread, NULL) == 0);
    judge(lane, &change);
    return true;
}
