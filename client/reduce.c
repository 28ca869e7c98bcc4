/* Runs a request. Only what would be unsafe to send or to receive is checked here; the daemon judges the rest. */
#include "client/connection.h"
#include "client/request.h"
#include "client/types.h"

#include <string.h>

static rcs_status fail_enumeration(struct failure *failure, const char *name, int value, const char *expected)
{
    return fail(failure, RCS_BAD_REQUEST, "bad_request: %s is %d; expected %s", name, value, expected);
}

static rcs_status check_enumerations(const rcs_request *request, struct failure *failure)
{
    if (!dtype_is_known(request->matrix.dtype))
        return fail_enumeration(failure, "dtype", request->matrix.dtype, "a matrix of one of the rcs_dtype types");
    if (request->per != RCS_PER_ROW && request->per != RCS_PER_COLUMN)
        return fail_enumeration(failure, "per", (int)request->per, "RCS_PER_ROW or RCS_PER_COLUMN");
    if (!op_is_known(request->op))
        return fail_enumeration(failure, "op", (int)request->op, "one of rcs_op");
    if (request->result != RCS_DTYPE_NONE && !dtype_is_known(request->result))
        return fail_enumeration(failure, "result", request->result, "RCS_F32, RCS_F64 or RCS_DTYPE_NONE");
    if ((unsigned)request->device > RCS_DEVICE_GPU)
        return fail_enumeration(failure, "device", (int)request->device, "RCS_DEVICE_AUTO, _CPU or _GPU");
    return RCS_OK;
}

static rcs_status check_matrix(const struct request_matrix *matrix, struct failure *failure)
{
    if (matrix->rows == 0 || matrix->columns == 0)
        return RCS_OK;
    if (!matrix->data)
        return fail(failure, RCS_BAD_REQUEST, "bad_request: the matrix is NULL, but has %zu x %zu elements",
                    matrix->rows, matrix->columns);

    size_t down, along, last;
    if (__builtin_mul_overflow(matrix->rows - 1, matrix->row_stride, &down)
        || __builtin_mul_overflow(matrix->columns - 1, matrix->column_stride, &along)
        || __builtin_add_overflow(down, along, &last) || last >= CALL_MAX_DATA_BYTES / rcs_dtype_size(matrix->dtype))
        return fail(failure, RCS_TOO_LARGE,
                    "too_large: a %zu x %zu matrix of %s spans 4 GiB or more, which one request cannot carry",
                    matrix->rows, matrix->columns, rcs_dtype_name(matrix->dtype));
    return RCS_OK;
}

static rcs_status check_room(const rcs_request *request, size_t room, struct failure *failure)
{
    rcs_dtype dtype = rcs_request_result_dtype(request);
    size_t length = rcs_request_result_length(request);
    if (length > CALL_MAX_DATA_BYTES / rcs_dtype_size(dtype))
        return fail(failure, RCS_TOO_LARGE,
                    "too_large: %zu results of %s take 4 GiB or more, which one response cannot carry", length,
                    rcs_dtype_name(dtype));
    if (length * rcs_dtype_size(dtype) > room)
        return fail(failure, RCS_BAD_REQUEST,
                    "bad_request: there is room for %zu bytes, but %zu results of %s need %zu", room, length,
                    rcs_dtype_name(dtype), length * rcs_dtype_size(dtype));
    return RCS_OK;
}

static rcs_status check_request(const rcs_request *request, size_t room, struct failure *failure)
{
    rcs_status status = check_enumerations(request, failure);
    if (status == RCS_OK)
        status = check_matrix(&request->matrix, failure);
    return status == RCS_OK ? check_room(request, room, failure) : status;
}

static void exchange_prepare(struct exchange *exchange, uint32_t id, const rcs_request *request)
{
    const struct request_matrix *matrix = &request->matrix;
    struct reduce_call call = {
        .matrix = {matrix->data, (enum dtype)matrix->dtype, matrix->rows, matrix->columns, matrix->row_stride,
                   matrix->column_stride},
        .per_column = request->per == RCS_PER_COLUMN,
        .op = (enum op)request->op,
        .has_result = request->result != RCS_DTYPE_NONE,
        .result = (enum dtype)rcs_request_result_dtype(request),
        .skip_nan = request->skip_nan,
        .device = (enum device)request->device,
        .rows = matrix->row_window,
        .columns = matrix->column_window,
    };
    exchange->id = id;
    exchange->data = matrix->data;
    exchange->data_size = view_span(&call.matrix);
    exchange->results_size = rcs_request_result_length(request) * dtype_size(call.result);
    call_encode_reduce(&exchange->head, id, &call);
}

static rcs_status take_answer(rcs_client *client, rcs_request *request, const msgpack_object *result, void *results)
{
    struct reduce_reply reply;
    if (!reply_decode_reduce(result, &reply) || (rcs_dtype)reply.dtype != rcs_request_result_dtype(request)
        || reply.length != rcs_request_result_length(request))
        return connection_reject(client, "does not hold the results that were asked for");
    if (results && reply.data.size > 0)
        memcpy(results, reply.data.data, reply.data.size);

    size_t size = sizeof request->answer_kernel - 1;
    if (reply.kernel.size < size)
        size = reply.kernel.size;
    memcpy(request->answer_kernel, reply.kernel.data, size);
    request->answer_kernel[size] = '\0';
    request->answer_device = (rcs_device)reply.device;
    connection_release(client);
    return RCS_OK;
}

rcs_status rcs_reduce(rcs_client *client, rcs_request *request, void *results, size_t results_bytes)
{
    if (!client || !request)
        return fail(client ? &client->failure : failure_of_thread(), RCS_BAD_REQUEST, "bad_request: %s is NULL",
                    client ? "request" : "client");
    request->answer_device = RCS_DEVICE_AUTO;
    request->answer_kernel[0] = '\0';
    rcs_status status = check_request(request, results ? results_bytes : 0, &client->failure);
    if (status != RCS_OK)
        return status;

    struct exchange exchange;
    msgpack_object result;
    exchange_prepare(&exchange, connection_next_id(client), request);
    status = connection_exchange(client, &exchange, &result);
    return status == RCS_OK ? take_answer(client, request, &result, results) : status;
}

static rcs_request sum_request(rcs_per per, rcs_dtype dtype, const void *matrix, size_t rows, size_t columns)
{
    rcs_request request;
    request_init(&request);
    rcs_request_set_per(&request, per);
    rcs_request_set_matrix(&request, dtype, matrix, rows, columns);
    return request;
}

rcs_status rcs_sum_rows(rcs_client *client, rcs_dtype dtype, const void *matrix, size_t rows, size_t columns,
                        void *sums, size_t sums_bytes)
{
    rcs_request request = sum_request(RCS_PER_ROW, dtype, matrix, rows, columns);
    return rcs_reduce(client, &request, sums, sums_bytes);
}

rcs_status rcs_sum_columns(rcs_client *client, rcs_dtype dtype, const void *matrix, size_t rows, size_t columns,
                           void *sums, size_t sums_bytes)
{
    rcs_request request = sum_request(RCS_PER_COLUMN, dtype, matrix, rows, columns);
    return rcs_reduce(client, &request, sums, sums_bytes);
}
