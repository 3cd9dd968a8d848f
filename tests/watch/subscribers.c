/* Two subscribers share the page watcher, with no CUDA. Prints what they heard after each step. */
#include <stdio.h>
#include <sys/mman.h>

#include "shim/watch/watch.h"

static char *base;
static char heard[1024];
static size_t heard_length;

static long page_number(uintptr_t address)
{
    return (long)(address - (uintptr_t)base) / (long)page_bytes();
}

static void note(const char *who, const struct watch_event *event)
{
    static const char *const kinds[] = {[WATCH_FAULT] = "fault",
                                        [WATCH_UNMAPPED] = "unmapped",
                                        [WATCH_DISCARDED] = "discarded",
                                        [WATCH_MOVED] = "moved",
                                        [WATCH_REPLACED] = "replaced"};

    heard_length += (size_t)snprintf(
        heard + heard_length, sizeof heard - heard_length, " %s:%s:%ld-%ld", who,
        kinds[event->kind], page_number(event->range.start), page_number(event->range.end));
}

static bool first_hears(const struct watch_event *event)
{
    note("first", event);
    return false;
}

static bool second_hears(const struct watch_event *event)
{
    note("second", event);
    return false;
}

static void first_hears_of_gap(struct range range)
{
    heard_length +=
        (size_t)snprintf(heard + heard_length, sizeof heard - heard_length, " first:gap:%ld-%ld",
                         page_number(range.start), page_number(range.end));
}

static char *page(size_t number)
{
    return base + number * page_bytes();
}

static void change(bool adds, size_t first, size_t end)
{
    struct range range = {(uintptr_t)page(first), (uintptr_t)page(end)};

    watch_lock();
    if (adds)
        watch_add(range);
    else
        watch_remove(range);
    watch_unlock();
}

static void report(const char *step)
{
    watch_lock();
    printf("%s%.*s\n", step, (int)heard_length, heard);
    heard_length = 0;
    watch_unlock();
}

static void read_page(size_t number)
{
    report(*(volatile char *)page(number) == 0 ? "read" : "read garbage");
}

static bool holds_page_eight(struct range stretch)
{
    return range_holds(stretch, (uintptr_t)page(8));
}

static void discard(size_t number)
{
    madvise(page(number), page_bytes(), MADV_DONTNEED);
    report("madvise");
}

static void follow_pages(void)
{
    watch_lock();
    watch_follow((struct range){(uintptr_t)page(8), (uintptr_t)page(11)});
    watch_follow((struct range){(uintptr_t)page(14), (uintptr_t)page(16)});
    watch_unlock();
    read_page(8);
    change(true, 9, 10);
    read_page(9);
    change(false, 9, 10);
    discard(9);
    read_page(9);
    mremap(page(10), page_bytes(), page_bytes(), MREMAP_MAYMOVE | MREMAP_FIXED, page(0));
    report("mremap");
    discard(0);
    watch_lock();
    watch_unfollow_unless(holds_page_eight);
    watch_unlock();
    discard(9);
    discard(14);
}

int main(void)
{
    static struct watch_subscriber first = {.on_event = first_hears,
                                            .before_gap = first_hears_of_gap};
    static struct watch_subscriber second = {.on_event = second_hears};

    base =
        mmap(NULL, 16 * page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!watch_subscribe(&second) || !watch_subscribe(&first))
        return 1;
    change(true, 0, 6);
    change(true, 2, 8);
    change(false, 0, 6);
    read_page(1);
    read_page(2);
    discard(3);
    change(true, 4, 6);
    mremap(page(4), 2 * page_bytes(), 2 * page_bytes(), MREMAP_MAYMOVE | MREMAP_FIXED, page(12));
    report("mremap");
    change(false, 12, 14);
    read_page(12);
    change(false, 12, 14);
    read_page(13);
    if (mmap(page(6), page_bytes(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
        MAP_FAILED)
        return 1;
    report("mmap");
    change(true, 6, 7);
    change(false, 6, 7);
    read_page(6);
    follow_pages();
    return 0;
}
