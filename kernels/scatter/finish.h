/* How a cell of a full table becomes a result. A sparse matrix's zeros enter here, by their number. */
#ifndef RCS_KERNELS_SCATTER_FINISH_H
#define RCS_KERNELS_SCATTER_FINISH_H

#include "kernels/scatter/table.h"

struct cell {
    uint64_t index;
    uint64_t group;
    uint64_t place; /* of its result */
};

ANYWHERE struct cell table_cell(const struct scatter *scatter, const struct table *table, uint64_t index)
{
    uint64_t inner = scatter->is_across ? table->rows.count : scatter->groups;
    uint64_t slow = inner == 1 ? index : (index | inner) >> 32 == 0 ? (uint32_t)index / (uint32_t)inner : index / inner;
    uint64_t fast = index - slow * inner, group = scatter->is_across ? slow : fast;
    struct cell cell = {index, group,
                        scatter_place(scatter, table->rows.first + (scatter->is_across ? fast : slow), group)};
    return cell;
}

/* How many of `cells` follow each other by the same step, so that none needs a division. It finds the first. */
static inline uint64_t table_stretch(const struct scatter *scatter, const struct table *table, struct range cells,
                                     struct cell *first, struct cell *step)
{
    *first = table_cell(scatter, table, cells.first);
    bool steps_groups = !scatter->is_across && scatter->groups > 1;
    step->index = 1;
    step->group = steps_groups;
    step->place = steps_groups      ? scatter->group_stride
        : scatter->places.count > 0 ? (uint64_t)scatter->places.each[0].stride
                                    : 1;
    if (steps_groups)
        return u64_min(cells.count, scatter->groups - first->group);
    uint64_t row = cells.first - first->group * table->rows.count, left = u64_min(cells.count, table->rows.count - row);
    uint64_t length = scatter->places.count > 1 ? scatter->places.each[0].length : UINT64_MAX;
    return u64_min(left, length - (table->rows.first + row) % length);
}

/* The elements of its group, with NaNs and zeros. It is right only for an op that needs it. */
ANYWHERE uint64_t cell_size(const struct scatter *scatter, const struct table *table, struct cell cell)
{
    return scatter->has_margin && !scatter->finisher.is_weighted ? (uint64_t)(int64_t)table->margin[cell.group]
                                                                 : scatter->columns;
}

ANYWHERE uint64_t cell_count(const struct scatter *scatter, const struct table *table, struct cell cell)
{
    enum tally counts = scatter->planes.tally_counts;
    uint64_t tally = counts != TALLY_NONE ? (uint64_t)(int64_t)*table_at(table, scatter->planes.tally, cell.index) : 0;
    if (counts == TALLY_NONZERO || counts == TALLY_ENTRIES)
        return tally;
    return cell_size(scatter, table, cell) - tally;
}

ANYWHERE struct position cell_position(const struct scatter *scatter, const struct table *table, struct cell cell)
{
    const uint64_t *key = table_word(table, scatter->planes.key, cell.index);
    struct position best = {*key, 0}, zero = {scatter_key(scatter, 0), 0};
    if (scatter->finisher.kind == PARTIAL_EXTREME) {
        bool has_zero = scatter->is_sparse && cell_count(scatter, table, cell) < cell_size(scatter, table, cell);
        return has_zero ? position_merge(best, zero) : best;
    }
    best.complement = key[table->pitch];
    const uint64_t *bitmap = table_bitmap(scatter, table, cell.index);
    if (!bitmap)
        return best;
    uint64_t word = 0, last = bitmap_words(scatter, table, cell.index) - 1;
    while (word < last && bitmap[word] == UINT64_MAX)
        word++;
    uint64_t first_gap = ~bitmap[word] & (bitmap[word] + 1);
    zero.complement = ~(64 * word + 63 - (uint64_t)u64_leading_zeros(first_gap | 1));
    return position_merge(best, zero);
}

/* For a double that is a whole number under 2^127. */
ANYWHERE int128 whole_number(double value)
{
    if (fabs(value) < 0x1p63)
        return (int64_t)value;
    struct dyadic number = dyadic_of(value);
    int128 magnitude = (int128)number.magnitude << (number.position - WIDE_POINT);
    return number.negative ? -magnitude : magnitude;
}

/* Adds a sum of the table, and loses the expansion unless that is exact. */
ANYWHERE void expansion_add_terms(struct expansion *sum, const double *first, uint64_t pitch)
{
    for (int i = 0; i < (f64_is_finite(*first) ? EXPANSION_TERMS : 1); i++)
        expansion_add(sum, first[i * pitch]);
    if (f64_is_finite(*first) && first[EXPANSION_TERMS * pitch] != 0)
        expansion_lose(sum);
}

/* Whether a weight or an element makes the result NaN, whatever the others are. */
ANYWHERE bool cell_is_nan(const struct scatter *scatter, const struct table *table, struct cell cell)
{
    double products = scatter->planes.has_products ? *table_at(table, scatter->planes.products, cell.index) : 0;
    return (scatter->finisher.is_centred ? !f64_is_finite(products) : products != products)
        || (scatter->finisher.is_weighted && !f64_is_finite(table->margin[cell.group]));
}

/* For any kind of partial that cannot be a ball. False if the cell is open. */
ANYWHERE_RARE bool cell_partial(const struct scatter *scatter, const struct table *table, struct cell cell,
                                struct partial *total)
{
    const struct planes *planes = &scatter->planes;
    const double *linear = table_at(table, 0, cell.index);
    memset(total, 0, sizeof *total);
    total->count = cell_count(scatter, table, cell);
    if (scatter_has_keys(scatter)) {
        total->position = cell_position(scatter, table, cell);
    } else if (scatter->finisher.kind == PARTIAL_INTEGER && planes->has_linear) {
        int128 sum = 0;
        for (unsigned i = 0; i < planes->terms; i++)
            sum += whole_number(linear[i * table->pitch]);
        total->integer = integer_from(sum);
        return linear[planes->terms * table->pitch] == 0;
    } else if (cell_is_nan(scatter, table, cell)) {
        total->exact.products = expansion_special(NAN);
    } else {
        if (scatter->finisher.is_weighted && scatter->finisher.divides)
            expansion_add_terms(&total->exact.linear, table->margin + cell.group, table->margin_pitch);
        if (planes->has_linear)
            expansion_add_terms(&total->exact.linear, linear, table->pitch);
        if (planes->has_products)
            expansion_add_terms(&total->exact.products, table_at(table, planes->products, cell.index), table->pitch);
        return !expansion_is_lost(&total->exact.linear) && !expansion_is_lost(&total->exact.products);
    }
    return true;
}

/* Of a sum of two terms. */
ANYWHERE struct ball ball_at(const double *first, uint64_t pitch)
{
    struct ball sum = ball_of_sum(first[0], f64_is_finite(first[0]) ? first[pitch] : 0);
    sum.radius = first[2 * pitch];
    return sum;
}

ANYWHERE enum verdict round_double(double value, const struct finisher *finisher, uint64_t *bits)
{
    *bits = finisher->result == DTYPE_F32 ? f32_result_bits((float)value) : f64_result_bits(value);
    return VERDICT_DONE;
}

ANYWHERE_RARE enum verdict round_sum_slowly(struct ball sum, uint64_t count, const struct finisher *finisher,
                                            uint64_t *bits)
{
    struct enclosure bounds = {sum.head, add_down(sum.tail, -2 * sum.radius), add_up(sum.tail, 2 * sum.radius), 0};
    return enclosure_finish(bounds, count, finisher, bits);
}

/*
 * The quick roundings take finite sums, and say whether they settled the result. Each head must be its sum's nearest
 * double, unless a plain sum or mean goes to f32.
 */
ANYWHERE bool round_sum_quickly(struct ball sum, double count, const struct finisher *finisher, uint64_t *bits)
{
    double value = finisher->divides ? sum.head / count : sum.head;
    /* A quotient that is rounded twice goes wrong only if the first rounding puts it halfway between two f32. */
    bool may_be_tie = finisher->divides && finisher->result == DTYPE_F32
        && (((f64_bits(value) & 0x1fffffff) == 0x10000000) | (fabs(value) < 0x1p-126))
            & (fma(value, count, -sum.head) != 0);
    bool is_short = (sum.tail == 0) | (!finisher->divides && finisher->result == DTYPE_F64);
    round_double(value, finisher, bits);
    return is_short & (sum.radius == 0) & !may_be_tie & (count < 0x1p53);
}

ANYWHERE enum verdict round_sum(const double *first, uint64_t pitch, uint64_t count, const struct finisher *finisher,
                                uint64_t *bits)
{
    if (!f64_is_finite(*first))
        return round_double(*first, finisher, bits);
    struct ball sum = ball_at(first, pitch);
    return round_sum_quickly(sum, (double)(int64_t)count, finisher, bits)
        ? VERDICT_DONE
        : round_sum_slowly(sum, count, finisher, bits);
}

ANYWHERE bool round_moments_quickly(struct ball sum, struct ball squares, double count, const struct finisher *finisher,
                                    uint64_t *bits)
{
    struct scaling by = scaling_for(count, (double)finisher->correction, finisher->is_centred, finisher->is_root);
    struct deviations total = {sum.head, sum.tail, squares.head, squares.tail, compensated_error(2)};
    if (sum.radius + squares.radius > 0)
        total.error += 2 * (squares.radius / total.squares + sum.radius / sqrt(by.count * total.squares));
    float narrow = 0;
    double value = 0;
    bool is_settled = finisher->result == DTYPE_F32 ? deviations_round_f32(total, by, &narrow)
                                                    : deviations_round_f64(total, by, &value);
    round_double(finisher->result == DTYPE_F32 ? narrow : value, finisher, bits);
    return is_settled;
}

/* For a scatter that does not keep its sums exact. */
ANYWHERE enum verdict cell_round(const struct scatter *scatter, const struct table *table, struct cell cell,
                                 uint64_t *bits)
{
    const struct finisher *finisher = &scatter->finisher;
    const double *first = table_at(table, scatter->planes.products * finisher->has_products, cell.index);
    if (finisher->kind == PARTIAL_FLOAT)
        return round_sum(first, table->pitch, cell_count(scatter, table, cell), finisher, bits);
    if (!finisher->has_products) {
        struct partial total;
        if (!cell_partial(scatter, table, cell, &total))
            return VERDICT_OPEN;
        if (finisher->kind == PARTIAL_INTEGER)
            return partial_finish(&total, finisher, PARTIAL_INTEGER, bits);
        if (finisher->kind == PARTIAL_EXTREME)
            return partial_finish(&total, finisher, PARTIAL_EXTREME, bits);
        return finisher->counts ? partial_finish(&total, finisher, PARTIAL_COUNT, bits)
                                : partial_finish(&total, finisher, PARTIAL_POSITION, bits);
    }
    if (cell_is_nan(scatter, table, cell))
        return round_double(NAN, finisher, bits);
    if (!finisher->divides && (finisher->is_weighted || !f64_is_finite(*first)))
        return round_sum(first, table->pitch, 1, finisher, bits);
    struct ball linear =
        scatter->planes.has_linear ? ball_at(table_at(table, 0, cell.index), table->pitch) : ball_of(0);
    struct moments sums = {linear, ball_at(first, table->pitch), 0};
    if (finisher->is_weighted)
        return ratio_finish(sums.squares, ball_add(ball_at(table->margin + cell.group, table->margin_pitch), linear),
                            finisher, bits);
    uint64_t count = cell_count(scatter, table, cell);
    return round_moments_quickly(sums.sum, sums.squares, (double)(int64_t)count, finisher, bits)
        ? VERDICT_DONE
        : moments_finish(sums, count, finisher, bits);
}

/* Gives the total of an open cell what the fast pass knows. For a plain sum of integers it sets `integer`, and says so.
 */
ANYWHERE bool cell_complete_total(const struct scatter *scatter, const struct table *table, struct cell cell,
                                  struct wide *total, struct partial *integer)
{
    integer->count = cell_count(scatter, table, cell);
    total->words[WIDE_COUNT] = (int64_t)integer->count;
    if (scatter->finisher.kind == PARTIAL_INTEGER) {
        uint128 sum = 0;
        for (int i = 0; i < 4; i++)
            sum += (uint128)(int128)total->words[i] << 32 * i;
        integer->integer = integer_from((int128)sum);
        return true;
    }
    double first = *table_at(table, scatter->planes.products * scatter->finisher.has_products, cell.index);
    if (!f64_is_finite(first))
        wide_add_special(total, first);
    if (scatter_has_margin_totals(scatter))
        wide_merge(total, &table->margin_totals[cell.group]);
    return false;
}

#endif
