/* Linked into rcsd-faulty-cuda, between rcsd and the CUDA runtime. A call that is to fail never reaches the card. */
#include "tests/fault/gpu_fault.h"

#include <cuda_runtime.h>

static_assert(int{GPU_FAULT_OUT_OF_MEMORY} == cudaErrorMemoryAllocation);

#define FAULTY(call, parameters, arguments)                                                                            \
    extern "C" cudaError_t __real_##call parameters;                                                                   \
    extern "C" cudaError_t __wrap_##call parameters                                                                    \
    {                                                                                                                  \
        int fault = gpu_fault_at(#call);                                                                               \
        return fault != GPU_FAULT_NONE ? cudaError_t(fault) : __real_##call arguments;                                 \
    }

FAULTY(cudaSetDevice, (int device), (device))
FAULTY(cudaMalloc, (void **memory, size_t size), (memory, size))
FAULTY(cudaFree, (void *memory), (memory))
FAULTY(cudaHostRegister, (void *memory, size_t size, unsigned flags), (memory, size, flags))
FAULTY(cudaMemcpyAsync, (void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream),
       (to, from, size, kind, stream))
FAULTY(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *kernel, void **arguments),
       (config, kernel, arguments))
FAULTY(cudaStreamSynchronize, (cudaStream_t stream), (stream))
FAULTY(cudaEventSynchronize, (cudaEvent_t event), (event))
