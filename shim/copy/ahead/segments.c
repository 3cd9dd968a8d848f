#include "shim/copy/ahead/segments.h"

#include <sys/param.h>

bool segment_meets(const struct segment *segment, struct range range)
{
    return !segment->is_dropped && ranges_meet(segment->home, range);
}

void segments_remove(struct segments *table, struct segment *segment)
{
    *segment = table->rows[--table->count];
}

static bool is_affected(const struct segment *segment, struct range range)
{
    return !segment->is_moving && segment_meets(segment, range);
}

static void split_at(struct segments *table, uintptr_t address)
{
    for (size_t i = 0; i < table->count; i++) {
        struct segment *lower = &table->rows[i];

        if (!is_affected(lower, (struct range){address, address}))
            continue;
        struct segment *upper = &table->rows[table->count++];

        *upper = *lower;
        upper->aside += address - lower->home.start;
        upper->home.start = lower->home.end = address;
    }
}

void segments_drop(struct segments *table, struct range range)
{
    split_at(table, range.start);
    split_at(table, range.end);
    for (size_t i = 0; i < table->count; i++)
        table->rows[i].is_dropped |= is_affected(&table->rows[i], range);
}

void segments_shift(struct segments *table, struct range range, uintptr_t to)
{
    split_at(table, range.start);
    split_at(table, range.end);
    for (size_t i = 0; i < table->count; i++) {
        struct range *home = &table->rows[i].home;

        if (is_affected(&table->rows[i], range))
            *home = (struct range){home->start - range.start + to, home->end - range.start + to};
    }
}

size_t segments_request_restore(struct segments *table, struct range range, enum restore restore)
{
    size_t met = 0;

    for (size_t i = 0; i < table->count; i++) {
        if (segment_meets(&table->rows[i], range)) {
            table->rows[i].restore = MAX(table->rows[i].restore, restore);
            met++;
        }
    }
    return met;
}

uintptr_t segments_find_whole(const struct segments *table, struct range range)
{
    uintptr_t aside = 0;
    size_t found_bytes = 0;

    for (size_t i = 0; i < table->count; i++) {
        const struct segment *segment = &table->rows[i];
        uintptr_t implied = segment->aside - (segment->home.start - range.start);

        if (!segment_meets(segment, range))
            continue;
        if (segment->home.start < range.start || segment->home.end > range.end ||
            segment->restore || segment->contents == CONTENTS_LOST ||
            (found_bytes && implied != aside))
            return 0;
        aside = implied;
        found_bytes += range_bytes(segment->home);
    }
    return found_bytes == range_bytes(range) ? aside : 0;
}
