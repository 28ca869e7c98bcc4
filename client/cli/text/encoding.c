#include "client/cli/text/encoding.h"

#include <stdint.h>

enum { REPLACEMENT = 0xfffd, UTF8_MAX = 4, GUESS_BYTES = 64 };

static const struct {
    const char *mark;
    size_t mark_length;
    size_t unit;
    bool big_endian;
} encodings[] = {
    [ENCODING_BYTES] = {"\xef\xbb\xbf", 3, 1, false},  [ENCODING_UTF16LE] = {"\xff\xfe", 2, 2, false},
    [ENCODING_UTF16BE] = {"\xfe\xff", 2, 2, true},     [ENCODING_UTF32LE] = {"\xff\xfe\0\0", 4, 4, false},
    [ENCODING_UTF32BE] = {"\0\0\xfe\xff", 4, 4, true},
};

/* Windows-1252 from 0x80 to 0x9f. The rest is Latin-1. */
static const uint16_t windows_extras[32] = {
    0x20ac, 0xfffd, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0xfffd, 0x017d, 0xfffd, 0xfffd, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0xfffd, 0x017e, 0x0178,
};

static uint32_t read_unit(enum encoding encoding, const char *at)
{
    size_t size = encodings[encoding].unit;
    uint32_t unit = 0;
    for (size_t i = 0; i < size; i++)
        unit = unit << 8 | (unsigned char)at[encodings[encoding].big_endian ? i : size - 1 - i];
    return unit;
}

/* Without a mark, UTF-16 shows in that most units are printable ASCII, and none is a control character. */
static bool reads_as_ascii(enum encoding encoding, struct span head)
{
    size_t units = (span_length(head) < GUESS_BYTES ? span_length(head) : GUESS_BYTES) / 2;
    size_t ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = read_unit(encoding, head.start + 2 * i);
        if (unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r')
            return false;
        ascii += unit < 0x7f;
    }
    return ascii * 2 > units;
}

enum encoding encoding_detect(struct span *head)
{
    /* Backwards, since the mark of UTF-32LE starts with that of UTF-16LE. */
    for (int encoding = ENCODING_UTF32BE; encoding >= ENCODING_BYTES; encoding--) {
        size_t length = encodings[encoding].mark_length;
        if (span_length(*head) >= length && memcmp(head->start, encodings[encoding].mark, length) == 0) {
            head->start += length;
            return encoding;
        }
    }
    if (reads_as_ascii(ENCODING_UTF16LE, *head))
        return ENCODING_UTF16LE;
    return reads_as_ascii(ENCODING_UTF16BE, *head) ? ENCODING_UTF16BE : ENCODING_BYTES;
}

static bool is_character(uint32_t code)
{
    return code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
}

static size_t utf8_length(uint32_t code)
{
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

static size_t write_utf8(uint32_t code, char *output)
{
    static const unsigned char leads[UTF8_MAX] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = utf8_length(code);
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        output[i] = (char)(0x80 | (code & 0x3f));
    output[0] = (char)(leads[length - 1] | code);
    return length;
}

/* Returns the bytes that the first character takes, or 0 if it is cut. */
static size_t read_character(enum encoding encoding, struct span input, uint32_t *code)
{
    size_t size = encodings[encoding].unit;
    if (span_length(input) < size)
        return 0;
    *code = read_unit(encoding, input.start);
    if (size == 2 && *code >> 10 == 0xd800 >> 10) {
        if (span_length(input) < 4)
            return 0;
        uint32_t low = read_unit(encoding, input.start + 2);
        if (low >> 10 == 0xdc00 >> 10) {
            *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
            return 4;
        }
    }
    if (!is_character(*code))
        *code = REPLACEMENT;
    return size;
}

size_t encoding_decode(enum encoding encoding, struct span *input, char *output, size_t room)
{
    size_t written = 0;
    uint32_t code = 0;
    for (size_t size; (size = read_character(encoding, *input, &code)) > 0 && utf8_length(code) <= room - written;) {
        written += write_utf8(code, output + written);
        input->start += size;
    }
    return written;
}

static bool is_utf8(struct span text)
{
    while (!span_is_empty(text)) {
        unsigned char lead = *text.start++;
        if (lead < 0x80)
            continue;
        size_t more = 1 + (lead >= 0xe0) + (lead >= 0xf0);
        if (lead < 0xc0 || lead > 0xf4 || span_length(text) < more)
            return false;
        uint32_t code = lead & 0x3f >> more;
        for (size_t i = 0; i < more; i++) {
            if ((*text.start & 0xc0) != 0x80)
                return false;
            code = code << 6 | (*text.start++ & 0x3f);
        }
        if (!is_character(code) || utf8_length(code) != more + 1)
            return false;
    }
    return true;
}

size_t encoding_to_utf8(struct span text, char *output)
{
    if (is_utf8(text)) {
        memcpy(output, text.start, span_length(text));
        return span_length(text);
    }
    size_t written = 0;
    for (const char *at = text.start; at < text.end; at++) {
        unsigned char byte = *at;
        written += write_utf8(byte >= 0x80 && byte < 0xa0 ? windows_extras[byte - 0x80] : byte, output + written);
    }
    return written;
}
