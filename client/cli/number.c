#include "client/cli/number.h"

#include "proto/matrix.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define FIXED_FROM 1e-5
#define FIXED_BELOW 1e21

/* C has no 16-bit floating-point types, so those two are worked out from their layout. */
static int half_least_exponent(const struct dtype_facts *facts)
{
    return 2 - (1 << (14 - facts->fraction_bits));
}

static double half_value(const struct dtype_facts *facts, unsigned bits)
{
    unsigned one = 1U << facts->fraction_bits;
    unsigned fraction = bits % one;
    unsigned exponent = (bits & 0x7fff) / one;
    int least_place = half_least_exponent(facts) - (int)facts->fraction_bits;

    double magnitude = ldexp(fraction, least_place);
    if (exponent == 0x7fff / one)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent > 0)
        magnitude = ldexp(one + fraction, least_place + (int)exponent - 1);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static double half_nearest(const struct dtype_facts *facts, double value)
{
    int exponent = ilogb(value) > half_least_exponent(facts) ? ilogb(value) : half_least_exponent(facts);
    int place = exponent - (int)facts->fraction_bits;
    return ldexp(rint(ldexp(value, -place)), place);
}

static double read_back(struct number_text text)
{
    double value = 0;
    convert_to_double(text.text, text.text + strlen(text.text), &value);
    return value;
}

static double half_shortest(const struct dtype_facts *facts, double value)
{
    /* Above a power of two the gaps are twice as wide, so a decimal there may read back when a nearer one does not. */
    double above = value + ldexp(copysign(1, value), ilogb(value) - (int)facts->fraction_bits - 3);
    for (int digits = 1;; digits++) {
        double nearest = read_back(convert_rounded(value, digits));
        if (half_nearest(facts, nearest) == value)
            return nearest;
        double farther = read_back(convert_rounded(above, digits));
        if (half_nearest(facts, farther) == value)
            return farther;
    }
}

/* The double that is spelled as `value` is in its own type. */
static double shortest(rcs_dtype dtype, double value)
{
    if (dtype == RCS_F64)
        return value;
    if (dtype == RCS_F32)
        return read_back(convert_float_scientific((float)value));
    return half_shortest(dtype_facts((enum dtype)dtype), value);
}

static struct number_text real_format(rcs_dtype dtype, double value)
{
    if (isnan(value))
        return (struct number_text){"nan"};
    if (isinf(value))
        return convert_scientific(value);
    if (value == trunc(value) && fabs(value) < FIXED_BELOW)
        return convert_fixed(value);

    double decimal = shortest(dtype, value);
    bool fixed = fabs(decimal) >= FIXED_FROM && fabs(decimal) < FIXED_BELOW;
    return fixed ? convert_fixed(decimal) : convert_scientific(decimal);
}

static struct number_text whole_format(wide_int value)
{
    const long long split = 1000000000000000000;
    long long high = (long long)(value / split);
    long long low = (long long)(value % split);
    struct number_text result;
    if (high == 0)
        snprintf(result.text, sizeof result.text, "%lld", low);
    else
        snprintf(result.text, sizeof result.text, "%lld%018lld", high, low < 0 ? -low : low);
    return result;
}

struct number_text number_format(struct number number)
{
    return dtype_is_float((enum dtype)number.dtype) ? real_format(number.dtype, number.real)
                                                    : whole_format(number.whole);
}

struct number number_load(rcs_dtype dtype, const void *array, size_t index)
{
    const struct dtype_facts *facts = dtype_facts((enum dtype)dtype);
    union {
        uint64_t bits;
        double f64;
        float f32;
    } element = {0};
    memcpy(&element, (const char *)array + index * facts->size, facts->size);

    if (dtype == RCS_F64 || dtype == RCS_F32)
        return number_real(dtype, dtype == RCS_F64 ? element.f64 : element.f32);
    if (facts->kind == KIND_FLOAT)
        return number_real(dtype, half_value(facts, (unsigned)element.bits));
    if (facts->kind == KIND_BOOL)
        return number_whole(element.bits != 0);

    wide_int modulus = (wide_int)1 << (8 * facts->size);
    bool negative = facts->kind == KIND_SIGNED && element.bits >= modulus / 2;
    return number_whole(negative ? element.bits - modulus : element.bits);
}
