/* Cuts a reduction into pieces: stripes of rows, and each stripe into slices of columns. */
#ifndef RCS_KERNELS_TILING_H
#define RCS_KERNELS_TILING_H

#include "proto/reduction.h"

/* With one slice, a piece has whole results. With more, it has partial ones, of at most PIECE_MAX_PARTIALS rows. */
struct tiling {
    uint64_t stripe_rows;
    uint64_t slice_columns;
    uint64_t stripes;
    uint64_t slices;
};

/* No piece has more than `budget` bytes of elements, nor of results. The view has rows, and `budget` is 4096 or more.
 */
struct tiling tiling_for(const struct reduction *reduction, uint64_t budget);

/* The same in one stripe. The view has at most PIECE_MAX_WIDES rows. */
struct tiling tiling_in_one_stripe(const struct view *view, uint64_t budget);

/* The piece numbered `index`, which starts at row `first_row`. Neighbours in number are in different stripes. */
struct view tiling_piece(const struct tiling *tiling, const struct view *view, uint64_t index, uint64_t *first_row);

#endif
