/* A request as its caller set it up. Nothing in it has been checked. */
#ifndef RCS_CLIENT_REQUEST_H
#define RCS_CLIENT_REQUEST_H

#include "proto/call.h"

#include <rcs/client.h>

struct request_matrix {
    rcs_dtype dtype; /* RCS_DTYPE_NONE until it is set */
    const void *data;
    size_t rows;
    size_t columns;
    size_t row_stride;
    size_t column_stride;
    struct call_window row_window;
    struct call_window column_window;
};

struct rcs_request {
    struct request_matrix matrix;
    rcs_per per;
    rcs_op op;
    rcs_dtype result;
    bool skip_nan;
    rcs_device device;

    rcs_device answer_device;
    char answer_kernel[128];
};

void request_init(rcs_request *request);

#endif
