#include "client/cli/service.h"

#include "client/cli/message.h"

#include <stdlib.h>

static bool service_check(struct service *service, rcs_status status)
{
    if (status == RCS_OK)
        return true;
    service->unreachable = status == RCS_NO_DAEMON || status == RCS_PERMISSION_DENIED || status == RCS_DISCONNECTED
        || status == RCS_BAD_RESPONSE;
    return refuse("%s", rcs_error_message(service->client));
}

static bool socket_is_named(const struct options *options)
{
    const char *variable = getenv("RCS_SOCKET");
    return options->socket || (variable && *variable);
}

static bool service_connect(struct service *service)
{
    const struct options *options = service->options;
    if (service->client)
        return true;
    rcs_status status = rcs_connect(options->socket, &service->client);
    if (status != RCS_NO_DAEMON || socket_is_named(options) || options->command != COMMAND_REDUCE)
        return service_check(service, status);

    if (options->verbose)
        message("no rcsd is running, so a private one answers");
    bool use_gpu = options->device == RCS_DEVICE_GPU;
    service->unreachable = !private_daemon_start(&service->private_daemon, use_gpu, &service->client);
    return !service->unreachable;
}

static void request_fill(rcs_request *request, const struct array *array, const struct window *window,
                         const struct question *question)
{
    rcs_request_set_matrix(request, array->dtype, array->data, array->rows, array->columns);
    if (array->column_major)
        rcs_request_set_strides(request, 1, array->rows);
    if (window) {
        rcs_request_set_rows(request, window->rows.start, window->rows.stop);
        rcs_request_set_columns(request, window->columns.start, window->columns.stop);
    }
    rcs_request_set_per(request, question->per);
    rcs_request_set_op(request, question->op);
    rcs_request_set_result_dtype(request, question->result);
    rcs_request_set_skip_nan(request, question->skip_nan);
}

static bool service_run(struct service *service, rcs_request *request, struct results *results)
{
    results->dtype = rcs_request_result_dtype(request);
    results->length = rcs_request_result_length(request);
    size_t size = rcs_dtype_size(results->dtype);
    if (results->length > UINT32_MAX / size)
        return refuse("too_large: %zu results of %s are more than the 4 GiB that one response holds", results->length,
                      rcs_dtype_name(results->dtype));
    results->data = malloc(results->length * size + 1);
    if (!results->data)
        return refuse("%zu results do not fit in memory", results->length);
    if (!service_check(service, rcs_reduce(service->client, request, results->data, results->length * size)))
        return false;

    if (service->options->verbose && !service->announced)
        message("device: %s, strategy: %s", rcs_device_name(rcs_request_answer_device(request)),
                rcs_request_answer_kernel(request));
    service->announced = true;
    return true;
}

bool service_reduce(struct service *service, const struct array *array, const struct window *window,
                    const struct question *question, struct results *results)
{
    *results = (struct results){0};
    if (!service_connect(service))
        return false;
    rcs_request *request = rcs_request_create();
    if (!request)
        return refuse("out of memory");

    request_fill(request, array, window, question);
    rcs_request_set_device(request, service->options->device);
    bool answered = service_run(service, request, results);
    rcs_request_destroy(request);
    if (!answered) {
        free(results->data);
        results->data = NULL;
    }
    return answered;
}

bool service_info(struct service *service, rcs_report **report)
{
    return service_connect(service) && service_check(service, rcs_info(service->client, report));
}

void service_close(struct service *service)
{
    rcs_disconnect(service->client);
    service->client = NULL;
    private_daemon_stop(&service->private_daemon);
}
