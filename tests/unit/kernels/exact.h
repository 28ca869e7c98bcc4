/* The parts of the program that tests kernels/exact, and the numbers that they share. */
#ifndef RCS_TESTS_UNIT_KERNELS_EXACT_H
#define RCS_TESTS_UNIT_KERNELS_EXACT_H

#include "kernels/exact/float.h"
#include "tests/support/kernels/random.h"
#include "tests/support/suite.h"

/* Enough for any sum of doubles, times a divisor. */
enum { EXACT_BITS = 2304 };

/* Unlike ck_assert_msg, it costs nothing when it passes. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : (void)ck_abort_msg(__VA_ARGS__))

/* A finite double with an exponent field near `field`. Its fraction often ends in a run of zeros, which makes ties. */
static inline double double_near(struct random *random, int field, int spread)
{
    field += random_between(random, -spread, spread);
    uint64_t exponent = (uint64_t)(field < 0 ? 0 : field > 2046 ? 2046 : field);
    uint64_t bits = random_bits(random) & ~(UINT64_C(0x7ff) << 52);
    if (random_chance(random, 50))
        bits &= UINT64_MAX << random_below(random, 53);
    return f64_from_bits(bits | exponent << 52);
}

/* An exponent field, often at an end of the range of f64 or of f32. */
static inline int any_field(struct random *random)
{
    static const int edges[] = {0, 53, 1023 - 149, 1023 - 126, 1023, 1023 + 127, 2046};
    if (random_chance(random, 50))
        return edges[random_below(random, sizeof edges / sizeof *edges)];
    return random_between(random, 0, 2046);
}

TCase *float_tests(void);
TCase *enclosure_tests(void);
TCase *quotient_tests(void);
TCase *wide_tests(void);
TCase *statistics_tests(void);
TCase *fixed_tests(void);

#endif
