/* Runs one file's Check tests. tests/run.py reads the results from Check's TAP log. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

/* Only a hang may reach this, also under a sanitizer on a busy machine. */
#define TIMEOUT_S 300

void unit_skip(const char *why)
{
    printf("skip %s: %s\n", tcase_name(), why);
    fflush(stdout);
}

int main(void)
{
    Suite *suite = suite_create("unit");
    TCase *tests = tcase_create("unit");

    tcase_set_timeout(tests, TIMEOUT_S);
    unit_add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
