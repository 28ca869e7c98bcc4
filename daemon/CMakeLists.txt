pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(LIBSYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_library(rcs-daemon STATIC
    block.c
    completions.c
    connection.c
    exchange.c
    inbox.c
    listener.c
    log.c
    machine.c
    method_info.c
    method_reduce.c
    options.c
    outbox.c
    pool.c
    quota.c
    server.c
)
target_link_libraries(rcs-daemon PUBLIC rcs-proto rcs-kernels PkgConfig::LIBUV PkgConfig::LIBSYSTEMD Threads::Threads)

add_executable(rcsd main.c)
target_link_libraries(rcsd PRIVATE rcs-daemon)
install(TARGETS rcsd COMPONENT daemon)
