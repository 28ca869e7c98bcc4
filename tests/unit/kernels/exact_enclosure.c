#include "kernels/exact/enclosure.h"
#include "tests/support/kernels/oracle.h"
#include "tests/unit/kernels/exact.h"

#include <float.h>
#include <mpfr.h>

enum { ROUNDS = 40000 };

static struct enclosure enclosure_of(double a, double b)
{
    return enclosure_add(enclosure_add((struct enclosure){0}, a), b);
}

static bool is_intact(struct enclosure sum)
{
    return isfinite(sum.head) && isfinite(sum.low) && isfinite(sum.high);
}

/* Adds a few elements in two groups, often cancelling, and merges the groups. `exact` gets their true sum. */
static struct enclosure random_sum(struct random *random, mpfr_t exact)
{
    struct enclosure groups[2] = {{0}};
    int field = any_field(random), spread = random_chance(random, 50) ? 3 : 90;
    double elements[12];
    mpfr_set_zero(exact, 1);
    for (int i = 0, count = random_between(random, 1, 12); i < count; i++) {
        bool cancels = i > 0 && random_chance(random, 40);
        elements[i] = cancels ? -elements[random_below(random, i)] : double_near(random, field, spread);
        struct enclosure *group = &groups[random_below(random, 2)];
        *group = enclosure_add(*group, elements[i]);
        mpfr_add_d(exact, exact, elements[i], MPFR_RNDN);
    }
    return enclosure_merge(groups[0], groups[1]);
}

static uint64_t random_divisor(struct random *random)
{
    return 1 + random_below(random, random_chance(random, 70) ? 12 : ENCLOSURE_MAX_DIVISOR >> random_below(random, 40));
}

/* The sign of (head + tail) * divisor - exact. */
static int compare_end(double head, double tail, uint64_t divisor, const mpfr_t exact)
{
    MPFR_DECL_INIT(end, EXACT_BITS);
    mpfr_set_d(end, head, MPFR_RNDN);
    mpfr_add_d(end, end, tail, MPFR_RNDN);
    mpfr_mul_ui(end, end, divisor, MPFR_RNDN);
    return mpfr_cmp(end, exact);
}

static bool encloses(struct enclosure sum, const mpfr_t exact, uint64_t divisor)
{
    return compare_end(sum.head, sum.low, divisor, exact) <= 0 && compare_end(sum.head, sum.high, divisor, exact) >= 0;
}

static uint64_t right_bits(const mpfr_t exact, uint64_t divisor, bool to_f32)
{
    mpz_t whole;
    mpz_init(whole);
    long exponent = mpfr_zero_p(exact) ? 0 : mpfr_get_z_2exp(whole, exact);
    uint64_t bits = oracle_round(whole, exponent, divisor, to_f32 ? DTYPE_F32 : DTYPE_F64);
    mpz_clear(whole);
    return bits;
}

START_TEST(merged_and_divided_enclosures_hold_the_true_value)
{
    struct random random = {3};
    MPFR_DECL_INIT(exact, EXACT_BITS);
    int intact = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct enclosure sum = random_sum(&random, exact);
        uint64_t divisor = random_divisor(&random);
        struct enclosure mean = enclosure_divide(sum, (double)divisor);
        REQUIRE(!is_intact(sum) || encloses(sum, exact, 1), "round %d: the sum is outside", round);
        REQUIRE(!is_intact(mean) || encloses(mean, exact, divisor), "round %d: the mean is outside", round);
        intact += is_intact(mean);
    }
    ck_assert_int_gt(intact, ROUNDS * 9 / 10);
}
END_TEST

START_TEST(a_result_called_certain_is_right)
{
    struct random random = {4};
    MPFR_DECL_INIT(exact, EXACT_BITS);
    int certain = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct enclosure sum = random_sum(&random, exact);
        uint64_t divisor = round % 4 < 2 ? 1 : random_divisor(&random), bits;
        bool to_f32 = round % 2 == 0;
        if (enclosure_round(round % 4 < 2 ? sum : enclosure_divide(sum, (double)divisor), to_f32, &bits)) {
            REQUIRE(bits == right_bits(exact, divisor, to_f32), "round %d: %#lx is wrong", round, bits);
            certain++;
        }
    }
    ck_assert_int_gt(certain, ROUNDS * 9 / 10);
}
END_TEST

START_TEST(intervals_hold_the_true_sum_of_f32_elements)
{
    struct random random = {5};
    MPFR_DECL_INIT(exact, EXACT_BITS);
    for (int round = 0; round < ROUNDS; round++) {
        struct interval groups[2] = {{0, 0}, {0, 0}};
        mpfr_set_zero(exact, 1);
        for (int i = 0; i < 6; i++) {
            float element = (float)double_near(&random, 1023, 40);
            groups[i % 2] = interval_add(groups[i % 2], element);
            mpfr_add_d(exact, exact, element, MPFR_RNDN);
        }
        struct interval sum = interval_merge(groups[0], groups[1]);
        uint64_t bits;
        REQUIRE(encloses(interval_enclosure(sum), exact, 1), "round %d: the sum is outside", round);
        REQUIRE(!interval_round(sum, &bits) || bits == right_bits(exact, 1, true), "round %d: wrong bits", round);
    }
}
END_TEST

START_TEST(a_sum_that_is_a_tie_is_settled)
{
    uint64_t bits;
    ck_assert(enclosure_round(enclosure_merge(enclosure_of(1, 0x1p-54), enclosure_of(0x1p-54, 0)), false, &bits));
    ck_assert_uint_eq(bits, f64_bits(1));
    ck_assert(enclosure_round(enclosure_of(1 + 0x1p-23, 0x1p-24), true, &bits));
    ck_assert_uint_eq(bits, f32_bits(1 + 0x1p-22F));
}
END_TEST

/* As many of a value as of its neighbour. */
START_TEST(a_mean_that_is_a_tie_is_settled)
{
    struct random random = {6};
    for (int round = 0; round < ROUNDS; round++) {
        bool to_f32 = round % 2 == 0;
        double value = double_near(&random, 1023, 100);
        value = to_f32 ? (float)value : value;
        uint64_t lower = to_f32 ? f32_bits((float)value) : f64_bits(value), bits;
        double neighbour = to_f32 ? f32_from_bits((uint32_t)lower + 1) : f64_from_bits(lower + 1);
        int pairs = random_between(&random, 1, 50);
        struct enclosure sum = {0};
        for (int i = 0; i < pairs; i++)
            sum = enclosure_merge(sum, enclosure_of(value, neighbour));
        REQUIRE(enclosure_round(enclosure_divide(sum, 2 * pairs), to_f32, &bits), "%d of %a are open", pairs, value);
        REQUIRE(bits == lower + lower % 2, "%d of %a give %#lx", pairs, value, bits);
    }
}
END_TEST

START_TEST(overflow_on_the_way_is_open_but_an_infinite_element_is_not)
{
    uint64_t bits;
    struct enclosure overflowed = enclosure_of(DBL_MAX, DBL_MAX);
    ck_assert(!enclosure_round(enclosure_add(overflowed, -DBL_MAX), false, &bits));
    ck_assert(enclosure_round(enclosure_add(overflowed, -INFINITY), false, &bits));
    ck_assert_uint_eq(bits, f64_bits(-INFINITY));
}
END_TEST

TCase *enclosure_tests(void)
{
    TCase *tests = tcase_create("enclosure");
    tcase_add_test(tests, merged_and_divided_enclosures_hold_the_true_value);
    tcase_add_test(tests, a_result_called_certain_is_right);
    tcase_add_test(tests, intervals_hold_the_true_sum_of_f32_elements);
    tcase_add_test(tests, a_sum_that_is_a_tie_is_settled);
    tcase_add_test(tests, a_mean_that_is_a_tie_is_settled);
    tcase_add_test(tests, overflow_on_the_way_is_open_but_an_infinite_element_is_not);
    return tests;
}
