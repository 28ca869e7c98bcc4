/*
 * Decodes responses, and ignores the keys that it does not know. What it returns points into the frame and the zone,
 * which the caller owns.
 */
#ifndef RCS_PROTO_REPLY_H
#define RCS_PROTO_REPLY_H

#include "proto/field.h"
#include "proto/reduction.h"

struct reply {
    uint64_t id;
    bool failed;
    struct bytes error; /* "code: message", if it failed */
    msgpack_object result;
};

struct reduce_reply {
    enum dtype dtype;
    uint64_t length;
    struct bytes data; /* exactly `length` elements */
    enum device device;
    struct bytes kernel;
};

enum reply_status { REPLY_DECODED, REPLY_MALFORMED, REPLY_NO_MEMORY };

/* `frame` must have passed the frame scanner, which bounds what is allocated from `zone`. */
enum reply_status reply_decode(const void *frame, size_t size, msgpack_zone *zone, struct reply *reply);

/* False if a key is missing or of the wrong kind, or if the data's size is not that of the results. */
bool reply_decode_reduce(const msgpack_object *result, struct reduce_reply *reply);

#endif
