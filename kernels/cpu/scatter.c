/*
 * Labels and indices become cells a chunk at a time, which all rows then share. Numbers go through the vector loops,
 * as f32 or f64. Keys, positions and the exact pass take one element at a time.
 */
#include "kernels/cpu/scatter.h"

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/simd/flags.h"

#include <stdlib.h>

enum {
    /* Neighbours that go to one cell would wait for each other, so a long run is spread over this many first. */
    RUN_CELLS = 16,
    LEAST_SPREAD_RUN = 96,
    LEAST_MEAN_RUN = 6,
    PLAIN_PAUSE = 15,
    /* Rows that are far apart are read so many at once. More would push each other out of the cache. */
    GATHERED_ROWS = 8,
};

struct chunk {
    const struct scatter *scatter;
    const struct table *table;
    enum sweep sweep;
    bool is_slow;
    const struct scatter_loops *loops;
    const struct simd *simd;
    struct scatter_scratch *scratch;
    struct range range;
    uint64_t major; /* that of an entry at or before the range */
};

const struct scatter_loops *cpu_scatter_loops(void)
{
#ifdef __x86_64__
    if (cpu_simd() && cpu_simd() != &simd_portable)
        return cpu_simd() == &simd_avx512 ? &scatter_loops_avx512 : &scatter_loops_avx2;
#endif
    return &scatter_loops_portable;
}

static void take_slowly(const struct chunk *chunk, const struct lines *lines, int64_t step, uint64_t first_column)
{
    const unsigned size = chunk->scatter->elements.size;
    for (size_t line = 0; line < lines->count; line++) {
        const unsigned char *at = lines->data + (int64_t)line * lines->pitch;
        for (size_t i = 0; lines->cells[line] >= 0 && i < lines->width; i++)
            table_take(chunk->scatter, chunk->table, chunk->sweep, lines->first_cell + (uint64_t)lines->cells[line] + i,
                       element_load(at + (int64_t)i * step, size), first_column + line);
    }
}

static void widen_by_rows(const struct chunk *chunk, const struct lines *lines, int64_t step)
{
    const struct vector *elements = &chunk->scatter->elements;
    const size_t count = lines->count, width = lines->width;
    double *tile = chunk->scratch->tile, *row = chunk->scratch->sums;
    for (size_t i = 0; i < width; i++) {
        chunk->simd->widen(elements->dtype, lines->data + (int64_t)i * step, lines->pitch / (int64_t)elements->size,
                           count, (uint64_t *)row);
#pragma GCC unroll 8
        for (size_t line = 0; line < count; line++)
            tile[line * width + i] = row[line];
    }
}

/* Points `lines` at their doubles in the tile. False if one is an integer that a double may not hold. */
static bool widen_lines(const struct chunk *chunk, struct lines *lines, int64_t step)
{
    const struct vector *elements = &chunk->scatter->elements;
    const int64_t size = elements->size, width = (int64_t)lines->width;
    double *tile = chunk->scratch->tile;
    if (width == 1 || lines->pitch == width * step)
        chunk->simd->widen(elements->dtype, lines->data, (width == 1 ? lines->pitch : step) / size,
                           lines->width * lines->count, (uint64_t *)tile);
    else if (llabs(lines->pitch) < llabs(step))
        widen_by_rows(chunk, lines, step);
    else
        for (size_t line = 0; line < lines->count; line++)
            chunk->simd->widen(elements->dtype, lines->data + (int64_t)line * lines->pitch, step / size, lines->width,
                               (uint64_t *)tile + line * lines->width);
    bool may_round = size == 8 && elements->dtype != DTYPE_F64 && !chunk->scatter->is_margin;
    for (size_t i = 0; may_round && i < lines->count * lines->width; i++)
        if (fabs(tile[i]) >= 0x1p53)
            return false;
    lines->data = (const unsigned char *)tile;
    lines->dtype = DTYPE_F64;
    lines->pitch = width * (int64_t)sizeof *tile;
    return true;
}

static void sum_runs_of_doubles(const struct chunk *chunk, const double *values, double *sums)
{
    const struct lines lines = {(const unsigned char *)values, DTYPE_F64};
    chunk->loops->sum_runs(&lines, chunk->scratch->run_ends, chunk->scratch->runs, sums, NULL);
}

/*
 * Says whether the sums are true. With `splits`, the squares are split, or the elements if no squares are wanted. The
 * sums of their heads then take their place, and `tail_sums` has the rest.
 */
static bool sum_runs_plainly(const struct chunk *chunk, const struct lines *lines, bool splits)
{
    const bool has_products = chunk->scatter->planes.has_products;
    struct scatter_scratch *scratch = chunk->scratch;
    double *largest = has_products ? scratch->squares : scratch->sums;
    if (splits) {
        chunk->loops->split(lines, has_products, scratch->heads, scratch->tails);
        flag_clear(FLAG_INEXACT);
        if (has_products)
            chunk->loops->sum_runs(lines, scratch->run_ends, scratch->runs, scratch->sums, NULL);
        sum_runs_of_doubles(chunk, scratch->heads, largest);
        sum_runs_of_doubles(chunk, scratch->tails, scratch->tail_sums);
    } else {
        flag_clear(FLAG_INEXACT);
        chunk->loops->sum_runs(lines, scratch->run_ends, scratch->runs, scratch->sums,
                               has_products ? scratch->squares : NULL);
    }
    bool are_true = !flag_is_raised(FLAG_INEXACT);
    for (size_t run = 0; run < scratch->runs; run++)
        are_true &= fabs(largest[run]) + (splits ? fabs(scratch->tail_sums[run]) : 0) < LARGEST_ADDEND;
    return are_true;
}

/*
 * Most runs of f32, and of whole numbers, add up in plain doubles without rounding. Most of f64, and of the squares of
 * f32, do so once they are split.
 */
static bool add_runs_plainly(const struct chunk *chunk, const struct lines *lines, bool splits)
{
    const struct planes planes = chunk->scatter->planes;
    const struct table table = *chunk->table;
    struct scatter_scratch *scratch = chunk->scratch;
    unsigned *pause = &scratch->pauses[splits];
    bool can_split = planes.has_products ? lines->dtype == DTYPE_F32 : planes.has_linear;
    if (!cpu_simd() || (splits && !can_split) || (*pause > 0 && (*pause)--))
        return false;
    if (!sum_runs_plainly(chunk, lines, splits)) {
        *pause = PLAIN_PAUSE;
        return false;
    }
    for (size_t run = 0; run < scratch->runs; run++) {
        if (scratch->run_cells[run] < 0)
            continue;
        uint64_t cell = lines->first_cell + (uint64_t)scratch->run_cells[run];
        if (planes.has_linear)
            sum_add(table_at(&table, 0, cell), table.pitch, planes.terms, scratch->sums[run]);
        if (planes.has_products)
            sum_add(table_at(&table, planes.products, cell), table.pitch, planes.terms, scratch->squares[run]);
        if (splits)
            sum_add(table_at(&table, planes.has_products ? planes.products : 0, cell), table.pitch, planes.terms,
                    scratch->tail_sums[run]);
    }
    return true;
}

/* Takes the whole lines of RUN_CELLS that `run` starts with, and leaves it the rest. */
static void add_spread(const struct chunk *chunk, struct lines *run, uint64_t cell)
{
    static const int64_t first_cells[SCATTER_CHUNK / RUN_CELLS];
    const struct planes *planes = &chunk->scatter->planes;
    double spread[2 * (EXPANSION_TERMS + 1) + 1][RUN_CELLS];
    memset(spread, 0, planes->count * sizeof *spread);
    struct lines lines = {run->data,  run->dtype, run->count / RUN_CELLS, RUN_CELLS, RUN_CELLS * run->pitch,
                          first_cells};
    chunk->loops->add(chunk->scatter, &(struct table){*spread, RUN_CELLS}, &lines);
    for (unsigned plane = 0; plane < planes->count; plane++)
        for (size_t i = 0; i < RUN_CELLS; i++)
            if (spread[plane][i] != 0)
                sum_add(table_at(chunk->table, plane, cell), chunk->table->pitch, terms_from(planes, plane),
                        spread[plane][i]);
    run->data += (int64_t)lines.count * lines.pitch;
    run->count %= RUN_CELLS;
}

static void add_runs(const struct chunk *chunk, const struct lines *lines)
{
    struct scatter_scratch *scratch = chunk->scratch;
    if (add_runs_plainly(chunk, lines, false) || add_runs_plainly(chunk, lines, true))
        return;
    struct lines rest = *lines;
    for (size_t run = 0, first = 0, done = 0; run < scratch->runs; first = scratch->run_ends[run++]) {
        size_t end = scratch->run_ends[run];
        struct lines spread = {lines->data + (int64_t)first * lines->pitch, lines->dtype, end - first, 1, lines->pitch};
        if (spread.count >= LEAST_SPREAD_RUN && scratch->run_cells[run] >= 0)
            add_spread(chunk, &spread, lines->first_cell + (uint64_t)scratch->run_cells[run]);
        for (size_t i = end - spread.count; i < end; i++)
            scratch->cells[i] = scratch->run_cells[run];
        /* Short runs wait for the next gap, and go together. */
        if (spread.count < end - first) {
            rest.count = first - done;
            chunk->loops->add(chunk->scatter, chunk->table, &rest);
            done = end - spread.count;
            rest.data = spread.data;
            rest.cells = scratch->cells + done;
        }
        rest.count = end - done;
    }
    chunk->loops->add(chunk->scatter, chunk->table, &rest);
}

/* `step` is from one element of a line to the next, in bytes. False, having done nothing, if only the slow way will do.
 */
static bool add_lines(const struct chunk *chunk, struct lines lines, int64_t step)
{
    const int64_t size = chunk->scatter->elements.size;
    bool has_runs = chunk->scratch->runs > 0;
    bool is_adjacent = has_runs ? lines.pitch == size : lines.width == 1 || step == size;
    if (chunk->is_slow
        || ((!is_adjacent || (lines.dtype != DTYPE_F32 && lines.dtype != DTYPE_F64))
            && !widen_lines(chunk, &lines, step)))
        return false;
    if (has_runs)
        add_runs(chunk, &lines);
    else
        chunk->loops->add(chunk->scatter, chunk->table, &lines);
    return true;
}

static void read_labels(const struct chunk *chunk)
{
    const struct scatter *scatter = chunk->scatter;
    int64_t *cells = chunk->scratch->cells;
    if (!scatter->has_labels)
        memset(cells, 0, chunk->range.count * sizeof *cells);
    else if (chunk->loops
                 ->bound(&scatter->labels, chunk->range.first, chunk->range.count, (struct range){0, scatter->groups},
                         chunk->table->group_step, cells)
                 .has_greater)
        for (size_t i = 0; i < chunk->range.count; i++)
            cells[i] = cells[i] >= 0 ? cells[i] : column_cell(scatter, chunk->table, chunk->range.first + i);
}

static void read_weights(const struct chunk *chunk)
{
    const struct vector *weights = &chunk->scatter->weights;
    if (weights->axes.count == 1)
        chunk->simd->widen(weights->dtype, vector_address(weights, chunk->range.first), weights->axes.each[0].stride,
                           chunk->range.count, (uint64_t *)chunk->scratch->weights);
    else
        for (size_t i = 0; i < chunk->range.count; i++)
            chunk->scratch->weights[i] = scatter_weight(chunk->scatter, chunk->range.first + i);
}

/* It gives up as soon as they look short. */
static size_t find_runs(struct scatter_scratch *scratch, size_t count)
{
    size_t runs = 0;
    for (size_t i = 1; i <= count; i++) {
        if (i < count && scratch->cells[i] == scratch->cells[i - 1])
            continue;
        if (runs > 2 + i / (2 * (size_t)LEAST_MEAN_RUN))
            return 0;
        scratch->run_cells[runs] = scratch->cells[i - 1];
        scratch->run_ends[runs++] = (uint16_t)i;
    }
    return runs;
}

static void count_columns(const struct chunk *chunk)
{
    const struct scatter_scratch *scratch = chunk->scratch;
    double *sizes = chunk->table->planes;
    const uint64_t spare = spare_cell(chunk->scatter, chunk->table);
    for (size_t run = 0, first = 0; run < scratch->runs; first = scratch->run_ends[run++])
        if (scratch->run_cells[run] >= 0)
            sizes[scratch->run_cells[run]] += (double)(scratch->run_ends[run] - first);
    const size_t count = scratch->runs == 0 ? chunk->range.count : 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        sizes[u64_min((uint64_t)scratch->cells[i], spare)]++;
}

/* The `width` rows from `row` on are evenly spaced. */
static void take_rows(const struct chunk *chunk, uint64_t row, size_t width)
{
    const struct scatter *scatter = chunk->scatter;
    const struct vector *elements = &scatter->elements;
    const int64_t size = elements->size, step = width > 1 ? scatter->row_axes.each[0].stride * size : size;
    for (size_t done = 0, most = SCATTER_TILE / width; done < chunk->range.count; done += most) {
        struct lines lines = {
            .data = scatter_row(scatter, row) + axes_offset(&elements->axes, chunk->range.first + done) * size,
            .dtype = elements->dtype,
            .width = width,
            .pitch = elements->axes.each[0].stride * size,
            .cells = chunk->scratch->cells + done,
            .first_cell = (row - chunk->table->rows.first) * chunk->table->row_step,
            .weights = chunk->scratch->weights + done,
        };
        if (step == size && (lines.dtype == DTYPE_F32 || lines.dtype == DTYPE_F64))
            most = SCATTER_CHUNK;
        lines.count = u64_min(most, chunk->range.count - done);
        if (!add_lines(chunk, lines, step))
            take_slowly(chunk, &lines, step, chunk->range.first + done);
    }
}

static void take_columns(const struct chunk *chunk)
{
    const struct scatter *scatter = chunk->scatter;
    const struct range rows = chunk->table->rows;
    struct scatter_scratch *scratch = chunk->scratch;
    read_labels(chunk);
    if (scatter->finisher.is_weighted)
        read_weights(chunk);
    scratch->runs = scatter->lies_across || scatter->finisher.is_weighted ? 0 : find_runs(scratch, chunk->range.count);
    if (scatter->is_all_ones) {
        count_columns(chunk);
        return;
    }
    uint64_t length = scatter->is_across && scratch->runs == 0 ? scatter->row_axes.each[0].length : 1;
    for (uint64_t row = rows.first, end = rows.first + rows.count, width = 0; row < end; row += width) {
        width = u64_clamp(u64_min(end - row, length - row % length), 1,
                          scatter->lies_across ? SCATTER_TILE : GATHERED_ROWS);
        take_rows(chunk, row, width);
    }
}

/* Moves on to the row or column that has `entry`, and returns where that ends within the chunk. */
static uint64_t enter_major(struct chunk *chunk, uint64_t entry)
{
    const struct scatter *scatter = chunk->scatter;
    uint64_t end = chunk->range.first + chunk->range.count;
    if (!scatter->major.is_read)
        return end;
    chunk->major = scatter_major_of(scatter, entry, chunk->major);
    return u64_clamp(scatter_first_entry(scatter, chunk->major + 1), entry + 1, end);
}

/* Each row or column is a run. */
static void locate_by_majors(struct chunk *chunk)
{
    const struct scatter *scatter = chunk->scatter;
    const struct range range = chunk->range, rows = chunk->table->rows;
    struct scatter_scratch *scratch = chunk->scratch;
    size_t runs = 0;
    for (uint64_t entry = range.first, end = range.first + range.count; entry < end; runs++) {
        /* Unless the next one is empty, there is nothing to search for. */
        bool has_next = runs > 0 && chunk->major + 1 < scatter->major.window.count;
        uint64_t next_end = has_next ? scatter_first_entry(scatter, chunk->major + 2) : 0;
        chunk->major += next_end > entry;
        entry = next_end > entry ? u64_min(next_end, end) : enter_major(chunk, entry);
        uint64_t row = chunk->major * scatter->major.row_step - rows.first;
        scratch->run_cells[runs] = row < rows.count ? (int64_t)row : NO_CELL;
        scratch->run_ends[runs] = (uint16_t)(entry - range.first);
    }
    scratch->runs = runs;
}

/* The indices are the rows. False if one of them needs a closer look. */
static bool locate_by_indices(struct chunk *chunk)
{
    const struct scatter *scatter = chunk->scatter;
    const struct range range = chunk->range;
    int64_t *cells = chunk->scratch->cells;
    if (chunk->loops->bound(&scatter->indices, range.first, range.count, scatter->minor.window, 1, cells).has_any)
        return false;
    for (size_t i = 0; scatter->major.is_read && i < range.count;) {
        size_t end = enter_major(chunk, range.first + i) - range.first;
        int64_t first_cell = column_cell(scatter, chunk->table, chunk->major);
        double weight = scatter_weight(scatter, chunk->major);
        for (; i < end; i++) {
            cells[i] = first_cell >= 0 ? cells[i] + first_cell : NO_CELL;
            chunk->scratch->weights[i] = weight;
        }
    }
    return true;
}

/* With `takes`, it also takes each slowly. */
static void locate_each(struct chunk *chunk, const struct lines *lines, bool takes)
{
    const struct scatter *scatter = chunk->scatter;
    for (size_t i = 0; i < chunk->range.count;) {
        for (size_t end = enter_major(chunk, chunk->range.first + i) - chunk->range.first; i < end; i++) {
            uint64_t entry = chunk->range.first + i, column;
            int64_t index = scatter->minor.is_read ? vector_integer(&scatter->indices, entry) : 0;
            int64_t cell = chunk->scratch->cells[i] =
                entry_cell(scatter, chunk->table, entry, chunk->major, index, &column);
            if (cell >= 0 && takes)
                table_take(scatter, chunk->table, chunk->sweep, (uint64_t)cell,
                           element_load(lines->data + (int64_t)i * lines->pitch, scatter->elements.size), column);
            else if (cell >= 0)
                chunk->scratch->weights[i] = scatter_weight(scatter, column);
        }
    }
}

static void take_entries(struct chunk *chunk)
{
    const struct scatter *scatter = chunk->scatter;
    const struct vector *data = &scatter->elements;
    const struct lines lines = {vector_address(data, chunk->range.first),
                                data->dtype,
                                chunk->range.count,
                                1,
                                data->axes.each[0].stride * (int64_t)data->size,
                                chunk->scratch->cells,
                                0,
                                chunk->scratch->weights};
    const uint64_t first_major = chunk->major;
    chunk->scratch->runs = 0;
    if (!chunk->is_slow && !scatter->minor.is_read)
        locate_by_majors(chunk);
    else if (!chunk->is_slow && (!scatter->is_across || !locate_by_indices(chunk)))
        locate_each(chunk, &lines, false);
    if (add_lines(chunk, lines, data->size))
        return;
    chunk->major = first_major;
    locate_each(chunk, &lines, true);
}

void cpu_scatter(const struct scatter *scatter, const struct table *table, enum sweep sweep, struct range range,
                 struct scatter_scratch *scratch)
{
    struct chunk chunk = {scatter,
                          table,
                          sweep,
                          sweep != SWEEP_ADD || !scatter_adds_numbers(scatter),
                          cpu_scatter_loops(),
                          cpu_simd() ? cpu_simd() : &simd_portable,
                          scratch,
                          {range.first, 0},
                          table->rows.first};
    uint64_t end = range.first + range.count,
             length = scatter->elements.axes.count > 1 ? scatter->elements.axes.each[0].length : UINT64_MAX;
    scratch->pauses[0] = scratch->pauses[1] = 0;
    for (; chunk.range.first < end; chunk.range.first += chunk.range.count) {
        chunk.range.count =
            u64_min(u64_min(end - chunk.range.first, length - chunk.range.first % length), SCATTER_CHUNK);
        if (scatter->is_sparse)
            take_entries(&chunk);
        else
            take_columns(&chunk);
    }
}
