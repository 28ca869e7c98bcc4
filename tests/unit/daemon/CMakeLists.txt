rcs_check_test(block SOURCES test_block.c budget_fixture.c LIBRARIES rcs-daemon)
rcs_check_test(inbox SOURCES test_inbox.c budget_fixture.c LIBRARIES rcs-daemon)
rcs_check_test(outbox SOURCES test_outbox.c budget_fixture.c LIBRARIES rcs-daemon)
rcs_check_test(options SOURCES test_options.c LIBRARIES rcs-daemon)
