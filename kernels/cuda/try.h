#ifndef RCS_KERNELS_CUDA_TRY_H
#define RCS_KERNELS_CUDA_TRY_H

/* Leaves a function that returns cudaError_t if `call` fails. */
#define CUDA_TRY(call)                                                                                                 \
    do {                                                                                                               \
        cudaError_t status_ = (call);                                                                                  \
        if (status_ != cudaSuccess)                                                                                    \
            return status_;                                                                                            \
    } while (0)

#endif
