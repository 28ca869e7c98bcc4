/*
 * The core on the GPU: it queues the kernels of a piece that is in device memory. It owns nothing and waits for
 * nothing. The stream and the workspace are the caller's, so any number of threads may call it, each with a workspace
 * of its own. For CUDA C++ only.
 */
#ifndef RCS_KERNELS_CUDA_LAUNCH_H
#define RCS_KERNELS_CUDA_LAUNCH_H

#include "kernels/cuda/device/arguments.h"

#include <cuda_runtime.h>

#define NO_DRIVER "the NVIDIA driver is missing, or older than this build's CUDA"

/* What launches need to know of a card. */
struct card {
    struct plan_rules rules;
    unsigned exact_blocks[2]; /* without products, and with */
    int top_priority;
};

/* Describes the current device. */
cudaError_t card_describe(struct card *card);

/* Where pieces are queued. */
struct launcher {
    struct card card;
    cudaStream_t stream;
    struct workspace
        *workspace; /* in device memory; may be NULL for results if plan_is_tiny(), and then no overflow is noted */
    uint64_t *exact_rows; /* NULL, or pinned memory where a piece that has open results writes how many */
    bool has_company;     /* other streams are at work */
};

/* Queues the clearing of a workspace that is new, or in which only some of a piece's kernels ran. */
cudaError_t launcher_reset(const struct launcher *launcher, uint64_t most_rows = PLAN_MAX_ROWS);

/* How much of the start of a workspace `piece` uses. */
size_t launcher_workspace_bytes(const struct launcher *launcher, const struct piece *piece);

/*
 * Queues every pass of `piece`, whose pointers are all to device memory, and names its kernel. It has at most
 * PLAN_MAX_ROWS rows. The aligned 16-byte vectors that hold its first and last element are read whole.
 * The first row that overflows is left in the workspace, until launcher_clear_overflow().
 */
cudaError_t launcher_queue(const struct launcher *launcher, struct piece *piece);
cudaError_t launcher_clear_overflow(const struct launcher *launcher);

/* Loads the kernels for `reduction`, which would otherwise happen in the middle of the first request for them. */
cudaError_t launcher_load_kernels(const struct reduction *reduction);

#endif
