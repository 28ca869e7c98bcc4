/*
 * Reduces a table as the decimals that it shows. The daemon does the adding: on whole numbers of each result's finest
 * decimal place where that is exact, and on the nearest doubles elsewhere.
 */
#ifndef RCS_CLI_TALLY_H
#define RCS_CLI_TALLY_H

#include "client/cli/series.h"
#include "client/cli/service.h"

/*
 * One result for each row or column of `table`, which the caller frees. NULL on failure, after saying why. Messages
 * number them as in the larger table of which it is the `window`.
 */
struct number *tally_table(struct service *service, const struct table *table, const struct window *window,
                           const struct question *question);

/*
 * The last step of sums and means. Turns each exact sum, a whole number of units of its profile's place, into what was
 * asked for, and says so if a binary one is in doubt.
 */
void tally_finish(const struct question *question, const struct window *window, const struct profile *profiles,
                  struct number *numbers);

#endif
