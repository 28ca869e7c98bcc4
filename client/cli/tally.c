#include "client/cli/tally.h"

#include "client/cli/message.h"

#include <math.h>
#include <stdlib.h>

/* A whole number of 64 bits is added as two limbs, so that the sum may be larger than 64 bits. */
#define LIMB ((wide_int)1 << 32)
/* The share of a result that may be in doubt without a word: its first 12 digits. */
#define TOLERATED_DOUBT 1e-12

struct tally {
    struct service *service;
    const struct question *question;
    const struct table *table;
    struct window window;
    size_t length; /* of the next two */
    struct profile *profiles;
    struct number *numbers;
    size_t uses[ARITHMETIC_BINARY + 1]; /* how many results take each arithmetic */
};

union element {
    double f64;
    int64_t i64;
};

/* One reduction by the daemon: what stands in for each cell, and what becomes of each result. */
struct pass {
    rcs_dtype dtype;
    union element (*element)(const struct tally *tally, size_t result, const struct decimal *cell);
    void (*collect)(struct tally *tally, size_t result, struct number answer);
};

static bool tally_run(struct tally *tally, const struct pass *pass, const struct question *question)
{
    struct array array = {.dtype = pass->dtype, .rows = tally->table->rows, .columns = tally->table->columns};
    union element *elements = calloc(array.rows * array.columns + 1, sizeof *elements);
    if (!elements)
        return refuse("the numbers do not fit in memory");
    for (size_t row = 0; row < array.rows; row++) {
        for (size_t column = 0; column < array.columns; column++) {
            size_t result = question->per == RCS_PER_ROW ? row : column;
            size_t at = row * array.columns + column;
            elements[at] = pass->element(tally, result, &tally->table->cells[at]);
        }
    }
    array.data = elements;

    struct results results;
    bool answered = service_reduce(tally->service, &array, NULL, question, &results);
    for (size_t i = 0; answered && i < tally->length; i++)
        pass->collect(tally, i, number_load(results.dtype, results.data, i));
    free(results.data);
    free(elements);
    return answered;
}

static union element nearest_element(const struct tally *tally, size_t result, const struct decimal *cell)
{
    (void)tally, (void)result;
    return (union element){.f64 = cell->nearest};
}

static void nearest_collect(struct tally *tally, size_t result, struct number answer)
{
    tally->numbers[result] = answer;
}

static const struct pass nearest_pass = {RCS_F64, nearest_element, nearest_collect};

static union element low_element(const struct tally *tally, size_t result, const struct decimal *cell)
{
    const struct profile *profile = &tally->profiles[result];
    wide_int units = profile->arithmetic == ARITHMETIC_BINARY ? 0 : decimal_units(cell, profile->place);
    return (union element){.i64 = (int64_t)(profile->arithmetic == ARITHMETIC_WHOLE ? units % LIMB : units)};
}

static void low_collect(struct tally *tally, size_t result, struct number answer)
{
    if (tally->profiles[result].arithmetic != ARITHMETIC_BINARY)
        tally->numbers[result] = answer;
}

static const struct pass low_pass = {RCS_I64, low_element, low_collect};

static union element high_element(const struct tally *tally, size_t result, const struct decimal *cell)
{
    bool whole = tally->profiles[result].arithmetic == ARITHMETIC_WHOLE;
    return (union element){.i64 = whole ? (int64_t)(decimal_units(cell, 0) / LIMB) : 0};
}

static void high_collect(struct tally *tally, size_t result, struct number answer)
{
    if (tally->profiles[result].arithmetic == ARITHMETIC_WHOLE)
        tally->numbers[result].whole += answer.whole * LIMB;
}

static const struct pass high_pass = {RCS_I64, high_element, high_collect};

/* Large whole numbers share a nearest double. Those that share the extreme one compete by what it leaves over. */
static union element leftover_element(const struct tally *tally, size_t result, const struct decimal *cell)
{
    bool competes =
        tally->profiles[result].arithmetic == ARITHMETIC_WHOLE && cell->nearest == tally->numbers[result].real;
    return (union element){.f64 = competes ? (double)(decimal_units(cell, 0) - (wide_int)cell->nearest) : NAN};
}

static void leftover_collect(struct tally *tally, size_t result, struct number answer)
{
    if (tally->profiles[result].arithmetic == ARITHMETIC_WHOLE)
        tally->numbers[result] = number_whole((wide_int)tally->numbers[result].real + (wide_int)answer.real);
}

static const struct pass leftover_pass = {RCS_F64, leftover_element, leftover_collect};

/* Turns an exact sum, in units of the profile's place, into what was asked for. */
static struct number finish_exact(const struct question *question, const struct profile *profile, wide_int units)
{
    if (question->op == RCS_SUM && question->result == RCS_DTYPE_NONE && profile->place >= 0
        && (profile->place == 0 || fabs((double)units) < pow(10, 21 - profile->place))) {
        for (int place = profile->place; place > 0; place--)
            units *= 10;
        return number_whole(units);
    }
    return decimal_quotient(units, profile->place, question->op == RCS_MEAN ? profile->count : 1,
                            question->result == RCS_F32 ? RCS_F32 : RCS_F64);
}

static void warn_of_doubt(const struct question *question, struct range results, const struct profile *profiles,
                          const struct number *numbers)
{
    size_t count = 0;
    size_t first = 0;
    for (size_t i = range_length(results); i-- > 0;) {
        const struct profile *profile = &profiles[i];
        double doubt = question->op == RCS_MEAN ? profile->doubt / (double)profile->count : profile->doubt;
        if (profile->arithmetic == ARITHMETIC_BINARY && doubt > fabs(numbers[i].real) * TOLERATED_DOUBT) {
            count++;
            first = i;
        }
    }
    if (count == 0)
        return;
    message("%s %zu%s: too many digits to add as decimals, so the nearest doubles were added, which may change the "
            "first 12 digits",
            question->per == RCS_PER_ROW ? "row" : "column", results.start + first + 1, count > 1 ? " and others" : "");
}

void tally_finish(const struct question *question, const struct window *window, const struct profile *profiles,
                  struct number *numbers)
{
    struct range results = window_results(window, question->per);
    for (size_t i = 0; i < range_length(results); i++) {
        if (profiles[i].arithmetic != ARITHMETIC_BINARY)
            numbers[i] = finish_exact(question, &profiles[i], numbers[i].whole);
    }
    warn_of_doubt(question, results, profiles, numbers);
}

static bool tally_sums(struct tally *tally)
{
    const struct question integer_sum = {.per = tally->question->per, .op = RCS_SUM, .result = RCS_DTYPE_NONE};
    size_t binary = tally->uses[ARITHMETIC_BINARY];
    if ((binary > 0 || tally->length == 0) && !tally_run(tally, &nearest_pass, tally->question))
        return false;
    if (binary < tally->length && !tally_run(tally, &low_pass, &integer_sum))
        return false;
    if (tally->uses[ARITHMETIC_WHOLE] > 0 && !tally_run(tally, &high_pass, &integer_sum))
        return false;
    tally_finish(tally->question, &tally->window, tally->profiles, tally->numbers);
    return true;
}

static bool tally_extremes(struct tally *tally)
{
    struct question among_leftovers = *tally->question;
    among_leftovers.skip_nan = true;
    return tally_run(tally, &nearest_pass, tally->question)
        && (tally->uses[ARITHMETIC_WHOLE] == 0 || tally_run(tally, &leftover_pass, &among_leftovers));
}

static bool tally_compute(struct tally *tally)
{
    rcs_op op = tally->question->op;
    if (op == RCS_COUNT)
        return tally_run(tally, &nearest_pass, tally->question);

    for (size_t i = 0; i < tally->length; i++) {
        struct series series = series_of(tally->table, tally->question->per, i);
        tally->profiles[i] = series_profile(&series, tally->question->skip_nan);
        tally->uses[tally->profiles[i].arithmetic]++;
    }
    return op == RCS_SUM || op == RCS_MEAN ? tally_sums(tally) : tally_extremes(tally);
}

struct number *tally_table(struct service *service, const struct table *table, const struct window *window,
                           const struct question *question)
{
    struct tally tally = {.service = service, .question = question, .table = table, .window = *window};
    tally.length = range_length(window_results(window, question->per));
    tally.profiles = calloc(tally.length + 1, sizeof *tally.profiles);
    tally.numbers = calloc(tally.length + 1, sizeof *tally.numbers);

    bool done = tally.profiles && tally.numbers ? tally_compute(&tally) : refuse("the results do not fit in memory");
    free(tally.profiles);
    if (done)
        return tally.numbers;
    free(tally.numbers);
    return NULL;
}
