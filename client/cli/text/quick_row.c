#include "client/cli/text/quick_row.h"

static inline bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static inline bool ends_field(char byte, char separator)
{
    return byte == separator || is_line_end(byte) || (separator == SEPARATOR_BLANKS && byte == '\t');
}

static inline const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

/* Returns the field's end. NULL if it has quotes other than one pair around all of it, on one line. */
static inline const char *take_field(const char *at, char separator, struct span *text)
{
    if (*at != '"') {
        for (text->start = at; !ends_field(*at, separator); at++) {
            if (*at == '"')
                return NULL;
        }
        return text->end = at;
    }
    for (text->start = ++at; *at != '"'; at++) {
        if (is_line_end(*at))
            return NULL;
    }
    text->end = at++;
    return ends_field(*at, separator) ? at : NULL;
}

/* Up to 2^53, both operands are doubles, so the quotient is rounded once. */
static inline bool plain_to_decimal(struct plain plain, struct span text, char mark, struct decimal *value)
{
    bool negative = *text.start == '-';
    uint64_t digits = (uint64_t)llabs(plain.units);
    double nearest = (double)(int64_t)digits / exact_powers[plain.places];
    if (digits >> DBL_MANT_DIG != 0 && plain.places > 0) {
        double converted;
        if (mark != '.' || !convert_to_double(text.start + negative, text.end, &converted))
            return false;
        nearest = converted;
    }
    int32_t exponent = digits == 0 ? 0 : -plain.places;
    for (; digits % 10 == 0 && digits != 0; digits /= 10)
        exponent++;
    /* A branch on the sign would often be guessed wrong. */
    *value = (struct decimal){nearest * (1 - 2 * negative), digits, exponent, true};
    return true;
}

static const char *take_any_number(const struct recipe *recipe, const char *at, char separator, struct decimal *value)
{
    struct span text;
    struct cell cell;
    at = take_field(at, separator, &text);
    if (!at)
        return NULL;
    cell_read(&cell, text, &recipe->rules);
    if (cell.kind == CELL_MISSING) {
        *value = (struct decimal){.nearest = NAN};
        return recipe->selection->options->text.strict ? NULL : at;
    }
    if (cell.kind != CELL_NUMBER)
        return NULL;
    *value = cell.value;
    if (recipe->mark_settled)
        return !cell.proves || cell.proves == recipe->rules.mark ? at : NULL;
    return cell.proves || cell.doubts ? NULL : at;
}

static inline const char *take_number(const struct recipe *recipe, const char *at, char separator,
                                      struct decimal *value)
{
    struct plain plain;
    const char *end = cell_scan_plain(at, recipe->rules.mark, &plain);
    if (end && recipe->plain && ends_field(*end, separator) && (recipe->mark_settled || plain.places == 0)
        && plain_to_decimal(plain, (struct span){at, end}, recipe->rules.mark, value))
        return end;
    return take_any_number(recipe, at, separator, value);
}

static inline const char *skip_separator(const char *at, char separator)
{
    return separator == SEPARATOR_BLANKS ? skip_blanks(at) : at + 1;
}

const char *quick_row(const struct recipe *recipe, const char *at, struct decimal *row, struct span *label)
{
    const char separator = recipe->selection->dialect->separator;
    const size_t width = recipe->selection->dialect->width;
    bool has_number = false;
    if (is_blank(*at) && *skip_blanks(at) == '#')
        return NULL;
    at = separator == SEPARATOR_BLANKS ? skip_blanks(at) : at;
    if (*at == '#')
        return NULL;

    for (size_t position = 0;;) {
        enum role role = recipe->roles[position];
        struct span text;
        struct decimal unused;
        if (position == recipe->label && !take_field(at, separator, label))
            return NULL;
        if (role >= ROLE_NUMBERS) {
            at = take_number(recipe, at, separator, row);
            has_number |= at && role == ROLE_NUMBERS && !isnan(row->nearest);
            row++;
        } else if (role == ROLE_WITNESS && !recipe->mark_settled) {
            at = take_number(recipe, at, separator, &unused);
        } else {
            at = take_field(at, separator, &text);
        }
        if (!at || ++position == width)
            break;
        if (is_line_end(*at))
            return NULL;
        at = skip_separator(at, separator);
        if (separator == SEPARATOR_BLANKS && is_line_end(*at))
            return NULL;
    }
    if (at && !is_line_end(*at))
        at = skip_separator(at, separator);
    return at && has_number && is_line_end(*at) ? at : NULL;
}
