rcs_check_test(frame SOURCES test_frame.c LIBRARIES rcs-proto)
rcs_check_test(error SOURCES test_error.c LIBRARIES rcs-proto)
rcs_check_test(request SOURCES test_request.c notation.c LIBRARIES rcs-proto)
rcs_check_test(response SOURCES test_response.c LIBRARIES rcs-proto)
