/* All the bytes of a file or of standard input, mapped if possible. Changing them does not change the file. */
#ifndef RCS_CLI_SOURCE_H
#define RCS_CLI_SOURCE_H

#include <stdbool.h>
#include <stddef.h>

struct source {
    const char *name; /* for messages; borrowed */
    char *bytes;
    size_t size;
    bool mapped;
    int fd; /* if it is mapped */
};

/* NULL or "-" is standard input. On failure it says why, and there is nothing to close. */
bool source_open(struct source *source, const char *path);
void source_close(struct source *source);

#endif
