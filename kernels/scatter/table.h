/*
 * The table of a scatter, and how an element enters it. On a GPU all threads share one, so each step there is atomic.
 *
 * An atomic addition returns what was there before, from which its rounding error follows exactly. That error is added
 * to the next term, and what the last term loses to a radius. So whatever the order of the additions, the terms add up
 * to the true sum within the radius, and the rounded result is the same. Most additions have no error, and touch only
 * the first plane.
 *
 * No finite number is added that could make a sum overflow: it sets the radius to infinity. So a first term that is
 * not finite comes from the elements, and the terms after it mean nothing. A radius is never NaN.
 */
#ifndef RCS_KERNELS_SCATTER_TABLE_H
#define RCS_KERNELS_SCATTER_TABLE_H

#include "kernels/scatter/scatter.h"

/* What the threads of a job count together. It starts as zeros. */
struct counters {
    uint64_t flaw;     /* a flaw_code() */
    uint64_t overflow; /* the complement of the first place whose sum does not fit, on a GPU */
    uint64_t open;
    uint64_t bitmap_words;
    bool should_partition; /* on a GPU, from a sample of the labels */
};

/* It has the cells of some rows, with all of their groups, and starts as zeros. */
struct table {
    double *planes;
    uint64_t pitch; /* from one plane to the next */
    struct range rows;
    uint64_t row_step;
    uint64_t group_step;
    struct counters *counters;
    uint64_t copy_step; /* on the host: if not 0, each lane of a vector has planes of its own, so far apart */

    const double *margin; /* its planes */
    uint64_t margin_pitch;

    uint64_t *bitmaps; /* for a sparse matrix's positions: the columns that have entries */
    uint64_t bitmap_room;

    bool *are_written; /* on a GPU, if the plan writes results as it adds */

    /* The exact pass takes `batch` of the open cells, in their order of opening, with a total for each. */
    struct range batch;
    struct wide *totals;
    struct wide *margin_totals; /* for a sparse matrix's weighted mean: one for each group */
};

#define NO_CELL INT64_C(-1)

/* The passes over the elements. */
enum sweep { SWEEP_ADD, SWEEP_POSITIONS, SWEEP_EXACT };

enum { TABLE_UNIT = 32 };

/* With a power of two, the planes of a cell would share a set of the cache. */
ANYWHERE uint64_t table_pitch(uint64_t cells)
{
    return round_up(cells, TABLE_UNIT) + TABLE_UNIT;
}

ANYWHERE void table_set_rows(const struct scatter *scatter, struct table *table, struct range rows)
{
    table->rows = rows;
    table->row_step = scatter->is_across ? 1 : scatter->groups;
    table->group_step = scatter->is_across ? rows.count : 1;
}

ANYWHERE double *table_at(const struct table *table, unsigned plane, uint64_t cell)
{
    return table->planes + plane * table->pitch + cell;
}

ANYWHERE uint64_t *table_word(const struct table *table, unsigned plane, uint64_t cell)
{
    return (uint64_t *)table_at(table, plane, cell);
}

/* These return what was there. On the host, each thread has its own table. */
ANYWHERE double shared_add(double *at, double value)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(at, value);
#else
    double before = *at;
    *at = before + value;
    return before;
#endif
}

ANYWHERE void shared_add_word(int64_t *at, int64_t value)
{
#ifdef __CUDA_ARCH__
    atomicAdd((unsigned long long *)at, value);
#else
    *at += value;
#endif
}

ANYWHERE void shared_raise(uint64_t *at, uint64_t value)
{
    if (value > *(volatile uint64_t *)at)
#ifdef __CUDA_ARCH__
        atomicMax((unsigned long long *)at, value);
#else
        *at = value;
#endif
}

/* Counters are shared on the host too. */
ANYWHERE uint64_t counter_add(uint64_t *counter, uint64_t value)
{
#ifdef __CUDA_ARCH__
    return atomicAdd((unsigned long long *)counter, value);
#else
    return __atomic_fetch_add(counter, value, __ATOMIC_RELAXED);
#endif
}

ANYWHERE void note_flaw(struct counters *counters, enum flaw_kind kind, uint64_t at)
{
#ifdef __CUDA_ARCH__
    shared_raise(&counters->flaw, flaw_code(kind, at));
#else
    for (uint64_t seen = 0; seen < flaw_code(kind, at);)
        if (__atomic_compare_exchange_n(&counters->flaw, &seen, flaw_code(kind, at), true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return;
#endif
}

/* The cell of a column's label in the table's first row, or NO_CELL. */
ANYWHERE int64_t label_cell(const struct scatter *scatter, const struct table *table, int64_t label, uint64_t column)
{
    if ((uint64_t)label < scatter->groups)
        return label * (int64_t)table->group_step;
    if (label >= 0)
        note_flaw(table->counters, FLAW_LABEL, column);
    return NO_CELL;
}

ANYWHERE int64_t column_cell(const struct scatter *scatter, const struct table *table, uint64_t column)
{
    return scatter->has_labels ? label_cell(scatter, table, vector_integer(&scatter->labels, column), column) : 0;
}

/* The cell of an entry, or NO_CELL, and its column. `index` is what `indices` has for it, if they are read. */
ANYWHERE int64_t entry_cell(const struct scatter *scatter, const struct table *table, uint64_t entry, uint64_t major,
                            int64_t index, uint64_t *column)
{
    uint64_t minor = (uint64_t)index - scatter->minor.window.first;
    *column = major * scatter->major.column_step + minor * scatter->minor.column_step;
    if (scatter->minor.is_read && minor >= scatter->minor.window.count) {
        if ((uint64_t)index >= scatter->minor.length)
            note_flaw(table->counters, FLAW_INDEX, entry);
        return NO_CELL;
    }
    uint64_t row = major * scatter->major.row_step + minor * scatter->minor.row_step - table->rows.first;
    int64_t cell = row < table->rows.count ? column_cell(scatter, table, *column) : NO_CELL;
    return cell == NO_CELL ? NO_CELL : cell + (int64_t)(row * table->row_step);
}

/* Returns what the last of the terms loses. */
ANYWHERE double terms_add(double *first, uint64_t pitch, unsigned terms, double value)
{
    for (unsigned i = 0; i < terms; i++, first += pitch) {
        double before = shared_add(first, value);
        value = sum_error(before, value, before + value);
        if (!(fabs(value) > 0))
            return 0;
    }
    return value;
}

/* `radius` follows the terms. */
ANYWHERE void sum_add(double *first, uint64_t pitch, unsigned terms, double value)
{
    double lost = terms_add(first, pitch, terms, value);
    if (lost != 0)
        shared_add(first + terms * pitch, fabs(lost));
}

/* The terms that are left to a number that enters at `plane`. At a radius or a tally there are none. */
ANYWHERE unsigned terms_from(const struct planes *planes, unsigned plane)
{
    return plane < planes->tally ? planes->terms - plane % (planes->terms + 1) : 0;
}

#define LARGEST_ADDEND 0x1p950
/* The product of two numbers in this range is exactly two doubles that may be added. */
#define LARGEST_FACTOR 0x1p470
#define LEAST_FACTOR 0x1p-470

ANYWHERE bool is_usual_factor(double value)
{
    return fabs(value) < LARGEST_FACTOR && (fabs(value) > LEAST_FACTOR || value == 0);
}

/* Adds a * b, of any two numbers. */
ANYWHERE void sum_add_product(double *first, uint64_t pitch, unsigned terms, double a, double b)
{
    double product = a * b, error = fma(a, b, -product);
    if (!f64_is_finite(a) || !f64_is_finite(b)) {
        if (*first == *first && *first != product)
            shared_add(first, product);
        return;
    }
    bool is_large = !(fabs(product) < LARGEST_ADDEND);
    if (is_large || (b != 1 && product_may_underflow(a, b))) {
        shared_add(first + terms * pitch, is_large ? INFINITY : LEAST_EXACT_PRODUCT);
        return;
    }
    sum_add(first, pitch, terms, product);
    if (error != 0)
        sum_add(first + pitch, pitch, terms - 1, error);
}

/* For an op that keeps sums, or counts NaN. */
ANYWHERE_RARE void table_add_number(const struct scatter *scatter, const struct table *table, uint64_t cell,
                                    struct ball number, double weight)
{
    const struct planes *planes = &scatter->planes;
    bool is_weighted = scatter->finisher.is_weighted;
    double *linear = table_at(table, 0, cell), *products = table_at(table, planes->products, cell);
    if (scatter->finisher.skip_nan && number.head != number.head) {
        if (planes->tally_counts == TALLY_NANS)
            shared_add(table_at(table, planes->tally, cell), 1);
        if (planes->has_linear && is_weighted)
            sum_add_product(linear, table->pitch, planes->terms, -weight, 1);
        return;
    }
    const double parts[] = {number.head, number.tail};
    int count = number.tail != 0 && !scatter->is_margin ? 2 : 1;
    for (int i = 0; i < count; i++) {
        if (planes->has_linear && !is_weighted)
            sum_add_product(linear, table->pitch, planes->terms, parts[i], 1);
        for (int j = 0; planes->has_products && j < (is_weighted ? 1 : count); j++)
            sum_add_product(products, table->pitch, planes->terms, parts[i], is_weighted ? weight : parts[j]);
    }
}

ANYWHERE bool scatter_has_keys(const struct scatter *scatter)
{
    return scatter->planes.count > scatter->planes.key;
}

/* Whether its elements enter as numbers, and not by their bits. */
ANYWHERE bool scatter_adds_numbers(const struct scatter *scatter)
{
    return !scatter_has_keys(scatter) && scatter->planes.tally_counts != TALLY_NONZERO;
}

ANYWHERE uint64_t scatter_key(const struct scatter *scatter, uint64_t element)
{
    const struct finisher *finisher = &scatter->finisher;
    return finisher->kind == PARTIAL_POSITION ? position_key(element, &finisher->keys)
                                              : key_from_element(element, &finisher->keys);
}

ANYWHERE void table_add(const struct scatter *scatter, const struct table *table, uint64_t cell, uint64_t element,
                        uint64_t column)
{
    const struct planes *planes = &scatter->planes;
    if (scatter_adds_numbers(scatter))
        table_add_number(scatter, table, cell, element_ball(element, &scatter->finisher),
                         scatter_weight(scatter, column));
    else if (scatter_has_keys(scatter))
        shared_raise(table_word(table, planes->key, cell), scatter_key(scatter, element));
    if (planes->tally_counts == TALLY_ENTRIES
        || (planes->tally_counts == TALLY_NONZERO && element_is_counted(element, &scatter->finisher.keys)))
        shared_add(table_at(table, planes->tally, cell), 1);
}

/* Of n entries, one of the first n + 1 columns has none. So a bitmap of those finds the first zero that is not stored.
 */
ANYWHERE uint64_t bitmap_words(const struct scatter *scatter, const struct table *table, uint64_t cell)
{
    return (uint64_t)*table_at(table, scatter->planes.tally, cell) / 64 + 1;
}

ANYWHERE uint64_t scatter_bitmap_room(const struct scatter *scatter, uint64_t cells)
{
    return scatter->is_sparse && scatter->finisher.kind == PARTIAL_POSITION ? scatter->entries / 64 + cells : 0;
}

/* NULL if no such zero can be the result. */
ANYWHERE uint64_t *table_bitmap(const struct scatter *scatter, const struct table *table, uint64_t cell)
{
    uint64_t end = scatter->is_sparse ? *table_word(table, scatter->planes.key + 2, cell) : 0;
    return end > 0 ? table->bitmaps + end - bitmap_words(scatter, table, cell) : NULL;
}

/* It comes between adding a sparse matrix's entries and finding their positions. The bitmaps start as zeros. */
ANYWHERE void table_reserve_bitmap(const struct scatter *scatter, const struct table *table, uint64_t cell)
{
    const struct planes *planes = &scatter->planes;
    if ((uint64_t)*table_at(table, planes->tally, cell) >= scatter->columns
        || *table_word(table, planes->key, cell) > scatter_key(scatter, 0))
        return;
    uint64_t count = bitmap_words(scatter, table, cell),
             end = counter_add(&table->counters->bitmap_words, count) + count;
    if (end <= table->bitmap_room)
        *table_word(table, planes->key + 2, cell) = end;
}

ANYWHERE void table_add_position(const struct scatter *scatter, const struct table *table, uint64_t cell,
                                 uint64_t element, uint64_t column)
{
    if (scatter_key(scatter, element) == *table_word(table, scatter->planes.key, cell))
        shared_raise(table_word(table, scatter->planes.key + 1, cell), ~column);
    uint64_t *bitmap = table_bitmap(scatter, table, cell);
    if (bitmap && column / 64 < bitmap_words(scatter, table, cell))
#ifdef __CUDA_ARCH__
        atomicOr((unsigned long long *)bitmap + column / 64, 1ULL << column % 64);
#else
        bitmap[column / 64] |= UINT64_C(1) << column % 64;
#endif
}

/* A cell that is found open has no more use for its first radius, which then gets minus its number, from 1 on. */
ANYWHERE void table_open(const struct scatter *scatter, const struct table *table, uint64_t cell)
{
    *table_at(table, scatter->planes.terms, cell) = -1 - (double)counter_add(&table->counters->open, 1);
}

/* NULL if the cell is not in the batch. */
ANYWHERE struct wide *table_total(const struct scatter *scatter, const struct table *table, uint64_t cell)
{
    double mark = *table_at(table, scatter->planes.terms, cell);
    uint64_t slot = mark < 0 ? (uint64_t)-mark - 1 - table->batch.first : UINT64_MAX;
    return slot < table->batch.count ? total_at(table->totals, slot, scatter->finisher.has_products) : NULL;
}

/* The totals are carried after about so many elements. */
#define SCATTER_CARRY_RUN (WIDE_MAX_RUN / 2)

ANYWHERE void shared_add_limbs(int64_t *limbs, struct dyadic number)
{
    int64_t digits[3] = {0, 0, 0};
    limbs_add(digits, number.magnitude, number.position % 32, number.negative);
    for (int i = 0; i < 3; i++)
        if (digits[i] != 0)
            shared_add_word(limbs + number.position / 32 + i, digits[i]);
}

/* The fast pass has counted the elements, and has found those that are not finite. A plain sum of integers starts at
 * the first limb. */
ANYWHERE_RARE void total_add_finite(const struct scatter *scatter, struct wide *total, uint64_t element, double weight)
{
    const struct finisher *finisher = &scatter->finisher;
    double value = number_value(element, finisher->element, finisher->bias);
    struct dyadic number = dyadic_of(value);
    if (finisher->element > DTYPE_F64) {
        int128 integer = integer_value_of(element, finisher->element, finisher->bias);
        number.magnitude = (uint64_t)(integer < 0 ? -integer : integer);
        number.position = finisher->kind == PARTIAL_INTEGER ? 0 : WIDE_POINT;
    }
    /* A sparse matrix starts from all of its group's weights, and loses those of the NaNs. */
    bool takes_off = finisher->is_weighted && scatter->is_sparse;
    struct dyadic factor = finisher->is_weighted ? dyadic_of(takes_off && value != value ? -weight : weight) : number;
    if (finisher->has_linear && takes_off == (value != value))
        shared_add_limbs(total->words, factor);
    if (!finisher->has_products || !f64_is_finite(value))
        return;
    uint128 product = (uint128)number.magnitude * factor.magnitude;
    for (unsigned shift = 0; shift < 128; shift += 64) {
        struct dyadic half = {(uint64_t)(product >> shift), number.position + factor.position + shift,
                              number.negative != factor.negative};
        if (half.magnitude != 0)
            shared_add_limbs(total_products(total)->limbs, half);
    }
}

ANYWHERE bool scatter_has_margin_totals(const struct scatter *scatter)
{
    return scatter->is_sparse && scatter->finisher.is_weighted && scatter->finisher.divides;
}

ANYWHERE void table_add_margin_total(const struct scatter *scatter, const struct table *table, uint64_t column)
{
    uint64_t group = scatter->has_labels ? (uint64_t)vector_integer(&scatter->labels, column) : 0;
    if (group < scatter->groups)
        shared_add_limbs(table->margin_totals[group].words, dyadic_of(scatter_weight(scatter, column)));
}

/* Takes one element of any type, slowly. */
ANYWHERE void table_take(const struct scatter *scatter, const struct table *table, enum sweep sweep, uint64_t cell,
                         uint64_t element, uint64_t column)
{
    struct wide *total = sweep == SWEEP_EXACT ? table_total(scatter, table, cell) : NULL;
    if (total)
        total_add_finite(scatter, total, element, scatter_weight(scatter, column));
    else if (sweep == SWEEP_POSITIONS)
        table_add_position(scatter, table, cell, element, column);
    else if (sweep == SWEEP_ADD)
        table_add(scatter, table, cell, element, column);
}

#endif
