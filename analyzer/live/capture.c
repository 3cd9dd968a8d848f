#include "analyzer/live/capture.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "analyzer/base/clock.h"
#include "analyzer/base/diag.h"

#define POLL_NS 5000000
#define ANSWER_LIMIT_NS (30 * 1000000000LL)

static void say_busy(const struct live_process *process)
{
    diag_error("process %d is already being captured; try again when that capture has ended",
               process->pid);
}

enum owner {
    OWNER_NONE,
    OWNER_ALIVE,
    OWNER_DEAD, /* the process is to free the capture */
};

static enum owner read_owner(const struct live_process *process)
{
    uint64_t ticket = process->page->capture.owner;

    if (!ticket)
        return OWNER_NONE;
    return live_page_locker(process->fd, ticket) ? OWNER_ALIVE : OWNER_DEAD;
}

static void say_silent(const struct live_process *process)
{
    diag_error("process %d does not answer; check that it is not stopped, and that the trace's "
               "disk works",
               process->pid);
}

bool capture_is_possible(const struct live_process *process)
{
    int64_t deadline_ns = clock_now_ns() + ANSWER_LIMIT_NS;
    enum owner owner = read_owner(process);

    while (owner == OWNER_DEAD && live_is_running(process) && clock_now_ns() < deadline_ns) {
        live_page_wake(process->page);
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        owner = read_owner(process);
    }
    if (!process->page->is_serving || !live_is_running(process))
        diag_error("process %d has not started CUDA, or is ending; try again when it is at work",
                   process->pid);
    else if (owner == OWNER_DEAD)
        say_silent(process);
    else if (owner == OWNER_ALIVE)
        say_busy(process);
    else
        return true;
    return false;
}

/* Returns the capture's last state. A second signal leaves the process to finish by itself. */
static enum capture_state wait_for_end(const struct live_process *process, uint64_t duration_ns)
{
    struct capture *capture = &process->page->capture;
    int64_t since_ns = clock_now_ns();
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (capture->state < CAPTURE_DONE && live_is_running(process)) {
        uint64_t due_ns = capture->state == CAPTURE_RECORDING && !capture->stop ? duration_ns : 0;
        int64_t overdue_ns = clock_now_ns() - since_ns - ANSWER_LIMIT_NS;

        if (overdue_ns > 0 && (uint64_t)overdue_ns > due_ns)
            break;
        if (sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = POLL_NS}) > 0) {
            sigprocmask(SIG_UNBLOCK, &signals, NULL);
            sigemptyset(&signals);
            capture->stop = true;
            since_ns = clock_now_ns();
        }
    }
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    return capture->state;
}

bool capture_window(const struct live_process *process, uint64_t duration_ns, char path[PATH_MAX])
{
    struct capture *capture = &process->page->capture;
    uint64_t ticket = ++process->page->tickets;

    if (!live_page_lock(process->fd, ticket)) {
        diag_error("cannot lock the counters of process %d: %s", process->pid, strerror(errno));
        return false;
    }
    if (!capture_ask(process->page, ticket, path, duration_ns)) {
        say_busy(process);
        return false;
    }
    enum capture_state state = wait_for_end(process, duration_ns);

    snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, capture->path);
    if (state == CAPTURE_FAILED)
        diag_error("process %d cannot create %s: %.200s; choose a path that it can write with -o",
                   process->pid, path, capture->cause);
    else if (state != CAPTURE_DONE && live_is_running(process))
        say_silent(process);
    else if (state == CAPTURE_RECORDING)
        diag_error("process %d ended abruptly; %s holds the window up to then, unfinished",
                   process->pid, path);
    else if (state != CAPTURE_DONE)
        diag_error("process %d ended before the capture began", process->pid);
    if (state >= CAPTURE_DONE)
        capture_release(capture);
    return state == CAPTURE_DONE;
}
