#include "client/cli/input/text/detect/header.h"

#include "client/cli/input/encoding.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>

enum { YEAR_STEP_MAX = 10, ROWS_COMPARED = 20, COLUMNS_COMPARED = 64, MOST_UNIT_ROWS = 3, CODE_RATIO = 20 };

/* What a row of numbers is. */
enum verdict { DATA, PERHAPS_NAMES, NAMES };

/* What the cells of some rows have in common with numbers that name columns. */
struct sequence {
    size_t count;
    size_t wholes;
    size_t styled;       /* with a zero in front, or in quotes that they do not need */
    size_t periods;      /* years, or months and days as 202401, 2024.01 and 20240131 */
    size_t near_periods; /* what is as large as those from the year 1000 to 3000 */
    double scale;        /* of one year, in the first row */
    double first;
    double last;
    double step; /* 0 unless it is the same throughout */
    bool falls;
    bool index_falls; /* the same of the first column, from row to row */
    double index;
    double largest;          /* by magnitude */
    size_t corners;          /* rows whose first cell is empty */
    uint64_t number_columns; /* one bit for each, as in the next */
    uint64_t word_columns;   /* without totals, and without stray cells such as "?" or "4x" */
    uint64_t other_columns;  /* of dates, or of any text but totals */
    unsigned label_starts;   /* one bit each for lower case, upper case and the rest */
};

static bool is_period(struct span text, double value)
{
    if (span_length(text) == 4 || value != floor(value))
        return (span_length(text) == 4 || (span_length(text) == 7 && fmod(value, 1) < 0.125)) && value >= 1800
            && value <= 2100;
    double month = span_length(text) == 8 ? floor(value / 100) : value;
    bool has_day = span_length(text) == 8 && fmod(value, 100) >= 1 && fmod(value, 100) <= 31;
    return (span_length(text) == 6 || has_day) && month > 190000 && month < 210000 && fmod(month, 100) >= 1
        && fmod(month, 100) <= 12;
}

static void add_number(struct sequence *sequence, struct field field, double value)
{
    if (sequence->scale == 0)
        sequence->scale = value > 1e7 ? 1e4 : value > 1e5 ? 100 : 1;
    sequence->styled += field.quoted ? !span_has(field.text, ',') : *field.text.start == '0' && value >= 1;
    sequence->largest = fmax(sequence->largest, fabs(value));
    sequence->wholes += value == floor(value);
    sequence->periods += is_period(field.text, value);
    sequence->near_periods += value >= 1000 * sequence->scale && value <= 3000 * sequence->scale;
    double step = value - sequence->last;
    if (sequence->count++ == 0) {
        sequence->first = value;
    } else {
        sequence->step = sequence->count == 2 || step == sequence->step ? step : 0;
        sequence->falls |= step <= 0;
    }
    sequence->last = value;
}

static void add_row(struct sequence *sequence, struct sample *sample, const struct sample_row *row)
{
    const struct record *record = sample_split(sample, row->text);
    sequence->corners += span_is_empty(record_field(record, 0).text);
    for (size_t i = 0; i < record->filled && row->numbers > 0; i++) {
        struct field field = record->fields[i];
        struct cell cell = sample_cell(sample, i);
        uint64_t bit = i < COLUMNS_COMPARED ? 1ULL << i : 0;
        if (cell.kind == CELL_NUMBER) {
            add_number(sequence, field, cell.value.nearest);
            sequence->index_falls |= i == 0 && sequence->number_columns & 1 && cell.value.nearest <= sequence->index;
            sequence->index = i == 0 ? cell.value.nearest : sequence->index;
            sequence->number_columns |= bit;
        } else if (cell.kind > CELL_TOO_LARGE && !cell_names_total(field.text)) {
            unsigned char start = (unsigned char)*field.text.start;
            sequence->other_columns |= bit;
            sequence->word_columns |= cell.kind == CELL_TEXT && is_letter((char)start) ? bit : 0;
            sequence->label_starts |= i > 0 ? 0 : islower(start) ? 1 : is_letter((char)start) ? 2 : 4;
        }
    }
}

static enum verdict judge_periods(const struct sequence *own, const struct sequence *below, bool labelled)
{
    if (below->count == 0)
        return own->step == 1 ? PERHAPS_NAMES : DATA;
    if (below->periods == below->count)
        return DATA;
    bool regular = own->step != 0 && fabs(own->step) <= YEAR_STEP_MAX;
    if (regular || (below->near_periods == 0 && (labelled || (own->scale > 1 && own->count > 1))))
        return NAMES;
    return below->near_periods == 0 || own->count > 1 ? PERHAPS_NAMES : DATA;
}

static bool names_labels(struct span text)
{
    static const char *const names[] = {"name", "id",   "item",     "label",   "key",
                                        "size", "type", "category", "product", "region"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (span_is(text, names[i]))
            return true;
    }
    return false;
}

static bool is_underlined(const struct sample *sample, const struct sample_row *row)
{
    return row + 1 < sample->end && row[1].after_rule
        && (row + 2 < sample->end ? !row[2].after_rule : sample->dialect->separator == '|');
}

/* The labels below all start in one way, which comes after its own in `label_starts`. */
static bool has_odd_label(const struct sequence *own, const struct sequence *below)
{
    return own->label_starts
        && (below->label_starts == 2 * own->label_starts || below->label_starts == 4 * own->label_starts);
}

/* Its first cell is empty, above a column of labels or a rising index. */
static bool lacks_label(const struct sample_row *row, const struct sequence *own, const struct sequence *below)
{
    if (own->corners == 0 || below->corners > 0 || below->count == 0)
        return false;
    bool may_name =
        own->count > 1 || own->first == 0 || row->texts > 0 || (own->wholes > 0 && below->wholes < below->count);
    return below->other_columns & 1 || (may_name && !own->falls && !below->index_falls);
}

/* Of numbers that rise. */
static bool stands_out(const struct sequence *own, const struct sequence *below)
{
    if (below->count <= own->count)
        return false;
    bool are_codes = CODE_RATIO * fmax(own->last - own->first, below->largest) < own->first; /* as 202452,202501 */
    return (own->styled > 0 && below->styled == 0)
        || (own->count > 1 && own->wholes == own->count
            && (below->wholes == 0 || has_odd_label(own, below) || are_codes));
}

/* Numbers are names if their row is surely a header, or if they are periods. They might be if they rise and stand out.
 */
static enum verdict judge_numbers(struct sample *sample, const struct sample_row *row)
{
    struct sequence own = {0};
    add_row(&own, sample, row);
    struct sequence below = {.scale = own.scale};
    struct span corner = record_field(&sample->record, 0).text;
    bool next_is_even = false;
    for (const struct sample_row *next = row + 1; next < sample->end && next <= row + ROWS_COMPARED; next++) {
        add_row(&below, sample, next);
        next_is_even |= next == row + 1 && below.step != 0;
    }
    bool has_words_over_numbers = own.word_columns & below.number_columns & ~below.other_columns;
    if (below.count > 0 && own.count > 0 && (is_underlined(sample, row) || has_words_over_numbers))
        return NAMES;
    if (own.count > 0 && own.periods == own.count) {
        enum verdict verdict = judge_periods(&own, &below, row->starts_with_text);
        bool is_odd = lacks_label(row, &own, &below) || (has_odd_label(&own, &below) && below.periods < below.count);
        return MAX(verdict, is_odd ? PERHAPS_NAMES : DATA);
    }
    if (own.count > 1 && below.count > 0 && own.first == 0 && own.step == 1 && own.count == row->cells
        && own.corners > 0)
        return NAMES; /* ",0,1,2", as pandas names columns */
    if (lacks_label(row, &own, &below) || (!own.falls && stands_out(&own, &below)))
        return PERHAPS_NAMES;
    if (own.falls || below.count == 0 || own.count < 2)
        return DATA;
    bool is_even = own.step > 0 && own.count >= (row->starts_with_text || own.first == 0 ? 3 : 5) && !next_is_even;
    bool has_index_name = sample->dialect->separator == SEPARATOR_BLANKS && row[1].cells == 1 && row[1].texts == 1;
    return is_even || has_index_name || names_labels(corner) ? PERHAPS_NAMES : DATA;
}

/* The fields that the rows of `count` fields use, which leaves out trailing separators. */
static size_t used_width(const struct sample *sample, const struct sample_row *row, size_t count)
{
    size_t width = 1;
    for (; (row = sample_next(sample, row)) < sample->end; row++)
        width = row->count == count ? MAX(width, row->filled) : width;
    return width;
}

/* The first row with numbers that cannot be a title such as "Report for 2024" or "Rows,120,,". */
static const struct sample_row *find_anchor(const struct sample *sample)
{
    size_t width = used_width(sample, sample->rows, sample->width);
    const struct sample_row *row = sample->rows;
    for (; row + 1 < sample->end; row++) {
        bool slight = !sample_row_fits(row, width) || (row->filled <= 2 && row->filled < width);
        if (row->numbers > 0 ? !(row->starts_with_text && slight) : row->garbled && row->cells == 1)
            break;
    }
    return row;
}

/* Without names, the data reaches up from the anchor as far as rows could belong to it. */
static const struct sample_row *find_first_row(const struct sample *sample, const struct sample_row *anchor,
                                               size_t width)
{
    const struct sample_row *first = anchor;
    for (const struct sample_row *below = anchor; below > sample->rows; below--) {
        const struct sample_row *row = below - 1;
        bool fits = sample_row_fits(row, width);
        if (row->numbers > 0 ? fits || !below->after_gap : fits && (!below->after_gap || !row->starts_with_text))
            first = row;
    }
    return first;
}

/* A cell such as 12..5 is a broken number. */
static bool could_be_name(struct span text, enum cell_kind kind)
{
    if (kind != CELL_TEXT)
        return kind == CELL_DATE || kind == CELL_PERCENT;
    for (const char *at = text.start; at < text.end; at++) {
        if (isalpha((unsigned char)*at) || !isascii(*at) || *at == '-' || *at == '+')
            return !is_spreadsheet_error(text);
    }
    return !is_digit(*text.start);
}

/* Whether the row has a name above the first number of the anchor, or to the right of it. */
static bool names_a_number(struct sample *sample, const struct sample_row *row, const struct sample_row *anchor)
{
    const struct record *record = sample_split(sample, anchor->text);
    size_t i = 0;
    while (i < record->filled && !sample_is_number(sample, i))
        i++;
    for (sample_split(sample, row->text); i < record->filled; i++) {
        if (could_be_name(record_field(record, i).text, sample_cell(sample, i).kind))
            return true;
    }
    return false;
}

/* The first column often goes without a name. */
static size_t fullness(struct sample *sample, const struct sample_row *row)
{
    return row->cells + span_is_empty(record_field(sample_split(sample, row->text), 0).text);
}

/* Such as "gain=10", "Operator: Jo" or "[Data]". */
static bool is_setting(struct sample *sample, const struct sample_row *row)
{
    struct span first = record_field(sample_split(sample, row->text), 0).text;
    return span_has(row->text, '=') || span_take_last(&first, ":") || memmem(first.start, span_length(first), ": ", 2)
        || (row->cells == 1 && span_take(&first, "["));
}

/*
 * The fullest row of names above the anchor, or NULL. Of equals it is the first, so that a stray word below a header is
 * an error and not a header itself, unless a blank line parts them or the first reads as a setting.
 */
static const struct sample_row *find_names(struct sample *sample, const struct sample_row *anchor, size_t width)
{
    const struct sample_row *best = NULL;
    size_t most = 0;
    bool parted = false;
    for (const struct sample_row *row = sample->rows; row < anchor; row++) {
        parted |= row->after_gap;
        if (row->numbers > 0 || row->count < width || row->filled > anchor->count)
            continue;
        size_t cells = fullness(sample, row);
        if ((cells > 1 || width == 1) && cells + parted > most && !(best && row->cells == 1 && *row->text.start == '[')
            && names_a_number(sample, row, anchor)) {
            best = row;
            most = cells;
            parted = is_setting(sample, row);
        }
    }
    return best;
}

/* How the words of a header that is not aligned may belong together, from the surest way on. */
enum joint { JOINT_ONE_BLANK, JOINT_BRACKET, JOINT_LOWER_CASE, JOINT_SURPLUS };

static bool goes_on_name(struct span before, struct span word, struct span first, enum joint joint)
{
    if (joint == JOINT_ONE_BLANK)
        return word.start == before.end + 1;
    return *word.start == '(' || *word.start == '['
        || (joint == JOINT_LOWER_CASE && islower((unsigned char)*word.start) && isupper((unsigned char)*first.start));
}

/* Names the columns among blanks, if that way makes as many names. The surplus goes to the last, unless only the first
 * has text. */
static bool join_names(struct sample *sample, const struct sample_row *row, enum joint joint)
{
    const struct record *record = sample_split(sample, row->text);
    struct blank_column *columns = sample->dialect->blanks.columns;
    size_t width = sample->dialect->blanks.width, last = 0;
    size_t taker = columns[0].is_text && !columns[width - 1].is_text ? 0 : width - 1;
    columns[0].name = record->fields[0];
    for (size_t i = 1; i < record->count; i++) {
        struct field *name = &columns[last].name, word = record_field(record, i);
        if (joint == JOINT_SURPLUS ? last == taker && record->count - i > width - 1 - taker
                                   : !word.quoted && goes_on_name(name->text, word.text, record->fields[0].text, joint))
            *name = (struct field){{name->text.start, word.text.end}, false};
        else if (++last < width)
            columns[last].name = word;
        else
            return false;
    }
    return last + 1 == width;
}

/* Units show themselves by brackets, or by coming twice. */
static bool is_surely_units(struct sample *sample, const struct sample_row *row)
{
    const struct record *record = sample_split(sample, row->text);
    for (size_t i = 0; i < record->filled; i++) {
        struct span text = record_field(record, i).text;
        if (span_is(text, "unit") || span_take(&text, "(") || span_take(&text, "[")
            || (i > 0 && span_equals(text, record_field(record, i - 1).text)))
            return true;
    }
    return false;
}

/*
 * Among blanks, the row above the data and its units may be a header with too many words. A title has words too, so it
 * takes words that show how they belong together, or another sign: --header, units, or a last column of text.
 */
static const struct sample_row *find_wordy_names(struct sample *sample)
{
    const struct blanks *blanks = &sample->dialect->blanks;
    if (!blanks->columns || sample->first == sample->rows || (sample->first->after_gap && !sample->first->after_rule))
        return NULL;
    const struct sample_row *row = sample->first - 1;
    bool has_units =
        row > sample->rows && !row->after_gap && row->count == blanks->width && is_surely_units(sample, row);
    row -= has_units;
    if (row->count <= blanks->width || row->ends_missing
        || (row > sample->rows && !row->after_gap && row[-1].count == blanks->width))
        return NULL;
    bool is_sure = has_units || sample->flags->header == HEADER_PRESENT;
    bool is_wide = blanks->width > 2 && !span_has(row->text, ':');
    if ((blanks->width > 1 && (join_names(sample, row, JOINT_ONE_BLANK) || join_names(sample, row, JOINT_BRACKET)))
        || ((is_wide || is_sure) && join_names(sample, row, JOINT_LOWER_CASE)))
        return row;
    bool is_below_title = row > sample->rows && row[-1].count == blanks->width;
    if (!is_sure && !is_below_title
        && !(is_wide && blanks->columns[blanks->width - 1].is_text && row->count <= blanks->width + 2))
        return NULL;
    join_names(sample, row, JOINT_SURPLUS);
    dialect_remark(sample->dialect, row->line,
                   "the header has more words than there are columns, so some were joined; put quotes around a name "
                   "that has blanks");
    return row;
}

/* Whether the first column counts the rows, or could have before they were sorted or some were left out. */
static bool has_row_numbers(struct sample *sample, const struct sample_row *first, bool in_any_order)
{
    double last = -1;
    for (const struct sample_row *row = first; row < sample->end && row < first + ROWS_COMPARED && row->numbers > 0;
         row++) {
        sample_split(sample, row->text);
        struct cell cell = sample_cell(sample, 0);
        double value = cell.value.nearest;
        if (cell.kind != CELL_NUMBER || value != floor(value) || value < 0 || value == last
            || (!in_any_order && (value < last || value > MAX(last + 1, 1))))
            return false;
        last = value;
    }
    return true;
}

/*
 * A row of names of another width, right above the data. One name too few is R's way with row names. Other misfits make
 * the rows ragged, except among blanks, where any title has several fields.
 */
static const struct sample_row *find_misfit(struct sample *sample, const struct sample_row *first)
{
    if (first == sample->rows || (first->after_gap && !first->after_rule) || first[-1].numbers > 0)
        return NULL;
    const struct sample_row *row = first - 1;
    struct dialect *dialect = sample->dialect;
    bool blanks = dialect->separator == SEPARATOR_BLANKS;
    bool quoted = *row->text.start == '"' && *first->text.start == '"';
    bool has_row_names = (blanks || dialect->separator == '\t')
        && (first->starts_with_text
            || has_row_numbers(sample, first, islower((unsigned char)*cell_trim(row->text).start)));
    dialect->is_shifted = row->filled + 1 == dialect->width
        && (quoted || has_row_names || (sample->flags->header == HEADER_PRESENT && row->cells > 1));
    if (dialect->is_shifted || blanks || row->cells < 2)
        return dialect->is_shifted ? row : NULL;
    dialect->width = sample_row_fits(row, dialect->width) ? dialect->width : row->filled;
    return row;
}

/* The row that names the columns, or NULL. `*verdict` is that on the numbers of the anchor. */
static const struct sample_row *find_header(struct sample *sample, const struct sample_row *anchor,
                                            const struct sample_row *first, enum verdict *verdict)
{
    struct dialect *dialect = sample->dialect;
    bool is_told = sample->flags->header == HEADER_PRESENT;
    sample->header = sample->header ? sample->header : find_wordy_names(sample);
    dialect->width = sample->header ? dialect->blanks.width : dialect->width;
    const struct sample_row *row = sample->header ? sample->header : find_names(sample, anchor, dialect->width);
    bool is_certain =
        row && (!row[1].after_gap || row[1].after_rule) && (sample->header || fullness(sample, row) >= dialect->width);
    if (sample->header && sample->header->numbers > 0) {
        *verdict = NAMES;
        return row;
    }
    *verdict = is_certain ? DATA : judge_numbers(sample, anchor);
    if (*verdict == NAMES || (*verdict == PERHAPS_NAMES && is_told && !row))
        row = anchor;
    if (row && row == sample->header)
        return row;
    const struct sample_row *misfit = row ? NULL : find_misfit(sample, first);
    if (misfit || (!row && !is_told))
        return misfit;
    row = row ? row : first;
    dialect->width = MAX(dialect->width, row->filled);
    if (dialect->separator == SEPARATOR_BLANKS && memmem(row->text.start, span_length(row->text), " (", 2)
        && !span_has(row->text, '"'))
        dialect_remark(
            dialect, row->line,
            "a word in brackets was read as a name of its own; if it is a part of one, put quotes around that name");
    return row;
}

/* The last comment above the row, if it has one word for each column. Else its `start` is NULL. */
static struct span find_comment(struct sample *sample, const struct sample_row *row)
{
    struct dialect *dialect = sample->dialect;
    struct span text = cell_trim(row->comment), none = {NULL, NULL};
    while (span_take(&text, "#"))
        continue;
    if (span_is_empty(text) || text.end[-1] == '.' || span_has(text, ':') || span_has(text, '='))
        return none;
    const struct record *record = sample_split(sample, text);
    if (record->unclosed || record->filled < dialect->width || record->filled > row->count
        || (dialect->width == 1 && span_has(cell_trim(text), ' ')))
        return none;
    for (size_t i = 0; i < record->filled; i++) {
        if (sample_cell(sample, i).kind == CELL_NUMBER)
            return none;
    }
    dialect->width = record->filled;
    dialect->header_line = row->comment_line;
    return text;
}

static void name_column(struct sample *sample, struct dialect_column *column, struct field field)
{
    field.text = cell_trim(field.text);
    free(column->name);
    column->name = sample_allocate(sample, span_length(field.text), ENCODING_GROWTH);
    if (column->name)
        column->name[field_copy(field, column->name)] = '\0';
}

/* Not a broken number such as 4x or <5. */
static bool is_unit(struct span text)
{
    if (!span_any(text, is_digit))
        return !is_spreadsheet_error(text) && (span_any(text, is_letter) || strchr("%$([", *text.start));
    return span_any(text, is_letter) && (!is_digit(*text.start) || span_has(text, '/'));
}

/* Every cell is a unit or missing. A label and a single word, as in "A,five", are a row of data with a stray cell. */
static bool is_units_row(struct sample *sample, const struct sample_row *row, const struct sample_row *below)
{
    const struct record *record = sample_split(sample, row->text);
    struct span first = record_field(record, 0).text;
    bool has_label = below->starts_with_text && *below->text.start != '#' && sample_cell(sample, 0).kind != CELL_MISSING
        && !span_take(&first, "unit") && !strchr("([<", *first.start) && row->count >= below->count;
    size_t units = 0;
    for (size_t i = has_label; i < record->filled; i++) {
        bool is_missing = sample_cell(sample, i).kind == CELL_MISSING;
        if (!is_missing && !is_unit(record_field(record, i).text))
            return false;
        units += !is_missing;
    }
    return units > has_label;
}

/* Drops rows of units. pandas prints the name of its index in their place. */
static void drop_units(struct sample *sample)
{
    struct dialect *dialect = sample->dialect;
    const struct sample_row *top = sample->rows, *below = sample_next(sample, top);
    bool has_corner = dialect->separator == SEPARATOR_BLANKS && !*dialect->columns[0].name;
    for (const struct sample_row *row = top; below < sample->end && row < below && row < top + MOST_UNIT_ROWS;
         row = ++sample->rows) {
        bool is_left = row->filled == 1
            || (sample->header && dialect->width > 1
                && span_length(cell_trim(row->text)) < dialect->blanks.columns[1].start);
        if (has_corner && is_left && !is_blank(*row->text.start))
            name_column(sample, dialect->columns, (struct field){row->text, false});
        else if (!is_units_row(sample, row, below))
            return;
        else if (row == top)
            dialect_remark(
                dialect, row->line,
                "skipped the row of units below the header; if it is the header itself, pass --skip-lines %zu",
                row->line - 1);
    }
}

static void remark_on_start(struct sample *sample, const struct sample_row *top, enum verdict verdict)
{
    struct dialect *dialect = sample->dialect;
    size_t titles = (size_t)(top - sample->room), line = dialect->named ? dialect->header_line : top->line;
    if (titles > 0)
        dialect_remark(
            dialect, 0,
            "skipped %zu line%s of text above the table, which starts at line %zu; --skip-lines %zu confirms that",
            titles, titles == 1 ? "" : "s", line, line - 1);
    if (verdict == NAMES && sample->flags->header != HEADER_PRESENT)
        dialect_remark(dialect, line,
                       "the years or numbers in this row were read as names of columns; --no-header makes them data");
    if (verdict == PERHAPS_NAMES && !dialect->named)
        dialect_remark(dialect, line, "this row was read as data; if it names the columns, pass --header");
}

/* Whether the first row alone has a colon, as "Rate: 50" has, or a blank line below it and no header above. */
static bool stands_apart(struct sample *sample)
{
    const struct sample_row *row = sample->rows;
    if (sample->end - row < 2)
        return false;
    bool blanks = sample->dialect->separator == SEPARATOR_BLANKS;
    blanks_split(&sample->dialect->blanks, &sample->record, row->text);
    return (!blanks || sample->record.count <= sample->dialect->width) && row->starts_with_text
        && sample->flags->header != HEADER_ABSENT
        && ((blanks && memmem(row->text.start, span_length(row->text), ": ", 2) && !span_has(row[1].text, ':')
             && !sample->header)
            || (!sample->dialect->named && row[1].after_gap && (row + 2 == sample->end || !row[2].after_gap)));
}

void header_find(struct sample *sample)
{
    struct dialect *dialect = sample->dialect;
    const struct sample_row *anchor = find_anchor(sample), *first = sample->rows, *header = NULL;
    enum verdict verdict = DATA;
    struct span names = {NULL, NULL};
    dialect->width = used_width(sample, anchor, anchor->count);
    if (sample->flags->header != HEADER_ABSENT) {
        first = find_first_row(sample, anchor, dialect->width);
        header = find_header(sample, anchor, first, &verdict);
        dialect->header_line = header ? header->line : 0;
        names = header ? header->text : first->comment_line ? find_comment(sample, first) : names;
    }
    dialect->named = names.start != NULL;
    dialect->has_number_names = header && header->numbers > 0;
    remark_on_start(sample, header ? header : first, verdict);
    sample->rows += (header ? header + 1 : first) - sample->rows;

    dialect->columns = sample_allocate(sample, dialect->width, sizeof *dialect->columns);
    const struct record *record = dialect->columns && dialect->named ? sample_split(sample, names) : NULL;
    for (size_t i = 0; record && i < dialect->width; i++)
        name_column(sample, &dialect->columns[i],
                    record_field(record, i < dialect->is_shifted ? SIZE_MAX : i - dialect->is_shifted));
    if (header && !sample->lacks_memory)
        drop_units(sample);
    if (verdict == DATA && stands_apart(sample))
        dialect_remark(dialect, sample->rows->line,
                       "this line was read as a row; if it is a title, pass --skip-lines %zu", sample->rows->line);
}
