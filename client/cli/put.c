#include "client/cli/put.h"

#include "client/cli/format.h"
#include "client/cli/message.h"
#include "client/cli/meta.h"
#include "client/cli/npy.h"

#include <stdlib.h>

/* Only numbers that each need a note of their own make a meta larger than this. */
enum { USUAL_META_BYTES = 256 << 10 };

static bool put_npy(struct service *service, const struct options *options, struct source *source)
{
    struct array array;
    struct window window;
    return npy_read(source, &array) && options_window(options, array.rows, array.columns, &window)
        && service_put(service, &array, &window, NULL, 0);
}

static bool put_nearest(struct service *service, const struct table *table, const char *meta, size_t meta_size)
{
    double *nearest = calloc(table->rows * table->columns + 1, sizeof *nearest);
    if (!nearest)
        return refuse("the numbers do not fit in memory");
    for (size_t i = 0; i < table->rows * table->columns; i++)
        nearest[i] = table->cells[i].nearest;
    struct array array = {.dtype = RCS_F64, .data = nearest, .rows = table->rows, .columns = table->columns};
    bool stored = service_put(service, &array, NULL, meta, meta_size);
    free(nearest);
    return stored;
}

static bool put_table(struct service *service, const struct source *source, const struct table *table)
{
    size_t size;
    char *meta = meta_write(table, &size);
    if (!meta)
        return refuse("the numbers do not fit in memory");
    bool stored = put_nearest(service, table, meta, size);
    if (service->status == RCS_TOO_LARGE && size > USUAL_META_BYTES)
        message("%s: many numbers have digits that a double does not keep, which go in the meta; save them as a .npy "
                "file of int64, or leave them out with --columns",
                source->name);
    free(meta);
    return stored;
}

static bool put_text(struct service *service, const struct options *options, const struct source *source)
{
    struct table table;
    struct window window;
    if (!text_read(source, &table))
        return false;
    bool stored = options_window(options, table.rows, table.columns, &window);
    if (stored) {
        table_crop(&table, &window);
        stored = put_table(service, source, &table);
    }
    table_destroy(&table);
    return stored;
}

bool command_put(struct service *service, const struct options *options)
{
    struct source source;
    enum format format;
    if (!source_open(&source, options->file))
        return false;
    bool done = format_detect(&source, &format)
        && (format == FORMAT_NPY ? put_npy(service, options, &source) : put_text(service, options, &source));
    source_close(&source);
    return done;
}
