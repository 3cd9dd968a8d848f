#include "shim/trace/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/trace/inbox.h"

#define MAX_DEPTH 64
#define MAX_STARTED 256

struct open_range {
    const void *domain;
    uint64_t start_ns;
    char name[MAX_RANGE_NAME_BYTES];
};

struct nest {
    int depth; /* may exceed MAX_DEPTH; the excess is only counted */
    struct open_range ranges[MAX_DEPTH];
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t nest_key;
static bool has_nest_key;

/* A slot belongs to whoever has swapped its id in. No lock, so that a fork cannot strand one. */
static struct {
    atomic_ulong id;
    struct open_range range;
} started[MAX_STARTED];
static atomic_ulong last_started_id;

static void open_range(struct open_range *range, const void *domain, const char *name)
{
    size_t length = name ? strnlen(name, sizeof range->name - 1) : 0;

    /* Never cut in the middle of a UTF-8 character. */
    while (length > 0 && (name[length] & 0xc0) == 0x80)
        length--;
    if (length)
        memcpy(range->name, name, length);
    range->name[length] = '\0';
    range->domain = domain;
    range->start_ns = clock_now_ns();
}

static void close_range(const struct open_range *range, int thread)
{
    struct range_record record = {range->start_ns, clock_now_ns(), thread};

    if (inbox_state == INBOX_RECORDING)
        inbox_post(RECORD_RANGE, &record, sizeof record, range->name, strlen(range->name) + 1);
}

static void create_nest_key(void)
{
    has_nest_key = pthread_key_create(&nest_key, free) == 0;
}

static struct nest *own_nest(void)
{
    pthread_once(&once, create_nest_key);
    struct nest *nest = has_nest_key ? pthread_getspecific(nest_key) : NULL;

    if (nest || !has_nest_key)
        return nest;
    nest = calloc(1, sizeof *nest);
    if (nest && pthread_setspecific(nest_key, nest) == 0)
        return nest;
    free(nest);
    return NULL;
}

int ranges_push(const void *domain, const char *name)
{
    struct nest *nest = own_nest();

    if (!nest)
        return -1;
    if (nest->depth < MAX_DEPTH)
        open_range(&nest->ranges[nest->depth], domain, name);
    return nest->depth++;
}

int ranges_pop(const void *domain)
{
    struct nest *nest = own_nest();

    if (!nest)
        return -1;
    if (nest->depth > MAX_DEPTH)
        return --nest->depth;
    for (int i = nest->depth - 1; i >= 0; i--) {
        struct open_range *range = &nest->ranges[i];

        if (range->domain == domain) {
            close_range(range, thread_id());
            memmove(range, range + 1, (size_t)(--nest->depth - i) * sizeof *range);
            return i;
        }
    }
    return -1;
}

uint64_t ranges_start(const char *name)
{
    for (int tries = 0; tries < MAX_STARTED; tries++) {
        uint64_t id = ++last_started_id;
        uint64_t unused = 0;

        if (atomic_compare_exchange_strong(&started[id % MAX_STARTED].id, &unused, id)) {
            open_range(&started[id % MAX_STARTED].range, NULL, name);
            return id;
        }
    }
    return 0;
}

void ranges_end(uint64_t id)
{
    if (id && started[id % MAX_STARTED].id == id) {
        close_range(&started[id % MAX_STARTED].range, 0);
        started[id % MAX_STARTED].id = 0;
    }
}
