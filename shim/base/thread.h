/* Starting our own threads, and the ways in which any thread waits. */
#ifndef SHIM_BASE_THREAD_H
#define SHIM_BASE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WAIT_FOREVER UINT64_MAX

/* A plain assignment to an atomic waits until it has the cache line, which takes a fifth of a
 * microsecond if many threads are polling that. This does not wait, and orders nothing. */
#define STORE_RELAXED(variable, value)                                                             \
    atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* Set from a hook's start to its end. What arrives meanwhile comes from the driver, CUPTI, a later
 * interposer or a signal handler. */
extern _Thread_local bool inside_hook;

/*
 * Starts a detached thread that takes no asynchronous signal. It may run on all of the process's
 * cores, and is never real-time. `started` may be NULL, and is of use only if the thread never
 * ends.
 */
bool thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *started);

/* The same, but returns only once the thread is past glibc's start-up, which reads the heap. */
bool thread_start_and_wait(const char *name, void *(*run)(void *), void *argument);

/* A thread starts with its creator's name. Between these two calls, those that a library starts
 * for the calling thread get this one. */
struct thread_name {
    char text[16];
};

struct thread_name thread_rename(const char *name);
void thread_restore_name(struct thread_name name);

/* The CPU time of all the threads that these two have started. */
uint64_t thread_cpu_total_ns(void);

/* Unlike nanosleep, this is no cancellation point. May return early. */
void thread_sleep(uint64_t ns);

/* The kernel's id of the calling thread. */
int thread_id(void);

/* Sleeps while `*word` equals `value`, at most for `timeout_ns`. May return early. */
void futex_wait(atomic_uint *word, unsigned value, uint64_t timeout_ns);

void futex_wake(atomic_uint *word, int threads);

/* pthread_cond_wait until a time on the monotonic clock. Returns false once that has passed. */
bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns);

/* How long a polling loop has been idle. Zero it at the start and whenever the loop makes progress.
 */
struct backoff {
    uint64_t since_ns;
    bool keeps_core; /* spins longer and never yields: on a busy core a yield takes milliseconds */
};

/* One pause between polls: spins at first, then yields the core, and at last sleeps. */
void backoff_pause(struct backoff *backoff);

#endif
