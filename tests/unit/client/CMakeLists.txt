rcs_check_test(client-wire SOURCES test_wire.c LIBRARIES rcs-client-objects)
rcs_check_test(client-transport SOURCES test_transport.c place.c LIBRARIES rcs::client Threads::Threads)
rcs_check_test(client-calls SOURCES test_calls.c place.c LIBRARIES rcs::client)
target_compile_definitions(test-client-calls PRIVATE RCSD="$<TARGET_FILE:rcsd>")
add_dependencies(test-client-calls rcsd)

rcs_check_test(cli-numbers SOURCES test_numbers.c LIBRARIES rcs-cli-parts)
