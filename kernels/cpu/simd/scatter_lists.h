/*
 * Lines of one element go to unrelated cells, so they are taken as a list, a plane at a time. Only the additions
 * themselves are scalar: what each cell held before is kept, from which the errors follow in vectors.
 */
#ifndef RCS_KERNELS_CPU_SIMD_SCATTER_LISTS_H
#define RCS_KERNELS_CPU_SIMD_SCATTER_LISTS_H

#include "kernels/cpu/simd/flags.h"
#include "kernels/cpu/simd/scatter_add.h"

enum {
    LIST_LENGTH = 256,
    LIST_AHEAD_BYTES = 2048,
    /* Fetching a list's cells first halves the time for 2 million of them, and slows sums in 400,000 by a tenth. */
    LIST_MOST_CACHED_CELLS = 3 << 18,
    /* The portable loops also serve where the floating-point flags do not work. */
    HAS_FLAGS = LANES > 2,
};

union list {
    doubles vectors[LIST_LENGTH / LANES];
    double values[LIST_LENGTH];
    uint64_t indices[LIST_LENGTH];
};

/* It is a call so that the compiler keeps its additions between the two looks at the flag. */
static __attribute__((noinline)) void list_add(double *at, const uint64_t *cells, const double *values, double *before)
{
    for (const uint64_t *end = cells + LIST_LENGTH; cells < end;
         cells += MAX_LANES, values += MAX_LANES, before += MAX_LANES) {
        UNROLLED
        for (size_t i = 0; i < MAX_LANES; i++) {
            double *cell = at + cells[i];
            *cell = (before[i] = *cell) + values[i];
        }
    }
}

/* For a radius or a tally, whose errors do not matter. */
static void list_add_plainly(double *at, const uint64_t *cells, const double *values)
{
    UNROLLED
    for (size_t i = 0; i < LIST_LENGTH; i++)
        at[cells[i]] += values[i];
}

/* Says whether there are errors, and then leaves them in `list`. */
INLINE bool list_term_add(double *at, const uint64_t *cells, union list *list, bool seldom_rounds)
{
    const bool asks_flag = seldom_rounds && HAS_FLAGS;
    union list before;
    words any = {0};
    if (asks_flag)
        flag_clear(FLAG_INEXACT);
    list_add(at, cells, list->values, before.values);
    if (asks_flag && !flag_is_raised(FLAG_INEXACT))
        return false;
    for (size_t i = 0; i < LIST_LENGTH / LANES; i++) {
        doubles term = before.vectors[i];
        list->vectors[i] = term_add(&term, list->vectors[i]);
        any |= (words)list->vectors[i];
    }
    return words_any(any & ~SIGN_BIT);
}

/* As sums_add(), with two terms taken as lists. Errors are common in the first `inexact_terms`. */
INLINE void list_sums_add(double *at, uint64_t pitch, unsigned terms, const uint64_t *cells, union list *list,
                          unsigned inexact_terms)
{
    unsigned term = 0;
    for (; term < 2; term++, at += pitch)
        if (!list_term_add(at, cells, list, term >= inexact_terms))
            return;
    for (size_t i = 0; i < LIST_LENGTH; i++)
        if (fabs(list->values[i]) > 0)
            sum_add(at + cells[i], pitch, terms - term, list->values[i]);
}

/* As long_products_add(), for products that are already split. */
INLINE void list_long_products_add(struct adding to, const uint64_t *cells, union list *heads, union list *tails)
{
    double *second = to.products + to.pitch, *radius = second + to.pitch;
    union list before;
    list_term_add(to.products, cells, heads, false);
    if (to.terms > 2) {
        list_sums_add(second, to.pitch, to.terms - 1, cells, heads, 1);
        list_sums_add(second, to.pitch, to.terms - 1, cells, tails, 1);
        return;
    }
    for (size_t i = 0; i < LIST_LENGTH / LANES; i++)
        tails->vectors[i] = doubles_abs(term_add(&heads->vectors[i], tails->vectors[i]));
    list_add(second, cells, heads->values, before.values);
    for (size_t i = 0; i < LIST_LENGTH / LANES; i++) {
        doubles term = before.vectors[i], sizes = tails->vectors[i] + doubles_abs(term_add(&term, heads->vectors[i]));
        tails->vectors[i] = doubles_keep(sizes, doubles_are_numbers(sizes));
    }
    list_add_plainly(radius, cells, tails->values);
}

/* The addends of LIST_LENGTH lines. An element that is skipped has 1 in `skipped`, or minus its weight, and 0
 * elsewhere. */
struct lists {
    union list cells, numbers, heads, tails, skipped;
};

/* Adds the unusual elements by themselves, and lists 0 for them. Says whether any element was skipped. */
INLINE bool lists_fill(struct adding to, const struct lines *lines, size_t first, uint64_t spare, struct lists *lists)
{
    const bool is_weighted = to.addends == ADDS_WEIGHTED;
    bool has_skipped = false;
    for (size_t i = 0, line = first; i < LIST_LENGTH / LANES; i++, line += LANES) {
        __builtin_prefetch(lines->data + line * size_of(to) + LIST_AHEAD_BYTES);
        doubles values = doubles_load(lines->data + line * size_of(to), to.dtype);
        doubles factors = is_weighted ? (doubles)words_load(lines->weights + line) : values;
        words cells = words_load(lines->cells + line),
              weighable = is_weighted ? are_usual_factors(factors) : ~(words){0};
        words usual = are_usual(to, values) & weighable;
        if (__builtin_expect(has_skipped || words_any(~usual), 0)) {
            words skipped = to.scatter->finisher.skip_nan ? ~doubles_are_numbers(values) & weighable : (words){0};
            if (!has_skipped && (has_skipped = words_any(skipped)))
                memset(&lists->skipped, 0, sizeof lists->skipped);
            lists->skipped.vectors[i] = doubles_keep(is_weighted ? -factors : (doubles){0} + 1, skipped);
            for (size_t lane = 0; words_any(~(usual | skipped)) && lane < LANES; lane++)
                if (!(usual | skipped)[lane])
                    add_line(to, lines, line + lane, 1);
            values = doubles_keep(values, usual);
            factors = doubles_keep(factors, usual);
        }
        cells = words_select(words_greater((words){0}, cells), (words){0} + spare, cells);
        lists->cells.vectors[i] = (doubles)(cells + (words){LANE_NUMBERS} * to.copy_step);
        if (!is_weighted)
            lists->numbers.vectors[i] = values;
        if (to.addends != ADDS_NUMBERS)
            lists->heads.vectors[i] = values * factors;
        if (has_long_products(to))
            lists->tails.vectors[i] = doubles_plus_product(-(values * factors), values, factors);
    }
    return has_skipped;
}

INLINE void add_list(struct adding to, const struct lines *lines, size_t first, uint64_t spare)
{
    const struct planes *planes = &to.scatter->planes;
    struct lists lists;
    const uint64_t *cells = lists.cells.indices;
    bool has_skipped = lists_fill(to, lines, first, spare, &lists);
    for (size_t i = 0; to.pitch > LIST_MOST_CACHED_CELLS && i < LIST_LENGTH; i++)
        fetch_cells(to, cells[i]);
    if (has_skipped && planes->tally_counts == TALLY_NANS)
        list_add_plainly(to.linear + planes->tally * to.pitch, cells, lists.skipped.values);
    if (to.has_linear && to.addends != ADDS_WEIGHTED)
        list_sums_add(to.linear, to.pitch, to.terms, cells, &lists.numbers, linear_depth(to) - 1);
    else if (to.has_linear && has_skipped)
        list_sums_add(to.linear, to.pitch, to.terms, cells, &lists.skipped, 1);
    if (has_long_products(to))
        list_long_products_add(to, cells, &lists.heads, &lists.tails);
    else if (to.addends == ADDS_SQUARES)
        list_sums_add(to.products, to.pitch, to.terms, cells, &lists.heads, 1);
}

#endif
