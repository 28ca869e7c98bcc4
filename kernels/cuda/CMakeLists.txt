target_sources(rcs-kernels PRIVATE absent.c)
