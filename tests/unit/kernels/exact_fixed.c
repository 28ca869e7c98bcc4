#include "kernels/scatter/fixed.h"
#include "tests/unit/kernels/exact.h"

#include <mpfr.h>

enum { LIMBS = FIXED_SUM_LIMBS + FIXED_SQUARE_LIMBS, PITCH = 3 };

struct sums {
    struct fixed_scale scale;
    uint32_t limbs[LIMBS][PITCH];
    mpfr_t exact[2];
};

static void start(struct sums *sums, float top, uint64_t count)
{
    *sums = (struct sums){fixed_scale_for(top, count)};
    for (int i = 0; i < 2; i++) {
        mpfr_init2(sums->exact[i], EXACT_BITS);
        mpfr_set_zero(sums->exact[i], 1);
    }
}

static void add(struct sums *sums, float value, unsigned long times)
{
    for (unsigned long i = 0; i < times; i++) {
        fixed_add(sums->limbs[0], PITCH, value * sums->scale.factor);
        fixed_add_square(sums->limbs[FIXED_SUM_LIMBS], PITCH, value * sums->scale.factor);
    }
    MPFR_DECL_INIT(term, EXACT_BITS);
    for (int i = 0; i < 2; i++) {
        mpfr_set_d(term, i == 0 ? value : (double)value * value, MPFR_RNDN);
        mpfr_mul_ui(term, term, times, MPFR_RNDN);
        mpfr_add(sums->exact[i], sums->exact[i], term, MPFR_RNDN);
    }
}

static void check(struct sums *sums)
{
    for (unsigned i = 0; i < LIMBS; i++) {
        unsigned is_square = i >= FIXED_SUM_LIMBS;
        mpfr_sub_d(sums->exact[is_square], sums->exact[is_square],
                   fixed_limb_value(sums->scale, 1 + is_square, i - is_square * FIXED_SUM_LIMBS, sums->limbs[i][0]),
                   MPFR_RNDN);
    }
    for (int i = 0; i < 2; i++) {
        REQUIRE(mpfr_zero_p(sums->exact[i]), "power %d is off by %a", i + 1, mpfr_get_d(sums->exact[i], MPFR_RNDN));
        mpfr_clear(sums->exact[i]);
    }
}

/* Runs once for each finite exponent field. */
START_TEST(what_a_scale_holds_adds_up_exactly)
{
    struct random random = {(uint64_t)_i};
    float top = f32_from_bits((uint32_t)_i << 23 | 1);
    struct sums sums;
    start(&sums, top, UINT64_C(1) << random_between(&random, 11, 30));
    for (int i = 0; i < 2000; i++) {
        int field = _i + random_between(&random, -25, 5);
        uint32_t bits = (uint32_t)random_bits(&random) & 0x807fffff;
        float value = f32_from_bits(bits | (uint32_t)(field < 0 ? 0 : field > 255 ? 255 : field) << 23);
        if (fixed_holds(sums.scale, value))
            add(&sums, value, 1);
    }
    check(&sums);
    ck_assert(fixed_holds(sums.scale, 0) && !fixed_holds(sums.scale, INFINITY) && !fixed_holds(sums.scale, NAN));
    if (top > 0x1p-90F)
        ck_assert(fixed_holds(sums.scale, -top) && fixed_holds(sums.scale, top / 128));
}
END_TEST

START_TEST(the_greatest_numbers_do_not_overflow_their_limbs)
{
    static const unsigned long counts[] = {1000, 1 << 21, (1 << 21) + 1, 1 << 23};
    struct sums sums;
    start(&sums, 1, counts[_i / 2]);
    float value = nextafterf(sums.scale.limit / sums.scale.factor, 0) * (_i % 2 == 0 ? 1.0F : -1.0F);
    ck_assert(fixed_holds(sums.scale, value) && !fixed_holds(sums.scale, nextafterf(value, 2 * value)));
    add(&sums, value, counts[_i / 2]);
    check(&sums);
}
END_TEST

TCase *fixed_tests(void)
{
    TCase *tests = tcase_create("fixed");
    tcase_add_loop_test(tests, what_a_scale_holds_adds_up_exactly, 0, 255);
    tcase_add_loop_test(tests, the_greatest_numbers_do_not_overflow_their_limbs, 0, 8);
    return tests;
}
