/*
 * Makes allocations fail, in the program that it is linked into and in all its libraries: heap blocks, mappings, a
 * memfd and its pages, threads, and descriptors to poll. It also counts what is held, to show leaks in any build.
 */
#ifndef RCS_TESTS_ALLOCATION_H
#define RCS_TESTS_ALLOCATION_H

#include <stdint.h>

/* test_allocation.py has the same layout. */
struct allocations {
    _Atomic int64_t count;
    /* Those whose count is in this range, ends included, fail. */
    _Atomic int64_t first_failing;
    _Atomic int64_t last_failing;

    _Atomic int64_t blocks;
    _Atomic int64_t mapped_bytes;
};

/* It lies in the file $RCS_ALLOCATIONS if that is set, where another process can steer it. */
extern struct allocations *allocations;

#endif
