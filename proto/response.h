/*
 * Encodes responses. Each is a short head, which for `reduce` is followed by the results. They come last so that they
 * can be sent from the memory that they were computed in.
 */
#ifndef RCS_PROTO_RESPONSE_H
#define RCS_PROTO_RESPONSE_H

#include "proto/error.h"
#include "proto/operand.h"
#include "proto/reduction.h"

/* The most that a bin can hold. */
#define RESPONSE_MAX_RESULT_BYTES UINT32_MAX

struct response_head {
    size_t size;
    unsigned char bytes[1024];
};

struct reduce_response {
    enum matrix_form form;
    enum dtype dtype;
    uint64_t length;
    enum device device;
    const char *kernel;
};

struct limit {
    const char *name;
    uint64_t value;
};

struct info_response {
    unsigned threads;
    const char *simd;
    const char *gpu_name; /* NULL without a GPU */
    uint64_t gpu_memory;
    bool gpu_healthy;
    const struct limit *limits;
    size_t limit_count;
};

void response_encode_error(struct response_head *head, uint64_t id, const struct error *error);
void response_encode_info(struct response_head *head, uint64_t id, const struct info_response *info);

/* Follow it with the packed results, or for FORM_VALUES with what response_encode_values() makes of them. */
void response_encode_reduce(struct response_head *head, uint64_t id, const struct reduce_response *response);

/* The most bytes that one result takes after the head. */
size_t response_result_size(enum matrix_form form, enum dtype dtype);

/* Encodes `length` packed i64, f32 or f64 results, and returns the bytes used. */
size_t response_encode_values(void *encoded, const void *results, enum dtype dtype, uint64_t length);

#endif
