/*
 * Plain numeric text: rows of equal length, with commas or else blanks between the numbers. Blank lines and lines that
 * start with "# " are skipped. Anything else is refused.
 */
#ifndef RCS_CLI_TEXT_H
#define RCS_CLI_TEXT_H

#include "client/cli/array.h"
#include "client/cli/decimal.h"
#include "client/cli/source.h"

struct table {
    struct decimal *cells; /* row by row; owned */
    size_t rows;
    size_t columns;
};

/* On failure it says where and why, and there is nothing to destroy. */
bool text_read(const struct source *source, struct table *table);
/* Makes the window all of the table. */
void table_crop(struct table *table, const struct window *window);
void table_destroy(struct table *table);

#endif
