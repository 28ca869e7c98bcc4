/* One generated case of arrays.h: its question, its input and their layout. */
#ifndef RCS_TESTS_SUPPORT_KERNELS_GENERATED_H
#define RCS_TESTS_SUPPORT_KERNELS_GENERATED_H

#include "tests/support/kernels/arrays.h"
#include "tests/support/kernels/random.h"

enum { GUARD = 0xc3 };

struct layout_choice {
    bool shuffles;
    bool has_gaps;
    bool is_signed;
    bool repeats;
};

struct generated {
    uint64_t seed;
    struct random random;
    struct spec spec;
    struct array results;
    bool is_cut;
    double density; /* of a sparse matrix */
    int64_t *labels;
    struct array_trial trial;
};

static inline uint64_t below(struct generated *it, uint64_t limit)
{
    return random_below(&it->random, limit);
}

static inline uint64_t array_length(const struct array *array, unsigned axes)
{
    uint64_t length = 1;
    for (unsigned i = 0; i < array->dims; i++)
        length *= axes >> i & 1 ? array->shape[i] : 1;
    return length;
}

/* In bytes, for an index that counts through `axes` in C order. */
static inline int64_t offset_of(const struct array *array, unsigned axes, uint64_t index)
{
    int64_t offset = 0;
    for (unsigned i = array->dims; i-- > 0;) {
        if (axes >> i & 1) {
            offset += (int64_t)(index % array->shape[i]) * array->strides[i];
            index /= array->shape[i];
        }
    }
    return offset * (int64_t)dtype_size(array->dtype);
}

/* Chooses strides, and allocates no more than the elements reach. */
struct region lay_out(struct generated *it, struct array *array, struct layout_choice choice, int filler);
/* Makes all that the spec reads, and leaves its elements in `matrix` too. Returns the weights as doubles, or NULL. */
double *generate_input(struct generated *it, const struct view *matrix, struct layout_choice choice);
const char *describe(const struct generated *it);
/* Fails the running test, unless `is_accepted`. */
void require(struct generated *it, bool is_accepted, const struct error *error);

#endif
