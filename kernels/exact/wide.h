/*
 * The exact pass: a fixed-point number that holds any sum of doubles without loss.
 * Each limb is a 32-bit digit in a 64-bit word, so additions need no carries, and any two merge word by word.
 */
#ifndef RCS_KERNELS_EXACT_WIDE_H
#define RCS_KERNELS_EXACT_WIDE_H

#include "kernels/exact/quotient.h"

enum {
    WIDE_LIMBS = 68,         /* 2098 bits of doubles, and 64 for carries */
    WIDE_POINT = 1074,       /* the position of the bit that is worth 1 */
    WIDE_COUNT = WIDE_LIMBS, /* the words after the limbs count elements: those taken, and those not finite */
    WIDE_NANS,
    WIDE_PLUS_INFINITIES,
    WIDE_MINUS_INFINITIES,
    WIDE_WORDS,
};

/* The most elements that may be added between two calls of wide_carry(). */
#define WIDE_MAX_RUN (UINT64_C(1) << 30)

/* All zeros is the sum of nothing. */
struct wide {
    int64_t words[WIDE_WORDS];
};

/* Adds magnitude * 2^(position - WIDE_POINT), or takes it away. Word i is words[i * stride]. */
ANYWHERE void wide_words_add_bits(int64_t *words, size_t stride, uint64_t magnitude, unsigned position, bool negative)
{
    unsigned shift = position % 32;
    uint64_t upper = magnitude >> (32 - shift);
    int64_t sign = negative ? -1 : 1;
    int64_t *limb = words + position / 32 * stride;
    limb[0] += sign * (uint32_t)(magnitude << shift);
    limb[stride] += sign * (uint32_t)upper;
    limb[2 * stride] += sign * (int64_t)(upper >> 32);
}

ANYWHERE void wide_words_add(int64_t *words, size_t stride, double element, bool skip_nan)
{
    uint64_t bits = f64_bits(element);
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    unsigned exponent = (unsigned)(bits >> 52) & 0x7ff;
    bool negative = bits >> 63 != 0;
    if (exponent != 0x7ff) {
        bool normal = exponent != 0;
        wide_words_add_bits(words, stride, fraction | (uint64_t)normal << 52, exponent - normal, negative);
    } else if (fraction == 0) {
        words[(negative ? WIDE_MINUS_INFINITIES : WIDE_PLUS_INFINITIES) * stride]++;
    } else if (skip_nan) {
        return;
    } else {
        words[WIDE_NANS * stride]++;
    }
    words[WIDE_COUNT * stride]++;
}

ANYWHERE void wide_add(struct wide *sum, double element, bool skip_nan)
{
    wide_words_add(sum->words, 1, element, skip_nan);
}

/* Leaves a digit in each limb but the last, which takes the sign. */
ANYWHERE void wide_carry(struct wide *sum)
{
    int64_t carry = 0;
    for (int i = 0; i < WIDE_LIMBS - 1; i++) {
        carry += sum->words[i];
        sum->words[i] = (uint32_t)carry;
        carry >>= 32;
    }
    sum->words[WIDE_LIMBS - 1] += carry;
}

ANYWHERE void wide_merge(struct wide *sum, const struct wide *other)
{
    for (int i = 0; i < WIDE_WORDS; i++)
        sum->words[i] += other->words[i];
    wide_carry(sum);
}

/* The sum if an element was not finite, else 0. */
ANYWHERE double wide_special(const struct wide *sum)
{
    bool plus = sum->words[WIDE_PLUS_INFINITIES] != 0;
    bool minus = sum->words[WIDE_MINUS_INFINITIES] != 0;
    if (sum->words[WIDE_NANS] != 0 || (plus && minus))
        return NAN;
    if (plus || minus)
        return plus ? INFINITY : -INFINITY;
    return 0;
}

/* Replaces the sum by its magnitude, carried, and says whether it was negative. */
ANYWHERE bool wide_take_sign(struct wide *sum)
{
    wide_carry(sum);
    if (sum->words[WIDE_LIMBS - 1] >= 0)
        return false;
    for (int i = 0; i < WIDE_LIMBS; i++)
        sum->words[i] = -sum->words[i];
    wide_carry(sum);
    return true;
}

/* The leading 128 bits of the finite part. It uses `sum` up. */
ANYWHERE struct scaled wide_leading_bits(struct wide *sum)
{
    struct scaled value = {0, 0, false, wide_take_sign(sum)};
    int limb = WIDE_LIMBS;
    while (limb > 0 && value.magnitude >> 96 == 0)
        value.magnitude = value.magnitude << 32 | (uint64_t)sum->words[--limb];
    value.exponent = 32 * limb - WIDE_POINT;
    if (limb == 0)
        return value;

    int shift = u64_leading_zeros((uint64_t)(value.magnitude >> 64));
    uint64_t next = (uint64_t)sum->words[--limb] << shift;
    value.magnitude = value.magnitude << shift | next >> 32;
    value.exponent -= shift;
    value.inexact = (uint32_t)next != 0;
    while (limb > 0)
        value.inexact |= sum->words[--limb] != 0;
    return value;
}

/* The bits of sum / divisor as an f32 or an f64. It uses `sum` up. */
ANYWHERE_RARE uint64_t wide_round(struct wide *sum, uint64_t divisor, bool to_f32)
{
    double special = divisor == 0 ? NAN : wide_special(sum);
    if (special != 0)
        return to_f32 ? f32_result_bits((float)special) : f64_result_bits(special);
    return quotient_round(wide_leading_bits(sum), divisor, to_f32);
}

#endif
