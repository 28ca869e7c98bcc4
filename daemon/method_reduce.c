#include "daemon/methods.h"
#include "proto/names.h"

#include <inttypes.h>
#include <sys/param.h>

static uint64_t result_count(const struct exchange *exchange)
{
    return exchange->request.reduce.reduction.view.rows;
}

static enum dtype result_type(const struct exchange *exchange)
{
    return exchange->request.reduce.reduction.result;
}

static size_t packed_size(const struct exchange *exchange)
{
    return result_count(exchange) * dtype_size(result_type(exchange));
}

static void results_send(struct exchange *exchange, struct block *body, size_t size)
{
    struct reduce_response response = {
        .form = exchange->request.reduce.form,
        .dtype = result_type(exchange),
        .length = result_count(exchange),
        .device = exchange->outcome.device,
        .kernel = exchange->outcome.kernel,
    };
    struct response_head head;
    response_encode_reduce(&head, exchange->id, &response);
    exchange_respond(exchange, &head, block_move(body), size);
}

static void values_encode(struct exchange *exchange)
{
    exchange->encoded_size = response_encode_values(exchange->encoded.data, exchange->results.data,
                                                    result_type(exchange), result_count(exchange));
}

static void values_send(struct exchange *exchange)
{
    results_send(exchange, &exchange->encoded, exchange->encoded_size);
}

static const char *gpu_problem(const struct service *service)
{
    if (service->options->device == DEVICE_CPU)
        return "rcsd runs with --device cpu";
    const char *problem = engine_info(service->engine).gpu_problem;
    return problem ? problem : "it has failed";
}

static bool outcome_check(struct exchange *exchange)
{
    const struct reduce_request *request = &exchange->request.reduce;
    switch (exchange->outcome.status) {
    case JOB_DONE:
        return true;
    case JOB_OVERFLOW:
        return error_set(&exchange->error, ERROR_OVERFLOW,
                         "the sum of %s %" PRIu64 " does not fit %s; set result to f64 to have it rounded",
                         reduce_axis_name(request), request->first_index + exchange->outcome.overflow_row,
                         dtype_name(result_type(exchange)));
    case JOB_NO_DEVICE:
        return error_set(&exchange->error, ERROR_NO_DEVICE, "device is gpu, but there is no working GPU (%s); use cpu",
                         gpu_problem(exchange->caller->service));
    default:
        return error_set(&exchange->error, ERROR_INTERNAL, "the request was cancelled");
    }
}

static void reduce_finish(struct exchange *exchange)
{
    if (!outcome_check(exchange))
        exchange_fail(exchange);
    else if (exchange->request.reduce.form == FORM_VALUES)
        exchange_work(exchange, result_count(exchange), values_encode, values_send);
    else
        results_send(exchange, &exchange->results, packed_size(exchange));
}

static bool results_reserve(struct exchange *exchange)
{
    const struct reduce_request *request = &exchange->request.reduce;
    uint64_t limit = MIN(exchange->caller->service->options->max_request, RESPONSE_MAX_RESULT_BYTES);
    size_t each = response_result_size(request->form, result_type(exchange));
    if (result_count(exchange) > limit / each)
        return error_set(&exchange->error, ERROR_TOO_LARGE,
                         "matrix has %" PRIu64 " %ss, but at %zu bytes each, the results may take only %" PRIu64
                         " bytes (--max-request)",
                         result_count(exchange), reduce_axis_name(request), each, limit);
    return exchange_hold(exchange, &exchange->results, packed_size(exchange))
        && (request->form != FORM_VALUES || exchange_hold(exchange, &exchange->encoded, result_count(exchange) * each));
}

void method_reduce(struct exchange *exchange)
{
    const struct reduce_request *request = &exchange->request.reduce;
    enum device preferred = exchange->caller->service->options->device;
    if (results_reserve(exchange))
        exchange_reduce(exchange, &request->reduction, request->device == DEVICE_AUTO ? preferred : request->device,
                        reduce_finish);
    else
        exchange_fail(exchange);
}
