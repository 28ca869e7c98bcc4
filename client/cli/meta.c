#include "client/cli/meta.h"

#include "client/cli/message.h"
#include "client/cli/scales.h"
#include "client/cli/spelling.h"

#include <stdlib.h>
#include <string.h>

static const char magic[] = "rcs-cli";

enum { VERSION = 1 };
enum tag { TAG_TEXT_SHAPE = 1, TAG_ROW_SCALES = 2, TAG_COLUMN_SCALES = 3, TAG_SPELLINGS = 4 };

static void write_body(FILE *stream, enum tag tag, const struct table *table)
{
    if (tag == TAG_TEXT_SHAPE) {
        varint_write(stream, table->rows);
        varint_write(stream, table->columns);
    } else if (tag == TAG_SPELLINGS) {
        spellings_write(stream, table);
    } else {
        scales_write(stream, table, tag == TAG_ROW_SCALES ? RCS_PER_ROW : RCS_PER_COLUMN);
    }
}

static bool close_stream(FILE *stream)
{
    bool is_whole = !ferror(stream);
    return fclose(stream) == 0 && is_whole;
}

static bool write_section(FILE *stream, enum tag tag, const struct table *table)
{
    char *bytes = NULL;
    size_t size;
    FILE *body = open_memstream(&bytes, &size);
    if (!body)
        return false;
    write_body(body, tag, table);
    bool is_written = close_stream(body) && bytes;
    if (is_written) {
        varint_write(stream, tag);
        varint_write(stream, size);
        fwrite(bytes, 1, size, stream);
    }
    free(bytes);
    return is_written;
}

char *meta_write(const struct table *table, size_t *size)
{
    char *bytes = NULL;
    FILE *stream = open_memstream(&bytes, size);
    if (!stream)
        return NULL;
    fwrite(magic, 1, sizeof magic, stream);
    varint_write(stream, VERSION);
    bool is_written = true;
    for (enum tag tag = TAG_TEXT_SHAPE; is_written && tag <= TAG_SPELLINGS; tag++)
        is_written = write_section(stream, tag, table);
    if (close_stream(stream) && is_written)
        return bytes;
    free(bytes);
    return NULL;
}

/* A program may have passed the meta on to a matrix that it does not belong to. */
static bool shape_matches(struct cursor shape, const rcs_stored *stored)
{
    return rcs_stored_dtype(stored) == RCS_F64 && varint_read(&shape) == rcs_stored_rows(stored)
        && varint_read(&shape) == rcs_stored_columns(stored);
}

static void read_section(struct cursor *cursor, const rcs_stored *stored, struct meta *meta)
{
    uint64_t tag = varint_read(cursor);
    struct cursor body = cursor_take(cursor, varint_read(cursor));
    if (tag == TAG_TEXT_SHAPE)
        meta->is_text = shape_matches(body, stored);
    else if (tag == TAG_ROW_SCALES)
        meta->row_scales = body;
    else if (tag == TAG_COLUMN_SCALES)
        meta->column_scales = body;
    else if (tag == TAG_SPELLINGS)
        meta->spellings = body;
}

bool meta_read(const rcs_stored *stored, struct meta *meta)
{
    struct cursor cursor = {0};
    cursor.at = rcs_stored_meta(stored, &cursor.left);
    *meta = (struct meta){0};
    if (cursor.left < sizeof magic || memcmp(cursor_take(&cursor, sizeof magic).at, magic, sizeof magic) != 0)
        return true;
    if (varint_read(&cursor) > VERSION)
        return refuse("@%s was put by a later release of rcs-cli; use that one, or put it again",
                      rcs_stored_name(stored));
    while (cursor.left > 0 && !cursor.is_damaged)
        read_section(&cursor, stored, meta);
    return !cursor.is_damaged || meta_refuse(stored);
}

bool meta_refuse(const rcs_stored *stored)
{
    return refuse("@%s: the meta beside this matrix is damaged; put it again", rcs_stored_name(stored));
}
