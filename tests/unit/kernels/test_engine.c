/* What the engine promises besides right results. */
#include "tests/support/kernels/run.h"
#include "tests/support/kernels/sample.h"
#include "tests/support/suite.h"

#include <sched.h>

static struct engine *engine;

static void start(void)
{
    engine = engine_create(&(struct engine_options){.threads = 2});
    ck_assert_ptr_nonnull(engine);
}

static void stop(void)
{
    engine_destroy(engine);
}

static struct reduction f32_sum(const float *data, uint64_t rows, uint64_t columns)
{
    return (struct reduction){view_packed(data, DTYPE_F32, rows, columns), OP_SUM, DTYPE_F32, false};
}

START_TEST(asking_for_an_absent_gpu_is_no_device)
{
    float element = 1, result;
    struct reduction sum = f32_sum(&element, 1, 1);
    ck_assert_int_eq(run_reduction(engine, DEVICE_GPU, &sum, &result).status, JOB_NO_DEVICE);
    ck_assert_ptr_null(engine_info(engine).gpu_name);
    ck_assert_ptr_nonnull(engine_info(engine).gpu_problem);
}
END_TEST

START_TEST(auto_without_a_gpu_runs_on_the_cpu)
{
    struct sample sample = {DTYPE_F32, 300, 300, LAYOUT_ROW_MAJOR, PATTERN_MIXED, 1};
    ck_assert_int_eq(check_sample(engine, DEVICE_AUTO, &sample, OP_SUM, DTYPE_F32, false).device, DEVICE_CPU);
}
END_TEST

START_TEST(only_a_tiny_job_runs_on_the_calling_thread)
{
    static float row[1 << 20];
    row[0] = 1;
    row[1] = 2;
    float result = 0;
    struct job_outcome outcome;
    struct job_order large = {.reduction = f32_sum(row, 1, 1 << 20), .results = &result};
    struct job_order tiny = {.reduction = f32_sum(row, 1, 2), .results = &result};
    ck_assert(!engine_run_if_tiny(engine, &large, &outcome));
    ck_assert_float_eq(result, 0);
    ck_assert(engine_run_if_tiny(engine, &tiny, &outcome));
    ck_assert_float_eq(result, 3);
}
END_TEST

START_TEST(empty_jobs_may_be_queued)
{
    float results[] = {1, 1};
    struct reduction no_rows = f32_sum(NULL, 0, 2), no_columns = f32_sum(NULL, 2, 0);
    ck_assert_int_eq(run_queued(engine, DEVICE_CPU, &no_rows, NULL).status, JOB_DONE);
    ck_assert_int_eq(run_queued(engine, DEVICE_CPU, &no_columns, results).status, JOB_DONE);
    ck_assert(results[0] == 0 && results[1] == 0);
}
END_TEST

START_TEST(the_default_is_a_thread_for_each_permitted_core)
{
    cpu_set_t before, one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one_core, &one_core), 0);
    struct engine *confined = engine_create(&(struct engine_options){0});
    sched_setaffinity(0, sizeof before, &before);
    ck_assert_uint_eq(engine_info(confined).threads, 1);
    engine_destroy(confined);
}
END_TEST

START_TEST(the_thread_count_does_not_change_the_bits)
{
    static const unsigned counts[] = {1, 5, 16};
    for (int i = 0; i < 3; i++) {
        struct engine *other = engine_create(&(struct engine_options){.threads = counts[i]});
        struct sample sample = {DTYPE_F64, 5, 100003, LAYOUT_ROW_MAJOR, PATTERN_CANCELLING, 2};
        check_variants(other, DEVICE_CPU, &sample, ONLY(LAYOUT_ROW_MAJOR) | ONLY(LAYOUT_COLUMN_MAJOR), ONLY(OP_SUM));
        engine_destroy(other);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("engine");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, start, stop);
    tcase_add_test(tests, asking_for_an_absent_gpu_is_no_device);
    tcase_add_test(tests, auto_without_a_gpu_runs_on_the_cpu);
    tcase_add_test(tests, only_a_tiny_job_runs_on_the_calling_thread);
    tcase_add_test(tests, empty_jobs_may_be_queued);
    tcase_add_test(tests, the_default_is_a_thread_for_each_permitted_core);
    tcase_add_test(tests, the_thread_count_does_not_change_the_bits);
    Suite *suite = suite_create("engine");
    suite_add_tcase(suite, tests);
    return suite;
}
