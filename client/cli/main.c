/* rcs-cli: reads a matrix, has rcsd reduce it, and prints the results. */
#include "client/cli/message.h"
#include "client/cli/output.h"
#include "client/cli/put.h"
#include "client/cli/reduce.h"

static bool command_list(struct service *service)
{
    rcs_listing *listing;
    if (!service_list(service, &listing))
        return false;
    output_listing(listing);
    rcs_listing_destroy(listing);
    return true;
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
    switch (options->command) {
    case COMMAND_REDUCE:
        return command_reduce(service, options);
    case COMMAND_PUT:
        return command_put(service, options);
    case COMMAND_LIST:
        return command_list(service);
    case COMMAND_DROP:
        return service_drop(service);
    case COMMAND_INFO:
        return command_info(service);
    case COMMAND_HELP:
        options_print_help();
        return true;
    default:
        puts("rcs-cli " RCS_VERSION);
        return true;
    }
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
