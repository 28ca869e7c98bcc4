#include "client/cli/scales.h"

#include <stdlib.h>
#include <string.h>

enum kind {
    KIND_UNKNOWN = 0,
    KIND_DECIMAL = 1, /* then the place */
    KIND_WHOLE = 2,   /* and every cell is a double */
    KIND_BINARY = 3,  /* then the bits of the doubt */
};

enum {
    /* Within this, no cell is subnormal and no sum overflows, so that the doubles are within 2^-53 of the decimals. */
    FARTHEST_PLACE = 280,
    /* Every command fetches the meta, so more rows or columns than this share one scale or have none. */
    MOST_LISTED = 4096,
};

static bool is_usable_decimal(const struct profile *profile)
{
    return profile->arithmetic == ARITHMETIC_DECIMAL && abs(profile->place) <= FARTHEST_PLACE;
}

static bool doubles_are_exact(const struct profile *profile)
{
    return profile->doubt == 0;
}

static void write_run(FILE *stream, size_t count, const struct profile *profile)
{
    uint64_t doubt;
    memcpy(&doubt, &profile->doubt, sizeof doubt);
    varint_write(stream, count);
    if (is_usable_decimal(profile)) {
        varint_write(stream, KIND_DECIMAL);
        varint_write_signed(stream, profile->place);
    } else if (profile->arithmetic == ARITHMETIC_BINARY) {
        varint_write(stream, KIND_BINARY);
        varint_write(stream, doubt);
    } else {
        bool is_whole = profile->arithmetic == ARITHMETIC_WHOLE && doubles_are_exact(profile);
        varint_write(stream, is_whole ? KIND_WHOLE : KIND_UNKNOWN);
    }
}

/* Whether all are decimal at one place. */
static bool find_common(const struct table *table, rcs_per per, size_t length, struct profile *common)
{
    *common = (struct profile){.arithmetic = ARITHMETIC_DECIMAL, .place = FARTHEST_PLACE};
    for (size_t i = 0; i < length; i++) {
        struct series series = series_of(table, per, i);
        struct profile profile = series_profile(&series, true);
        if (!is_usable_decimal(&profile))
            return false;
        if (profile.place < common->place)
            common->place = profile.place;
    }
    for (size_t i = 0; i < length; i++) {
        struct series series = series_of(table, per, i);
        if (!series_fits_decimal(&series, common->place))
            return false;
    }
    return true;
}

void scales_write(FILE *stream, const struct table *table, rcs_per per)
{
    size_t length = per == RCS_PER_ROW ? table->rows : table->columns;
    struct profile profile;
    if (length > MOST_LISTED) {
        if (find_common(table, per, length, &profile))
            write_run(stream, length, &profile);
        return;
    }
    for (size_t i = 0; i < length; i++) {
        struct series series = series_of(table, per, i);
        profile = series_profile(&series, true);
        write_run(stream, 1, &profile);
    }
}

static bool read_profile(struct cursor *cursor, struct profile *profile)
{
    uint64_t kind = varint_read(cursor);
    *profile = (struct profile){.arithmetic = ARITHMETIC_WHOLE};
    if (kind == KIND_DECIMAL) {
        int64_t place = varint_read_signed(cursor);
        cursor->is_damaged |= place < -FARTHEST_PLACE || place > FARTHEST_PLACE;
        *profile = (struct profile){.arithmetic = ARITHMETIC_DECIMAL, .place = (int)place};
    } else if (kind == KIND_BINARY) {
        *profile = (struct profile){.arithmetic = ARITHMETIC_BINARY};
        uint64_t doubt = varint_read(cursor);
        memcpy(&profile->doubt, &doubt, sizeof doubt);
    }
    cursor->is_damaged |= kind > KIND_BINARY;
    return kind != KIND_UNKNOWN;
}

bool scales_read(struct cursor cursor, struct range results, struct profile *profiles)
{
    for (size_t at = 0; at < results.stop;) {
        struct profile profile;
        uint64_t count = varint_read(&cursor);
        size_t stop = count < results.stop - at ? at + count : results.stop;
        bool is_known = read_profile(&cursor, &profile);
        if (cursor.is_damaged || (!is_known && stop > results.start))
            return false;
        for (size_t i = at > results.start ? at : results.start; i < stop; i++)
            profiles[i - results.start] = profile;
        at = stop;
    }
    return true;
}
