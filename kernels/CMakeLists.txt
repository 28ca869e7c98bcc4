# Exactness needs every operation rounded as it is written.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-frounding-math;-ffp-contract=off>")

add_library(rcs-kernels STATIC engine.c keeper.c route.c scheduler.c source.c task.c tiling.c totals.c turns.c
            writer.c exact/reference.c exact/terms.c)
target_link_libraries(rcs-kernels PUBLIC rcs-proto Threads::Threads m)

add_subdirectory(cpu)
add_subdirectory(cuda)
