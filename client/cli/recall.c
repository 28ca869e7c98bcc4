#include "client/cli/recall.h"

#include "client/cli/message.h"
#include "client/cli/scales.h"
#include "client/cli/spelling.h"
#include "client/cli/tally.h"

#include <math.h>
#include <stdlib.h>

struct recall {
    struct service *service;
    const struct array *array;
    const struct window *window;
    const struct question *question;
    size_t length; /* of the next two */
    struct profile *profiles;
    struct number *numbers;
};

typedef void collect_fn(struct recall *recall, size_t result, struct number answer);

static rcs_per across(rcs_per per)
{
    return per == RCS_PER_ROW ? RCS_PER_COLUMN : RCS_PER_ROW;
}

/* Row or column `index` of a window. */
static struct window window_line(struct window window, rcs_per per, size_t index)
{
    struct range *range = per == RCS_PER_ROW ? &window.rows : &window.columns;
    *range = (struct range){range->start + index, range->start + index + 1};
    return window;
}

static bool any_is(const struct recall *recall, enum arithmetic arithmetic)
{
    for (size_t i = 0; i < recall->length; i++) {
        if (recall->profiles[i].arithmetic == arithmetic)
            return true;
    }
    return false;
}

static bool recall_ask(struct recall *recall, rcs_op op, rcs_dtype result, collect_fn *collect)
{
    struct question question = {.per = recall->question->per, .op = op, .result = result};
    struct results results;
    question.skip_nan = recall->question->skip_nan;
    if (!service_reduce(recall->service, recall->array, recall->window, &question, &results))
        return false;
    for (size_t i = 0; i < results.length; i++)
        collect(recall, i, number_load(results.dtype, results.data, i));
    free(results.data);
    return true;
}

static void collect_plain(struct recall *recall, size_t result, struct number answer)
{
    recall->numbers[result] = answer;
}

/* A whole number has no negative zero. */
static void collect_extreme(struct recall *recall, size_t result, struct number answer)
{
    bool is_whole = recall->profiles[result].arithmetic == ARITHMETIC_WHOLE && answer.real == 0;
    recall->numbers[result] = is_whole ? number_whole(0) : answer;
}

static void collect_count(struct recall *recall, size_t result, struct number answer)
{
    recall->profiles[result].count = (size_t)answer.whole;
}

/* A NaN that is not left out makes any result a binary one. */
static bool settle_nan(struct recall *recall, size_t result, double sum)
{
    if (fabs(sum) < INFINITY)
        return false;
    recall->profiles[result] = (struct profile){.arithmetic = ARITHMETIC_BINARY};
    recall->numbers[result] = number_real(RCS_F64, sum);
    return true;
}

/* Under 10^15 units in all, the doubles and the rounding of their sum are together off by less than a quarter of one.
 */
static void collect_decimal(struct recall *recall, size_t result, struct number answer)
{
    const struct profile *profile = &recall->profiles[result];
    if (profile->arithmetic == ARITHMETIC_DECIMAL && !settle_nan(recall, result, answer.real))
        recall->numbers[result] = number_whole(llround(answer.real / pow(10, profile->place)));
}

static bool recall_whole(struct recall *recall, size_t result)
{
    struct question question = {recall->question->per, RCS_SUM, RCS_DTYPE_NONE, recall->question->skip_nan, true};
    struct window line = window_line(*recall->window, question.per, result);
    struct results results;
    if (!service_reduce(recall->service, recall->array, &line, &question, &results))
        return false;
    const double *terms = results.data;
    wide_int sum = 0;
    bool is_sound = true;
    if (!settle_nan(recall, result, terms[0])) {
        for (size_t i = 0; is_sound && i < results.terms; i++) {
            is_sound = fabs(terms[i]) < 0x1p120;
            sum += is_sound ? (wide_int)terms[i] : 0;
        }
        recall->numbers[result] = number_whole(sum);
    }
    free(results.data);
    return is_sound || meta_refuse(recall->array->stored);
}

static bool recall_sums(struct recall *recall)
{
    const struct question *question = recall->question;
    for (size_t i = 0; i < recall->length; i++)
        recall->profiles[i].count = range_length(window_results(recall->window, across(question->per)));
    if (question->op == RCS_MEAN && question->skip_nan && !recall_ask(recall, RCS_COUNT, RCS_DTYPE_NONE, collect_count))
        return false;
    if (any_is(recall, ARITHMETIC_BINARY) && !recall_ask(recall, question->op, question->result, collect_plain))
        return false;
    if (any_is(recall, ARITHMETIC_DECIMAL) && !recall_ask(recall, RCS_SUM, RCS_DTYPE_NONE, collect_decimal))
        return false;
    for (size_t i = 0; i < recall->length; i++) {
        if (recall->profiles[i].arithmetic == ARITHMETIC_WHOLE && !recall_whole(recall, i))
            return false;
    }
    tally_finish(question, recall->window, recall->profiles, recall->numbers);
    return true;
}

static bool recall_profiles(struct recall *recall, const struct meta *meta)
{
    bool per_row = recall->question->per == RCS_PER_ROW;
    struct range results = window_results(recall->window, recall->question->per);
    size_t cells = range_length(window_results(recall->window, across(recall->question->per)));
    bool is_uncut = cells == (per_row ? recall->array->columns : recall->array->rows);
    return scales_read(per_row ? meta->row_scales : meta->column_scales, results, recall->profiles)
        && (is_uncut || (!any_is(recall, ARITHMETIC_WHOLE) && !any_is(recall, ARITHMETIC_BINARY)));
}

/* The least of one element is that element. */
static bool fetch_line(const struct recall *recall, rcs_per per, size_t index, struct table *table)
{
    struct question question = {.per = across(per), .op = RCS_MIN, .result = RCS_DTYPE_NONE};
    struct window line = window_line(*recall->window, per, index);
    struct results results;
    if (!service_reduce(recall->service, recall->array, &line, &question, &results))
        return false;
    for (size_t i = 0; i < results.length; i++) {
        size_t at = per == RCS_PER_ROW ? index * table->columns + i : i * table->columns + index;
        table->cells[at].nearest = ((const double *)results.data)[i];
    }
    free(results.data);
    return true;
}

static struct number *fetch_and_tally(const struct recall *recall, const struct meta *meta)
{
    const struct window *window = recall->window;
    struct table table = {.rows = range_length(window->rows), .columns = range_length(window->columns)};
    table.cells = calloc(table.rows * table.columns + 1, sizeof *table.cells);
    bool is_fetched = table.cells || refuse("the numbers do not fit in memory");
    rcs_per per = table.rows < table.columns ? RCS_PER_ROW : RCS_PER_COLUMN;
    for (size_t i = 0; is_fetched && i < range_length(window_results(window, per)); i++)
        is_fetched = fetch_line(recall, per, i, &table);

    struct number *numbers = NULL;
    if (is_fetched
        && (spellings_apply(meta->spellings, recall->array->rows, window, &table)
            || meta_refuse(recall->array->stored)))
        numbers = tally_table(recall->service, &table, window, recall->question);
    table_destroy(&table);
    return numbers;
}

static bool recall_compute(struct recall *recall, const struct meta *meta)
{
    rcs_op op = recall->question->op;
    if (op == RCS_COUNT || recall->length == 0)
        return recall_ask(recall, op, RCS_DTYPE_NONE, collect_plain);
    if (recall_profiles(recall, meta))
        return op == RCS_SUM || op == RCS_MEAN ? recall_sums(recall)
                                               : recall_ask(recall, op, RCS_DTYPE_NONE, collect_extreme);
    free(recall->numbers);
    recall->numbers = fetch_and_tally(recall, meta);
    return recall->numbers != NULL;
}

struct number *recall_text(struct service *service, const struct array *array, const struct meta *meta,
                           const struct window *window, const struct question *question)
{
    struct recall recall = {.service = service, .array = array, .window = window, .question = question};
    recall.length = range_length(window_results(window, question->per));
    recall.profiles = calloc(recall.length + 1, sizeof *recall.profiles);
    recall.numbers = calloc(recall.length + 1, sizeof *recall.numbers);

    bool done =
        recall.profiles && recall.numbers ? recall_compute(&recall, meta) : refuse("the results do not fit in memory");
    free(recall.profiles);
    if (done)
        return recall.numbers;
    free(recall.numbers);
    return NULL;
}
