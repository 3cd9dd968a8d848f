/* What each unit test file provides to the shared main(). */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>

void unit_add_tests(TCase *tests);

#endif
