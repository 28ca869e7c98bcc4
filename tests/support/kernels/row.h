/* One row of test data in the making. Only the files that make samples use it. */
#ifndef RCS_TESTS_KERNELS_ROW_H
#define RCS_TESTS_KERNELS_ROW_H

#include "tests/support/kernels/pattern.h"

#include <string.h>

struct row {
    enum dtype dtype;
    uint64_t *elements; /* bits; those above the type's size are dropped */
    uint64_t length;    /* not 0 */
    struct random random;
};

void row_fill_floats(struct row *row, enum pattern pattern);
void row_fill_integers(struct row *row, enum pattern pattern);
void row_shuffle(struct row *row);

/* memcpy, without a call for each element. */
static inline void element_copy(void *to, const void *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

#endif
