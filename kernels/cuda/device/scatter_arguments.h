/* What the kernels of a scatter are handed, and where they are found. */
#ifndef RCS_KERNELS_CUDA_DEVICE_SCATTER_ARGUMENTS_H
#define RCS_KERNELS_CUDA_DEVICE_SCATTER_ARGUMENTS_H

#include "kernels/cuda/plan/partition_plan.h"
#include "kernels/scatter/table.h"

constexpr unsigned STEP_THREADS = 256;
constexpr unsigned EXACT_BLOCKS_TO_A_PROCESSOR = 2;
constexpr unsigned PARTITION_BLOCKS_TO_A_PROCESSOR = 2;

/* All but the adding of numbers, which has kernels of its own. */
enum scatter_step {
    STEP_CHECK_INDPTR,
    STEP_LIST_COLUMNS, /* fills those of the three lists that are given */
    STEP_ADD,
    STEP_RESERVE_BITMAPS,
    STEP_POSITIONS,
    STEP_ROUND,
    STEP_ROUND_SUMS, /* of floats alone, which needs far fewer registers */
    STEP_EXACT,      /* every batch if it has results to write, and else the table's. It is a cooperative launch. */
};

/* The tiles of a partition that one round takes, and their sorted copy. */
struct partition_round {
    struct partition_plan plan;
    struct range tiles;
    unsigned char *elements;
    uint16_t *keys;
    uint16_t *starts;
    uint32_t *sizes; /* of the buckets. They start as zeros. */
};

struct scatter_arguments {
    struct scatter scatter;
    struct table table;
    struct scatter_plan plan;
    int32_t *listed_labels; /* -1 for those that are left out */
    double *listed_weights;
    uint32_t *sorted_columns;
    unsigned char *results;
    struct partition_round round;
};

/* None has static shared memory. */
typedef void scatter_kernel_fn(struct scatter_arguments);

scatter_kernel_fn *scatter_sums_kernel(const struct scatter_plan &plan, bool has_products);
scatter_kernel_fn *scatter_step_kernel(enum scatter_step step);
/* It sets `should_partition` and clears the sizes, in one block of SCATTER_MAX_THREADS. */
scatter_kernel_fn *partition_choice_kernel(void);
scatter_kernel_fn *partition_kernel(unsigned element_bytes);

#endif
