/* Copies a view's elements together, keeping their order in memory. */
#ifndef RCS_KERNELS_PACK_H
#define RCS_KERNELS_PACK_H

#include "proto/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `view` or its transpose: the one whose rows are the lines of memory. */
struct view pack_lines(const struct view *view);
/* The view of `view`'s elements once they are packed at `data`. */
struct view pack_view(const struct view *view, const void *data);
/* `to` has room for view_bytes(). */
void pack_copy(const struct view *view, void *to);

#ifdef __cplusplus
}
#endif

#endif
