/* How a GPU partitions a scatter whose table is large. It is plain C, and is tested without a GPU. */
#ifndef RCS_KERNELS_CUDA_PLAN_PARTITION_PLAN_H
#define RCS_KERNELS_CUDA_PLAN_PARTITION_PLAN_H

#include "kernels/cuda/plan/scatter_plan.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PARTITION_THREADS = 512,
    PARTITION_THREAD_BYTES = 64, /* of elements */
    PARTITION_SHIFT = 36,
    PARTITION_CURSORS = 2 * PARTITION_THREADS,
};

/*
 * A table that is too large for shared memory is dealt out to buckets that fit. A cell's bucket is the remainder of its
 * index, and its key there the quotient. The elements are sorted by bucket a tile at a time, into a copy with the same
 * tiles. A block then adds its bucket's run from every tile. That goes in rounds, to bound the copy's size.
 *
 * Where the matrix `lies_across`, a column's elements are neighbours and stay in place. Its label then stands for the
 * cell, and its number in the round for the element.
 */
struct partition_plan {
    uint32_t buckets;    /* 0 if it would not pay */
    uint64_t reciprocal; /* of that, times 2^PARTITION_SHIFT */
    uint32_t row_tiles;
    uint32_t tile_room; /* in elements */
    uint64_t tiles;
    uint32_t round_tiles;
    uint32_t element_bytes; /* 0 for ones */
    uint32_t shared_bytes;

    /*
     * The sorted copy has the elements, their 16-bit keys, the buckets' sizes in each round, and for each tile where
     * its buckets start and the last ends.
     */
    uint64_t keys_offset;
    uint64_t sizes_offset;
    uint64_t starts_offset;
    uint64_t sorted_bytes;
    struct scatter_plan sums;
};

/* Only the card sees the labels, so it chooses between the partition and `plan`. */
struct partition_plan partition_plan_for(const struct plan_rules *rules, const struct scatter *scatter,
                                         const struct scatter_plan *plan);
const char *scatter_plan_name(const struct scatter_plan *plan, const struct partition_plan *partition);

#ifdef __cplusplus
}
#endif

#endif
