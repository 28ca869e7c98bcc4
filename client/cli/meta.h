/*
 * What rcs-cli keeps beside a stored matrix. Every later release must read it, so the numbers in it never change their
 * meaning. It is the bytes "rcs-cli\0", a version, and sections, each a tag, a size and that many bytes. All numbers
 * are varints. A reader skips the tags that it does not know; a change that would mislead it takes a new version.
 *
 * Text is stored as the nearest doubles. Its sections bring back the decimals.
 */
#ifndef RCS_CLI_META_H
#define RCS_CLI_META_H

#include "client/cli/text.h"
#include "client/cli/varint.h"

/* It points into the description that it was read from. A section that is absent is empty. */
struct meta {
    bool is_text;
    struct cursor row_scales;
    struct cursor column_scales;
    struct cursor spellings;
};

/* The caller frees it. NULL if memory is short. */
char *meta_write(const struct table *table, size_t *size);

/* Another program's meta counts as none. False, after saying why, for one of rcs-cli's that cannot be read. */
bool meta_read(const rcs_stored *stored, struct meta *meta);

/* Says that the meta is damaged. Always false. */
bool meta_refuse(const rcs_stored *stored);

#endif
