/* A matrix of binary elements in someone else's memory, ready to be sent. */
#ifndef RCS_CLI_ARRAY_H
#define RCS_CLI_ARRAY_H

#include <rcs/client.h>
#include <stdbool.h>

/* From `start` up to but not including `stop`. */
struct range {
    size_t start;
    size_t stop;
};

struct window {
    struct range rows;
    struct range columns;
};

struct array {
    rcs_dtype dtype;
    const void *data;
    size_t rows;
    size_t columns;
    bool column_major;
};

static inline size_t range_length(struct range range)
{
    return range.stop - range.start;
}

#endif
