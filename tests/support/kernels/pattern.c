#include "tests/support/kernels/pattern.h"

#include "tests/support/kernels/row.h"

#include <stdlib.h>
#include <string.h>

const char *pattern_name(enum pattern pattern)
{
    static const char *const names[PATTERN_COUNT] = {
        "NORMAL",    "SPARSE",  "ANY_BITS", "CANCELLING", "TIES",      "EXTREMES", "MIXED",
        "LOGNORMAL", "CENTRED", "NANS",     "INFINITIES", "SUBNORMAL", "ZEROS",    "OPEN",
    };
    return names[pattern];
}

int pattern_count(enum dtype dtype)
{
    return dtype_is_float(dtype) ? PATTERN_COUNT : PATTERN_MIXED + 1;
}

void row_shuffle(struct row *row)
{
    for (uint64_t left = row->length; left > 1; left--) {
        uint64_t *other = &row->elements[random_below(&row->random, left)];
        uint64_t element = *other;
        *other = row->elements[left - 1];
        row->elements[left - 1] = element;
    }
}

static enum pattern any_pattern(struct row *row)
{
    bool may_overflow = !dtype_is_float(row->dtype) && dtype_size(row->dtype) == 8;
    for (;;) {
        enum pattern pattern = (enum pattern)random_below(&row->random, pattern_count(row->dtype));
        bool is_large = pattern == PATTERN_ANY_BITS || pattern == PATTERN_EXTREMES;
        if (pattern != PATTERN_MIXED && !(may_overflow && is_large))
            return pattern;
    }
}

void pattern_fill(void *data, enum dtype dtype, uint64_t rows, uint64_t columns, enum pattern pattern, uint64_t seed)
{
    if (columns == 0)
        return;
    struct row row = {dtype, malloc(columns * sizeof *row.elements), columns, {seed}};
    if (!row.elements)
        abort();
    size_t size = dtype_size(dtype);
    unsigned char *at = data;
    for (uint64_t index = 0; index < rows; index++) {
        enum pattern chosen = pattern == PATTERN_MIXED ? any_pattern(&row) : pattern;
        (dtype_is_float(dtype) ? row_fill_floats : row_fill_integers)(&row, chosen);
        for (uint64_t column = 0; column < columns; column++, at += size)
            element_copy(at, &row.elements[column], size);
    }
    free(row.elements);
}
