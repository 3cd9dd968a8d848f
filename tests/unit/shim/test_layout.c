#include "common/limits.h"
#include "shim/copy/transfer/layout.h"
#include "tests/unit/unit.h"

static void check_parts(struct range buffer)
{
    uintptr_t at = range_pages(buffer).start, inner_at = layout_inner(buffer).start;

    for (size_t i = 0; i < layout_part_count(buffer); i++) {
        struct range part = layout_part(buffer, i), inner = layout_inner_part(buffer, i);

        ck_assert_uint_eq(part.start, at);
        ck_assert_uint_eq(inner.start, inner_at);
        ck_assert(inner.start < inner.end && range_covers(buffer, inner));
        ck_assert_uint_ge(MIN(part.end, buffer.end) - MAX(part.start, buffer.start),
                          IN_PLACE_MIN_BYTES);
        ck_assert_uint_le(range_bytes(part), PART_BYTES + IN_PLACE_MIN_BYTES);
        ck_assert_uint_eq(layout_part_end(buffer, part.start), part.end);
        ck_assert_uint_eq(layout_part_end(buffer, part.end - 1), part.end);
        at = part.end;
        inner_at = inner.end;
    }
    ck_assert_uint_eq(at, range_pages(buffer).end);
    ck_assert_uint_eq(inner_at, layout_inner(buffer).end);
}

START_TEST(parts_cover_the_buffer_and_none_is_short)
{
    const size_t offsets[] = {0, 1, 4096, MIB + 16, 2 * MIB - 1};
    const size_t ends[] = {4 * MIB, PART_BYTES, PART_BYTES + IN_PLACE_MIN_BYTES, 3 * PART_BYTES};

    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        uintptr_t origin = (uintptr_t)1 << 40, start = origin + offsets[i];

        check_parts((struct range){start, start + IN_PLACE_MIN_BYTES});
        for (size_t j = 0; j < 3 * (sizeof ends / sizeof *ends); j++)
            check_parts((struct range){start, origin + ends[j / 3] + j % 3 - 1});
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, parts_cover_the_buffer_and_none_is_short);
}
