/* Matrices of more than 2^32 elements, which show any 32-bit index or count. They run only with RCS_TEST_LARGE=1. */
#include "tests/support/kernels/run.h"
#include "tests/support/kernels/subject.h"
#include "tests/support/suite.h"

#include <stdlib.h>
#include <string.h>

#define SIDE UINT64_C(65539)
#define ELEMENTS (SIDE * SIDE)

enum { LAST = 200 };

/* All 1, but for the last. */
static unsigned char *elements;

static void make_elements(void)
{
    elements = malloc(ELEMENTS);
    ck_assert_ptr_nonnull(elements);
    memset(elements, 1, ELEMENTS);
    elements[ELEMENTS - 1] = LAST;
}

static void free_elements(void)
{
    free(elements);
}

/* The last row of `view` gives `last`, and the others `usual`. */
static void expect(struct view view, enum op op, uint64_t usual, uint64_t last)
{
    struct reduction reduction = {view, op, op_default_result(op, view.dtype), false};
    size_t size = dtype_size(reduction.result);
    unsigned char *results = calloc(view.rows, size);
    ck_assert_ptr_nonnull(results);
    ck_assert_int_eq(run_reduction(subject.engine, subject.device, &reduction, results).status, JOB_DONE);
    uint64_t others = view.rows - 1;
    if (others > 0) {
        ck_assert_mem_eq(results, &usual, size);
        ck_assert_msg(memcmp(results, results + size, (others - 1) * size) == 0, "the results are not all alike");
    }
    ck_assert_mem_eq(results + others * size, &last, size);
    free(results);
}

START_TEST(one_long_row_includes_its_last_element)
{
    struct view row = view_packed(elements, DTYPE_U8, 1, ELEMENTS);
    expect(row, OP_MAX, 0, LAST);
    expect(row, OP_SUM, 0, ELEMENTS - 1 + LAST);
    expect(row, OP_COUNT, 0, ELEMENTS);
}
END_TEST

START_TEST(rows_and_columns_of_a_square_include_the_last_element)
{
    struct view square = view_packed(elements, DTYPE_U8, SIDE, SIDE);
    expect(square, OP_MAX, 1, LAST);
    expect(square, OP_SUM, SIDE, SIDE - 1 + LAST);
    expect(view_transposed(&square), OP_MAX, 1, LAST);
    expect(view_transposed(&square), OP_SUM, SIDE, SIDE - 1 + LAST);
}
END_TEST

START_TEST(more_than_2_to_the_32_results_include_the_last)
{
    expect(view_packed(elements, DTYPE_U8, ELEMENTS, 1), OP_MAX, 1, LAST);
}
END_TEST

START_TEST(a_stride_past_2_to_the_32_reaches_the_last_element)
{
    struct view ends = {elements, DTYPE_U8, 2, 2, ELEMENTS - 2, 1};
    expect(ends, OP_SUM, 2, 1 + LAST);
    expect(view_transposed(&ends), OP_SUM, 2, 1 + LAST);
}
END_TEST

Suite *test_suite(void)
{
    if (!setting_is_on("RCS_TEST_LARGE"))
        skip_suite("these tests need 9 GiB of memory; RCS_TEST_LARGE=1 runs them");
    subject_open();
    TCase *tests = tcase_create("large");
    tcase_add_unchecked_fixture(tests, make_elements, free_elements);
    tcase_add_test(tests, one_long_row_includes_its_last_element);
    tcase_add_test(tests, rows_and_columns_of_a_square_include_the_last_element);
    tcase_add_test(tests, more_than_2_to_the_32_results_include_the_last);
    tcase_add_test(tests, a_stride_past_2_to_the_32_reaches_the_last_element);
    Suite *suite = suite_create("large");
    suite_add_tcase(suite, tests);
    return suite;
}
