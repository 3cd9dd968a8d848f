#include "shim/copy/host/pool.h"

#include <stdio.h>

#include "common/host/small_file.h"
#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/host/workers.h"

#define REVIEW_PERIOD_NS (500 * MILLISECOND_NS)
#define MAX_WORKERS 1023 /* `--threads` allows no more */

static struct {
    struct core_limits cores;
    pthread_t workers[MAX_WORKERS];
    unsigned started;
    bool cannot_grow;

    atomic_uint requests; /* a futex */
    atomic_ulong next_review_ns;
    atomic_bool has_one_core;
    atomic_bool wants_workers;
    atomic_int numa_node;
} pool;

static unsigned plan_workers(void)
{
    unsigned usable = cores_usable(pool.cores);

    if (settings.threads != OPTION_AUTO)
        return (unsigned)settings.threads - 1;
    /* Where there are many cores, one is left to the driver's threads and our others. */
    return MIN(AUTO_MAX_THREADS, usable - (usable >= 8)) - 1;
}

static void set_limit(unsigned workers)
{
    bool is_automatic = settings.threads == OPTION_AUTO;
    bool follows_load = is_automatic && pool.cores.affinity > pool.cores.online / 2;

    pool.has_one_core = is_automatic && workers == 0;
    workers_set_limit(workers, follows_load ? pool.cores.online : 0);
}

static void prefer_node(int numa_node, unsigned workers, cpu_set_t *cores)
{
    char path[64];
    char list[1024];
    cpu_set_t on_node;

    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpulist", numa_node);
    if (numa_node < 0 || !small_file_read(path, list, sizeof list) ||
        !cores_parse_list(list, &on_node))
        return;
    CPU_AND(&on_node, &on_node, cores);
    if ((unsigned)CPU_COUNT(&on_node) >= workers)
        *cores = on_node;
}

static void warn_of_shortage(unsigned planned)
{
    pool.cannot_grow = true;
    log_warning("only %u of %u copy threads could be started; SLIPSTREAM_THREADS=%u silences this",
                pool.started + 1, planned + 1, pool.started + 1);
}

/* A batch thread that wakes does not take its core from a thread of the program's. */
static void make_batch_thread(pthread_t thread)
{
    struct sched_param priority;
    int policy;

    if (pthread_getschedparam(thread, &policy, &priority) == 0 && policy == SCHED_OTHER)
        pthread_setschedparam(thread, SCHED_BATCH, &priority);
}

static void start_and_place_workers(unsigned planned)
{
    cpu_set_t cores;

    while (pool.started < planned && !pool.cannot_grow) {
        pthread_t *worker = &pool.workers[pool.started];

        if (thread_start("slip-copy", workers_run, (void *)(uintptr_t)pool.started, worker)) {
            make_batch_thread(*worker);
            pool.started++;
        } else {
            warn_of_shortage(planned);
        }
    }
    if (!cores_read_affinity(&cores))
        return;
    prefer_node(pool.numa_node, planned, &cores);
    for (unsigned i = 0; i < pool.started; i++)
        pthread_setaffinity_np(pool.workers[i], sizeof cores, &cores);
}

__attribute__((noreturn)) static void *review_on_request(void *unused)
{
    (void)unused;
    for (unsigned seen = 0;;) {
        while (pool.requests == seen)
            futex_wait(&pool.requests, seen, WAIT_FOREVER);
        seen = pool.requests;
        cores_update_limits(&pool.cores);
        unsigned planned = plan_workers();

        if (pool.wants_workers)
            start_and_place_workers(planned);
        set_limit(pool.cannot_grow ? MIN(planned, pool.started) : planned);
    }
}

static void request_review(void)
{
    pool.requests++;
    futex_wake(&pool.requests, 1);
}

void pool_start(struct core_limits cores)
{
    pool.cores = cores;
    pool.next_review_ns = clock_now_ns() + REVIEW_PERIOD_NS;
    unsigned planned = plan_workers();

    if (!thread_start("slip-pool", review_on_request, NULL, NULL) && planned > 0)
        warn_of_shortage(planned);
    set_limit(pool.cannot_grow ? 0 : planned);
}

void pool_start_workers(int numa_node)
{
    static atomic_flag begun = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&begun))
        return;
    pool.numa_node = numa_node;
    pool.wants_workers = true;
    request_review();
}

bool pool_has_one_core(void)
{
    uint64_t due_ns = pool.next_review_ns;
    uint64_t now_ns = clock_now_ns();

    if (now_ns >= due_ns &&
        atomic_compare_exchange_strong(&pool.next_review_ns, &due_ns, now_ns + REVIEW_PERIOD_NS))
        request_review();
    return pool.has_one_core;
}
