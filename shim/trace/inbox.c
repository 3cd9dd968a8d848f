#include "shim/trace/inbox.h"

#include "shim/trace/gaps.h"

struct queue inbox;
_Atomic enum inbox_state inbox_state;

void inbox_post(enum record_type type, const void *head, size_t head_bytes, const void *tail,
                size_t tail_bytes)
{
    if (inbox_state != INBOX_CLOSED &&
        !queue_push(&inbox, type, head, head_bytes, tail, tail_bytes))
        gaps_note(GAP_CALLS_DROPPED, 1, NULL);
}
