/* What the targets share. */
#ifndef RCS_TESTS_FUZZ_H
#define RCS_TESTS_FUZZ_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The stack trace names the line. */
#define require(condition) ((condition) ? (void)0 : abort())

/* A copy with nothing around it, so that the sanitizer sees any read past its ends. The caller frees it. */
static inline void *copy_alone(const void *bytes, size_t size)
{
    void *copy = malloc(size);
    require(copy);
    return memcpy(copy, bytes, size);
}

#endif
