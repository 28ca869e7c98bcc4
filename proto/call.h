/*
 * Encodes requests. Each is a short head, which for `reduce` is followed by the matrix. That comes last so that it can
 * be sent from where the caller has it.
 */
#ifndef RCS_PROTO_CALL_H
#define RCS_PROTO_CALL_H

#include "proto/reduction.h"

/* The most that a bin can hold. */
#define CALL_MAX_DATA_BYTES UINT32_MAX

/* A reduce head is a multiple of this long, so that in a frame that is read to aligned memory the matrix is aligned. */
enum { CALL_ALIGNMENT = 16 };

struct call_head {
    size_t size;
    unsigned char bytes[320];
};

struct call_window {
    bool is_set;
    uint64_t start;
    uint64_t stop;
};

struct reduce_call {
    struct view matrix;
    bool per_column;
    enum op op;
    bool has_result;
    enum dtype result;
    bool skip_nan;
    enum device device;
    struct call_window rows;
    struct call_window columns;
};

/* A request without parameters. `method` has at most 31 bytes. */
void call_encode_plain(struct call_head *head, uint32_t id, const char *method);

/* Follow it with the view_span() bytes of the matrix, which must be at most CALL_MAX_DATA_BYTES. */
void call_encode_reduce(struct call_head *head, uint32_t id, const struct reduce_call *call);

#endif
