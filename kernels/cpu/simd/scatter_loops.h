/* The loops that add f32 and f64 elements to a scatter's table, and round it, for each instruction set. */
#ifndef RCS_KERNELS_CPU_SIMD_SCATTER_LOOPS_H
#define RCS_KERNELS_CPU_SIMD_SCATTER_LOOPS_H

#include "kernels/cpu/simd/scatter_lines.h"
#include "kernels/scatter/finish.h"

enum { MOST_SPLIT = 1024 };

struct outside {
    bool has_any;
    bool has_greater;
};

/*
 * Labels that are left out often come at random, so a branch on them would be slow. They go to a spare cell after the
 * table's own, which nothing reads.
 */
static inline uint64_t spare_cell(const struct scatter *scatter, const struct table *table)
{
    return round_up(table->rows.count * scatter->groups, TABLE_UNIT);
}

struct scatter_loops {
    /* Reads integers, and gives (integer - range.first) * step for those in the range, else NO_CELL. */
    struct outside (*bound)(const struct vector *integers, uint64_t first, size_t count, struct range range,
                            uint64_t step, int64_t *cells);
    void (*add)(const struct scatter *scatter, const struct table *table, const struct lines *lines);
    /*
     * Sums adjacent elements in runs that stop before `ends`, and their squares unless `squares` is NULL. The sums are
     * true if that raises no flag.
     */
    void (*sum_runs)(const struct lines *lines, const uint16_t *ends, size_t runs, double *sums, double *squares);
    /*
     * Cuts adjacent elements at one binary place into heads and tails, exactly. With `squares` it cuts the squares of
     * f32 elements. Up to MOST_SPLIT heads add up without rounding, and mostly so do their tails. An element that is
     * not finite makes all heads NaN.
     */
    void (*split)(const struct lines *lines, bool squares, double *heads, double *tails);
    /* Adds the cells of a table of the same shape. */
    void (*merge)(const struct scatter *scatter, const struct table *table, const double *other, struct range cells);
    /* Writes the cells' results, and opens the others. Returns the first place that overflows, or UINT64_MAX. */
    uint64_t (*round)(const struct scatter *scatter, const struct table *table, struct range cells,
                      unsigned char *results);
};

extern const struct scatter_loops scatter_loops_portable;
#ifdef __x86_64__
extern const struct scatter_loops scatter_loops_avx2;
extern const struct scatter_loops scatter_loops_avx512;
#endif

#endif
