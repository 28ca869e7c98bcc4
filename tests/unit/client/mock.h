/* The daemon's end of one connection, which a test moves by hand. All of it blocks. */
#ifndef RCS_TESTS_MOCK_H
#define RCS_TESTS_MOCK_H

#include <stdbool.h>
#include <stdint.h>

/* What matters of a request. Keys that it lacks are 0. */
struct heard {
    uint64_t id;
    char method[16];
    uint64_t size; /* in bytes */
    uint64_t columns;
    uint64_t buffer;
    uint64_t into_buffer;
    uint64_t descriptor_inode; /* of the one that came with it, which has been closed */
};

/* Reads one request and no more. */
struct heard mock_hear(int peer);

/* One i64 result. With `into`, the data is left out. */
void mock_answer_sum(int peer, struct heard request, int64_t sum);
void mock_answer_attach(int peer, struct heard request, uint64_t buffer);
void mock_refuse(int peer, uint64_t id, const char *error);

#endif
