#include "analyzer/import/import.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/diag.h"
#include "analyzer/base/text.h"
#include "analyzer/import/formats.h"
#include "schema/version.h"

#define SQLITE_HEADER_BYTES 100
#define APPLICATION_ID_OFFSET 68

/* The start of a file, with a NUL after it. */
struct head {
    char bytes[4096];
    size_t length;
};

static const char export_first[] =
    "is Nsight Systems' own format; run `nsys export --type sqlite` on it and give the result";
static const char unpack_first[] = "is packed with something other than gzip; unpack it first";
static const char recode_first[] = "is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`";

/* Files that people may well mistake for a trace. */
static const struct {
    const char *magic;
    const char *refusal;
} near_misses[] = {
    {"NVIDIA Tegra Profiler Report", export_first},
    {"\xff\xfe", recode_first},
    {"\xfe\xff", recode_first},
    {"PK\x03\x04", unpack_first},
    {"\x28\xb5\x2f\xfd", unpack_first},
    {"\xfd\x37zXZ", unpack_first},
    {"BZh", unpack_first},
    {"version https://git-lfs", "is a Git LFS pointer; fetch the file with `git lfs pull`"},
};

static bool read_head(const char *path, struct head *head)
{
    struct stat status;
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = -1;

    if (fd < 0 || fstat(fd, &status) != 0)
        diag_error("cannot open %s: %s; check the path", path, strerror(errno));
    else if (S_ISDIR(status.st_mode))
        diag_error("%s is a folder; name the trace files in it", path);
    else if (!S_ISREG(status.st_mode))
        diag_error("%s is a pipe or a device; save the trace to a file first", path);
    else if ((length = read(fd, head->bytes, sizeof head->bytes - 1)) < 0)
        diag_error("cannot read %s: %s", path, strerror(errno));
    else if (length == 0)
        diag_error("%s is empty; record or copy it again", path);
    if (fd >= 0)
        close(fd);
    head->length = length > 0 ? (size_t)length : 0;
    return length > 0;
}

static bool is_sqlite(const struct head *head)
{
    return strcmp(head->bytes, "SQLite format 3") == 0;
}

static uint32_t application_id(const struct head *head)
{
    uint32_t big_endian;

    memcpy(&big_endian, head->bytes + APPLICATION_ID_OFFSET, sizeof big_endian);
    return be32toh(big_endian);
}

static bool is_json_or_gzip(const struct head *head)
{
    const char *text = head->bytes;

    if (text_starts_with(text, "\xef\xbb\xbf"))
        text += 3;
    text += strspn(text, " \t\r\n");
    return *text == '{' || *text == '[' || text_starts_with(head->bytes, "\x1f\x8b");
}

static const char *refusal_for(const char *path, const struct head *head)
{
    for (size_t i = 0; i < COUNT_OF(near_misses); i++) {
        if (text_starts_with(head->bytes, near_misses[i].magic))
            return near_misses[i].refusal;
    }
    if (text_ends_with(path, ".nsys-rep") || text_ends_with(path, ".qdrep"))
        return export_first;
    return "is no trace; give one of Slipstream's, an Nsight Systems SQLite export or a PyTorch "
           "profiler JSON file";
}

bool import_recognize(const char *path, enum trace_format *format)
{
    struct head head = {0};

    if (!read_head(path, &head))
        return false;
    if (is_sqlite(&head) && head.length < SQLITE_HEADER_BYTES) {
        diag_error("%s is cut short; copy or record it again", path);
        return false;
    }
    if (!is_sqlite(&head) && !is_json_or_gzip(&head)) {
        diag_error("%s %s", path, refusal_for(path, &head));
        return false;
    }
    if (is_sqlite(&head))
        *format = application_id(&head) == TRACE_APPLICATION_ID ? FORMAT_SLIPSTREAM : FORMAT_NSYS;
    else
        *format = FORMAT_KINETO;
    return true;
}

bool import_convert(const char *path, enum trace_format format, sqlite3 *empty)
{
    struct staging staging;

    staging_open(&staging, path, empty);
    if (format == FORMAT_NSYS)
        nsys_import(&staging);
    else
        kineto_import(&staging);
    return staging_close(&staging);
}
