/* Cases that other tools get wrong, with their answers written out rather than taken from the oracle. */
#include "tests/support/kernels/pattern.h"
#include "tests/support/kernels/run.h"
#include "tests/support/kernels/subject.h"
#include "tests/unit/kernels/reductions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define F32_NAN UINT64_C(0x7fc00000)
#define F64_NAN UINT64_C(0x7ff8000000000000)
#define ROW(dtype, array) view_packed(array, dtype, 1, LENGTH(array))

static uint64_t f32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint64_t f64(double value)
{
    return float_encode(value, DTYPE_F64);
}

/* Each row of `view` gives `expected`. */
static void expect_of(struct view view, enum op op, bool skip_nan, uint64_t expected)
{
    struct reduction reduction = {view, op, op_default_result(op, view.dtype), skip_nan};
    size_t size = dtype_size(reduction.result);
    unsigned char results[1024];
    ck_assert_uint_le(view.rows * size, sizeof results);
    memset(results, 0xa5, sizeof results);
    ck_assert_int_eq(run_reduction(subject.engine, subject.device, &reduction, results).status, JOB_DONE);
    for (uint64_t row = 0; row < view.rows; row++) {
        uint64_t bits = 0;
        memcpy(&bits, results + row * size, size);
        ck_assert_msg(bits == expected, "result %lu is %#lx, not %#lx", row, bits, expected);
    }
}

static void expect(struct view view, enum op op, uint64_t expected)
{
    expect_of(view, op, false, expected);
}

static void expect_of_columns_of_ones(enum dtype dtype, uint64_t rows, uint64_t columns, enum op op, float expected)
{
    size_t size = dtype_size(dtype), bytes = rows * columns * size;
    unsigned char *data = malloc(bytes);
    ck_assert_ptr_nonnull(data);
    uint64_t one = float_encode(1, dtype);
    memcpy(data, &one, size);
    for (size_t filled = size; filled < bytes; filled *= 2)
        memcpy(data + filled, data, filled < bytes - filled ? filled : bytes - filled);
    struct view matrix = view_packed(data, dtype, rows, columns);
    expect(view_transposed(&matrix), op, f32(expected));
    free(data);
}

START_TEST(f32_sum_counts_past_2_to_the_24)
{
    expect_of_columns_of_ones(DTYPE_F32, 20000000, 2, OP_SUM, 20000000);
}
END_TEST

START_TEST(f32_mean_of_2_to_the_25_ones_is_one)
{
    expect_of_columns_of_ones(DTYPE_F32, 1 << 25, 1, OP_MEAN, 1);
}
END_TEST

START_TEST(f16_sum_counts_past_2048)
{
    expect_of_columns_of_ones(DTYPE_F16, 3000, 115, OP_SUM, 3000);
}
END_TEST

START_TEST(sum_keeps_a_small_term_between_large_ones)
{
    const double row[] = {1e30, 1, -1e30};
    expect(ROW(DTYPE_F64, row), OP_SUM, f64(1));
}
END_TEST

/* Terms a power of two apart meet in one accumulator, whatever the width of the vectors or the blocks. */
START_TEST(sum_keeps_a_small_term_within_one_lane)
{
    for (uint64_t gap = 1; gap <= 4096; gap *= 2) {
        double *data = calloc(3 * gap, sizeof *data);
        ck_assert_ptr_nonnull(data);
        data[0] = 1e40;
        data[gap] = 1;
        data[2 * gap] = -1e40;
        expect(view_packed(data, DTYPE_F64, 1, 3 * gap), OP_SUM, f64(1));
        for (uint64_t i = 0; i < 3 * gap; i++)
            data[i] = data[i / gap * gap];
        struct view by_columns = {(unsigned char *)data, DTYPE_F64, gap < 128 ? gap : 128, 3, 1, gap};
        expect(by_columns, OP_SUM, f64(1));
        free(data);
    }
}
END_TEST

START_TEST(f32_sum_is_rounded_only_once)
{
    const float row[] = {1, 0x1p-24F, 0x1p-60F};
    expect(ROW(DTYPE_F32, row), OP_SUM, f32(1 + 0x1p-23F));
}
END_TEST

START_TEST(ties_go_to_the_even_neighbour)
{
    const double down[] = {1, 0x1p-53}, up[] = {1 + 0x1p-52, 0x1p-53};
    expect(ROW(DTYPE_F64, down), OP_SUM, f64(1));
    expect(ROW(DTYPE_F64, up), OP_SUM, f64(1 + 0x1p-51));
}
END_TEST

START_TEST(sum_survives_overflow_on_the_way)
{
    const double row[] = {DBL_MAX, DBL_MAX, -DBL_MAX};
    expect(ROW(DTYPE_F64, row), OP_SUM, f64(DBL_MAX));
}
END_TEST

START_TEST(mean_is_finite_where_the_sum_is_not)
{
    const float row[] = {3e38F, 3e38F, 3e38F};
    expect(ROW(DTYPE_F32, row), OP_MEAN, f32(3e38F));
    expect(ROW(DTYPE_F32, row), OP_SUM, f32(INFINITY));
}
END_TEST

START_TEST(an_infinite_element_does_not_become_nan)
{
    const double row[] = {INFINITY, 10};
    expect(ROW(DTYPE_F64, row), OP_SUM, f64(INFINITY));
    expect(ROW(DTYPE_F64, row), OP_MEAN, f64(INFINITY));
}
END_TEST

START_TEST(opposite_infinities_give_the_plain_nan)
{
    const float row[] = {-INFINITY, 1, INFINITY};
    expect(ROW(DTYPE_F32, row), OP_SUM, F32_NAN);
}
END_TEST

START_TEST(skipping_every_element_leaves_the_results_of_nothing)
{
    const double row[] = {NAN, NAN};
    expect_of(ROW(DTYPE_F64, row), OP_SUM, true, f64(0));
    expect_of(ROW(DTYPE_F64, row), OP_MEAN, true, F64_NAN);
    expect_of(ROW(DTYPE_F64, row), OP_COUNT, true, 0);
    expect_of(ROW(DTYPE_F64, row), OP_MIN, true, F64_NAN);
}
END_TEST

START_TEST(only_min_and_max_tell_the_zeros_apart)
{
    const double both[] = {0.0, -0.0}, negative[] = {-0.0, -0.0}, vanishing[] = {-0x1p-1074, 0, 0};
    expect(ROW(DTYPE_F64, both), OP_MIN, f64(-0.0));
    expect(ROW(DTYPE_F64, both), OP_MAX, f64(0.0));
    expect(ROW(DTYPE_F64, negative), OP_SUM, f64(0.0));
    expect(ROW(DTYPE_F64, vanishing), OP_MEAN, f64(0.0));
}
END_TEST

START_TEST(any_byte_but_zero_is_true)
{
    const uint8_t row[] = {2, 128, 255, 1};
    expect(ROW(DTYPE_BOOL, row), OP_SUM, 4);
    expect(ROW(DTYPE_BOOL, row), OP_MAX, 1);
}
END_TEST

START_TEST(integer_sum_that_does_not_fit_is_overflow)
{
    const int64_t row[] = {INT64_C(1) << 62, INT64_C(1) << 62};
    struct reduction reduction = {ROW(DTYPE_I64, row), OP_SUM, DTYPE_I64, false};
    int64_t sum;
    struct job_outcome outcome = run_reduction(subject.engine, subject.device, &reduction, &sum);
    ck_assert_int_eq(outcome.status, JOB_OVERFLOW);
    ck_assert_uint_eq(outcome.overflow_row, 0);
}
END_TEST

START_TEST(integer_sum_survives_overflow_on_the_way)
{
    const int64_t row[] = {INT64_C(1) << 62, INT64_C(1) << 62, -(INT64_C(1) << 62)};
    expect(ROW(DTYPE_I64, row), OP_SUM, UINT64_C(1) << 62);
}
END_TEST

START_TEST(matrix_without_rows_has_no_row_minima_and_zero_column_sums)
{
    struct view matrix = view_packed(NULL, DTYPE_F32, 0, 2);
    struct reduction minima = {matrix, OP_MIN, DTYPE_F32, false};
    ck_assert_int_eq(run_reduction(subject.engine, subject.device, &minima, NULL).status, JOB_DONE);
    expect(view_transposed(&matrix), OP_SUM, f32(0));
}
END_TEST

TCase *known_answer_tests(void)
{
    TCase *tests = tcase_create("known");
    if (!subject.quick) {
        tcase_add_test(tests, f32_sum_counts_past_2_to_the_24);
        tcase_add_test(tests, f32_mean_of_2_to_the_25_ones_is_one);
    }
    tcase_add_test(tests, f16_sum_counts_past_2048);
    tcase_add_test(tests, sum_keeps_a_small_term_between_large_ones);
    tcase_add_test(tests, sum_keeps_a_small_term_within_one_lane);
    tcase_add_test(tests, f32_sum_is_rounded_only_once);
    tcase_add_test(tests, ties_go_to_the_even_neighbour);
    tcase_add_test(tests, sum_survives_overflow_on_the_way);
    tcase_add_test(tests, mean_is_finite_where_the_sum_is_not);
    tcase_add_test(tests, an_infinite_element_does_not_become_nan);
    tcase_add_test(tests, opposite_infinities_give_the_plain_nan);
    tcase_add_test(tests, skipping_every_element_leaves_the_results_of_nothing);
    tcase_add_test(tests, only_min_and_max_tell_the_zeros_apart);
    tcase_add_test(tests, any_byte_but_zero_is_true);
    tcase_add_test(tests, integer_sum_that_does_not_fit_is_overflow);
    tcase_add_test(tests, integer_sum_survives_overflow_on_the_way);
    tcase_add_test(tests, matrix_without_rows_has_no_row_minima_and_zero_column_sums);
    return tests;
}
