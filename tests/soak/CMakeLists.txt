add_executable(soak-client actor.c ledger.c main.c question.c reducing.c sample.c site.c storing.c truth.c)
target_link_libraries(soak-client PRIVATE rcs::client-static m)
if(RCS_SANITIZE)
    # The library is watched. Watching the making and checking of samples too would leave the daemon idle.
    target_compile_options(soak-client PRIVATE -O2 -fno-sanitize=all)
endif()
