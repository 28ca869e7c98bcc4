pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(LIBSYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_library(rcs-daemon STATIC
    attachments.c
    block.c
    buffer.c
    chores.c
    completions.c
    connection.c
    descriptors.c
    exchange.c
    haste.c
    holes.c
    inbox.c
    inheritance.c
    input.c
    into.c
    keeper.c
    listener.c
    locality.c
    log.c
    machine.c
    method_attach.c
    method_info.c
    method_put.c
    method_reduce.c
    method_stats.c
    method_stored.c
    options.c
    outbox.c
    pool.c
    quota.c
    ration.c
    restore.c
    server.c
    shortage.c
    snapshot.c
    stats.c
    store.c
    supervisor.c
)
target_link_libraries(rcs-daemon PUBLIC rcs-proto rcs-kernels PkgConfig::LIBUV PkgConfig::LIBSYSTEMD Threads::Threads)

add_executable(rcsd main.c)
target_link_libraries(rcsd PRIVATE rcs-daemon)
install(TARGETS rcsd COMPONENT daemon)
rcs_man_page(rcsd 1 documents)
