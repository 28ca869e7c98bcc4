/* The core of a scatter on the GPU: it queues the kernels. The stream and the memory are the caller's. */
#ifndef RCS_KERNELS_CUDA_SCATTER_H
#define RCS_KERNELS_CUDA_SCATTER_H

#include "kernels/cuda/plan/partition_plan.h"
#include "kernels/scatter/table.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The caller sets the first two, for the card that is current, and the rest to 0. After a call has failed, `status` is
 * CUDA's reason. */
struct card_scatter {
    struct plan_rules rules;
    void *stream;
    int status;

    struct scatter scatter;
    struct scatter_plan plan;
    struct partition_plan partition;
    struct scatter_plan margin_plan;
    struct partition_plan margin_partition;
    struct table table;   /* its counters, margin and planes follow each other, and then its bitmaps */
    size_t table_bytes;   /* of all those */
    size_t total_bytes;   /* of a batch's totals, and then the margin's */
    unsigned char *spare; /* for lists of the columns and a partition's copy, and then for the totals */
    unsigned char *results;
};

/* Returns the bytes of device memory that the scatter needs. */
size_t card_scatter_plan(struct card_scatter *job, const struct scatter *scatter);
/*
 * Queues the filling of the table. `memory` is aligned to 256 bytes. `results` is on the card, or NULL for a scatter
 * that keeps its sums exact. Only `checks` looks for the flaws of indptr.
 */
bool card_scatter_add(struct card_scatter *job, unsigned char *memory, void *results, bool checks);
/* Queues the writing of every result that is left. */
bool card_scatter_round(struct card_scatter *job);
/* Queues the exact pass for the table's batch, and leaves its totals for the caller. */
bool card_scatter_add_batch(struct card_scatter *job);
/* Between the host and the card, either way. It waits. */
bool card_scatter_copy(struct card_scatter *job, void *to, const void *from, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
