/* A reduction of a sample, and its right answer. That comes from integer arithmetic, and none of it from rcs. */
#ifndef RCS_TESTS_SOAK_QUESTION_H
#define RCS_TESTS_SOAK_QUESTION_H

#include "tests/soak/sample.h"

struct range {
    size_t start;
    size_t stop;
};

struct question {
    struct sample sample;
    struct range rows;
    struct range columns;
    rcs_per per;
    rcs_op op;
    rcs_dtype result; /* or RCS_DTYPE_NONE */
    rcs_device device;
    uint64_t divisor; /* 0 for none */
    bool has_window;
    bool skip_nan;
    bool terms;
};

struct question question_draw(struct random *random, const struct sample *sample, bool has_gpu);
/* `request` must have its matrix already. */
void question_pose(const struct question *question, rcs_request *request);
/* The bytes that its results may need. */
size_t question_room(const struct question *question);

/* Ends the process unless this is the right answer. */
void question_check(const struct question *question, const rcs_request *request, rcs_status status,
                    const unsigned char *results);

#endif
