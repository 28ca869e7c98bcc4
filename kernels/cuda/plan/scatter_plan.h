/* How a GPU adds a scatter's numbers to its table. It is plain C, and is tested without a GPU. */
#ifndef RCS_KERNELS_CUDA_PLAN_SCATTER_PLAN_H
#define RCS_KERNELS_CUDA_PLAN_SCATTER_PLAN_H

#include "kernels/cuda/plan/plan.h"
#include "kernels/scatter/scatter.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SCATTER_MAX_THREADS = 1024,
    SCATTER_MAX_BATCH = 8, /* the elements that a thread reads at once */
    SCATTER_FULL_DEPTH = 3,
    SCATTER_LEAST_SORTED_BYTES = 256, /* that a label must stand for, to be sorted */
};

enum scatter_walk {
    WALK_COLUMNS,        /* of a dense matrix */
    WALK_SORTED,         /* the same, in the order of their labels */
    WALK_SEGMENTS,       /* of a sparse one, where indptr alone tells the entries' cells */
    WALK_INDICES,        /* where the indices are the cells */
    WALK_ENTRIES,        /* where it takes both, or labels or weights */
    WALK_BUCKETS,        /* of a partition */
    WALK_BUCKET_COLUMNS, /* the same, where it has sorted the columns' numbers */
};

#define WALKS_BUCKETS(walk) ((walk) == WALK_BUCKETS || (walk) == WALK_BUCKET_COLUMNS)

/*
 * A thread keeps to one row. A team of `lanes` reads a slice of its columns, or of the entries, and a block has
 * `teams` for each of `tile_rows` rows. An element's key is its label, or for a sparse matrix its cell.
 */
struct scatter_plan {
    bool is_tuned;       /* else each element goes straight to the table */
    bool is_narrow;      /* the elements are plain f32 */
    bool writes_results; /* a thread that holds a whole run rounds it, and stores the result at the cell's index */
    enum scatter_walk walk;
    uint32_t threads;
    uint32_t blocks;
    uint32_t tile_rows;
    uint32_t row_tiles;
    uint32_t lanes;
    uint32_t teams;
    uint32_t slice_length;
    uint32_t keys;
    uint32_t key_step; /* in the table */

    /* A block has `copies` of the cells of its first keys in shared memory. Each has doubles, limbs or both. */
    uint32_t shared_keys;
    uint32_t copies;
    uint32_t linear_depth; /* no terms, 2, or those and a radius */
    uint32_t product_depth;
    uint32_t tally_depth;
    uint32_t limbs;       /* those of the sum, then of the squares, and then one for the tally */
    bool lanes_are_apart; /* each has a copy of its own */
    uint32_t shared_pitch;
    uint32_t limbs_offset; /* in bytes */
    uint32_t samples_offset;
    uint32_t shared_bytes;
};

/* What a block knows of a row before it adds in fixed point. */
struct row_sample {
    uint32_t top; /* the bits of the greatest finite magnitude */
    uint32_t count;
};

/* It is tuned only if the labels and the weights are direct. */
struct scatter_plan scatter_plan_for(const struct plan_rules *rules, const struct scatter *scatter);
/* Sets the plan's planes, and returns the bytes of a cell. Without `is_full` it lacks those that are seldom touched. */
uint64_t scatter_plan_planes(const struct scatter *scatter, bool is_full, struct scatter_plan *plan);
/* Lays out `room` bytes of shared memory, for a block that reads `block_length` columns or entries. */
void scatter_plan_shared(const struct scatter *scatter, uint64_t room, uint64_t block_length,
                         struct scatter_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
