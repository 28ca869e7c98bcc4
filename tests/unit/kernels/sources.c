#include "tests/support/kernels/run.h"
#include "tests/support/kernels/sample.h"
#include "tests/support/kernels/subject.h"
#include "tests/unit/kernels/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FILE_OFFSET = 82 };

static const uint64_t shapes[][2] = {{1, 1}, {3, 5}, {9000, 3}, {3, 200001}, {1100, 1201}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

/* A sum of f64 rows, some of which need the exact pass, with its right answer. */
static struct placement placement;
static struct answer answer;
static struct job_order order;

static void prepare(int shape, enum sample_layout layout)
{
    uint64_t rows = shapes[shape][0], columns = shapes[shape][1];
    double *data = malloc(rows * columns * sizeof *data);
    pattern_fill(data, DTYPE_F64, rows, columns, PATTERN_MIXED, subject.seed + layout);
    pattern_fill(data + (rows - 1) * columns, DTYPE_F64, 1, columns, PATTERN_OPEN, subject.seed);
    struct view packed = view_packed(data, DTYPE_F64, rows, columns);
    answer = (struct answer){{OP_SUM, DTYPE_F64, false}, malloc(rows * sizeof(double)), 0};
    oracle_answer(&packed, &answer, 1);
    placement = placement_create(&packed, layout);
    free(data);
    order = (struct job_order){
        .reduction = {placement.view, OP_SUM, DTYPE_F64, false},
        .results = malloc(rows * sizeof(double)),
        .device = subject.device,
    };
}

static void clean_up(void)
{
    engine_release(subject.engine, order.resident);
    if (order.source.is_file)
        close(order.source.file);
    placement_destroy(&placement);
    free(order.results);
    free(answer.results);
}

static void expect_right_results(void)
{
    size_t bytes = placement.view.rows * sizeof(double);
    memset(order.results, 0x5a, bytes);
    struct job_outcome outcome = run_order(subject.engine, order);
    ck_assert_int_eq(outcome.status, JOB_DONE);
    ck_assert(order.device == DEVICE_AUTO || outcome.device == order.device);
    ck_assert(memcmp(order.results, answer.results, bytes) == 0);
}

static void move_to_file(void)
{
    order.source = (struct source){.is_file = true, .file = memfd_create("matrix", 0), .offset = FILE_OFFSET};
    size_t span = view_span(&placement.view);
    ck_assert_int_eq(pwrite(order.source.file, placement.view.data, span, FILE_OFFSET), span);
    order.reduction.view.data = NULL;
}

static int shapes_to_try(void)
{
    return subject.quick ? SHAPES - 2 : SHAPES;
}

START_TEST(a_file_gives_the_same_bits_in_every_layout)
{
    for (int shape = 0; shape < shapes_to_try(); shape++) {
        prepare(shape, _i);
        move_to_file();
        expect_right_results();
        clean_up();
    }
}
END_TEST

START_TEST(a_file_that_is_too_short_or_closed_is_unreadable)
{
    prepare(SHAPES - 1, _i);
    move_to_file();
    ck_assert_int_eq(ftruncate(order.source.file, (off_t)(FILE_OFFSET + view_span(&placement.view) - 1)), 0);
    struct job_outcome outcome = run_order(subject.engine, order);
    ck_assert(outcome.status == JOB_UNREADABLE && outcome.error == 0);
    clean_up();

    prepare(1, _i);
    order.source = (struct source){.is_file = true, .file = -1};
    outcome = run_order(subject.engine, order);
    ck_assert(outcome.status == JOB_UNREADABLE && outcome.error == EBADF);
    clean_up();
}
END_TEST

START_TEST(what_never_changes_gives_the_same_bits_from_the_cache)
{
    for (int shape = 0; shape < shapes_to_try(); shape++) {
        prepare(shape, _i);
        order.resident = engine_keep(subject.engine, placement.view.data, view_span(&placement.view), true);
        engine_cache(subject.engine, order.resident);
        ck_assert(engine_is_cached(subject.engine, order.resident) == (subject.device == DEVICE_GPU));
        expect_right_results();
        order.device = DEVICE_AUTO;
        expect_right_results();
        clean_up();
        ck_assert_uint_eq(engine_info(subject.engine).gpu_cache_used, 0);
    }
}
END_TEST

/* Pinning starts in the background with the second job of a version, and takes about a millisecond. */
START_TEST(shared_memory_gives_the_same_bits_before_and_after_it_is_pinned)
{
    prepare(SHAPES - 1, _i);
    order.resident = engine_keep(subject.engine, placement.view.data, view_span(&placement.view), false);
    for (int job = 0; job < 8; job++) {
        order.resident_version = 1 + job / 4;
        expect_right_results();
        usleep(5000);
    }
    clean_up();
}
END_TEST

TCase *source_tests(void)
{
    TCase *tests = tcase_create("sources");
    tcase_add_loop_test(tests, a_file_gives_the_same_bits_in_every_layout, 0, LAYOUT_COUNT);
    tcase_add_loop_test(tests, a_file_that_is_too_short_or_closed_is_unreadable, 0, 2);
    tcase_add_loop_test(tests, what_never_changes_gives_the_same_bits_from_the_cache, 0, LAYOUT_COUNT);
    if (subject.device == DEVICE_GPU)
        tcase_add_loop_test(tests, shared_memory_gives_the_same_bits_before_and_after_it_is_pinned, 0, LAYOUT_COUNT);
    return tests;
}
