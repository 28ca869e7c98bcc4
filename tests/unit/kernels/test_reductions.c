/* Whole reductions against known answers and the oracle. subject.h lists the settings that choose the device. */
#include "tests/support/kernels/subject.h"
#include "tests/unit/kernels/reductions.h"

Suite *test_suite(void)
{
    subject_open();
    Suite *suite = suite_create("reductions");
    suite_add_tcase(suite, known_answer_tests());
    suite_add_tcase(suite, overflow_tests());
    suite_add_tcase(suite, property_tests());
    return suite;
}
