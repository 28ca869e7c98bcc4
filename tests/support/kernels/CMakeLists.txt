# Static archives come first, so that a test program can be copied to a GPU host that has none of these libraries.
find_library(MPFR_LIBRARY NAMES libmpfr.a mpfr REQUIRED)
find_library(GMP_LIBRARY NAMES libgmp.a gmp REQUIRED)
find_library(SUBUNIT_ARCHIVE libsubunit.a)

add_library(rcs-test-kernels STATIC arrays.c by_states.c crowd.c generated.c oracle.c oracle_statistics.c pattern.c
            placement.c reference.c row_floats.c row_integers.c run.c sample.c smaller_card.c subject.c thresholds.c)
target_link_libraries(rcs-test-kernels PUBLIC rcs-kernels rcs-test-main ${MPFR_LIBRARY} ${GMP_LIBRARY})
target_link_options(rcs-test-kernels INTERFACE LINKER:--wrap=plan_rules_for,--undefined=__wrap_plan_rules_for)
if(RCS_SANITIZE)
    # Making samples and their answers is half of the tests' time, and none of it is the product's code.
    target_compile_options(rcs-test-kernels PRIVATE -O2 -fno-sanitize=all)
endif()
if(SUBUNIT_ARCHIVE)
    # Check needs it, and would otherwise get the shared one.
    target_link_options(rcs-test-kernels INTERFACE "LINKER:--as-needed,--whole-archive,${SUBUNIT_ARCHIVE},--no-whole-archive")
endif()
