target_sources(rcs-core PRIVATE plan/partition_plan.c plan/plan.c plan/scatter_plan.c)
if(RCS_HAVE_CUDA)
    target_sources(rcs-core PRIVATE launch.cu scatter.cu
                   device/scatter_partition.cu device/scatter_steps.cu device/scatter_sums.cu
                   device/exact_pass.cu device/float_kernels.cu device/integer_kernels.cu
                   device/moment_kernels.cu device/strided_kernels.cu device/weighted_kernels.cu)
endif()
