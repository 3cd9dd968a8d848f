#include "shim/copy/ahead/threads.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/host/small_file.h"
#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/copy/ahead/sites.h"
#include "shim/cuda/order.h"
#include "shim/cuda/pending.h"

#define TASKS "/proc/self/task"
#define NAME_BYTES 32
#define COUNT_LIFETIME_NS (100 * MILLISECOND_NS)
#define DROPS_TO_FORGET_DELAYS 64

/* A wait that some thread is keeping for the other threads' sake. */
static struct {
    pthread_mutex_t lock;
    atomic_int thread; /* or 0 */
    struct stream stream;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_bool are_independent; /* one has queued unrelated work during another's wait */
static atomic_bool was_delayed;
static struct site delays;
static unsigned drops; /* since the last delay */

/* The shim and the driver name their threads, and the hooks give a "cuda-" name to those that the
 * driver and CUPTI leave unnamed. Any other has its creator's name, or its own. */
static bool is_the_program_s(const char *task, const char *program_name)
{
    static const char *const prefixes[] = {"slip-", "cuda-", "cuda0"};
    char path[sizeof TASKS + NAME_MAX + sizeof "/comm"];
    char name[NAME_BYTES];

    snprintf(path, sizeof path, TASKS "/%s/comm", task);
    if (!small_file_read(path, name, sizeof name))
        return false;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return strcmp(name, program_name) == 0;
    }
    return true;
}

static bool find_several(void)
{
    char program_name[NAME_BYTES];
    DIR *tasks = opendir(TASKS);
    unsigned count = 0;

    if (!tasks)
        return true;
    small_file_read("/proc/self/comm", program_name, sizeof program_name);
    for (const struct dirent *task; count < 2 && (task = readdir(tasks));)
        count += task->d_name[0] != '.' && is_the_program_s(task->d_name, program_name);
    closedir(tasks);
    return count != 1;
}

/* Those that have yet to call CUDA count too. The folder has a link for each thread. */
static bool program_has_several(void)
{
    static nlink_t links;
    static uint64_t counted_ns;
    static bool has_several;
    struct stat status;

    if (stat(TASKS, &status) != 0)
        return true;
    if (status.st_nlink != links || clock_now_ns() - counted_ns > COUNT_LIFETIME_NS) {
        has_several = find_several();
        links = status.st_nlink;
        counted_ns = clock_now_ns();
    }
    return has_several;
}

static bool delays_are_frequent(void)
{
    if (atomic_exchange(&was_delayed, false)) {
        site_note_loss(&delays, REASON_THREADS);
        drops = 0;
    }
    return site_count_call(&delays);
}

void threads_note_drop(void)
{
    if (++drops == DROPS_TO_FORGET_DELAYS)
        delays.losses = 0;
}

bool threads_forbid_dropping(const struct stream *stream)
{
    if (!(are_independent || delays_are_frequent() || pending_any(EFFECT_UNTRIED)) ||
        !program_has_several())
        return false;
    pthread_mutex_lock(&kept.lock);
    kept.stream = *stream;
    kept.thread = thread_id();
    pthread_mutex_unlock(&kept.lock);
    return true;
}

void threads_end_call(void)
{
    int thread = kept.thread;

    if (thread && thread == thread_id())
        atomic_compare_exchange_strong(&kept.thread, &thread, 0);
}

void threads_note_work(const struct stream *stream)
{
    if (!kept.thread || are_independent)
        return;
    pthread_mutex_lock(&kept.lock);
    if (kept.thread && !order_follows(stream, &kept.stream, (struct stream_mark){0}))
        are_independent = true;
    pthread_mutex_unlock(&kept.lock);
}

void threads_note_delay(void)
{
    was_delayed = true;
}
