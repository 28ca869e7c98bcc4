/* Reduces a generated array in pieces, whose states are merged in a random order and grouping. */
#ifndef RCS_TESTS_SUPPORT_KERNELS_BY_STATES_H
#define RCS_TESTS_SUPPORT_KERNELS_BY_STATES_H

#include "tests/support/kernels/generated.h"

struct job_outcome run_by_states(struct generated *it, array_runner *run);

#endif
