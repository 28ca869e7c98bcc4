/* Where a view's elements are: in memory, or in a file that is read as they are needed. */
#ifndef RCS_KERNELS_SOURCE_H
#define RCS_KERNELS_SOURCE_H

#include "proto/matrix.h"

/* All zeros is memory. For a file, the view's `data` is NULL. */
struct source {
    bool is_file;
    int file;
    uint64_t offset; /* of element (0, 0) */
};

/*
 * Packs the elements at `to`, as pack_view() describes them. It blocks, and is safe if the file shrinks meanwhile.
 * If it fails, `error` gets an errno value, or 0 for a file that is too short.
 */
bool source_pack(const struct source *source, const struct view *view, void *to, int *error);

#endif
