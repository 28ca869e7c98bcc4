/* The GPU back end. Each lane is a CUDA stream with its own device and pinned buffers, made once. */
#ifndef RCS_KERNELS_CUDA_GPU_H
#define RCS_KERNELS_CUDA_GPU_H

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most bytes of elements, and of results, in a piece that has to be uploaded. */
#define GPU_PIECE_BYTES (UINT64_C(16) << 20)

struct gpu {
    struct backend backend;
    char name[256];
    uint64_t memory;
};

/* NULL if there is no usable GPU; `problem` then gets a static string that says why. */
struct gpu *gpu_create(unsigned index, const char **problem);
/* Why a piece failed, as a static string, or NULL if none has. Any thread may ask. */
const char *gpu_failure(struct gpu *gpu);

#ifdef __cplusplus
}
#endif

#endif
