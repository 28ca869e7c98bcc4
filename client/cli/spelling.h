/*
 * How to get a table's decimals back from their nearest doubles, as far as any result or note can tell them apart. Most
 * files spell all their numbers one way, so it is a short list of runs down the columns.
 */
#ifndef RCS_CLI_SPELLING_H
#define RCS_CLI_SPELLING_H

#include "client/cli/text.h"
#include "client/cli/varint.h"

void spellings_write(FILE *stream, const struct table *table);

/*
 * Completes the cells of `table`, which have only `nearest`. It is the `window` of a table with `rows` rows. False if
 * the spellings are damaged.
 */
bool spellings_apply(struct cursor cursor, size_t rows, const struct window *window, struct table *table);

#endif
