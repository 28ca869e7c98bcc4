#include "client/cli/reduce.h"

#include "client/cli/format.h"
#include "client/cli/message.h"
#include "client/cli/npy.h"
#include "client/cli/output.h"
#include "client/cli/recall.h"
#include "client/cli/tally.h"

#include <stdlib.h>

/* How often a stored matrix may be replaced between its description and its last result. */
enum { MOST_ATTEMPTS = 100 };

static bool reduce_array(struct service *service, const struct options *options, const struct array *array)
{
    struct window window;
    struct results results;
    if (!options_window(options, array->rows, array->columns, &window)
        || !service_reduce(service, array, &window, &options->question, &results))
        return false;

    service_close(service);
    for (size_t i = 0; i < results.length; i++)
        output_number(number_load(results.dtype, results.data, i));
    free(results.data);
    return true;
}

/* Takes over `numbers`, which is NULL after a failure. */
static bool print_numbers(struct service *service, const struct window *window, struct number *numbers)
{
    if (!numbers)
        return false;
    service_close(service);
    for (size_t i = 0; i < range_length(window_results(window, service->options->question.per)); i++)
        output_number(numbers[i]);
    free(numbers);
    return true;
}

static bool reduce_npy(struct service *service, const struct options *options, struct source *source)
{
    struct array array;
    return npy_read(source, &array) && reduce_array(service, options, &array);
}

static bool reduce_text(struct service *service, const struct options *options, const struct source *source)
{
    struct table table;
    struct window window;
    struct number *numbers = NULL;
    if (!text_read(source, &table))
        return false;
    if (options_window(options, table.rows, table.columns, &window)) {
        table_crop(&table, &window);
        numbers = tally_table(service, &table, &window, &options->question);
    }
    table_destroy(&table);
    return print_numbers(service, &window, numbers);
}

static bool reduce_file(struct service *service, const struct options *options)
{
    struct source source;
    enum format format;
    if (!source_open(&source, options->file))
        return false;
    bool done = format_detect(&source, &format)
        && (format == FORMAT_NPY ? reduce_npy(service, options, &source) : reduce_text(service, options, &source));
    source_close(&source);
    return done;
}

static bool reduce_described(struct service *service, const struct options *options, const rcs_stored *stored)
{
    struct array array = {
        .dtype = rcs_stored_dtype(stored),
        .rows = rcs_stored_rows(stored),
        .columns = rcs_stored_columns(stored),
        .stored = stored,
    };
    struct meta meta;
    struct window window;
    if (array.dtype == RCS_DTYPE_NONE)
        return refuse("@%s has a type that only a later release of rcs-cli reads", options->name);
    if (!meta_read(stored, &meta))
        return false;
    if (!meta.is_text)
        return reduce_array(service, options, &array);
    return options_window(options, array.rows, array.columns, &window)
        && print_numbers(service, &window, recall_text(service, &array, &meta, &window, &options->question));
}

static bool reduce_stored(struct service *service, const struct options *options)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        rcs_stored *stored;
        if (!service_describe(service, &stored))
            return false;
        bool done = reduce_described(service, options, stored);
        rcs_stored_destroy(stored);
        if (service->status != RCS_REPLACED)
            return done;
    }
    return refuse("@%s is replaced faster than it can be read; try again later", options->name);
}

bool command_reduce(struct service *service, const struct options *options)
{
    return options->name ? reduce_stored(service, options) : reduce_file(service, options);
}
