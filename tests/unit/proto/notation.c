#include "tests/unit/proto/notation.h"

#include <ctype.h>

static const char *value_pack(msgpack_packer *packer, const char *text);

static void zeros_pack(msgpack_packer *packer, size_t count)
{
    msgpack_pack_bin(packer, count);
    for (size_t i = 0; i < count; i++)
        msgpack_pack_bin_body(packer, "", 1);
}

static void word_pack(msgpack_packer *packer, const char *word, size_t size)
{
    bool is_number = isdigit((unsigned char)*word) || *word == '-';
    if (is_number && memchr(word, '.', size)) {
        msgpack_pack_double(packer, strtod(word, NULL));
    } else if (*word == '-') {
        msgpack_pack_int64(packer, strtoll(word, NULL, 0));
    } else if (is_number) {
        msgpack_pack_uint64(packer, strtoull(word, NULL, 0));
    } else if (*word == '#') {
        zeros_pack(packer, strtoul(word + 1, NULL, 0));
    } else if (size == 3 && memcmp(word, "nil", 3) == 0) {
        msgpack_pack_nil(packer);
    } else if (size == 4 && memcmp(word, "true", 4) == 0) {
        msgpack_pack_true(packer);
    } else {
        msgpack_pack_str(packer, size);
        msgpack_pack_str_body(packer, word, size);
    }
}

static const char *container_pack(msgpack_packer *packer, const char *text)
{
    msgpack_sbuffer items = {0};
    msgpack_packer item_packer = {&items, msgpack_sbuffer_write};
    bool is_map = *text++ == '{';
    size_t count = 0;
    for (; *text != ']' && *text != '}'; count++)
        text = value_pack(&item_packer, text);
    if (is_map)
        msgpack_pack_map(packer, count / 2);
    else
        msgpack_pack_array(packer, count);
    if (count > 0)
        packer->callback(packer->data, items.data, items.size);
    msgpack_sbuffer_destroy(&items);
    return text + 1;
}

static const char *value_pack(msgpack_packer *packer, const char *text)
{
    const char *end = text + strcspn(text, " ]}");
    if (*text == '[' || *text == '{')
        end = container_pack(packer, text);
    else
        word_pack(packer, text, (size_t)(end - text));
    return end + strspn(end, " ");
}

void notation_pack(msgpack_sbuffer *buffer, const char *text)
{
    value_pack(&(msgpack_packer){buffer, msgpack_sbuffer_write}, text);
}
