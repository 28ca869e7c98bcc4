/* The `matrix` parameter in each of its forms, checked so that every element of the view lies in the request. */
#ifndef RCS_PROTO_OPERAND_H
#define RCS_PROTO_OPERAND_H

#include "proto/values.h"

enum matrix_form { FORM_DATA, FORM_VALUES };

/* `view` will point into the frame, or for a `values` matrix into `numbers`. */
bool operand_decode(const struct field *matrix, union number *numbers, enum matrix_form *form, struct view *view,
                    struct error *error);

#endif
