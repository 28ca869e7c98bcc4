#include "kernels/cpu/cpu.h"

#include <stdlib.h>

#include "kernels/cpu/scalar.h"

static bool cpu_run(struct backend *backend, unsigned lane, struct piece *piece)
{
    (void)backend;
    (void)lane;
    piece->overflow_row = NO_OVERFLOW;
    piece->kernel = "strided";
    scalar_run(piece);
    return true;
}

static void cpu_destroy(struct backend *backend)
{
    free(backend);
}

struct backend *cpu_backend_create(unsigned lanes, const char **simd)
{
    struct backend *backend = malloc(sizeof *backend);
    if (!backend)
        return NULL;
    *backend = (struct backend){lanes, cpu_run, cpu_destroy};
    *simd = "portable";
    return backend;
}
