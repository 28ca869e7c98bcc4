/* The cells behind one result, a row or a column of a table, and the arithmetic that is exact for them. */
#ifndef RCS_CLI_SERIES_H
#define RCS_CLI_SERIES_H

#include "client/cli/text.h"

struct series {
    const struct decimal *first;
    size_t length;
    size_t stride;
};

/* Row or column `index` of a table. */
struct series series_of(const struct table *table, rcs_per per, size_t index);

static inline const struct decimal *series_cell(const struct series *series, size_t index)
{
    return &series->first[index * series->stride];
}

enum arithmetic {
    ARITHMETIC_DECIMAL, /* the magnitudes add up to at most 15 digits at the finest place */
    ARITHMETIC_WHOLE,   /* more than that, but all are whole numbers of up to 64 bits */
    ARITHMETIC_BINARY,  /* neither, so the nearest doubles stand in */
};

struct profile {
    enum arithmetic arithmetic;
    int place;    /* unless binary: every cell is a whole number of units of 10^place */
    size_t count; /* of the cells that take part */
    double doubt; /* how far the sum of the nearest doubles can be from that of the decimals */
};

struct profile series_profile(const struct series *series, bool skip_nan);

/* Whether the magnitudes add up to at most 15 digits at `place`. No cell may have a finer one. */
bool series_fits_decimal(const struct series *series, int place);

#endif
