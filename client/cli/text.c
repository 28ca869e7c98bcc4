#include "client/cli/text.h"

#include "client/cli/message.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct span {
    const char *start;
    const char *end;
};

struct reader {
    const char *name;
    struct table *table;
    size_t count; /* of cells */
    size_t capacity;
    size_t line;
    size_t first_line; /* of the first row, which settles the separator and the width */
    bool commas;
    bool tabs;
    bool all_grouped; /* every row could be one number with thousands separators */
    bool any_split;   /* some cell looks like the rest of the one before: 1,05, or 1 200 among tabs */
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static struct span trimmed(struct span span)
{
    while (span.start < span.end && is_blank(*span.start))
        span.start++;
    while (span.start < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

static bool contains(struct span span, char c)
{
    return memchr(span.start, c, span.end - span.start) != NULL;
}

static struct span take_line(struct span *rest)
{
    struct span line = {rest->start, rest->start};
    while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    rest->start = line.end;
    if (rest->start < rest->end && *rest->start == '\r')
        rest->start++;
    if (rest->start < rest->end && *rest->start == '\n')
        rest->start++;
    return line;
}

/* A blank must follow the mark, or a spreadsheet's #N/A would make its row vanish. */
static bool is_comment(struct span line)
{
    line = trimmed(line);
    return line.start < line.end && *line.start == '#' && (line.start + 1 == line.end || is_blank(line.start[1]));
}

/* A cell ends at a comma or, in a file without commas, at spaces with at most one tab among them. */
static struct span take_cell(struct span *rest, bool commas)
{
    const char *at = rest->start;
    while (at < rest->end && *at == ' ')
        at++;
    struct span cell = {at, at};
    while (at < rest->end && (commas ? *at != ',' : !is_blank(*at)))
        cell.end = ++at;
    while (at < rest->end && *at == ' ')
        at++;
    rest->start = at < rest->end && *at == (commas ? ',' : '\t') ? at + 1 : at;
    return trimmed(cell);
}

static const char *advice(const struct reader *reader, struct span cell)
{
    if (contains(cell, ';') || contains(cell, '|'))
        return "; separate the numbers with commas or blanks, and write decimals with a point";
    if (contains(cell, ',') || contains(cell, ' ') || contains(cell, '\t'))
        return "; use commas or blanks between numbers, not both, and neither inside them";
    if (contains(cell, '"'))
        return "; remove the quotes";
    bool may_be_header = reader->count == 1 && isalpha((unsigned char)*cell.start);
    return may_be_header ? "; if this line is a header, put \"# \" in front of it" : "";
}

static struct decimal *append_cell(struct reader *reader)
{
    if (reader->count == reader->capacity) {
        reader->capacity = reader->capacity ? 2 * reader->capacity : 1024;
        struct decimal *cells = reallocarray(reader->table->cells, reader->capacity, sizeof *cells);
        if (!cells)
            return NULL;
        reader->table->cells = cells;
    }
    return &reader->table->cells[reader->count++];
}

static bool read_cell(struct reader *reader, struct span cell, size_t column)
{
    if (cell.start == cell.end)
        return refuse("%s:%zu: column %zu is empty; write nan for a missing number, and pass --skip-nan", reader->name,
                      reader->line, column);
    struct decimal *decimal = append_cell(reader);
    if (!decimal)
        return refuse("%s:%zu: the numbers do not fit in memory", reader->name, reader->line);

    enum decimal_verdict verdict = decimal_parse(cell.start, cell.end, decimal);
    if (verdict == DECIMAL_TOO_LARGE)
        return refuse("%s:%zu: column %zu has \"%s\", which is beyond the range of f64", reader->name, reader->line,
                      column, excerpt_of(cell.start, cell.end).text);
    if (verdict == DECIMAL_NOT_A_NUMBER)
        return refuse("%s:%zu: column %zu has \"%s\", which is not a number%s", reader->name, reader->line, column,
                      excerpt_of(cell.start, cell.end).text, advice(reader, cell));
    return true;
}

/* Gathers the signs that the separators might be inside the numbers, as in 1,200.50 or 1,05. */
static void watch_cell(struct reader *reader, struct span cell, size_t column, bool attached)
{
    const char *digits = cell.start + (column == 1 && (*cell.start == '-' || *cell.start == '+'));
    const char *after = digits;
    while (after < cell.end && isdigit((unsigned char)*after))
        after++;

    if (column == 1) {
        reader->all_grouped &= after == cell.end && after - digits <= 3;
        return;
    }
    reader->all_grouped &= attached && after - digits == 3;
    if (attached)
        reader->any_split |=
            reader->commas ? *digits == '0' && after - digits > 1 : reader->tabs && after - digits == 3;
}

static bool read_row(struct reader *reader, struct span line)
{
    struct table *table = reader->table;
    if (table->rows == 0) {
        reader->first_line = reader->line;
        reader->commas = contains(line, ',');
        reader->tabs = contains(line, '\t');
    }

    size_t columns = 0;
    for (const char *previous = line.start; line.start < line.end;) {
        struct span cell = take_cell(&line, reader->commas);
        if (!read_cell(reader, cell, ++columns))
            return false;
        watch_cell(reader, cell, columns, cell.start == previous + 1 && *previous != '\t');
        previous = cell.end;
    }
    if (table->rows > 0 && columns != table->columns)
        return refuse("%s:%zu: this row has %zu number%s, but line %zu has %zu", reader->name, reader->line, columns,
                      columns == 1 ? "" : "s", reader->first_line, table->columns);
    table->columns = columns;
    table->rows++;
    return true;
}

static bool read_rows(struct reader *reader, struct span rest)
{
    while (rest.start < rest.end) {
        struct span line = take_line(&rest);
        reader->line++;
        while (line.start < line.end && (is_blank(line.end[-1]) || line.end[-1] == ','))
            line.end--;
        if (line.start < line.end && !is_comment(line) && !read_row(reader, line))
            return false;
    }
    return reader->table->rows > 0 || refuse("%s: there are no numbers in it", reader->name);
}

bool text_read(const struct source *source, struct table *table)
{
    struct span text = {source->bytes, source->bytes + source->size};
    if (source->size >= strlen(BYTE_ORDER_MARK) && memcmp(text.start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text.start += strlen(BYTE_ORDER_MARK);

    *table = (struct table){0};
    struct reader reader = {.name = source->name, .table = table, .all_grouped = true};
    if (!read_rows(&reader, text)) {
        table_destroy(table);
        return false;
    }
    if (table->columns > 1 && (reader.all_grouped || reader.any_split))
        message("%s: the %s were read as separating %zu columns, not as marks inside numbers", source->name,
                reader.commas ? "commas" : "spaces", table->columns);
    return true;
}

void table_crop(struct table *table, const struct window *window)
{
    size_t rows = range_length(window->rows);
    size_t columns = range_length(window->columns);
    for (size_t row = 0; row < rows; row++) {
        const struct decimal *from = &table->cells[(window->rows.start + row) * table->columns + window->columns.start];
        if (from != &table->cells[row * columns])
            memmove(&table->cells[row * columns], from, columns * sizeof *from);
    }
    table->rows = rows;
    table->columns = columns;
}

void table_destroy(struct table *table)
{
    free(table->cells);
    *table = (struct table){0};
}
