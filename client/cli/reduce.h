/* The commands `row` and `column`, on a file or on a stored matrix. */
#ifndef RCS_CLI_REDUCE_H
#define RCS_CLI_REDUCE_H

#include "client/cli/service.h"

/* Prints the results, or says why there are none. */
bool command_reduce(struct service *service, const struct options *options);

#endif
