/* Finds the daemon's socket and connects to it. */
#ifndef RCS_CLIENT_ENDPOINT_H
#define RCS_CLIENT_ENDPOINT_H

#include "client/clock.h"
#include "client/failure.h"

/* Connects to `path`, or for NULL to the first of the usual places. The caller closes `*fd`, which is -1 on failure. */
rcs_status endpoint_connect(const char *path, moment deadline, int *fd, struct failure *failure);

#endif
