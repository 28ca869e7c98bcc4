/* Which row an integer overflow names, wherever the row lies among the pieces. Each test runs once for each shape. */
#include "tests/support/kernels/placement.h"
#include "tests/support/kernels/run.h"
#include "tests/support/kernels/subject.h"
#include "tests/unit/kernels/reductions.h"

#include <stdlib.h>

static const uint64_t shapes[][2] = {{9, 2}, {70001, 3}, {700, 301}, {5, 40001}};

/* The sum of a row of zeros, with `first` and `last` at its ends. */
struct ends {
    uint64_t first;
    uint64_t last;
};

/* Rows before `row` just fit. It and every third one after it just do not. */
static void expect_overflow_from(uint64_t row, const uint64_t shape[2], enum dtype dtype, struct ends fitting,
                                 struct ends overflowing)
{
    uint64_t rows = shape[0], columns = shape[1];
    uint64_t *data = calloc(rows * columns, sizeof *data);
    uint64_t *sums = calloc(rows, sizeof *sums);
    ck_assert(data && sums);
    for (uint64_t i = 0; i < rows; i++) {
        struct ends ends = i >= row && (i - row) % 3 == 0 ? overflowing : fitting;
        data[i * columns] = ends.first;
        data[i * columns + columns - 1] = ends.last;
    }
    struct view packed = view_packed(data, dtype, rows, columns);
    for (int layout = LAYOUT_ROW_MAJOR; layout <= LAYOUT_COLUMN_MAJOR; layout++) {
        struct placement placement = placement_create(&packed, layout);
        struct reduction reduction = {placement.view, OP_SUM, dtype, false};
        struct job_outcome outcome = run_reduction(subject.engine, subject.device, &reduction, sums);
        ck_assert_int_eq(outcome.status, JOB_OVERFLOW);
        ck_assert_uint_eq(outcome.overflow_row, row);
        placement_destroy(&placement);
    }
    free(sums);
    free(data);
}

START_TEST(overflow_names_the_first_row_above_the_range)
{
    expect_overflow_from(shapes[_i][0] / 2, shapes[_i], DTYPE_I64, (struct ends){INT64_MAX - 1, 1},
                         (struct ends){INT64_MAX, 1});
}
END_TEST

START_TEST(overflow_names_the_first_row_below_the_range)
{
    expect_overflow_from(shapes[_i][0] - 1, shapes[_i], DTYPE_I64, (struct ends){INT64_MIN + 1, -1},
                         (struct ends){INT64_MIN, -1});
}
END_TEST

START_TEST(unsigned_sums_overflow_only_at_2_to_the_64)
{
    expect_overflow_from(1, shapes[_i], DTYPE_U64, (struct ends){UINT64_MAX - 1, 1}, (struct ends){UINT64_MAX, 1});
}
END_TEST

TCase *overflow_tests(void)
{
    TCase *tests = tcase_create("overflow");
    tcase_add_loop_test(tests, overflow_names_the_first_row_above_the_range, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, overflow_names_the_first_row_below_the_range, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, unsigned_sums_overflow_only_at_2_to_the_64, 0, LENGTH(shapes));
    return tests;
}
