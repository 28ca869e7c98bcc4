#include "tests/unit/kernels/exact.h"

Suite *test_suite(void)
{
    TCase *parts[] = {float_tests(), enclosure_tests(),  quotient_tests(),
                      wide_tests(),  statistics_tests(), fixed_tests()};
    Suite *suite = suite_create("exact");
    for (size_t i = 0; i < sizeof parts / sizeof(TCase *); i++) {
        tcase_set_timeout(parts[i], 300);
        suite_add_tcase(suite, parts[i]);
    }
    return suite;
}
