/* What each unit test file shares with main(). */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>

void unit_add_tests(TCase *tests);

/* Check cannot skip. A test that calls this and returns is counted as skipped by tests/run.py. */
void unit_skip(const char *why);

#endif
