/* Rounds neighbouring cells of a scatter's table a vector at a time, as far as the quick roundings go. */
#ifndef RCS_KERNELS_CPU_SIMD_ROUND_CELLS_H
#define RCS_KERNELS_CPU_SIMD_ROUND_CELLS_H

#include "kernels/cpu/simd/vector.h"
#include "kernels/scatter/finish.h"

enum { CELL_RUN = 256 };

struct cell_run {
    uint64_t first;
    size_t count;
    double counts[CELL_RUN]; /* of their elements */
    uint64_t bits[CELL_RUN];
    uint64_t are_settled[CELL_RUN];
};

/* Sets the last two. It takes sums and means of floats, and variances. */
void SIMD_NAME(round_cell_run)(const struct scatter *scatter, const struct table *table, struct cell_run *run);

#endif
