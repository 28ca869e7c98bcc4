/* A scatter on the CPU: it takes some of the elements into a table that is this thread's alone. */
#ifndef RCS_KERNELS_CPU_SCATTER_H
#define RCS_KERNELS_CPU_SCATTER_H

#include "kernels/cpu/simd/scatter_loops.h"

enum { SCATTER_CHUNK = MOST_SPLIT, SCATTER_TILE = 4096 };

/* For one chunk of columns or entries. A run is neighbours that go to the same cell. */
struct scatter_scratch {
    int64_t cells[SCATTER_CHUNK];
    double weights[SCATTER_CHUNK];
    double tile[SCATTER_TILE];
    size_t runs;
    uint16_t run_ends[SCATTER_CHUNK];
    int64_t run_cells[SCATTER_CHUNK];
    double sums[SCATTER_CHUNK]; /* of the runs; without runs, a row on its way to the tile */
    double squares[SCATTER_CHUNK];
    double heads[SCATTER_CHUNK]; /* of the elements or their squares */
    double tails[SCATTER_CHUNK];
    double tail_sums[SCATTER_CHUNK];
    unsigned pauses[2]; /* how many chunks go without trying plain sums, whole and split, since those last rounded */
};

const struct scatter_loops *cpu_scatter_loops(void);

/* `range` is of a dense matrix's columns, or of a sparse one's entries. The floating-point settings are the default. */
void cpu_scatter(const struct scatter *scatter, const struct table *table, enum sweep sweep, struct range range,
                 struct scatter_scratch *scratch);

#endif
