/*
 * A way to write MessagePack in a test: [arrays], {maps of keys and values in turn}, numbers, nil, true, #N for a bin
 * of N zero bytes, and any other word as a str. Spaces separate them.
 */
#ifndef RCS_TESTS_NOTATION_H
#define RCS_TESTS_NOTATION_H

#include <msgpack.h>

void notation_pack(msgpack_sbuffer *buffer, const char *text);

#endif
