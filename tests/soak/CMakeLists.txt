add_executable(soak-client actor.c ledger.c main.c question.c reducing.c sample.c site.c storing.c truth.c)
target_link_libraries(soak-client PRIVATE rcs::client-static m)
