#include "shim/cuda/order.h"

#include <string.h>
#include <sys/param.h>

#include "shim/cuda/streams_internal.h"

#define EVENT_SLOT_BITS 8

/* What an event stands for. An event takes the place of any other that has the same slot. */
struct recording {
    CUevent event;
    uint64_t generation;
    struct links links;
};

static struct stream_table *const table = &stream_table;
static struct recording recordings[1 << EVENT_SLOT_BITS]; /* under the table's lock */
static atomic_ulong generation;

static struct recording *slot_of(CUevent event)
{
    return &recordings[(uintptr_t)event * 0x9e3779b97f4a7c15U >> (64 - EVENT_SLOT_BITS)];
}

/* Where there is no room, a link to a further stream takes the place of the oldest. */
static void add_link(struct links *links, struct link added)
{
    struct link *oldest = links->to;

    for (struct link *link = links->to; link < links->to + links->count; link++) {
        if (link->serial == added.serial) {
            link->queued = MAX(link->queued, added.queued);
            return;
        }
        if (link->queued < oldest->queued)
            oldest = link;
    }
    if (links->count < MAX_LINKS)
        links->to[links->count++] = added;
    else if (added.queued > oldest->queued)
        *oldest = added;
}

void order_note_record(CUevent event, const struct stream *stream, struct stream_mark mark)
{
    const struct links *links = &((const struct stream_entry *)stream)->links;
    struct recording *recording = slot_of(event);

    pthread_mutex_lock(&table->lock);
    /* In a capture, a record or a wait orders the graph's nodes and no stream. */
    recording->event = table->captures ? NULL : event;
    recording->generation = generation;
    recording->links.count = links->count;
    memcpy(recording->links.to, links->to, links->count * sizeof *links->to);
    add_link(&recording->links, (struct link){stream->serial, mark.queued});
    pthread_mutex_unlock(&table->lock);
}

void order_note_wait(CUevent event, struct stream *stream)
{
    const struct recording *recording = slot_of(event);

    pthread_mutex_lock(&table->lock);
    if (recording->event == event && recording->generation == generation && !table->captures) {
        for (size_t i = 0; i < recording->links.count; i++)
            add_link(&((struct stream_entry *)stream)->links, recording->links.to[i]);
    }
    pthread_mutex_unlock(&table->lock);
}

void order_forget_event(CUevent event)
{
    pthread_mutex_lock(&table->lock);
    if (slot_of(event)->event == event)
        slot_of(event)->event = NULL;
    pthread_mutex_unlock(&table->lock);
}

void order_forget_events(void)
{
    generation++;
}

struct stream_mark order_new_mark(void)
{
    pthread_mutex_lock(&table->lock);
    struct stream_mark mark = {++table->queued};

    pthread_mutex_unlock(&table->lock);
    return mark;
}

bool order_follows(const struct stream *stream, const struct stream *other, struct stream_mark mark)
{
    if (stream_waits_for(stream, other))
        return true;
    pthread_mutex_lock(&table->lock);
    bool follows = stream_entry_is_linked((const struct stream_entry *)stream, other, mark.queued);

    pthread_mutex_unlock(&table->lock);
    return follows;
}
