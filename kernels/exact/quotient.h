/* The one rounding of an exact sum or mean, done in integers. */
#ifndef RCS_KERNELS_EXACT_QUOTIENT_H
#define RCS_KERNELS_EXACT_QUOTIENT_H

#include "kernels/exact/float.h"

typedef __int128 int128;
typedef unsigned __int128 uint128;

/* (magnitude + f) * 2^exponent, where 0 < f < 1 if `inexact`, else f = 0. If `inexact`, the top bit is set. */
struct scaled {
    uint128 magnitude;
    int exponent;
    bool inexact;
    bool negative;
};

/* `value` is not 0. */
ANYWHERE int u64_leading_zeros(uint64_t value)
{
#ifdef __CUDA_ARCH__
    return __clzll((long long)value);
#else
    return __builtin_clzll(value);
#endif
}

ANYWHERE struct scaled scaled_normalize(struct scaled value)
{
    uint64_t high = (uint64_t)(value.magnitude >> 64);
    int shift = high != 0 ? u64_leading_zeros(high) : 64 + u64_leading_zeros((uint64_t)value.magnitude);
    value.magnitude <<= shift;
    value.exponent -= shift;
    return value;
}

/* The bits of the f32 or f64 nearest to value / divisor, ties to even. The divisor is not 0. */
ANYWHERE_RARE uint64_t quotient_round(struct scaled value, uint64_t divisor, bool to_f32)
{
    if (value.magnitude == 0)
        return 0;
    value = scaled_normalize(value);
    if (divisor > 1) {
        /* At least 64 bits of the quotient are right, which is more than a result keeps. */
        uint128 quotient = value.magnitude / divisor;
        value.inexact |= quotient * divisor != value.magnitude;
        value.magnitude = quotient;
        value = scaled_normalize(value);
    }

    int fraction_bits = to_f32 ? 23 : 52;
    int least_unit = to_f32 ? -149 : -1074;
    int infinite_exponent = to_f32 ? 0xff : 0x7ff;
    int unit = value.exponent + 127 - fraction_bits;
    if (unit < least_unit)
        unit = least_unit;
    int dropped = unit - value.exponent;
    if (dropped > 128)
        return 0;

    uint64_t halves = (uint64_t)(value.magnitude >> (dropped - 1));
    bool beyond_half = value.inexact || (value.magnitude << (129 - dropped)) != 0;
    uint64_t significand = (halves >> 1) + ((halves & 1) != 0 && (beyond_half || (halves & 2) != 0));

    /* The significand's leading bit, and a carry out of it, add themselves to the exponent field. */
    int exponent_field = unit - least_unit < infinite_exponent ? unit - least_unit : infinite_exponent;
    uint64_t bits = ((uint64_t)exponent_field << fraction_bits) + significand;
    uint64_t infinity = (uint64_t)infinite_exponent << fraction_bits;
    if (bits > infinity)
        bits = infinity;
    return bits != 0 && value.negative ? bits | UINT64_C(1) << (to_f32 ? 31 : 63) : bits;
}

#endif
