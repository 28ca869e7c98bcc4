#include "tests/support/kernels/row.h"

static bool is_signed(const struct row *row)
{
    return dtype_facts(row->dtype)->kind == KIND_SIGNED;
}

static uint64_t least_value(const struct row *row)
{
    return is_signed(row) ? UINT64_C(1) << (8 * dtype_size(row->dtype) - 1) : 0;
}

static uint64_t any_element(struct row *row)
{
    return row->dtype == DTYPE_BOOL && random_chance(&row->random, 50) ? 0 : random_bits(&row->random);
}

/* Small enough that a whole row of them adds up within 64 bits. */
static uint64_t modest_element(struct row *row)
{
    uint64_t bits = random_bits(&row->random);
    if (row->dtype == DTYPE_BOOL)
        return bits & 1;
    int shift = dtype_size(row->dtype) == 8 ? 64 - __builtin_clzll(row->length) : 0;
    return is_signed(row) ? (uint64_t)((int64_t)bits >> shift) : bits >> shift;
}

static void fill_modest(struct row *row, unsigned percent_zeros)
{
    for (uint64_t i = 0; i < row->length; i++)
        row->elements[i] = random_chance(&row->random, percent_zeros) ? 0 : modest_element(row);
}

static void fill_cancelling(struct row *row)
{
    fill_modest(row, 0);
    for (uint64_t i = 0; is_signed(row) && i + 2 < row->length; i += 2) {
        row->elements[i] = random_bits(&row->random) | 1;
        row->elements[i + 1] = -row->elements[i];
    }
    row_shuffle(row);
}

/* A power of two, half of an f32's or an f64's last place, and perhaps 1. */
static void fill_tie(struct row *row)
{
    int top = 8 * (int)dtype_size(row->dtype) - 2;
    int half = top - (top > 53 && random_chance(&row->random, 50) ? 53 : 24);
    memset(row->elements, 0, row->length * sizeof *row->elements);
    row->elements[0] = UINT64_C(1) << top;
    if (half > 0)
        row->elements[row->length / 2] += (random_chance(&row->random, 50) ? UINT64_C(1) : UINT64_C(3)) << half;
    row->elements[row->length - 1] += random_below(&row->random, 2);
    row_shuffle(row);
}

/* All at one end of the range, but perhaps for one at the other. */
static void fill_extremes(struct row *row)
{
    uint64_t end = least_value(row) - random_below(&row->random, 2);
    for (uint64_t i = 0; i < row->length; i++)
        row->elements[i] = row->dtype == DTYPE_BOOL ? end & UINT64_C(1) << i % 8 : end;
    if (random_chance(&row->random, 50))
        row->elements[random_below(&row->random, row->length)] = ~end;
}

void row_fill_integers(struct row *row, enum pattern pattern)
{
    if (pattern == PATTERN_ANY_BITS) {
        for (uint64_t i = 0; i < row->length; i++)
            row->elements[i] = any_element(row);
    } else if (pattern == PATTERN_CANCELLING) {
        fill_cancelling(row);
    } else if (pattern == PATTERN_TIES) {
        fill_tie(row);
    } else if (pattern == PATTERN_EXTREMES) {
        fill_extremes(row);
    } else {
        fill_modest(row, pattern == PATTERN_SPARSE ? 90 : 0);
    }
}
