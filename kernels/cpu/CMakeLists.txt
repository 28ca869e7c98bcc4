target_sources(rcs-kernels PRIVATE cpu.c scalar.c)
