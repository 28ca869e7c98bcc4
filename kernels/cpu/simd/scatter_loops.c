#include "kernels/cpu/simd/scatter_loops.h"

#include "kernels/cpu/simd/round_cells.h"
#include "kernels/cpu/simd/scatter_lists.h"

enum {
    /* A line's cells and elements are fetched so many lines ahead, if the table is large. */
    AHEAD = 24,
    MOST_CACHED_CELLS = 1 << 12,
};

#define READ_INTEGERS(type)                                                                                            \
    for (size_t i = 0; i < count; i++)                                                                                 \
    to[i] = (int64_t)((uint64_t)((const type *)integers->data)[first + i] - least)

/* The caller's integers are not read again after this. */
static __attribute__((noinline)) void copy_integers(const struct vector *restrict integers, uint64_t first,
                                                    size_t count, uint64_t least, int64_t *restrict to)
{
    if (integers->is_packed && integers->dtype == DTYPE_I8)
        READ_INTEGERS(int8_t);
    else if (integers->is_packed && integers->dtype == DTYPE_I16)
        READ_INTEGERS(int16_t);
    else if (integers->is_packed && integers->dtype == DTYPE_I32)
        READ_INTEGERS(int32_t);
    else if (integers->is_packed && integers->dtype == DTYPE_I64)
        READ_INTEGERS(int64_t);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (int64_t)((uint64_t)vector_integer(integers, first + i) - least);
}

static struct outside bound(const struct vector *integers, uint64_t first, size_t count, struct range range,
                            uint64_t step, int64_t *cells)
{
    uint64_t lesser = 0, greater = 0;
    copy_integers(integers, first, count, range.first, cells);
    /* They are read in bursts, between which the processor's own fetching would stop. */
    for (size_t byte = 0; integers->is_packed && byte < count * integers->size; byte += CACHE_LINE)
        __builtin_prefetch(integers->data + (first + count) * integers->size + byte);
    for (size_t i = 0; i < count; i++) {
        lesser |= (uint64_t)cells[i];
        greater |= ~(uint64_t)cells[i] & (range.count - 1 - (uint64_t)cells[i]);
    }
    struct outside outside = {(lesser | greater) >> 63 != 0, greater >> 63 != 0};
    for (size_t i = 0; (outside.has_any || step != 1) && i < count; i++)
        cells[i] = (int64_t)((uint64_t)cells[i] * step | -(uint64_t)((uint64_t)cells[i] >= range.count));
    return outside;
}

INLINE void add_lines_as(struct adding to, struct lines lines)
{
    const uint64_t spare = spare_cell(to.scatter, to.table) - lines.first_cell;
    const bool fetches = to.pitch > MOST_CACHED_CELLS;
    size_t line = 0;
    for (; lines.width == 1 && lines.pitch == size_of(to) && line + LIST_LENGTH <= lines.count; line += LIST_LENGTH)
        add_list(to, &lines, line, spare);
    for (; line < lines.count; line++) {
        if (fetches)
            fetch_line(to, &lines, line + AHEAD, spare);
        add_line(to, &lines, line, lines.width);
    }
}

INLINE void add_as(const struct scatter *scatter, const struct table *table, const struct lines *lines,
                   enum dtype dtype, enum addends addends)
{
    const struct planes *planes = &scatter->planes;
    const struct adding to = {scatter,
                              table,
                              table_at(table, 0, lines->first_cell),
                              table_at(table, planes->products, lines->first_cell),
                              table->pitch,
                              table->copy_step,
                              planes->terms,
                              planes->has_linear,
                              dtype,
                              addends};
    add_lines_as(to, *lines);
}

INLINE void add_type(const struct scatter *scatter, const struct table *table, const struct lines *lines,
                     enum dtype dtype)
{
    if (!scatter->planes.has_products)
        add_as(scatter, table, lines, dtype, ADDS_NUMBERS);
    else if (!scatter->finisher.is_weighted)
        add_as(scatter, table, lines, dtype, ADDS_SQUARES);
    else
        add_as(scatter, table, lines, dtype, ADDS_WEIGHTED);
}

static void add(const struct scatter *scatter, const struct table *table, const struct lines *lines)
{
    lines->dtype == DTYPE_F32 ? add_type(scatter, table, lines, DTYPE_F32) : add_type(scatter, table, lines, DTYPE_F64);
}

INLINE double lanes_sum(doubles values)
{
    double sum = values[0];
    UNROLLED
    for (int i = 1; i < LANES; i++)
        sum += values[i];
    return sum;
}

INLINE void sum_runs_as(enum dtype dtype, const unsigned char *data, const uint16_t *ends, size_t runs, double *sums,
                        double *squares)
{
    const size_t size = dtype_size(dtype), pair = 2 * (size_t)LANES;
    for (size_t run = 0, i = 0; run < runs; run++) {
        doubles sum[2] = {{0}}, square[2] = {{0}};
        for (; i + pair <= ends[run]; i += pair) {
            UNROLLED
            for (size_t half = 0; half < 2; half++) {
                doubles values = doubles_load(data + (i + half * LANES) * size, dtype);
                sum[half] += values;
                square[half] += squares ? values * values : (doubles){0};
            }
        }
        double rest = 0, square_rest = 0;
        for (; i < ends[run]; i++) {
            double value = float_value(element_load(data + i * size, size), dtype);
            rest += value;
            square_rest += squares ? value * value : 0;
        }
        sums[run] = lanes_sum(sum[0] + sum[1]) + rest;
        if (squares)
            squares[run] = lanes_sum(square[0] + square[1]) + square_rest;
    }
}

static void sum_runs(const struct lines *lines, const uint16_t *ends, size_t runs, double *sums, double *squares)
{
    if (lines->dtype == DTYPE_F32)
        squares ? sum_runs_as(DTYPE_F32, lines->data, ends, runs, sums, squares)
                : sum_runs_as(DTYPE_F32, lines->data, ends, runs, sums, NULL);
    else
        squares ? sum_runs_as(DTYPE_F64, lines->data, ends, runs, sums, squares)
                : sum_runs_as(DTYPE_F64, lines->data, ends, runs, sums, NULL);
}

static void split(const struct lines *lines, bool squares, double *restrict heads, double *restrict tails)
{
    const size_t count = lines->count;
    const unsigned char *data = lines->data;
    if (lines->dtype == DTYPE_F64)
        memcpy(tails, data, count * sizeof *tails);
    for (size_t i = 0, end = lines->dtype == DTYPE_F32 ? count : 0; i < end; i++) {
        float value;
        memcpy(&value, data + i * sizeof value, sizeof value);
        tails[i] = value * (squares ? (double)value : 1);
    }
    int64_t top = 0;
    for (size_t i = 0; i < count; i++)
        top = (int64_t)f64_bits(fabs(tails[i])) > top ? (int64_t)f64_bits(fabs(tails[i])) : top;
    const double shift = 4.0 * MOST_SPLIT * f64_from_bits((uint64_t)top);
    for (size_t i = 0; i < count; i++) {
        heads[i] = (tails[i] + shift) - shift;
        tails[i] -= heads[i];
    }
}

static void merge(const struct scatter *scatter, const struct table *table, const double *other, struct range cells)
{
    const struct planes planes = scatter->planes;
    for (unsigned plane = 0; plane < planes.count; plane++) {
        double *to = table_at(table, plane, cells.first);
        const double *from = other + (to - table->planes);
        unsigned terms = terms_from(&planes, plane);
        /* The pitch leaves room for a whole vector at the end. */
        for (uint64_t i = 0; i < cells.count; i += LANES) {
            words values = words_load(from + i);
            if (plane >= planes.key)
                words_store(to + i, lanes_max(words_load(to + i), values, 8));
            else if (words_any(values))
                sums_add(to + i, table->pitch, terms, (doubles)values, terms > 0, REACH_ALL);
        }
    }
}

/* Returns the place if it overflows, and else UINT64_MAX. */
static uint64_t round_cell(const struct scatter *scatter, const struct table *table, struct cell cell, uint64_t *bits)
{
    *bits = 0;
    enum verdict verdict = cell_round(scatter, table, cell, bits);
    if (verdict == VERDICT_OPEN)
        table_open(scatter, table, cell.index);
    return verdict == VERDICT_OVERFLOW ? cell.place : UINT64_MAX;
}

static uint64_t round_cells(const struct scatter *restrict scatter, const struct table *restrict table,
                            struct range cells, unsigned char *restrict results)
{
    const bool rounds_in_vectors = scatter->finisher.kind == PARTIAL_FLOAT || scatter->finisher.is_centred;
    const unsigned size = scatter->finisher.result_size;
    uint64_t overflow = UINT64_MAX, groups[CELL_RUN], places[CELL_RUN];
    struct cell_run run;
    for (; cells.count > 0; cells.first += run.count, cells.count -= run.count) {
        run.first = cells.first;
        run.count = u64_min(cells.count, CELL_RUN);
        for (size_t i = 0; i < run.count;) {
            struct cell cell, step;
            size_t end = i + table_stretch(scatter, table, (struct range){run.first + i, run.count - i}, &cell, &step);
            __builtin_prefetch(results + cell.place * size, 1);
            for (; i < end; i++, cell.group += step.group, cell.place += step.place)
                groups[i] = cell.group, places[i] = cell.place;
        }
        for (size_t i = 0; rounds_in_vectors && i < run.count; i++)
            run.counts[i] = (double)(int64_t)cell_count(scatter, table, (struct cell){run.first + i, groups[i]});
        if (rounds_in_vectors)
            SIMD_NAME(round_cell_run)(scatter, table, &run);
        for (size_t i = 0; i < run.count; i++) {
            if (__builtin_expect(!rounds_in_vectors || !run.are_settled[i], 0))
                overflow = u64_min(
                    overflow,
                    round_cell(scatter, table, (struct cell){run.first + i, groups[i], places[i]}, &run.bits[i]));
            result_store(results, places[i], size, run.bits[i]);
        }
    }
    return overflow;
}

const struct scatter_loops SIMD_NAME(scatter_loops) = {bound, add, sum_runs, split, merge, round_cells};
