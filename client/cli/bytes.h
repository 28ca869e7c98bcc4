/* Memory that grows at its end. Zeros are an empty one. */
#ifndef RCS_CLI_BYTES_H
#define RCS_CLI_BYTES_H

#include <stdbool.h>
#include <stdlib.h>

struct bytes {
    char *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `more` bytes after `size`, and returns where it starts. NULL if memory is short. */
static inline void *bytes_reserve(struct bytes *bytes, size_t more)
{
    if (!bytes->data || more > bytes->capacity - bytes->size) {
        size_t capacity = bytes->size + bytes->size / 2 + more + 1;
        char *data = realloc(bytes->data, capacity);
        if (!data)
            return NULL;
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return bytes->data + bytes->size;
}

static inline void bytes_destroy(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

#endif
