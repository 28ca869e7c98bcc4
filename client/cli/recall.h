/*
 * Reduces stored text to the results that its file gives. Where the meta knows each result's profile, that takes a
 * request or two. Otherwise the window's doubles are fetched, turned back into decimals and tallied.
 */
#ifndef RCS_CLI_RECALL_H
#define RCS_CLI_RECALL_H

#include "client/cli/meta.h"
#include "client/cli/service.h"

/* One result for each row or column of the window, which the caller frees. NULL on failure, after saying why. */
struct number *recall_text(struct service *service, const struct array *array, const struct meta *meta,
                           const struct window *window, const struct question *question);

#endif
