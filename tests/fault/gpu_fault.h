/*
 * The fault that a test has ordered for the GPU. The file that RCS_GPU_FAULT names holds "CALL CODE SKIP TIMES": once
 * it exists, SKIP such calls succeed, and the next TIMES return CUDA's error CODE. As with a real context, any error
 * but running out of memory is then returned by every call for good. The file is made executable to show that a call
 * has failed.
 */
#ifndef RCS_TESTS_FAULT_GPU_FAULT_H
#define RCS_TESTS_FAULT_GPU_FAULT_H

#ifdef __cplusplus
extern "C" {
#endif

enum { GPU_FAULT_NONE = 0, GPU_FAULT_OUT_OF_MEMORY = 2 };

/* What `call` is to return. Any thread may ask. */
int gpu_fault_at(const char *call);

#ifdef __cplusplus
}
#endif

#endif
