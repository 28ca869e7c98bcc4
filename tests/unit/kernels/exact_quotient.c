#include "kernels/exact/quotient.h"
#include "tests/support/kernels/oracle.h"
#include "tests/unit/kernels/exact.h"

enum { ROUNDS = 300000 };

static uint64_t right_bits(struct scaled value, uint64_t divisor, bool to_f32)
{
    /* One more bit stands for the part that was cut off. */
    mpz_t whole;
    mpz_init(whole);
    mpz_import(whole, 1, -1, sizeof value.magnitude, 0, 0, &value.magnitude);
    mpz_mul_2exp(whole, whole, 1);
    mpz_add_ui(whole, whole, value.inexact);
    if (value.negative)
        mpz_neg(whole, whole);
    uint64_t bits = oracle_round(whole, value.exponent - 1, divisor, to_f32 ? DTYPE_F32 : DTYPE_F64);
    mpz_clear(whole);
    return bits;
}

static uint64_t of_any_length(struct random *random)
{
    uint64_t shift = random_below(random, 64);
    return (random_bits(random) | UINT64_C(1) << 63) >> shift;
}

/* A multiple of the divisor, or next to one, so that quotients are often exact, ties, or nearly so. */
static struct scaled random_dividend(struct random *random, uint64_t divisor)
{
    struct scaled value = {(uint128)of_any_length(random) * divisor, 0, false, random_chance(random, 50)};
    if (random_chance(random, 50)) {
        value = scaled_normalize(value);
        value.inexact = random_chance(random, 50);
    }
    if (!value.inexact)
        value.magnitude += (uint128)random_between(random, -1, 1);
    value.exponent = any_field(random) - 1023;
    value.exponent -= random_between(random, 0, 130);
    return value;
}

START_TEST(quotients_round_as_mpfr_does)
{
    struct random random = {7};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t divisor = round % 3 == 0 ? 1 : of_any_length(&random);
        struct scaled value = random_dividend(&random, divisor);
        uint64_t bits = quotient_round(value, divisor, round % 2 == 0);
        REQUIRE(bits == right_bits(value, divisor, round % 2 == 0), "round %d: %#lx is wrong", round, bits);
    }
}
END_TEST

START_TEST(half_the_least_subnormal_is_plus_zero_and_any_more_is_not)
{
    struct scaled half = {(uint128)1 << 127, -1075 - 127, false, true};
    ck_assert_uint_eq(quotient_round(half, 1, false), 0);
    half.inexact = true;
    ck_assert_uint_eq(quotient_round(half, 1, false), f64_bits(-0x1p-1074));
}
END_TEST

START_TEST(half_way_past_the_greatest_value_is_infinite_and_any_less_is_not)
{
    struct scaled half_way = {((1 << 25) - 1) << 4, 99, false, false};
    ck_assert_uint_eq(quotient_round(half_way, 1, true), f32_bits(INFINITY));
    half_way.magnitude--;
    ck_assert_uint_eq(quotient_round(half_way, 1, true), f32_bits(0x1.fffffep127F));
}
END_TEST

TCase *quotient_tests(void)
{
    TCase *tests = tcase_create("quotient");
    tcase_add_test(tests, quotients_round_as_mpfr_does);
    tcase_add_test(tests, half_the_least_subnormal_is_plus_zero_and_any_more_is_not);
    tcase_add_test(tests, half_way_past_the_greatest_value_is_infinite_and_any_less_is_not);
    return tests;
}
