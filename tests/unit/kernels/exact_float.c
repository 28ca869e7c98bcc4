#include "kernels/exact/element.h"
#include "tests/unit/kernels/exact.h"

#include <mpfr.h>

enum { ROUNDS = 200000 };

START_TEST(directed_additions_round_as_mpfr_does)
{
    struct random random = {1};
    MPFR_DECL_INIT(sum, EXACT_BITS);
    for (int round = 0; round < ROUNDS; round++) {
        int field = any_field(&random);
        double a = double_near(&random, field, 1);
        double b = double_near(&random, field, round % 2 == 0 ? 2 : 70);
        mpfr_set_d(sum, a, MPFR_RNDN);
        mpfr_add_d(sum, sum, b, MPFR_RNDN);
        REQUIRE(add_down(a, b) == mpfr_get_d(sum, MPFR_RNDD), "%a + %a rounded down is not %a", a, b, add_down(a, b));
        REQUIRE(add_up(a, b) == mpfr_get_d(sum, MPFR_RNDU), "%a + %a rounded up is not %a", a, b, add_up(a, b));
    }
}
END_TEST

START_TEST(directed_additions_pass_infinities_on)
{
    ck_assert(add_down(INFINITY, -1) == INFINITY && add_up(INFINITY, 1) == INFINITY);
    ck_assert(add_down(1, -INFINITY) == -INFINITY && add_up(1, -INFINITY) == -INFINITY);
    ck_assert(isnan(add_down(INFINITY, -INFINITY)) && isnan(add_up(NAN, 1)));
}
END_TEST

START_TEST(sum_error_is_exact_unless_it_overflows)
{
    struct random random = {2};
    MPFR_DECL_INIT(lost, EXACT_BITS);
    for (int round = 0; round < ROUNDS; round++) {
        int field = any_field(&random);
        double a = double_near(&random, field, 60);
        double b = double_near(&random, field, 60);
        double error = sum_error(a, b, a + b);
        mpfr_set_d(lost, a, MPFR_RNDN);
        mpfr_add_d(lost, lost, b, MPFR_RNDN);
        mpfr_sub_d(lost, lost, a + b, MPFR_RNDN);
        bool right = isfinite(error) ? mpfr_cmp_d(lost, error) == 0 : fmax(fabs(a), fabs(b)) >= 0x1p1022;
        REQUIRE(right, "the error of %a + %a is not %a", a, b, error);
    }
}
END_TEST

START_TEST(every_f16_is_read_exactly)
{
    for (unsigned bits = 0; bits <= 0xffff; bits++) {
        int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
        double expected = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
        if (exponent == 31)
            expected = fraction == 0 ? INFINITY : NAN;
        expected = bits >> 15 != 0 ? -expected : expected;
        double value = float_value(bits, DTYPE_F16);
        REQUIRE(isnan(expected) ? isnan(value) : f64_bits(value) == f64_bits(expected), "%#x is not %a", bits, value);
    }
}
END_TEST

TCase *float_tests(void)
{
    TCase *tests = tcase_create("float");
    tcase_add_test(tests, directed_additions_round_as_mpfr_does);
    tcase_add_test(tests, directed_additions_pass_infinities_on);
    tcase_add_test(tests, sum_error_is_exact_unless_it_overflows);
    tcase_add_test(tests, every_f16_is_read_exactly);
    return tests;
}
