target_sources(rcs-core PRIVATE accumulate.c cpu.c fast_pass.c operands.c scalar.c scatter.c write_results.c)

# simd/loops.c is compiled once for each instruction set. It relies on the optimiser to drop the branches that its constants
# rule out, whatever the build type; -O3 only takes longer.
function(add_simd name)
    add_library(rcs-simd-${name} OBJECT simd/loops.c simd/round_cells.c simd/round_moments.c simd/scatter_loops.c)
    target_compile_options(rcs-simd-${name} PRIVATE -O2 -g1 -ftree-vectorize ${ARGN})
    if(RCS_SANITIZE)
        # Watching the scope of every inlined temporary would add half to the time that this takes to compile.
        target_compile_options(rcs-simd-${name} PRIVATE -O1 -fno-sanitize-address-use-after-scope)
    endif()
    target_sources(rcs-core PRIVATE $<TARGET_OBJECTS:rcs-simd-${name}>)
endfunction()

set_source_files_properties(simd/scatter_loops.c PROPERTIES COMPILE_OPTIONS "-fno-math-errno;$<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")
set_source_files_properties(simd/round_cells.c simd/round_moments.c PROPERTIES COMPILE_OPTIONS
                            "-fno-math-errno;-fno-trapping-math;-fno-rounding-math")
add_simd(portable)
if(RCS_FUZZ OR RCS_SANITIZE STREQUAL "thread")
    # Instrumenting the other two would take about as long as all the rest of such a build.
    foreach(table IN ITEMS simd scatter_loops)
        target_link_options(rcs-core INTERFACE
                            LINKER:--defsym=${table}_avx2=${table}_portable,--defsym=${table}_avx512=${table}_portable)
    endforeach()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    add_simd(avx2 -DSIMD_AVX2 -mavx2 -mfma -mf16c)
    add_simd(avx512 -DSIMD_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
    if(RCS_SANITIZE)
        # These checks double the time to compile, and see the same source in the AVX2 kernels.
        target_compile_options(rcs-simd-portable PRIVATE -fno-sanitize=undefined)
        target_compile_options(rcs-simd-avx512 PRIVATE -fno-sanitize=undefined)
    endif()
endif()
