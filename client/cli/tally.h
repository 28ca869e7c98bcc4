/*
 * Reduces a table as the decimals that it shows. The daemon does the adding: on whole numbers of each result's finest
 * decimal place where that is exact, and on the nearest doubles elsewhere.
 */
#ifndef RCS_CLI_TALLY_H
#define RCS_CLI_TALLY_H

#include "client/cli/service.h"
#include "client/cli/text.h"

/* One result for each row or column of the window, which the caller frees. NULL on failure, after saying why. */
struct number *tally_table(struct service *service, const struct table *table, const struct window *window,
                           const struct question *question);

#endif
