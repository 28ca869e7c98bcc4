/* The words that go with a status, kept for rcs_error_message(). */
#ifndef RCS_CLIENT_FAILURE_H
#define RCS_CLIENT_FAILURE_H

#include <rcs/client.h>

struct failure {
    char text[1024];
};

/* Where a failure goes when there is no client to keep it. */
struct failure *failure_of_thread(void);

/* Control characters become '?', so that a path or a peer cannot break the line. */
__attribute__((format(printf, 2, 3))) void failure_set(struct failure *failure, const char *format, ...);

/* For `return fail(...)`. It is a macro so that compilers and analysers see the status. */
#define fail(failure, status, ...) (failure_set(failure, __VA_ARGS__), (status))

/* Keeps a daemon's "code: message", which needs no terminator, and returns the code's status. */
rcs_status failure_from_daemon(struct failure *failure, const char *text, size_t length);

#endif
