#include "client/cli/message.h"

#include <limits.h>
#include <stdarg.h>

/* The length of the printable character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    static const unsigned long least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (at[0] < 0x80)
        return at[0] >= ' ' && at[0] != 0x7f;
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return 0;

    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    unsigned long code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool valid = code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return valid && !moves_text ? length : 0;
}

void write_escaped(FILE *stream, const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    while (*at) {
        size_t length = printable_length(at);
        if (length == 0)
            fprintf(stream, "\\x%02x", *at);
        else
            fwrite(at, 1, length, stream);
        at += length == 0 ? 1 : length;
    }
}

void message(const char *format, ...)
{
    char text[PATH_MAX + 1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    fputs("rcs-cli: ", stderr);
    write_escaped(stderr, text);
    fputc('\n', stderr);
}

struct excerpt excerpt_of(const char *start, const char *end)
{
    struct excerpt excerpt;
    const int room = sizeof excerpt.text - sizeof "...";
    bool cut = end - start > room;
    snprintf(excerpt.text, sizeof excerpt.text, "%.*s%s", cut ? room : (int)(end - start), start, cut ? "..." : "");
    return excerpt;
}
