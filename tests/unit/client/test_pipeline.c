/* The library against a mock daemon that is slow, silent, disorderly or gone. */
#include "tests/unit/client/mock.h"
#include "tests/unit/client/place.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { SHORT_MS = 30, MANY = 1024, LARGE = 2 << 20 };

static int listener;
static int peer;
static rcs_client *client;
static rcs_request *requests[MANY];
static int64_t sums[MANY];
static char zeros[LARGE];

static void mock_open(void)
{
    place_open();
    listener = place_listen(place_socket);
    ck_assert_int_eq(rcs_connect(place_socket, &client), RCS_OK);
    peer = accept(listener, NULL, NULL);
    for (size_t i = 0; i < MANY; i++)
        requests[i] = rcs_request_create();
}

static void mock_close(void)
{
    rcs_disconnect(client);
    for (size_t i = 0; i < MANY; i++)
        rcs_request_destroy(requests[i]);
    close(peer);
    close(listener);
    place_close();
}

static void accept_again(void)
{
    close(peer);
    peer = accept(listener, NULL, NULL);
}

static pthread_t serve(void *(*script)(void *), void *context)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, script, context), 0);
    return thread;
}

/* The mock's answer to a request is its number of columns. */
static void answer(struct heard request)
{
    mock_answer_sum(peer, request, (int64_t)request.columns);
}

static void submit(size_t index, size_t columns)
{
    rcs_request_set_matrix(requests[index], RCS_I8, zeros, 1, columns);
    rcs_request_set_context(requests[index], &sums[index]);
    ck_assert_int_eq(rcs_submit(client, requests[index], &sums[index], sizeof *sums), RCS_OK);
}

static void assert_next(size_t index, rcs_status status)
{
    rcs_request *finished;
    ck_assert_int_eq(rcs_wait(client, RCS_FOREVER, &finished), status);
    ck_assert_ptr_eq(finished, requests[index]);
    ck_assert_str_eq(rcs_request_answer_kernel(finished), status == RCS_OK ? "mock" : "");
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

static void on_signal(int number)
{
    (void)number;
}

START_TEST(silent_daemon_times_out_in_sending_or_waiting_whatever_signals_come)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, _i & 2 ? 500 : 0}, {0, _i & 2 ? 500 : 0}}, NULL);
    rcs_set_timeout(client, SHORT_MS);
    ck_assert_int_eq(rcs_sum_rows(client, RCS_I8, zeros, 1, _i & 1 ? LARGE : 1, sums, sizeof sums), RCS_TIMEOUT);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_says(client, "timeout of 30 ms");

    rcs_set_timeout(client, RCS_FOREVER);
    submit(0, 5);
    accept_again();
    answer(mock_hear(peer));
    assert_next(0, RCS_OK);
}
END_TEST

START_TEST(connecting_times_out_once_the_backlog_is_full)
{
    rcs_client *others[32];
    size_t count = 0;
    rcs_status status;
    while ((status = rcs_connect_with_timeout(place_socket, SHORT_MS, &others[count])) == RCS_OK)
        ck_assert_uint_lt(++count, 32);
    ck_assert_int_eq(status, RCS_TIMEOUT);
    assert_says(NULL, "did not accept");
    while (count > 0)
        rcs_disconnect(others[--count]);
}
END_TEST

START_TEST(responses_find_their_requests_in_any_order)
{
    struct heard heard[3];
    for (size_t i = 0; i < 3; i++) {
        submit(i, 10 + i);
        heard[i] = mock_hear(peer);
    }
    answer(heard[2]);
    mock_refuse(peer, heard[0].id, "busy: later");
    answer(heard[1]);
    assert_next(2, RCS_OK);
    assert_next(0, RCS_BUSY);
    assert_says(client, "busy: later");
    assert_next(1, RCS_OK);
    ck_assert_mem_eq(sums, ((int64_t[]){0, 11, 12}), 3 * sizeof *sums);

    rcs_request *finished;
    ck_assert_int_eq(rcs_wait(client, RCS_FOREVER, &finished), RCS_BAD_REQUEST);
    ck_assert_ptr_null(finished);
}
END_TEST

static void *answer_one_by_one(void *count)
{
    for (size_t i = 0; i < *(size_t *)count; i++)
        answer(mock_hear(peer));
    return NULL;
}

/* The mock reads nothing while its answer waits, and the answers fill the socket long before all has been sent. */
START_TEST(back_pressure_does_not_deadlock)
{
    int fd = _i ? rcs_poll_fd(client) : -1;
    for (size_t i = 0; i < MANY; i++)
        submit(i, 20000 + i);
    ck_assert_uint_eq(rcs_pending(client), MANY);
    pthread_t thread = serve(answer_one_by_one, &(size_t){MANY});
    while (rcs_pending(client) > 0) {
        rcs_request *finished;
        ck_assert(fd < 0 || is_readable(fd, -1));
        rcs_status status = rcs_wait(client, fd < 0 ? RCS_FOREVER : 0, &finished);
        ck_assert_int_eq(status, finished ? RCS_OK : RCS_PENDING);
        int64_t *sum = finished ? rcs_request_context(finished) : NULL;
        ck_assert(!sum || *sum == 20000 + (sum - sums));
    }
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(descriptor_is_readable_only_while_there_is_something_to_do)
{
    rcs_request *finished;
    int fd = rcs_poll_fd(client);
    ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
    submit(0, 1);
    ck_assert(!is_readable(fd, 0));
    ck_assert_int_eq(rcs_wait(client, 1, &finished), RCS_PENDING);

    /* The plain call takes the first answer out of the socket. */
    pthread_t thread = serve(answer_one_by_one, &(size_t){2});
    ck_assert_int_eq(rcs_sum_rows(client, RCS_I8, zeros, 1, 7, &sums[1], sizeof *sums), RCS_OK);
    pthread_join(thread, NULL);
    ck_assert(is_readable(fd, 0));
    assert_next(0, RCS_OK);
    shutdown(peer, SHUT_RDWR);
    ck_assert(!is_readable(fd, 0));

    submit(0, 2);
    accept_again();
    answer(mock_hear(peer));
    ck_assert_int_eq(rcs_poll_fd(client), fd);
    ck_assert(is_readable(fd, 0));
    assert_next(0, RCS_OK);
}
END_TEST

START_TEST(timeout_wakes_the_descriptor_and_ends_every_request)
{
    int fd = rcs_poll_fd(client);
    rcs_set_timeout(client, SHORT_MS);
    submit(0, 1);
    submit(1, LARGE);
    ck_assert(is_readable(fd, -1));
    assert_next(0, RCS_TIMEOUT);
    assert_next(1, RCS_TIMEOUT);
    ck_assert(!is_readable(fd, 0));
}
END_TEST

START_TEST(dying_daemon_ends_only_the_unanswered_requests)
{
    submit(0, 1);
    submit(1, 2);
    submit(2, LARGE);
    mock_hear(peer);
    answer(mock_hear(peer));
    shutdown(peer, SHUT_RDWR);
    assert_next(1, RCS_OK);
    assert_next(0, RCS_DISCONNECTED);
    assert_next(2, RCS_DISCONNECTED);
    submit(3, 1); /* and disconnecting frees this one */
}
END_TEST

static void *refuse_early_then_serve(void *context)
{
    mock_refuse(peer, 1, "busy: no memory");
    mock_hear(peer);
    answer(mock_hear(peer));
    return context;
}

START_TEST(request_that_is_refused_early_is_still_sent_in_full)
{
    submit(0, LARGE);
    submit(1, 9);
    pthread_t thread = serve(refuse_early_then_serve, NULL);
    assert_next(0, RCS_BUSY);
    assert_next(1, RCS_OK);
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(window_sends_only_its_own_elements)
{
    rcs_request_set_matrix(requests[0], RCS_I8, zeros, 1024, LARGE / 1024);
    rcs_request_set_columns(requests[0], 5, 7);
    ck_assert_int_eq(rcs_submit(client, requests[0], sums, sizeof sums), RCS_OK);
    ck_assert_uint_lt(mock_hear(peer).size, 2 * 1024 + 100);
}
END_TEST

/* Takes a buffer, then dies or hangs on a request. Its successor gives the buffer another id. */
static void *fail_and_recover(void *context)
{
    struct heard *heard = context;
    mock_answer_attach(peer, heard[0] = mock_hear(peer), 7);
    heard[1] = mock_hear(peer);
    if (heard[3].id == 0)
        shutdown(peer, SHUT_RDWR);
    int old = peer;
    peer = accept(listener, NULL, NULL);
    close(old);
    mock_answer_attach(peer, heard[2] = mock_hear(peer), 8);
    answer(heard[3] = mock_hear(peer));
    return NULL;
}

START_TEST(next_call_reconnects_and_attaches_its_buffer_again)
{
    struct heard heard[4] = {[3].id = (uint64_t)_i};
    struct stat status;
    rcs_buffer *buffer;
    pthread_t thread = serve(fail_and_recover, heard);
    ck_assert_int_eq(rcs_buffer_create(client, 4096, &buffer), RCS_OK);
    char *shared = rcs_buffer_data(buffer);
    rcs_set_timeout(client, _i ? SHORT_MS : RCS_FOREVER);
    ck_assert_int_eq(rcs_sum_rows(client, RCS_I8, shared, 1, 4000, shared + 4000, 8),
                     _i ? RCS_TIMEOUT : RCS_DISCONNECTED);
    rcs_set_timeout(client, RCS_FOREVER);
    ck_assert_int_eq(rcs_sum_rows(client, RCS_I8, shared, 1, 4000, shared + 4000, 8), RCS_OK);
    pthread_join(thread, NULL);

    ck_assert_int_eq(fstat(rcs_buffer_fd(buffer), &status), 0);
    ck_assert(heard[0].descriptor_inode == status.st_ino && heard[2].descriptor_inode == status.st_ino);
    ck_assert(heard[1].buffer == 7 && heard[1].into_buffer == 7 && heard[3].buffer == 8 && heard[3].into_buffer == 8);
    shutdown(peer, SHUT_RDWR);
    rcs_buffer_destroy(buffer);
}
END_TEST

/* Twice: takes a buffer, hears a request, and dies. */
static void *take_buffers_and_die(void *context)
{
    struct heard *heard = context;
    for (size_t i = 0; i < 2; i++) {
        if (i > 0)
            accept_again();
        mock_answer_attach(peer, heard[i] = mock_hear(peer), 1);
        ck_assert_uint_eq(mock_hear(peer).into_buffer, 1);
        shutdown(peer, SHUT_RDWR);
    }
    return NULL;
}

START_TEST(staging_that_a_lost_request_may_still_write_to_is_not_used_again)
{
    struct heard heard[2];
    int64_t *results = malloc(LARGE * sizeof *results);
    pthread_t thread = serve(take_buffers_and_die, heard);
    for (size_t i = 0; i < 2; i++)
        ck_assert_int_eq(rcs_sum_rows(client, RCS_I8, NULL, LARGE, 0, results, LARGE * sizeof *results),
                         RCS_DISCONNECTED);
    pthread_join(thread, NULL);
    ck_assert_uint_ne(heard[0].descriptor_inode, heard[1].descriptor_inode);
    free(results);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("pipeline");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, mock_open, mock_close);
    tcase_add_loop_test(tests, silent_daemon_times_out_in_sending_or_waiting_whatever_signals_come, 0, 4);
    tcase_add_test(tests, connecting_times_out_once_the_backlog_is_full);
    tcase_add_test(tests, responses_find_their_requests_in_any_order);
    tcase_add_loop_test(tests, back_pressure_does_not_deadlock, 0, 2);
    tcase_add_test(tests, descriptor_is_readable_only_while_there_is_something_to_do);
    tcase_add_test(tests, timeout_wakes_the_descriptor_and_ends_every_request);
    tcase_add_test(tests, dying_daemon_ends_only_the_unanswered_requests);
    tcase_add_test(tests, request_that_is_refused_early_is_still_sent_in_full);
    tcase_add_test(tests, window_sends_only_its_own_elements);
    tcase_add_loop_test(tests, next_call_reconnects_and_attaches_its_buffer_again, 0, 2);
    tcase_add_test(tests, staging_that_a_lost_request_may_still_write_to_is_not_used_again);
    Suite *suite = suite_create("client pipeline");
    suite_add_tcase(suite, tests);
    return suite;
}
