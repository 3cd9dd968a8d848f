/* Both ways of looking up a mapping give the same answers. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "shim/watch/mappings.h"
#include "tests/unit/unit.h"

/* As a kernel before 6.11 does. Each test has a process of its own. */
static void refuse_queries(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};

    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

static uintptr_t map_page(uintptr_t at, int rights, int flags, int fd)
{
    ck_assert_ptr_eq(mmap((void *)at, page_bytes(), rights, flags | MAP_FIXED, fd, 0), (void *)at);
    return at;
}

static struct mapping find(uintptr_t address)
{
    struct mapping mapping;

    ck_assert(mappings_find(address, &mapping));
    ck_assert(range_holds(mapping.range, address));
    return mapping;
}

/* The pages at `base` are plain, read-only, shared, a file's, and missing. */
static uint64_t check_answers(uintptr_t base)
{
    size_t page = page_bytes();
    struct mapping none;

    ck_assert(find(base).is_plain);
    ck_assert_uint_eq(find(base).range.end, base + page);
    for (size_t i = 1; i < 4; i++)
        ck_assert(!find(base + i * page).is_plain);
    ck_assert(!find((uintptr_t)__builtin_frame_address(0)).is_plain);
    ck_assert(!mappings_find(base + 4 * page, &none));
    ck_assert_uint_eq(mappings_file((struct range){base, base + 2 * page}), FILE_NONE);
    ck_assert_uint_eq(mappings_file((struct range){base, base + 3 * page}),
                      find(base + 2 * page).file);
    ck_assert_uint_eq(mappings_file((struct range){base, base + 4 * page}), FILE_UNKNOWN);
    ck_assert_uint_ne(find(base + 3 * page).file, FILE_NONE);
    return find(base + 3 * page).file;
}

START_TEST(the_query_and_the_list_agree)
{
    const int data = PROT_READ | PROT_WRITE;
    size_t page = page_bytes();
    char long_name[200] = "";
    uintptr_t base = (uintptr_t)mmap(NULL, 6 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(long_name, 'n', sizeof long_name - 1);
    map_page(base, data, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    map_page(base + page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    map_page(base + 2 * page, data, MAP_SHARED | MAP_ANONYMOUS, -1);
    map_page(base + 3 * page, data, MAP_PRIVATE, memfd_create(long_name, 0));
    munmap((void *)(base + 4 * page), page);
    uint64_t file = check_answers(base);

    refuse_queries();
    ck_assert_uint_eq(check_answers(base), file);
    ck_assert_uint_gt(mappings_cost_ns(), 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, the_query_and_the_list_agree);
}
