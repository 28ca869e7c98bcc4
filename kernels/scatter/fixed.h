/*
 * Sums of f32 and of their squares in fixed point, for a GPU's shared memory. That adds 32-bit integers natively, and
 * doubles only by a loop of compare-and-swap. A number that the scale does not hold is left to the caller, so a poor
 * scale costs time, and never a bit.
 *
 * A sum is a few 32-bit limbs, `pitch` apart, the least first. Each addition passes on the carry that it caused, so
 * many threads may add at once, in any order.
 */
#ifndef RCS_KERNELS_SCATTER_FIXED_H
#define RCS_KERNELS_SCATTER_FIXED_H

#include "kernels/exact/quotient.h"

enum {
    FIXED_SUM_LIMBS = 2, /* in two's complement */
    FIXED_SQUARE_LIMBS = 4,
    FIXED_MOST_BITS = 42, /* of a number, whose square then has three limbs */
    FIXED_MOST_COUNT = 1 << 30,
};

/* A number times `factor` is its units, which must be whole and less than `limit`. Both are powers of two. */
struct fixed_scale {
    float factor;
    float limit;
};

ANYWHERE float f32_power_of_two(uint64_t exponent_field)
{
    return f32_from_bits((uint32_t)exponent_field << 23);
}

/* For sums of up to `count` numbers. `top` is the greatest finite magnitude in a sample of them. */
ANYWHERE struct fixed_scale fixed_scale_for(float top, uint64_t count)
{
    const uint32_t bias = 127, headroom = 2, top_field = f32_bits(top > 0 ? top : 1) >> 23;
    uint64_t count_bits = 64 - (uint64_t)u64_leading_zeros(u64_clamp(count, 2, FIXED_MOST_COUNT) - 1);
    uint64_t bits = u64_min(63 - count_bits, FIXED_MOST_BITS);
    struct fixed_scale scale = {f32_power_of_two(u64_min(2 * bias + bits - headroom - top_field, 2 * bias)),
                                f32_power_of_two(bias + bits)};
    return scale;
}

/* Every f32 from 2^23 on is whole. */
ANYWHERE bool fixed_holds(struct fixed_scale scale, float value)
{
    float units = fabsf(value * scale.factor);
    return ((units >= 0x1p23F) | (value == 0)) & (units < scale.limit);
}

/* Adds the low 32 bits of `number`, and returns the rest with the carry. */
ANYWHERE uint64_t fixed_add_limb(uint32_t *limb, uint64_t number)
{
#ifdef __CUDA_ARCH__
    uint32_t before = atomicAdd(limb, (uint32_t)number);
#else
    uint32_t before = *limb;
    *limb += (uint32_t)number;
#endif
    return (number + before) >> 32;
}

ANYWHERE void fixed_add(uint32_t *limbs, uint32_t pitch, float units)
{
    fixed_add_limb(limbs + pitch, fixed_add_limb(limbs, (uint64_t)(int64_t)units));
}

ANYWHERE void fixed_add_square(uint32_t *limbs, uint32_t pitch, float units)
{
    uint64_t magnitude = (uint64_t)fabsf(units);
    uint32_t low = (uint32_t)magnitude, high = (uint32_t)(magnitude >> 32);
    uint64_t rest = fixed_add_limb(limbs, (uint64_t)low * low) + (uint64_t)low * (2 * high);
    rest = fixed_add_limb(limbs += pitch, rest + ((uint64_t)(high * high) << 32));
    rest = fixed_add_limb(limbs += pitch, (uint32_t)rest);
    if (rest != 0)
        fixed_add_limb(limbs + pitch, rest);
}

/* What a limb stands for. `power` is 1 for a sum of numbers, and 2 for one of squares. */
ANYWHERE double fixed_limb_value(struct fixed_scale scale, unsigned power, unsigned index, uint32_t limb)
{
    int exponent = 32 * (int)index - (int)power * ((int)(f32_bits(scale.factor) >> 23) - 127);
    double digit = power == 1 && index == FIXED_SUM_LIMBS - 1 ? (double)(int32_t)limb : (double)limb;
    return digit * f64_from_bits((uint64_t)(exponent + 1023) << 52);
}

#endif
