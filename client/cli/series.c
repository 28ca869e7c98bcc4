#include "client/cli/series.h"

#include <float.h>
#include <math.h>

enum { DECIMAL_DIGITS = 15 };
#define DECIMAL_LIMIT 1000000000000000

struct series series_of(const struct table *table, rcs_per per, size_t index)
{
    if (per == RCS_PER_ROW)
        return (struct series){&table->cells[index * table->columns], table->columns, 1};
    return (struct series){table->rows > 0 ? &table->cells[index] : NULL, table->rows, table->columns};
}

bool series_fits_decimal(const struct series *series, int place)
{
    wide_int total = 0;
    for (size_t i = 0; i < series->length && total < DECIMAL_LIMIT; i++) {
        const struct decimal *cell = series_cell(series, i);
        if (cell->digits != 0 && cell->exponent - place >= DECIMAL_DIGITS)
            return false;
        wide_int units = decimal_units(cell, place);
        total += units < 0 ? -units : units;
    }
    return total < DECIMAL_LIMIT;
}

struct profile series_profile(const struct series *series, bool skip_nan)
{
    struct profile profile = {.arithmetic = ARITHMETIC_BINARY};
    bool all_held = true;
    bool all_whole = true;
    int finest = INT32_MAX;
    for (size_t i = 0; i < series->length; i++) {
        const struct decimal *cell = series_cell(series, i);
        if (skip_nan && isnan(cell->nearest))
            continue;
        profile.count++;
        all_held = all_held && cell->held;
        all_whole = all_whole && decimal_is_whole(cell);
        if (cell->digits != 0 && cell->exponent < finest)
            finest = cell->exponent;
        if (!decimal_is_double(cell))
            profile.doubt += fmax(fabs(cell->nearest) * (DBL_EPSILON / 2), DBL_TRUE_MIN);
    }

    if (all_held && series_fits_decimal(series, finest)) {
        profile.arithmetic = ARITHMETIC_DECIMAL;
        profile.place = finest == INT32_MAX ? 0 : finest;
    } else if (all_whole) {
        profile.arithmetic = ARITHMETIC_WHOLE;
    }
    return profile;
}
