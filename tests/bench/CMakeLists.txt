add_library(rcs-bench-cpu SHARED cpu_bench.c cpu_read.c)
target_link_libraries(rcs-bench-cpu PRIVATE rcs-kernels)

# Python cannot load a sanitized library. The distribution's own is the one that sees its NumPy.
if(NOT RCS_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME bench-smoke
             COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR} cpu --build ${PROJECT_BINARY_DIR}
                     --out ${CMAKE_CURRENT_BINARY_DIR}/smoke --mib 1 --perturb 1 --filter "cores f64|thread u8")
endif()

if(RCS_HAVE_CUDA)
    add_library(rcs-bench-gpu SHARED gpu_bench.cu)
    target_link_libraries(rcs-bench-gpu PRIVATE rcs-kernels)
endif()

add_subdirectory(paths)
