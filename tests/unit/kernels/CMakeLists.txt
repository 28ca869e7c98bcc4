add_subdirectory(${PROJECT_SOURCE_DIR}/tests/support/kernels support)

# Adds the test NAME, which runs bin/test-PROGRAM with the given environment.
function(rcs_device_test name program)
    add_test(NAME ${name} COMMAND test-${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${ARGN}")
endfunction()

# A sanitizer makes these three times as slow. It sees every sample with AVX2, and a part of them otherwise. Overruns of
# the matrix need no sanitizer: it lies against an unreadable page.
if(RCS_SANITIZE)
    foreach(variant portable avx512 reference)
        set(${variant}_settings RCS_TEST_QUICK=1)
    endforeach()
endif()

add_executable(test-reductions test_reductions.c known_answers.c overflow.c properties.c)
target_link_libraries(test-reductions PRIVATE rcs-test-kernels)
foreach(simd portable avx2 avx512)
    rcs_device_test(reductions-${simd} reductions RCS_TEST_DEVICE=cpu RCS_SIMD=${simd} ${${simd}_settings})
endforeach()
rcs_device_test(reductions-reference reductions RCS_TEST_DEVICE=reference ${reference_settings})
rcs_device_test(reductions-gpu reductions RCS_TEST_DEVICE=gpu)

add_executable(test-paths test_paths.c endings.c near_ties.c sources.c statistics.c)
target_link_libraries(test-paths PRIVATE rcs-test-kernels)
foreach(simd portable avx2 avx512)
    rcs_device_test(paths-${simd} paths RCS_TEST_DEVICE=cpu RCS_SIMD=${simd} ${${simd}_settings})
endforeach()
rcs_device_test(paths-gpu paths RCS_TEST_DEVICE=gpu)

add_executable(test-axes test_axes.c)
target_link_libraries(test-axes PRIVATE rcs-test-kernels rcs-direct)
rcs_device_test(axes-cpu axes RCS_TEST_DEVICE=cpu ${portable_settings})
foreach(simd portable avx2)
    rcs_device_test(axes-${simd} axes RCS_TEST_DEVICE=cpu RCS_SIMD=${simd} RCS_TEST_QUICK=1)
endforeach()
rcs_device_test(axes-gpu axes RCS_TEST_DEVICE=gpu)

add_executable(test-large test_large.c)
target_link_libraries(test-large PRIVATE rcs-test-kernels)
foreach(device cpu gpu)
    rcs_device_test(large-${device} large RCS_TEST_DEVICE=${device})
    set_tests_properties(large-${device} PROPERTIES LABELS large RESOURCE_LOCK memory)
endforeach()

rcs_check_test(exact SOURCES test_exact.c exact_enclosure.c exact_fixed.c exact_float.c exact_quotient.c
               exact_statistics.c exact_wide.c
               LIBRARIES rcs-test-kernels)
# It compiles the arithmetic from the headers, so it needs the same rules as the kernels.
target_compile_options(test-exact PRIVATE -frounding-math -ffp-contract=off)
rcs_check_test(tiling SOURCES test_tiling.c LIBRARIES rcs-kernels)
rcs_check_test(fair-queue SOURCES test_fair_queue.c LIBRARIES rcs-kernels)
rcs_check_test(scheduler SOURCES test_scheduler.c mock_backend.c LIBRARIES rcs-test-kernels)
rcs_check_test(core SOURCES test_core.c LIBRARIES rcs-test-kernels)
rcs_check_test(engine SOURCES test_engine.c LIBRARIES rcs-test-kernels)
rcs_check_test(machine SOURCES test_machine.c LIBRARIES rcs-machine)
rcs_check_test(direct SOURCES test_direct.c LIBRARIES rcs-test-kernels rcs-direct)
target_link_options(test-direct PRIVATE LINKER:--wrap=pthread_create,--wrap=mmap)
rcs_check_test(device-choice SOURCES test_device_choice.c LIBRARIES rcs-kernels)
rcs_check_test(gpu-cache SOURCES test_gpu_cache.c LIBRARIES rcs-kernels)
target_link_options(test-gpu-cache PRIVATE LINKER:--wrap=gpu_failure)
rcs_check_test(plan SOURCES test_plan.c LIBRARIES rcs-test-kernels)
