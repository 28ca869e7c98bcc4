/*
 * Linked into rcsd-traced, which is rcsd with these wrappers between it and the CUDA runtime. Each appends a line to
 * the file that RCS_TRACE names: the call, and its stream if it has one. While the file that RCS_TRACE_HOLD names
 * exists, every launch then waits.
 */
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

static void trace(const char *call, cudaStream_t stream = nullptr)
{
    static const int file = open(getenv("RCS_TRACE"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dprintf(file, "%s %p\n", call, static_cast<void *>(stream));
    while (stream && access(getenv("RCS_TRACE_HOLD"), F_OK) == 0)
        usleep(1000);
}

#define TRACED(call, parameters, arguments, ...)                                                                       \
    extern "C" cudaError_t __real_##call parameters;                                                                   \
    extern "C" cudaError_t __wrap_##call parameters                                                                    \
    {                                                                                                                  \
        trace(#call, ##__VA_ARGS__);                                                                                   \
        return __real_##call arguments;                                                                                \
    }

TRACED(cudaMalloc, (void **memory, size_t size), (memory, size))
TRACED(cudaMallocAsync, (void **memory, size_t size, cudaStream_t stream), (memory, size, stream))
TRACED(cudaMallocManaged, (void **memory, size_t size, unsigned flags), (memory, size, flags))
TRACED(cudaMallocHost, (void **memory, size_t size), (memory, size))
TRACED(cudaHostAlloc, (void **memory, size_t size, unsigned flags), (memory, size, flags))
TRACED(cudaHostRegister, (void *memory, size_t size, unsigned flags), (memory, size, flags))
TRACED(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), (stream, flags))
TRACED(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), (event, flags))
TRACED(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *kernel, void **arguments),
       (config, kernel, arguments), config->stream)
