/* The compiler vectorises these loops, with the options that round_moments.c explains. */
#ifndef __clang__
#pragma GCC optimize("no-tree-pre", "fp-contract=off")
#endif

#include "kernels/cpu/simd/round_cells.h"

/* All that the roundings branch on in `finisher` is constant. */
INLINE void round_as(const double *restrict linear, const double *restrict products, uint64_t pitch,
                     struct finisher finisher, struct cell_run *restrict run)
{
    for (size_t i = 0, count = run->count; i < count; i++) {
        struct ball sum = ball_of_sum(linear[i], linear[pitch + i]);
        bool is_settled = (linear[2 * pitch + i] == 0) & f64_is_finite(sum.head);
        if (finisher.has_products) {
            struct ball squares = ball_of_sum(products[i], products[pitch + i]);
            is_settled &= (products[2 * pitch + i] == 0) & f64_is_finite(squares.head)
                & round_moments_quickly(sum, squares, run->counts[i], &finisher, &run->bits[i]);
        } else {
            is_settled &= round_sum_quickly(sum, run->counts[i], &finisher, &run->bits[i]);
        }
        run->are_settled[i] = is_settled;
    }
}

INLINE void round_to(const struct scatter *scatter, const struct table *table, enum dtype result, struct cell_run *run)
{
    const struct finisher *asked = &scatter->finisher;
    const double *linear = table_at(table, 0, run->first),
                 *products = table_at(table, scatter->planes.products, run->first);
    struct finisher centred = {
        .result = result, .has_products = true, .is_centred = true, .correction = asked->correction};
    struct finisher root = centred;
    root.is_root = true;
    if (!asked->has_products && !asked->divides)
        round_as(linear, NULL, table->pitch, (struct finisher){.result = result}, run);
    else if (!asked->has_products)
        round_as(linear, NULL, table->pitch, (struct finisher){.result = result, .divides = true}, run);
    else if (!asked->is_root)
        round_as(linear, products, table->pitch, centred, run);
    else
        round_as(linear, products, table->pitch, root, run);
}

__attribute__((flatten)) void SIMD_NAME(round_cell_run)(const struct scatter *scatter, const struct table *table,
                                                        struct cell_run *run)
{
    if (scatter->finisher.result == DTYPE_F32)
        round_to(scatter, table, DTYPE_F32, run);
    else
        round_to(scatter, table, DTYPE_F64, run);
}
