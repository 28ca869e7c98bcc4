/* rcs-cli: reads a matrix, has rcsd reduce it, and prints the results. */
#include "client/cli/format.h"
#include "client/cli/message.h"
#include "client/cli/npy.h"
#include "client/cli/output.h"
#include "client/cli/tally.h"

#include <stdlib.h>

static bool reduce_npy(struct service *service, const struct options *options, struct source *source)
{
    struct array array;
    struct window window;
    struct results results;
    if (!npy_read(source, &array) || !options_window(options, array.rows, array.columns, &window)
        || !service_reduce(service, &array, &window, &options->question, &results))
        return false;

    service_close(service);
    for (size_t i = 0; i < results.length; i++)
        output_number(number_load(results.dtype, results.data, i));
    free(results.data);
    return true;
}

static bool reduce_text(struct service *service, const struct options *options, const struct source *source)
{
    struct table table;
    struct window window;
    struct number *numbers = NULL;
    if (!text_read(source, &table))
        return false;
    if (options_window(options, table.rows, table.columns, &window))
        numbers = tally_table(service, &table, &window, &options->question);
    table_destroy(&table);
    if (!numbers)
        return false;

    service_close(service);
    size_t length = range_length(options->question.per == RCS_PER_ROW ? window.rows : window.columns);
    for (size_t i = 0; i < length; i++)
        output_number(numbers[i]);
    free(numbers);
    return true;
}

static bool command_reduce(struct service *service, const struct options *options)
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

static bool command_info(struct service *service)
{
    rcs_report *report;
    if (!service_info(service, &report))
        return false;
    output_report(report);
    rcs_report_destroy(report);
    return true;
}

static bool command_run(struct service *service, const struct options *options)
{
    if (options->command == COMMAND_REDUCE)
        return command_reduce(service, options);
    if (options->command == COMMAND_INFO)
        return command_info(service);
    if (options->command == COMMAND_HELP)
        options_print_help();
    else
        puts("rcs-cli " RCS_VERSION);
    return true;
}

int main(int argc, char **argv)
{
    struct options options;
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (!options_parse(argc, argv, &options))
        return EXIT_USAGE;

    struct service service = {.options = &options};
    bool done = command_run(&service, &options) && output_finish();
    service_close(&service);
    if (done)
        return EXIT_DONE;
    return service.unreachable ? EXIT_NO_DAEMON : EXIT_REFUSED;
}
