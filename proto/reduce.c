#include "proto/reduce.h"

#include "proto/names.h"

#include <inttypes.h>

enum { KEY_PER, KEY_MATRIX, KEY_OP, KEY_RESULT, KEY_SKIP_NAN, KEY_DEVICE, KEY_ROWS, KEY_COLUMNS, KEY_COUNT };
static const char *const keys[KEY_COUNT] = {"per", "matrix", "op", "result", "skip_nan", "device", "rows", "columns"};
static const char *const axis_names[] = {"row", "column"};

const char *reduce_axis_name(const struct reduce_request *request)
{
    return axis_names[request->per_column];
}

static bool decode_axis(const struct field *field, bool *per_column, struct error *error)
{
    struct bytes text;
    int index = field_bytes(field, &text) ? name_find(axis_names, 2, text.data, text.size) : -1;
    *per_column = index == 1;
    return index >= 0 || field_refuse(field, "row or column", error);
}

static bool decode_op(const struct field *field, enum op *op, struct error *error)
{
    struct bytes text;
    *op = OP_SUM;
    return !field->value || (field_bytes(field, &text) && op_parse(text.data, text.size, op))
        || field_refuse(field, "sum, mean, min, max or count", error);
}

static bool decode_device(const struct field *field, enum device *device, struct error *error)
{
    struct bytes text;
    *device = DEVICE_AUTO;
    return !field->value
        || (field_bytes(field, &text) && device_parse(text.data, text.size, device) && *device != DEVICE_BOTH)
        || field_refuse(field, "auto, cpu or gpu", error);
}

static bool decode_flag(const struct field *field, bool *flag, struct error *error)
{
    if (field->value && !field_is(field, MSGPACK_OBJECT_BOOLEAN))
        return field_refuse(field, "true or false", error);
    *flag = field->value && field->value->via.boolean;
    return true;
}

static bool decode_result(const struct field *field, struct reduction *reduction, struct error *error)
{
    enum dtype usual = op_default_result(reduction->op, reduction->view.dtype);
    enum dtype *result = &reduction->result;
    struct bytes text;
    *result = usual;
    if (!field->value)
        return true;
    if (reduction->op != OP_SUM && reduction->op != OP_MEAN)
        return field_refuse(field, "none, since only a sum or a mean has a choice of type", error);
    bool known = field_bytes(field, &text) && dtype_parse(text.data, text.size, result);
    return (known && (*result == DTYPE_F32 || *result == DTYPE_F64 || *result == usual))
        || field_refuse(field, "f32 or f64", error);
}

static bool decode_range(const struct field *field, uint64_t extent, uint64_t range[2], struct error *error)
{
    range[0] = 0;
    range[1] = extent;
    if (field->value && !field_pair(field, "[start, stop]", range, error))
        return false;
    if (range[0] <= range[1] && range[1] <= extent)
        return true;
    return error_set(error, ERROR_BAD_REQUEST, "%s is [%" PRIu64 ", %" PRIu64 "]; expected start <= stop <= %" PRIu64,
                     field->key, range[0], range[1], extent);
}

static bool decode_window(const struct field *fields, struct reduce_request *request, struct error *error)
{
    struct view *view = &request->reduction.view;
    uint64_t rows[2], columns[2];
    if (!decode_range(&fields[KEY_ROWS], view->rows, rows, error)
        || !decode_range(&fields[KEY_COLUMNS], view->columns, columns, error))
        return false;
    struct view window = view_window(view, rows[0], rows[1] - rows[0], columns[0], columns[1] - columns[0]);
    *view = request->per_column ? view_transposed(&window) : window;
    request->first_index = request->per_column ? columns[0] : rows[0];
    return true;
}

static bool results_exist(const struct reduce_request *request, struct error *error)
{
    const struct reduction *reduction = &request->reduction;
    const struct view *view = &reduction->view;
    bool is_extreme = reduction->op == OP_MIN || reduction->op == OP_MAX;
    if (!is_extreme || dtype_is_float(view->dtype) || view->columns > 0 || view->rows == 0)
        return true;
    return error_set(error, ERROR_BAD_REQUEST,
                     "op %s of %s has no value for an empty %s; expected at least one element", op_name(reduction->op),
                     dtype_name(view->dtype), reduce_axis_name(request));
}

bool reduce_decode(const msgpack_object_map *params, union number *numbers, struct reduce_request *request,
                   struct error *error)
{
    struct field fields[KEY_COUNT];
    struct reduction *reduction = &request->reduction;
    return fields_collect(params, "", keys, KEY_COUNT, fields, error)
        && decode_axis(&fields[KEY_PER], &request->per_column, error)
        && decode_op(&fields[KEY_OP], &reduction->op, error)
        && decode_flag(&fields[KEY_SKIP_NAN], &reduction->skip_nan, error)
        && decode_device(&fields[KEY_DEVICE], &request->device, error)
        && operand_decode(&fields[KEY_MATRIX], numbers, &request->form, &reduction->view, error)
        && decode_result(&fields[KEY_RESULT], reduction, error) && decode_window(fields, request, error)
        && results_exist(request, error);
}
