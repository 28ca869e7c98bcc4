/* What a caller wants computed, in the form that proto/ hands to the kernels. */
#ifndef RCS_PROTO_REDUCTION_H
#define RCS_PROTO_REDUCTION_H

#include "proto/matrix.h"

enum op { OP_SUM, OP_MEAN, OP_MIN, OP_MAX, OP_COUNT };

/* A request names one of the first three. An answer names one of the last three. */
enum device { DEVICE_AUTO, DEVICE_CPU, DEVICE_GPU, DEVICE_BOTH };

/* One result for each row of `view`. Results per column are those per row of the transposed view. */
struct reduction {
    struct view view;
    enum op op;
    enum dtype result; /* op_default_result(), or f32 or f64 for a sum or a mean */
    bool skip_nan;
};

static inline enum dtype op_default_result(enum op op, enum dtype input)
{
    if (op == OP_SUM)
        return dtype_facts(input)->sum;
    if (op == OP_MEAN)
        return dtype_facts(input)->mean;
    return op == OP_COUNT ? DTYPE_I64 : input;
}

#endif
