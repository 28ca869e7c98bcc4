/* Tells what kind of file a source is from its bytes, never from its name. */
#ifndef RCS_CLI_FORMAT_H
#define RCS_CLI_FORMAT_H

#include "client/cli/source.h"

enum format { FORMAT_TEXT, FORMAT_NPY };

/* False for a kind that rcs-cli does not read, after saying what it is and what to do. */
bool format_detect(const struct source *source, enum format *format);

#endif
