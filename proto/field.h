/*
 * Reads a request's parameters out of unpacked MessagePack, by the rules that all of them share: nil is absent, bin and
 * str are the same, and 2.0 means 2. A reader that fails has set a bad_request that names the key.
 */
#ifndef RCS_PROTO_FIELD_H
#define RCS_PROTO_FIELD_H

#include "proto/error.h"

#include <msgpack.h>
#include <stdint.h>

struct field {
    const char *prefix; /* of the key in messages: "matrix.", or "" at the top */
    const char *key;
    const msgpack_object *value; /* NULL if absent */
};

struct bytes {
    const char *data;
    size_t size;
};

/* False unless `object` is a str or a bin. */
bool object_bytes(const msgpack_object *object, struct bytes *bytes);
bool object_is_float(const msgpack_object *object);
/* A few words on what `object` is, for a message. */
struct quote object_describe(const msgpack_object *object);

/* Sets fields[i] to what `map` has for keys[i]. Unknown and repeated keys are refused. */
bool fields_collect(const msgpack_object_map *map, const char *prefix, const char *const *keys, int count,
                    struct field *fields, struct error *error);

/* Says that `field` is missing or wrong, and should be `expected`. Always false. */
bool field_refuse(const struct field *field, const char *expected, struct error *error);

/* These are false, and leave the message to the caller, if the field is absent or of another kind. */
bool field_bytes(const struct field *field, struct bytes *bytes);
bool field_is(const struct field *field, msgpack_object_type type);

/* Reads two whole numbers that are not negative. `form` shows their meaning, as in "[start, stop]". */
bool field_pair(const struct field *field, const char *form, uint64_t pair[2], struct error *error);

#endif
