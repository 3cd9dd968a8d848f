#include "shim/cuda/pending.h"

#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/cuda/streams_internal.h"

#define PAUSE_POLL_NS (200 * MICROSECOND_NS)

static struct stream_table *const table = &stream_table;

struct search {
    unsigned effects;
    const struct stream *on_device_of; /* NULL for every device */
    const struct stream *not_ahead_of; /* leave out what this stream waits for anyway */
};

/* For a search for kernels. */
static bool is_ahead_of(const struct stream_entry *entry, const struct stream *stream)
{
    const unsigned kernels = __builtin_ctz(EFFECT_HOLDS_SMS);

    return stream_waits_for(stream, &entry->stream) ||
           (!entry->queueing[kernels] &&
            stream_entry_is_linked((const struct stream_entry *)stream, &entry->stream,
                                   entry->latest[kernels]));
}

static bool matches(const struct stream_entry *entry, const struct search *search)
{
    return stream_entry_has_effect(entry, search->effects) &&
           (!search->on_device_of || entry->stream.device == search->on_device_of->device) &&
           (!search->not_ahead_of || !is_ahead_of(entry, search->not_ahead_of));
}

/* Drops the lock while it asks the driver. */
static bool any_pending(const struct search *search)
{
    struct stream_entry *suspects[MAX_STREAM_QUERIES];
    size_t count = 0;

    if (table->assumed_effects & search->effects)
        return true;
    for (struct stream_entry *entry = table->busy; entry; entry = entry->next) {
        if (!matches(entry, search))
            continue;
        if (!stream_entry_is_reachable(entry) || table->captures || table->teardowns ||
            count == MAX_STREAM_QUERIES)
            return true;
        suspects[count++] = entry;
    }
    return count > 0 && stream_entries_query(suspects, count, false, search->effects);
}

static bool search_streams(struct search search)
{
    pthread_mutex_lock(&table->lock);
    bool pending = any_pending(&search);

    pthread_mutex_unlock(&table->lock);
    return pending;
}

bool pending_any(unsigned effects)
{
    return search_streams((struct search){.effects = effects});
}

bool pending_host_writer(void)
{
    return pending_any(EFFECT_WRITES_HOST);
}

bool pending_other_kernels(const struct stream *own)
{
    return search_streams((struct search){EFFECT_HOLDS_SMS, own, own});
}

bool pending_hold_launches(const struct stream *own)
{
    struct search search = {.effects = EFFECT_HOLDS_SMS, .on_device_of = own};
    struct hold *hold = stream_table_hold(own);
    bool is_ours = false;

    pthread_mutex_lock(&table->lock);
    /* Held before the search, which drops the lock: a launch is then either found or kept back. */
    if (!hold->is_held) {
        hold->is_held = true;
        is_ours = !any_pending(&search);
        hold->is_held = is_ours;
    }
    pthread_mutex_unlock(&table->lock);
    return is_ours;
}

void pending_hold_until(const struct stream *own, CUevent commit)
{
    pthread_mutex_lock(&table->lock);
    stream_table_hold(own)->commit = commit;
    pthread_mutex_unlock(&table->lock);
}

void pending_release_launches(const struct stream *own)
{
    struct hold *hold = stream_table_hold(own);
    struct backoff backoff = {0};

    pthread_mutex_lock(&table->lock);
    hold->commit = NULL;
    /* The caller is about to use the event again, or to destroy it. */
    while (hold->pollers > 0) {
        pthread_mutex_unlock(&table->lock);
        backoff_pause(&backoff);
        pthread_mutex_lock(&table->lock);
    }
    hold->is_held = false;
    pthread_mutex_unlock(&table->lock);
}

enum pause_state streams_pause(uint64_t limit_ns)
{
    uint64_t deadline_ns = clock_now_ns() + limit_ns;
    bool pending;

    pthread_mutex_lock(&table->lock);
    table->pauses++;
    /* Work that waits for the host counts too, as far as it can be followed. */
    struct search search = {.effects =
                                EFFECT_HOLDS_SMS | (EFFECT_WRITES_HOST & ~table->assumed_effects)};

    while ((pending = any_pending(&search)) && !table->captures && clock_now_ns() < deadline_ns)
        cond_wait_until(&table->changed, &table->lock, clock_now_ns() + PAUSE_POLL_NS);
    enum pause_state state = pending ? PAUSE_BUSY : PAUSE_IDLE;

    if (table->captures || table->teardowns)
        state = PAUSE_UNSTABLE;
    pthread_mutex_unlock(&table->lock);
    return state;
}

void streams_resume(void)
{
    pthread_mutex_lock(&table->lock);
    table->pauses--;
    pthread_cond_broadcast(&table->changed);
    pthread_mutex_unlock(&table->lock);
}
