pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

add_library(rcs-test-main STATIC support/main.c)
target_link_libraries(rcs-test-main PUBLIC PkgConfig::CHECK)

# rcs_check_test(NAME SOURCES ... LIBRARIES ...) builds bin/test-NAME from files that define test_suite().
function(rcs_check_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(test-${name} ${arg_SOURCES})
    target_link_libraries(test-${name} PRIVATE rcs-test-main ${arg_LIBRARIES})
    if(RCS_SANITIZE)
        # Optimising Check's instrumented macros takes longer than running them.
        target_compile_options(test-${name} PRIVATE -O0)
    endif()
    add_test(NAME ${name} COMMAND test-${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_subdirectory(unit/proto)
add_subdirectory(unit/kernels)
add_subdirectory(unit/daemon)
add_subdirectory(unit/client)
add_subdirectory(fault)
add_subdirectory(fuzz)
add_subdirectory(gpu)
add_subdirectory(bench)
add_subdirectory(soak)
