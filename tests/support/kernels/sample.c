#include "tests/support/kernels/sample.h"

#include "tests/support/kernels/run.h"

#include <check.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 128, GUARD = 0xc3, MOST_QUESTIONS = 16 };

/* One run of a subject on a sample. */
struct trial {
    struct engine *engine;
    enum device device;
    struct sample sample;
    const struct answer *answer;
    struct job_outcome outcome;
};

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes + 1);
    if (!memory)
        abort();
    return memory;
}

static const char *describe(const struct trial *trial)
{
    static const char *const ops[] = {"sum", "mean", "min", "max", "count"};
    static char text[256];
    const struct sample *sample = &trial->sample;
    const struct question *question = &trial->answer->question;
    snprintf(text, sizeof text,
             "sample {dtype_%s, %" PRIu64 ", %" PRIu64 ", layout_%s, pattern_%s, %" PRIu64 "}, op_%s, dtype_%s",
             dtype_facts(sample->dtype)->name, sample->rows, sample->columns, layout_name(sample->layout),
             pattern_name(sample->pattern), sample->seed, ops[question->op], dtype_facts(question->result)->name);
    char *at = strchr(text, '{');
    for (; *at != '\0'; at++)
        *at = (char)toupper(*at);
    snprintf(at, sizeof text - (size_t)(at - text), ", %s", question->skip_nan ? "true" : "false");
    return text;
}

/* Passing assertions are avoided here, since Check writes each one to a file. */
#define FAIL(trial, format, ...)                                                                                       \
    ck_abort_msg("%s (kernel %s): " format, describe(trial), (trial)->outcome.kernel, __VA_ARGS__)

static void check_outcome(const struct trial *trial)
{
    const struct job_outcome *outcome = &trial->outcome;
    uint64_t overflow_row = trial->answer->overflow_row;
    enum job_status status = overflow_row == UINT64_MAX ? JOB_DONE : JOB_OVERFLOW;
    if (outcome->status != status)
        FAIL(trial, "the status is %d, not %d", outcome->status, status);
    if (status == JOB_OVERFLOW && outcome->overflow_row != overflow_row)
        FAIL(trial, "it names row %" PRIu64 " as the first to overflow, not %" PRIu64, outcome->overflow_row,
             overflow_row);
    bool is_empty = trial->sample.rows == 0 || trial->sample.columns == 0;
    if (!is_empty && trial->device != DEVICE_AUTO && outcome->device != trial->device)
        FAIL(trial, "it ran on device %d, not %d", outcome->device, trial->device);
}

static void check_results(const struct trial *trial, const unsigned char *results)
{
    size_t size = dtype_size(trial->answer->question.result);
    const unsigned char *right = trial->answer->results;
    if (memcmp(results, right, trial->sample.rows * size) == 0)
        return;
    uint64_t wrong = 0, first = 0, got = 0, expected = 0;
    for (uint64_t row = 0; row < trial->sample.rows; row++) {
        if (memcmp(results + row * size, right + row * size, size) != 0 && wrong++ == 0)
            first = row;
    }
    memcpy(&got, results + first * size, size);
    memcpy(&expected, right + first * size, size);
    bool unwritten = ~(got ^ expected) << (64 - 8 * size) == 0;
    FAIL(trial, "%" PRIu64 " results are wrong; row %" PRIu64 " is %#" PRIx64 "%s, not %#" PRIx64, wrong, first, got,
         unwritten ? " (never written)" : "", expected);
}

static void check_guards(const struct trial *trial, const unsigned char *results, size_t bytes)
{
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        if (*(results - 1 - i) != GUARD || results[bytes + i] != GUARD)
            FAIL(trial, "a byte %zu outside the results was written", i + 1);
    }
}

static void run_trial(struct trial *trial, const struct view *view)
{
    const struct question *question = &trial->answer->question;
    size_t bytes = view->rows * dtype_size(question->result);
    unsigned char *memory = allocate(bytes + 2 * (size_t)GUARD_BYTES + 1);
    /* A matrix at an odd address gets its results at one. */
    unsigned char *results = memory + GUARD_BYTES + (uintptr_t)view->data % 2;
    memset(results - GUARD_BYTES, GUARD, GUARD_BYTES);
    memset(results + bytes, GUARD, GUARD_BYTES);
    const unsigned char *right = trial->answer->results;
    for (size_t i = 0; i < bytes; i++)
        results[i] = (unsigned char)~right[i];

    if (getenv("RCS_TEST_VERBOSE"))
        fprintf(stderr, "%s\n", describe(trial));
    struct reduction reduction = {*view, question->op, question->result, question->skip_nan};
    trial->outcome = run_reduction(trial->engine, trial->device, &reduction, results);
    check_outcome(trial);
    if (trial->outcome.status == JOB_DONE)
        check_results(trial, results);
    check_guards(trial, results, bytes);
    free(memory);
}

static struct job_outcome run_trials(struct trial trial, unsigned layouts, struct answer *answers, size_t count)
{
    struct sample *sample = &trial.sample;
    void *data = allocate(sample->rows * sample->columns * dtype_size(sample->dtype));
    pattern_fill(data, sample->dtype, sample->rows, sample->columns, sample->pattern, sample->seed);
    struct view packed = view_packed(data, sample->dtype, sample->rows, sample->columns);
    for (size_t i = 0; i < count; i++)
        answers[i].results = allocate(sample->rows * dtype_size(answers[i].question.result));
    oracle_answer(&packed, answers, count);

    for (; layouts != 0; layouts &= layouts - 1) {
        sample->layout = (enum sample_layout)__builtin_ctz(layouts);
        struct placement placement = placement_create(&packed, sample->layout);
        for (trial.answer = answers; trial.answer < answers + count; trial.answer++)
            run_trial(&trial, &placement.view);
        placement_destroy(&placement);
    }
    for (size_t i = 0; i < count; i++)
        free(answers[i].results);
    free(data);
    return trial.outcome;
}

struct job_outcome check_sample(struct engine *engine, enum device device, const struct sample *sample, enum op op,
                                enum dtype result, bool skip_nan)
{
    struct answer answer = {.question = {op, result, skip_nan}};
    struct trial trial = {.engine = engine, .device = device, .sample = *sample};
    return run_trials(trial, ONLY(sample->layout), &answer, 1);
}

static bool may_ask(const struct sample *sample, const struct question *question)
{
    enum op op = question->op;
    bool is_float = dtype_is_float(sample->dtype);
    if ((op == OP_MIN || op == OP_MAX) && !is_float && sample->columns == 0)
        return false;
    bool is_default = question->result == op_default_result(op, sample->dtype);
    /* skip_nan means nothing for integers, and one sample in four is enough to show that. */
    if (question->skip_nan && !is_float)
        return is_default && sample->seed % 4 == 0;
    return is_default
        || ((op == OP_SUM || op == OP_MEAN) && (question->result == DTYPE_F32 || question->result == DTYPE_F64));
}

void check_variants(struct engine *engine, enum device device, const struct sample *sample, unsigned layouts,
                    unsigned ops)
{
    struct answer answers[MOST_QUESTIONS];
    size_t count = 0;
    for (; ops != 0; ops &= ops - 1) {
        for (int variant = 0; variant < 2 * DTYPE_COUNT; variant++) {
            struct question question = {(enum op)__builtin_ctz(ops), (enum dtype)(variant / 2), variant % 2 != 0};
            if (may_ask(sample, &question))
                answers[count++].question = question;
        }
    }
    run_trials((struct trial){.engine = engine, .device = device, .sample = *sample}, layouts, answers, count);
}
