/* The parameters of `reduce`, validated and put in the form that the kernels take. */
#ifndef RCS_PROTO_REDUCE_H
#define RCS_PROTO_REDUCE_H

#include "proto/operand.h"
#include "proto/reduction.h"

struct reduce_request {
    struct reduction reduction; /* its view is the window, transposed if the results are per column */
    enum device device;
    enum matrix_form form;
    bool per_column;
    uint64_t first_index; /* of the first result's row or column in the whole matrix */
};

/* `numbers` is as for operand_decode(). */
bool reduce_decode(const msgpack_object_map *params, union number *numbers, struct reduce_request *request,
                   struct error *error);

/* "row" or "column". */
const char *reduce_axis_name(const struct reduce_request *request);

#endif
