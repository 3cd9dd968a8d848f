/*
 * From Linux 6.11 on, the kernel answers a query for one address. Before that, the list of mappings
 * is read up to that address. It is parsed by hand, because strtoul and scanf read the locale,
 * which may lie on a missing page.
 */
#include "shim/watch/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/host/small_file.h"
#include "shim/base/clock.h"

#define LINE_START_BYTES 128

/* The kernel's struct procmap_query, which older headers lack. */
struct query {
    uint64_t own_bytes;
    uint64_t flags;
    uint64_t address;
    uint64_t start;
    uint64_t end;
    uint64_t rights;
    uint64_t page_bytes;
    uint64_t offset;
    uint64_t inode;
    uint32_t major;
    uint32_t minor;
    uint32_t name_bytes;
    uint32_t build_id_bytes;
    uint64_t name;
    uint64_t build_id;
};

#define QUERY_MAPPING _IOWR('f', 17, struct query) /* PROCMAP_QUERY */
#define RIGHTS_PRIVATE_DATA 3 /* readable and writable; neither executable nor shared */

static atomic_ulong reading_ns;

struct reader {
    int fd;
    uint64_t reading_since_ns; /* 0 while the kernel answers queries */
    size_t at;
    size_t bytes;
    char block[4096];
};

static uint64_t hash_file(uint64_t major, uint64_t minor, uint64_t inode)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;

    return (((major * odd) ^ minor) * odd ^ inode) * odd;
}

static uintptr_t take_number(const char **text, unsigned base)
{
    uintptr_t value = 0;

    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        value = value * base + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return value;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE   NAME" */
static struct mapping parse(const char *line)
{
    struct mapping mapping;

    mapping.range.start = take_number(&line, 16);
    mapping.range.end = take_number(&line, 16);
    bool is_private_data = strncmp(line, "rw-p ", 5) == 0;

    line += strnlen(line, 5);
    take_number(&line, 16);
    uint64_t major = take_number(&line, 16);
    uint64_t minor = take_number(&line, 16);

    mapping.file = hash_file(major, minor, take_number(&line, 10));
    mapping.is_plain = is_private_data && mapping.file == FILE_NONE && !strstr(line, "[stack]");
    return mapping;
}

/* Returns 0 or an errno, which is ENOENT if nothing is mapped there. */
static int query_mapping(int fd, uintptr_t address, bool asks_name, struct mapping *mapping)
{
    char name[LINE_START_BYTES] = "";
    struct query query = {.own_bytes = sizeof query,
                          .address = address,
                          .name_bytes = asks_name ? sizeof name : 0,
                          .name = asks_name ? (uintptr_t)name : 0};
    int result = ioctl(fd, QUERY_MAPPING, &query);

    if (result != 0 && errno == ENAMETOOLONG) { /* a file's, so not the stack's */
        query = (struct query){.own_bytes = sizeof query, .address = address};
        result = ioctl(fd, QUERY_MAPPING, &query);
    }
    if (result != 0)
        return errno;
    mapping->range = (struct range){query.start, query.end};
    mapping->file = hash_file(query.major, query.minor, query.inode);
    mapping->is_plain = query.rights == RIGHTS_PRIVATE_DATA && mapping->file == FILE_NONE &&
                        strcmp(name, "[stack]") != 0;
    return 0;
}

static bool read_line(struct reader *reader, char line[LINE_START_BYTES])
{
    for (size_t length = 0;;) {
        if (reader->at == reader->bytes) {
            ssize_t got = read(reader->fd, reader->block, sizeof reader->block);

            if (got <= 0)
                return false;
            reader->at = 0;
            reader->bytes = (size_t)got;
        }
        char next = reader->block[reader->at++];

        line[length] = '\0';
        if (next == '\n')
            return true;
        if (length < LINE_START_BYTES - 1)
            line[length++] = next;
    }
}

static bool open_reader(struct reader *reader)
{
    reader->fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    reader->at = reader->bytes = reader->reading_since_ns = 0;
    return reader->fd >= 0;
}

static void close_reader(const struct reader *reader)
{
    close(reader->fd);
    reading_ns = reader->reading_since_ns ? clock_now_ns() - reader->reading_since_ns : 0;
}

/* Each call must ask for a higher address than the one before. */
static bool read_mapping_at(struct reader *reader, uintptr_t address, struct mapping *mapping)
{
    char line[LINE_START_BYTES];
    struct mapping last = {0};

    if (!reader->reading_since_ns) {
        int error = query_mapping(reader->fd, address, true, mapping);

        if (error == 0 || error == ENOENT)
            return error == 0;
        reader->reading_since_ns = clock_now_ns();
    }
    while (last.range.end <= address && read_line(reader, line))
        last = parse(line);
    if (!range_holds(last.range, address))
        return false;
    *mapping = last;
    return true;
}

bool mappings_find(uintptr_t address, struct mapping *mapping)
{
    struct reader reader;

    if (!open_reader(&reader))
        return false;
    bool found = read_mapping_at(&reader, address, mapping);

    close_reader(&reader);
    return found;
}

static int kept_fd = -1;

static void keep_open(void)
{
    kept_fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
}

bool mappings_ask(uintptr_t address, struct mapping *mapping)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, keep_open);
    return query_mapping(kept_fd, address, false, mapping) == 0;
}

uint64_t mappings_file(struct range range)
{
    struct reader reader;
    struct mapping mapping = {0};
    uint64_t file = FILE_NONE;

    if (!open_reader(&reader))
        return FILE_UNKNOWN;
    while (range.start < range.end && file != FILE_UNKNOWN &&
           read_mapping_at(&reader, range.start, &mapping)) {
        if (mapping.file != FILE_NONE)
            file = file == FILE_NONE || file == mapping.file ? mapping.file : FILE_UNKNOWN;
        range.start = mapping.range.end;
    }
    close_reader(&reader);
    return range.start < range.end ? FILE_UNKNOWN : file;
}

uint64_t mappings_cost_ns(void)
{
    return reading_ns;
}

bool mappings_any_pinned(void)
{
    char status[8192];

    small_file_read("/proc/self/status", status, sizeof status);
    const char *field = strstr(status, "\nVmPin:");

    if (!field)
        return true;
    field += strlen("\nVmPin:");
    return field[strspn(field, " \t")] != '0';
}
