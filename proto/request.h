/*
 * Turns a scanned frame into a validated request. This is the one place where a client's input is checked: the code
 * behind it trusts the result. It allocates nothing, and may run on any thread.
 */
#ifndef RCS_PROTO_REQUEST_H
#define RCS_PROTO_REQUEST_H

#include "proto/reduce.h"

enum method { METHOD_REDUCE, METHOD_INFO };

struct request {
    enum method method;
    struct reduce_request reduce; /* with METHOD_REDUCE */
};

/* A whole frame of type FRAME_REQUEST, with the scanner's measures of it. */
struct request_frame {
    const void *bytes;
    size_t size;
    uint64_t elements;
};

/* The working memory that decoding a frame of so many elements takes. */
size_t request_scratch_size(uint64_t elements);

/* `scratch` is aligned as malloc's. The request points into it and into the frame, which must both outlive it. */
bool request_decode(const struct request_frame *frame, void *scratch, struct request *request, struct error *error);

#endif
