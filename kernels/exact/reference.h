/* The plainest way to every result: one element at a time, on one thread. The tests compare the fast ways with it. */
#ifndef RCS_KERNELS_EXACT_REFERENCE_H
#define RCS_KERNELS_EXACT_REFERENCE_H

#include "proto/reduction.h"

/* Writes view.rows results. Returns the first row whose sum does not fit, or UINT64_MAX. */
uint64_t reference_reduce(const struct reduction *reduction, void *results);

#endif
