/* The parts of the program that tests whole reductions on one device. */
#ifndef RCS_TESTS_UNIT_KERNELS_REDUCTIONS_H
#define RCS_TESTS_UNIT_KERNELS_REDUCTIONS_H

#include "tests/support/suite.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

TCase *known_answer_tests(void);
TCase *overflow_tests(void);
TCase *property_tests(void);

#endif
