/*
 * A reduction with groups, or of a sparse matrix, in the form that both devices take. Neighbouring elements belong to
 * different results there, so each is scattered into a table that has a cell for every result.
 *
 * An element has a row and a column, as in any reduction, and its column has a group. Labels, indices and indptr are
 * the caller's and may change at any time, so each is read once and bounded before it is used.
 */
#ifndef RCS_KERNELS_SCATTER_SCATTER_H
#define RCS_KERNELS_SCATTER_SCATTER_H

#include "kernels/exact/partial.h"

#ifdef __cplusplus
extern "C" {
#endif

struct vector {
    const unsigned char *data;
    enum dtype dtype;
    unsigned size;
    uint64_t bias;
    bool is_packed; /* and aligned */
    bool is_direct; /* it is absent, or packed and of 32 or 64 bits: signed integers, or for weights floats */
    struct axes axes;
};

/* One axis of a sparse matrix. An entry's row and column are each a sum over the two, of its index times a step. */
struct sparse_axis {
    uint64_t length;
    struct range window;
    uint64_t row_step;
    uint64_t column_step;
    bool is_read; /* the result depends on the entries' indices along it */
};

/* What a cell's tally counts. */
enum tally { TALLY_NONE, TALLY_NANS, TALLY_NONZERO, TALLY_ENTRIES };

/* A table is planes of one word for each cell. A sum has `terms` planes and then its radius, and sums come first. */
struct planes {
    unsigned terms;
    bool has_linear; /* with weights, it is minus those of the elements that were skipped */
    bool has_products;
    enum tally tally_counts;
    unsigned products;
    unsigned tally;
    unsigned key; /* then the position, and then where the cell's bitmap starts */
    unsigned count;
};

struct scatter {
    struct finisher finisher;
    struct planes planes;
    uint64_t rows;
    uint64_t columns;
    uint64_t groups;
    bool has_labels;
    bool is_sparse;
    bool is_margin;
    bool has_margin;
    bool is_all_ones; /* so the elements are not read */
    bool lies_across; /* a dense matrix's rows are neighbours in memory */
    bool is_across;   /* the rows are neighbours in the table, also where the CPU gathers them */

    struct vector elements; /* the first row's, or the entries */
    struct axes row_axes;
    struct vector weights;
    struct vector labels;

    uint64_t entries;
    struct sparse_axis major;
    struct sparse_axis minor;
    struct vector indices;
    struct vector indptr;

    struct axes places;
    int64_t first_place;
    uint64_t group_stride;
};

/* One of `count` numbers that follow each other. */
struct vector vector_packed(const void *data, enum dtype dtype, uint64_t count);

/* With `keeps_exact`, the cells are for a state or terms. */
struct scatter scatter_for(const struct reduction *reduction, bool keeps_exact);
/*
 * The margin has one row, with the size of each group or the sum of its weights. It is what all rows have in common,
 * and how a sparse matrix's zeros get counted.
 */
struct scatter scatter_margin(const struct scatter *scatter);

/* Of the flaws that are noted, the first in their order has the greatest code. 0 is none. */
ANYWHERE uint64_t flaw_code(enum flaw_kind kind, uint64_t at)
{
    return ~((uint64_t)kind << 62 | at);
}

/* Sets all but the value, and says where that is. */
const struct vector *flaw_locate(const struct scatter *scatter, uint64_t code, struct flaw *flaw);

ANYWHERE const unsigned char *vector_address(const struct vector *vector, uint64_t index)
{
    return vector->data + axes_offset(&vector->axes, index) * (int64_t)vector->size;
}

ANYWHERE_RARE uint64_t vector_bits(const struct vector *vector, uint64_t index)
{
    return element_load(vector_address(vector, index), vector->size);
}

/* No compiler may read it a second time, after it has been bounded. */
#ifdef __CUDA_ARCH__
#define READ_ONCE(type, at) __ldca((const type *)(at))
#else
#define READ_ONCE(type, at) (*(const volatile __typeof__(type) *)(at))
#endif

/* One that is beyond INT64_MAX counts as that. */
ANYWHERE int64_t vector_integer(const struct vector *vector, uint64_t index)
{
    if (vector->is_direct)
        return vector->size == sizeof(int32_t) ? READ_ONCE(int32_t, vector->data + index * sizeof(int32_t))
                                               : READ_ONCE(int64_t, vector->data + index * sizeof(int64_t));
    int128 value = integer_value_of(vector_bits(vector, index), vector->dtype, vector->bias);
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

ANYWHERE double scatter_weight(const struct scatter *scatter, uint64_t column)
{
    const struct vector *weights = &scatter->weights;
    if (!scatter->finisher.is_weighted)
        return 0;
    if (weights->is_direct)
        return weights->size == sizeof(float) ? ((const float *)weights->data)[column]
                                              : ((const double *)weights->data)[column];
    return number_value(vector_bits(weights, column), weights->dtype, weights->bias);
}

/* Its entries, or a dense matrix's columns. */
ANYWHERE uint64_t scatter_length(const struct scatter *scatter)
{
    return scatter->is_sparse ? scatter->entries : scatter->columns;
}

/* Of a dense matrix. */
ANYWHERE const unsigned char *scatter_row(const struct scatter *scatter, uint64_t row)
{
    return scatter->elements.data + axes_offset(&scatter->row_axes, row) * (int64_t)scatter->elements.size;
}

/* The first entry of a row of CSR, or of a column of CSC, counted within the window. */
ANYWHERE uint64_t scatter_first_entry(const struct scatter *scatter, uint64_t major)
{
    return u64_min((uint64_t)vector_integer(&scatter->indptr, scatter->major.window.first + major), scatter->entries);
}

/* The one that has `entry`, which is not before `major`. The search is short if it is near. */
ANYWHERE uint64_t scatter_major_of(const struct scatter *scatter, uint64_t entry, uint64_t major)
{
    uint64_t end = scatter->major.window.count, step = 1;
    for (; major + step < end && scatter_first_entry(scatter, major + step) <= entry; step *= 2)
        major += step;
    while ((step /= 2) > 0)
        if (major + step < end && scatter_first_entry(scatter, major + step) <= entry)
            major += step;
    return major;
}

ANYWHERE bool scatter_indptr_is_sound(const struct scatter *scatter, uint64_t at)
{
    uint64_t value = (uint64_t)vector_integer(&scatter->indptr, at);
    uint64_t least = at == scatter->major.length ? scatter->entries
        : at > 0                                 ? (uint64_t)vector_integer(&scatter->indptr, at - 1)
                                                 : 0;
    return value >= least && value <= (at > 0 ? scatter->entries : 0);
}

ANYWHERE uint64_t scatter_place(const struct scatter *scatter, uint64_t row, uint64_t group)
{
    int64_t place =
        scatter->places.count == 0 ? (int64_t)row : scatter->first_place + axes_offset(&scatter->places, row);
    return (uint64_t)place + group * scatter->group_stride;
}

#ifdef __cplusplus
}
#endif

#endif
