/*
 * The profiles of a stored table's rows or columns, as far as they let results be worked out from the nearest doubles.
 * It is a list of runs: a count, a kind and its numbers. Results past its end are not known.
 */
#ifndef RCS_CLI_SCALES_H
#define RCS_CLI_SCALES_H

#include "client/cli/series.h"
#include "client/cli/varint.h"

void scales_write(FILE *stream, const struct table *table, rcs_per per);

/*
 * Sets one profile, without its count, for each of `results`. NaN is left out. A profile that is not decimal holds only
 * for the whole row or column. False unless all are known.
 */
bool scales_read(struct cursor cursor, struct range results, struct profile *profiles);

#endif
