/* Standard output: one line for each result, and nothing else. */
#ifndef RCS_CLI_OUTPUT_H
#define RCS_CLI_OUTPUT_H

#include "client/cli/number.h"

void output_number(struct number number);
/* "key<TAB>value" lines. */
void output_report(const rcs_report *report);
/* "name<TAB>type<TAB>MxN<TAB>bytes<TAB>gpu or host" lines. */
void output_listing(const rcs_listing *listing);
/* False, after saying why, if any of it could not be written. */
bool output_finish(void);

#endif
