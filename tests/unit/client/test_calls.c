/* The shared library against the real daemon. */
#include "tests/unit/client/place.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_REQUEST = 4 << 20 };

static pid_t daemon_pid;
static rcs_client *client;
static rcs_request *request;
static const float six[2][3] = {{1, 2, 3}, {4, 5, 6}};

static void daemon_start(void)
{
    daemon_pid = fork();
    if (daemon_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(RCSD, "rcsd", "--socket", place_socket, "--device", "cpu", "--threads", "2", "--max-request", "4M", NULL);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_gt(daemon_pid, 0);
    rcs_client *probe;
    while (rcs_connect(place_socket, &probe) != RCS_OK) {
        ck_assert_int_eq(waitpid(daemon_pid, NULL, WNOHANG), 0);
        usleep(1000);
    }
    rcs_disconnect(probe);
}

static void daemon_kill(void)
{
    kill(daemon_pid, SIGKILL);
    waitpid(daemon_pid, NULL, 0);
}

static void calls_open(void)
{
    place_open();
    daemon_start();
    ck_assert_int_eq(rcs_connect(place_socket, &client), RCS_OK);
    request = rcs_request_create();
    rcs_request_set_matrix(request, RCS_F32, six, 2, 3);
}

static void calls_close(void)
{
    rcs_request_destroy(request);
    rcs_disconnect(client);
    daemon_kill();
    place_close();
}

#define assert_results(type, ...)                                                                                      \
    do {                                                                                                               \
        const type expected[] = {__VA_ARGS__};                                                                         \
        type results[sizeof expected / sizeof *expected];                                                              \
        ck_assert_uint_eq(rcs_request_result_length(request), sizeof expected / sizeof *expected);                     \
        ck_assert_msg(rcs_reduce(client, request, results, sizeof results) == RCS_OK, "%s",                            \
                      rcs_error_message(client));                                                                      \
        ck_assert_mem_eq(results, expected, sizeof expected);                                                          \
    } while (0)

static void assert_refused(rcs_status status, const char *words)
{
    double results[3];
    ck_assert_int_eq(rcs_reduce(client, request, results, sizeof results), status);
    assert_says(client, words);
    ck_assert_str_eq(rcs_request_answer_kernel(request), "");
}

START_TEST(plain_calls_sum_rows_and_columns)
{
    float sums[4] = {0, 0, 0, -1};
    ck_assert_int_eq(rcs_sum_rows(client, RCS_F32, six, 2, 3, sums, sizeof sums), RCS_OK);
    ck_assert_mem_eq(sums, ((float[]){6, 15, 0, -1}), sizeof sums);
    ck_assert_int_eq(rcs_sum_columns(client, RCS_F32, six, 2, 3, sums, sizeof sums), RCS_OK);
    ck_assert_mem_eq(sums, ((float[]){5, 7, 9, -1}), sizeof sums);
}
END_TEST

START_TEST(too_few_bytes_are_an_error_and_nothing_is_written)
{
    float sums[3] = {-1, -1, -1};
    ck_assert_int_eq(rcs_sum_columns(client, RCS_F32, six, 2, 3, sums, sizeof sums - 1), RCS_BAD_REQUEST);
    assert_says(client, "room for 11 bytes, but 3 results of f32 need 12");
    ck_assert_mem_eq(sums, ((float[]){-1, -1, -1}), sizeof sums);
    ck_assert_int_eq(rcs_sum_columns(client, RCS_F32, six, 2, 3, NULL, sizeof sums), RCS_BAD_REQUEST);
}
END_TEST

START_TEST(empty_matrix_needs_no_memory)
{
    ck_assert_int_eq(rcs_sum_rows(client, RCS_F32, NULL, 0, 2, NULL, 0), RCS_OK);
    rcs_request_set_matrix(request, RCS_F32, NULL, 2, 0);
    assert_results(float, 0, 0);
}
END_TEST

START_TEST(request_can_be_changed_and_run_again)
{
    const float gappy[] = {1, NAN, 2};
    rcs_request_set_matrix(request, RCS_F32, gappy, 1, 3);
    rcs_request_set_op(request, RCS_MEAN);
    assert_results(float, NAN);
    rcs_request_set_skip_nan(request, 1);
    rcs_request_set_result_dtype(request, RCS_F64);
    assert_results(double, 1.5);
    rcs_request_set_result_dtype(request, RCS_DTYPE_NONE);
    rcs_request_set_op(request, RCS_COUNT);
    assert_results(int64_t, 2);
    ck_assert_int_eq(rcs_request_answer_device(request), RCS_DEVICE_CPU);
    ck_assert_str_ne(rcs_request_answer_kernel(request), "");
}
END_TEST

START_TEST(strides_and_windows_last_until_the_next_matrix)
{
    rcs_request_set_matrix(request, RCS_F32, six, 3, 2);
    rcs_request_set_strides(request, 1, 3);
    assert_results(float, 5, 7, 9);
    rcs_request_set_rows(request, 1, 3);
    rcs_request_set_columns(request, 1, 2);
    assert_results(float, 5, 6);

    rcs_request_set_matrix(request, RCS_F32, six, 2, 2);
    assert_results(float, 3, 7);
    rcs_request_set_strides(request, 3, 2);
    assert_results(float, 4, 10);
}
END_TEST

START_TEST(client_outlives_every_refusal)
{
    const int64_t halves[] = {INT64_C(1) << 62, INT64_C(1) << 62};
    rcs_request_set_rows(request, 1, 3);
    assert_refused(RCS_BAD_REQUEST, "rows");
    rcs_request_set_matrix(request, RCS_I64, halves, 1, 2);
    assert_refused(RCS_OVERFLOW, "row 0");
    rcs_request_set_device(request, RCS_DEVICE_GPU);
    assert_refused(RCS_NO_DEVICE, "no_device: ");
    rcs_request_set_device(request, RCS_DEVICE_CPU);

    void *large = calloc(MAX_REQUEST, 1);
    rcs_request_set_matrix(request, RCS_U8, large, 1, MAX_REQUEST);
    assert_refused(RCS_TOO_LARGE, "too_large: ");
    free(large);
    rcs_request_set_matrix(request, RCS_F32, six, 2, 3);
    assert_results(float, 6, 15);
}
END_TEST

START_TEST(sizes_that_a_bin_cannot_hold_are_refused_unread)
{
    rcs_request_set_matrix(request, RCS_F32, six, 1, (size_t)1 << 30);
    assert_refused(RCS_TOO_LARGE, "4 GiB");
    rcs_request_set_matrix(request, RCS_F32, six, 2, 2);
    rcs_request_set_strides(request, SIZE_MAX, 1);
    assert_refused(RCS_TOO_LARGE, "4 GiB");
    rcs_request_set_matrix(request, RCS_F32, NULL, (size_t)1 << 40, 0);
    assert_refused(RCS_TOO_LARGE, "4 GiB");
}
END_TEST

START_TEST(wrong_arguments_are_errors)
{
    rcs_report *report;
    ck_assert_int_eq(rcs_sum_rows(NULL, RCS_F32, six, 2, 3, NULL, 0), RCS_BAD_REQUEST);
    assert_says(NULL, "client is NULL");
    ck_assert_int_eq(rcs_info(NULL, &report), RCS_BAD_REQUEST);
    rcs_request_set_matrix(request, RCS_F32, NULL, 2, 3);
    assert_refused(RCS_BAD_REQUEST, "matrix is NULL");
    rcs_request_set_device(request, RCS_DEVICE_BOTH);
    assert_refused(RCS_BAD_REQUEST, "device is 3");
    rcs_request_set_op(request, (rcs_op)5);
    assert_refused(RCS_BAD_REQUEST, "op is 5");
    rcs_request_set_matrix(request, (rcs_dtype)13, six, 2, 3);
    assert_refused(RCS_BAD_REQUEST, "dtype is 13");
    ck_assert_int_eq(rcs_sum_dtype((rcs_dtype)13), RCS_DTYPE_NONE);
    ck_assert_int_eq(rcs_sum_dtype(RCS_U8), RCS_U64);
}
END_TEST

START_TEST(large_result_arrives_whole)
{
    enum { COUNT = 400000 };
    uint32_t *matrix = malloc(COUNT * sizeof *matrix);
    uint64_t *sums = malloc(COUNT * sizeof *sums);
    for (uint32_t i = 0; i < COUNT; i++)
        matrix[i] = i;
    ck_assert_int_eq(rcs_sum_rows(client, RCS_U32, matrix, COUNT, 1, sums, COUNT * sizeof *sums), RCS_OK);
    size_t right = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        right += sums[i] == i;
    ck_assert_uint_eq(right, COUNT);
    free(matrix);
    free(sums);
}
END_TEST

START_TEST(call_after_a_lost_connection_connects_again)
{
    assert_results(float, 6, 15);
    daemon_kill();
    assert_refused(RCS_DISCONNECTED, "ended");
    assert_refused(RCS_NO_DAEMON, place_socket);
    daemon_start();
    assert_results(float, 6, 15);
}
END_TEST

START_TEST(info_describes_the_daemon)
{
    rcs_report *report;
    ck_assert_int_eq(rcs_info(client, &report), RCS_OK);
    ck_assert_str_eq(rcs_report_get(report, "version"), rcs_version());
    ck_assert_uint_eq(rcs_report_get_u64(report, "cpu.threads", 0), 2);
    ck_assert_ptr_null(rcs_report_get(report, "gpu.name"));
    rcs_report_destroy(report);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("calls");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, calls_open, calls_close);
    tcase_add_test(tests, plain_calls_sum_rows_and_columns);
    tcase_add_test(tests, too_few_bytes_are_an_error_and_nothing_is_written);
    tcase_add_test(tests, empty_matrix_needs_no_memory);
    tcase_add_test(tests, request_can_be_changed_and_run_again);
    tcase_add_test(tests, strides_and_windows_last_until_the_next_matrix);
    tcase_add_test(tests, client_outlives_every_refusal);
    tcase_add_test(tests, sizes_that_a_bin_cannot_hold_are_refused_unread);
    tcase_add_test(tests, wrong_arguments_are_errors);
    tcase_add_test(tests, large_result_arrives_whole);
    tcase_add_test(tests, call_after_a_lost_connection_connects_again);
    tcase_add_test(tests, info_describes_the_daemon);
    Suite *suite = suite_create("client calls");
    suite_add_tcase(suite, tests);
    return suite;
}
