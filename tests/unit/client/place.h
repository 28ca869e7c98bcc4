/* A folder of the test's own, with a path in it for a socket. Open and close it as a Check fixture. */
#ifndef RCS_TESTS_PLACE_H
#define RCS_TESTS_PLACE_H

#include "tests/support/suite.h"

#include <rcs/client.h>
#include <string.h>

extern char place_folder[];
extern char place_socket[];

void place_open(void);
/* Removes the folder, and fails the test if it has leaked a descriptor. */
void place_close(void);

/* A socket that listens at `path`. */
int place_listen(const char *path);

#define assert_says(client, words)                                                                                     \
    ck_assert_msg(strstr(rcs_error_message(client), words), "no \"%s\" in: %s", words, rcs_error_message(client))

#endif
