/* What each Check program defines for the shared main(). */
#ifndef RCS_TESTS_SUITE_H
#define RCS_TESTS_SUITE_H

#include <check.h>

Suite *test_suite(void);

/* Ends the program with the status that CTest reports as a skip. Call it from test_suite(). */
_Noreturn void skip_suite(const char *reason);

#endif
