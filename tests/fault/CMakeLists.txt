# Programs that can be made to fail. They are never installed, and the released ones have none of this code.

add_executable(rcsd-mock-gpu ${PROJECT_SOURCE_DIR}/daemon/main.c gpu_fault.c gpu_mock.c ../unit/kernels/mock_backend.c)
target_link_libraries(rcsd-mock-gpu PRIVATE rcs-daemon)
target_link_options(rcsd-mock-gpu PRIVATE LINKER:--wrap=gpu_create,--wrap=gpu_failure)

if(RCS_HAVE_CUDA)
    add_executable(rcsd-faulty-cuda ${PROJECT_SOURCE_DIR}/daemon/main.c gpu_fault.c gpu_cuda.cu)
    target_link_libraries(rcsd-faulty-cuda PRIVATE rcs-daemon)
    file(STRINGS gpu_cuda.cu wrappers REGEX "^FAULTY")
    list(TRANSFORM wrappers REPLACE "^FAULTY\\(([A-Za-z]+),.*" "LINKER:--wrap=\\1")
    target_link_options(rcsd-faulty-cuda PRIVATE ${wrappers})
endif()
