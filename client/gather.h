/* Copies the elements of a view next to each other, so that nothing between them has to travel. */
#ifndef RCS_CLIENT_GATHER_H
#define RCS_CLIENT_GATHER_H

#include "proto/matrix.h"

/* Whether neighbours in memory are in the same column rather than the same row. */
bool view_lies_by_columns(const struct view *view);

/* Whether so much lies between its elements that a copy is cheaper than sending it all. */
bool view_is_sparse(const struct view *view);

/* Copies view_bytes() to `to`, in the order in which they lie, and returns the view of the copy. */
struct view gather(const struct view *view, void *to);

#endif
