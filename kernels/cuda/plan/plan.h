/* Chooses a GPU strategy and its launch sizes from a shape. Plain C, so that it is tested without a GPU. */
#ifndef RCS_KERNELS_CUDA_PLAN_PLAN_H
#define RCS_KERNELS_CUDA_PLAN_PLAN_H

#include "kernels/exact/partial.h"
#include "kernels/layout.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PLAN_BLOCK_THREADS = 256,
    PLAN_WARP_THREADS = 32,
    PLAN_VECTOR_BYTES = 16,
    PLAN_SPAN_LOADS = 4, /* vectors that a thread has in flight */
    PLAN_BAND_UNROLL = 4,
    PLAN_MAX_SHARED_BYTES = 48 << 10, /* what a block may have on every card, without opting in */
    PLAN_MAX_PART_LENGTH = 1 << 23,   /* this many bytes add up within 32 bits */
    PLAN_MAX_ROWS = 1 << 30,
    PLAN_MAX_PART_BYTES = 24 << 20, /* for the accumulators of all parts of all results */
};

/* "Row" and "column" are as the matrix lies in memory. */
enum strategy {
    STRATEGY_WARP_PER_ROW,
    STRATEGY_BLOCK_PER_ROW,
    STRATEGY_BLOCKS_PER_ROW,
    STRATEGY_THREAD_PER_COLUMN,
    STRATEGY_BLOCK_PER_COLUMN,
    STRATEGY_STRIDED,
    STRATEGIES,
};

enum traversal {
    TRAVERSAL_TILE,    /* a block copies whole results to shared memory, and reads them there */
    TRAVERSAL_SPAN,    /* a warp or a block reads along a line */
    TRAVERSAL_BAND,    /* a block streams tiles of its columns through shared memory */
    TRAVERSAL_STRIDED, /* threads read single elements of any type, wherever they lie */
};

enum plan_purpose {
    PLAN_FOR_RESULTS,
    PLAN_FOR_PARTIALS,   /* it merges, which is the step that can write partial results */
    PLAN_FOR_ONE_KERNEL, /* with no workspace; see plan_is_tiny() */
};

/*
 * A rectangle of the matrix in shared memory. Its lines keep their offset within `alignment` bytes, so that aligned
 * vectors stay aligned whatever the pitch. If `flat`, the gaps between lines are copied too, as one run.
 */
struct shared_tile {
    uint32_t lines;
    uint32_t width;        /* in elements */
    uint32_t shared_pitch; /* in bytes */
    uint32_t shared_bytes;
    uint32_t weights_offset; /* band: where the weights of its lines follow it */
    uint32_t alignment;
    uint32_t line_lanes_log2; /* threads that copy one line */
    bool flat;
};

struct plan {
    enum strategy strategy;
    enum traversal traversal;
    struct layout layout; /* of one block of the array */
    uint64_t outers;      /* blocks along the outer rows */
    uint64_t layers;      /* blocks along the outer columns, each of which gives parts of its own */
    uint64_t results;     /* of all outers */
    uint64_t length;      /* elements to a result in one block */
    uint64_t rows;        /* of the reduction */
    uint64_t columns;
    uint32_t blocks;
    uint32_t shared_bytes;

    struct shared_tile tile;
    uint32_t lanes_log2; /* all but band: threads that share a result */
    bool by_vectors;     /* tile: lines are long enough to be read in vectors */
    bool is_stacked;     /* tile: each line is a whole small block */
    bool rows_first;     /* strided: neighbouring threads take neighbouring rows */
    uint32_t tiles;      /* tile and band: side by side in one block */
    uint32_t fold;       /* band: lines that a block reads at once */

    uint32_t parts; /* blocks that share a result */
    bool merges;    /* the parts are stored, and a second kernel merges them */
    /* Above 1, the band's lines are whole blocks, whose elements it takes for results. So many then merge into one. */
    uint32_t fan;
    uint32_t state_bytes;
    uint32_t merge_lanes_log2;
    uint32_t merge_blocks;

    uint32_t weight_size; /* as the tuned traversals take them, or 0 */
    bool packs_weights;   /* a kernel first puts them into the workspace, after the parts */
    double plain_error;   /* of the moments that one block adds up */
    double compensated_error;
};

/* The thresholds. plan.c says what chose each. */
struct plan_rules {
    uint32_t processors;
    uint32_t most_shared_bytes; /* that a block may opt in to, which is about all that a processor has */
    uint32_t element_tile_bytes;
    uint32_t vector_tile_bytes;
    uint32_t longest_tiled_row_bytes;
    uint32_t longest_warp_row_bytes;
    uint32_t span_part_bytes;
    uint32_t most_tiled_lines;
    uint32_t band_tile_bytes;
    uint32_t band_blocks_per_processor;
    uint32_t most_band_blocks_per_processor;
    bool chains_kernels; /* as in chain.cuh. Only the code that is loaded can tell. */
};

struct plan_rules plan_rules_for(unsigned processors, unsigned most_shared_bytes);
/* How many blocks with so much shared memory a processor has room for. */
uint32_t plan_blocks_that_fit(const struct plan_rules *rules, uint32_t shared_bytes);

/* `reduction` has 1 to PLAN_MAX_ROWS rows. It may have no columns. */
struct plan plan_for(const struct plan_rules *rules, const struct reduction *reduction, enum plan_purpose purpose);
/* Whether it takes less time than launching a second kernel would. */
bool plan_is_tiny(const struct reduction *reduction);
/* The type in which the tuned traversals take its weights. */
enum dtype plan_weight_type(const struct reduction *reduction);
uint64_t plan_part_bytes(const struct plan *plan);
/* With those of any packed weights. */
uint64_t plan_workspace_bytes(const struct plan *plan);

const char *strategy_name(enum strategy strategy);

/* The columns that one thread of a band owns: at least 4 bytes of them, so that a block reads 1 KiB of a line. */
#define PLAN_THREAD_COLUMNS(element_size) ((element_size) < 4 ? 4 / (element_size) : 1)
/* The largest accumulator of a partial kind for elements of this size. */
#define PLAN_STATE_BYTES(kind, element_size)                                                                           \
    ((kind) >= PARTIAL_MOMENTS ? 64 : (kind) == PARTIAL_POSITION ? 16 : PLAN_SUM_BYTES(element_size))
#define PLAN_SUM_BYTES(element_size) ((element_size) == 1 ? 4 : (element_size) == 2 ? 24 : 40)

#ifdef __cplusplus
}
#endif

#endif
