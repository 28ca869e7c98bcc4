/* On Hopper and later, the next kernel is set up while this one runs, and waits for it on the card. */
#ifndef RCS_KERNELS_CUDA_DEVICE_CHAIN_CUH
#define RCS_KERNELS_CUDA_DEVICE_CHAIN_CUH

static __device__ __forceinline__ void let_next_kernel_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

static __device__ __forceinline__ void wait_for_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

#endif
