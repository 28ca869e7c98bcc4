add_library(rcs-bench-paths SHARED crowd_loop.c library_loops.c program_loop.c wire_loops.c)
target_link_libraries(rcs-bench-paths PRIVATE rcs::client rcs-proto Threads::Threads)

add_executable(rcs-bench-peer bare_peer.c)

if(NOT RCS_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME bench-paths-smoke
             COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR} --build ${PROJECT_BINARY_DIR}
                     --out ${CMAKE_CURRENT_BINARY_DIR}/smoke --no-gpu --mib 4 --effort 0.02)
endif()
