#include "tests/support/kernels/generated.h"

#include "proto/types/names.h"
#include "tests/support/kernels/oracle.h"
#include "tests/support/kernels/pattern.h"

#include <check.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FILLER = 0xff };

struct region lay_out(struct generated *it, struct array *array, struct layout_choice choice, int filler)
{
    unsigned order[MAX_DIMS] = {0};
    for (unsigned i = 0; i < array->dims; i++) {
        unsigned other = choice.shuffles ? (unsigned)below(it, i + 1) : i;
        order[i] = order[other];
        order[other] = array->dims - 1 - i;
    }
    uint64_t stride = choice.has_gaps && below(it, 4) == 0 ? 2 : 1, first = 0, last = 0;
    for (unsigned i = 0; i < array->dims; i++) {
        uint64_t length = u64_max(array->shape[order[i]], 1);
        uint64_t step = choice.repeats && below(it, 3) == 0 ? below(it, 2) : stride;
        bool backwards = choice.is_signed && below(it, 2) == 0;
        array->strides[order[i]] = backwards ? -(int64_t)step : (int64_t)step;
        first += backwards ? step * (length - 1) : 0;
        last += step * (length - 1);
        stride = stride * length + (choice.has_gaps && below(it, 2) == 0 ? below(it, 5) : 0);
    }
    size_t size = dtype_size(array->dtype);
    size_t lead = choice.has_gaps ? below(it, 4) * (below(it, 4) == 0 ? 1 : size) : 0;
    struct region region = {malloc(lead + (last + 1) * size), lead + (last + 1) * size};
    memset(region.start, filler, region.size);
    array->data = region.start + lead + first * size;
    return region;
}

/* Half of the floats are what statistics find hard: few bits, which make ties, far from 0, or constant. */
static void fill(struct generated *it, const struct view *matrix)
{
    static const double means[] = {0, 0, 1, 280, 30000}, grains[] = {0, 0, 1, 0x1p-6, 0x1p-12, 0x1p-26, INFINITY};
    unsigned char *cells = (unsigned char *)matrix->data;
    enum pattern pattern =
        below(it, 2) == 0 ? PATTERN_MIXED : (enum pattern)below(it, (uint64_t)pattern_count(matrix->dtype));
    if (view_is_empty(matrix))
        return;
    if (!dtype_is_float(matrix->dtype) || below(it, 2) == 0) {
        pattern_fill(cells, matrix->dtype, matrix->rows, matrix->columns, pattern, random_bits(&it->random));
        return;
    }
    double mean = means[below(it, 5)], grain = grains[below(it, 7)];
    double spread = below(it, 4) == 0 && matrix->dtype != DTYPE_F16 ? 8 : 0;
    for (uint64_t i = 0; i < matrix->rows * matrix->columns; i++) {
        double noise = random_normal(&it->random) * (spread > 0 ? exp(spread * random_normal(&it->random)) : 1);
        double value = mean + (isinf(grain) ? 0.46 : grain > 0 ? round(noise / grain) * grain : noise);
        uint64_t bits = float_encode(value, matrix->dtype);
        memcpy(cells + i * dtype_size(matrix->dtype), &bits, dtype_size(matrix->dtype));
    }
}

static void copy_matrix(const struct spec *spec, const struct view *matrix, bool into_array)
{
    size_t size = dtype_size(matrix->dtype);
    for (uint64_t row = 0; row < matrix->rows && matrix->columns > 0; row++) {
        unsigned char *first = (unsigned char *)spec->array.data + offset_of(&spec->array, ~spec->axes, row);
        for (uint64_t column = 0; column < matrix->columns; column++) {
            unsigned char *element = first + offset_of(&spec->array, spec->axes, column);
            unsigned char *cell = (unsigned char *)matrix->data + view_offset(matrix, row, column);
            memcpy(into_array ? element : cell, into_array ? cell : element, size);
        }
    }
}

/* Gives the weights the shape of the reduced axes. Returns them as doubles. */
static double *make_weights(struct generated *it, struct layout_choice choice)
{
    struct spec of_weights = {.array = {.dtype = it->spec.weights.dtype}, .axes = ~0U};
    struct array *weights = &of_weights.array;
    for (unsigned i = 0; i < it->spec.array.dims; i++)
        if (it->spec.axes >> i & 1)
            weights->shape[weights->dims++] = it->spec.array.shape[i];
    it->trial.weights = lay_out(it, weights, choice, FILLER);
    it->spec.weights = *weights;
    uint64_t count = array_length(weights, ~0U);
    struct view row = view_packed(malloc(count * 8 + 1), weights->dtype, 1, count);
    fill(it, &row);
    copy_matrix(&of_weights, &row, true);
    copy_matrix(&of_weights, &row, false);
    double *values = malloc(count * sizeof *values + 1);
    for (uint64_t i = 0; i < count; i++)
        values[i] = oracle_value(&row, 0, i);
    free((void *)row.data);
    return values;
}

/* Lays out a vector with the shape that `vector` has, and gives it the low bytes of `values`. */
static struct region store_vector(struct generated *it, struct array *vector, struct layout_choice choice,
                                  const int64_t *values)
{
    choice.repeats = false;
    struct region region = lay_out(it, vector, choice, FILLER);
    for (uint64_t i = 0, count = array_length(vector, ~0U); i < count; i++)
        memcpy((unsigned char *)vector->data + offset_of(vector, ~0U, i), &values[i], dtype_size(vector->dtype));
    return region;
}

/* They come at random, in runs, or mostly of one group. */
static void make_labels(struct generated *it, struct layout_choice choice)
{
    struct groups *groups = &it->spec.groups;
    struct array *labels = &groups->labels;
    *labels = (struct array){.dtype = (enum dtype)(below(it, 3) > 0 || groups->count > 127 ? DTYPE_I32 + below(it, 2)
                                                                                           : DTYPE_I8 + below(it, 8))};
    for (unsigned i = 0; i < it->spec.array.dims; i++)
        if (it->spec.axes >> i & 1)
            labels->shape[labels->dims++] = it->spec.array.shape[i];
    uint64_t count = array_length(labels, ~0U),
             run = below(it, 2) == 0 ? 1 : 1 + below(it, below(it, 2) == 0 ? 30 : 2000);
    bool has_gaps = dtype_facts(labels->dtype)->kind == KIND_SIGNED && below(it, 2) == 0, is_skewed = below(it, 4) == 0;
    it->labels = malloc(count * sizeof *it->labels + 1);
    for (uint64_t i = 0; i < count; i++) {
        int64_t next = is_skewed && below(it, 10) > 0 ? 0 : (int64_t)below(it, groups->count);
        it->labels[i] = i > 0 && below(it, run) > 0 ? it->labels[i - 1]
            : has_gaps && below(it, 8) == 0         ? -1 - (int64_t)below(it, 100)
                                                    : next;
    }
    it->trial.labels = store_vector(it, labels, choice, it->labels);
}

/* Makes the elements of `matrix` that are not stored 0. Half of the time it is a window of a larger one. */
static void make_sparse(struct generated *it, const struct view *matrix, struct layout_choice choice)
{
    struct sparse *sparse = &it->spec.sparse;
    const uint64_t *window = it->spec.array.shape, margin = below(it, 2) * 3;
    for (int i = 0; i < 2; i++) {
        sparse->first[i] = below(it, margin + 1);
        sparse->shape[i] = sparse->first[i] + window[i] + below(it, margin + 1);
    }
    unsigned major = sparse->major = (unsigned)below(it, 2);
    uint64_t majors = sparse->shape[major], minors = sparse->shape[!major], entries = 0, at[2];
    int64_t *data = malloc((2 * majors * minors + majors + 1) * sizeof *data), *indices = data + majors * minors,
            *indptr = indices + majors * minors;
    bool is_shuffled = below(it, 2) == 0, is_uneven = below(it, 2) == 0;
    for (at[major] = 0; at[major] < majors; at[major]++) {
        uint64_t first = entries,
                 share = (uint64_t)(1000 * (is_uneven && below(it, 2) == 0 ? (double)below(it, 2) : it->density));
        indptr[at[major]] = (int64_t)first;
        for (at[!major] = 0; at[!major] < minors; at[!major]++) {
            uint64_t row = at[0] - sparse->first[0], column = at[1] - sparse->first[1],
                     size = dtype_size(matrix->dtype);
            uint64_t bits = random_bits(&it->random);
            bool is_stored = below(it, 1000) < share;
            if (row < window[0] && column < window[1]) {
                unsigned char *cell = (unsigned char *)matrix->data
                    + (it->spec.axes == 1 ? column * window[0] + row : row * window[1] + column) * size;
                is_stored ? memcpy(&bits, cell, size) : memset(cell, 0, size);
            }
            if (!is_stored)
                continue;
            uint64_t other = is_shuffled ? first + below(it, entries - first + 1) : entries;
            data[entries] = data[other], indices[entries++] = indices[other];
            data[other] = (int64_t)bits, indices[other] = (int64_t)at[!major];
        }
    }
    indptr[majors] = (int64_t)entries;
    sparse->data = (struct array){NULL, matrix->dtype, 1, {entries}};
    sparse->indices = (struct array){NULL, (enum dtype)(DTYPE_I32 + below(it, 2)), 1, {entries}};
    sparse->indptr = (struct array){NULL, (enum dtype)(DTYPE_I32 + below(it, 2)), 1, {majors + 1}};
    it->trial.elements = store_vector(it, &sparse->data, choice, data);
    it->trial.indices = store_vector(it, &sparse->indices, choice, indices);
    it->trial.indptr = store_vector(it, &sparse->indptr, choice, indptr);
    free(data);
}

double *generate_input(struct generated *it, const struct view *matrix, struct layout_choice choice)
{
    struct spec *spec = &it->spec;
    fill(it, matrix);
    if (spec->is_sparse) {
        make_sparse(it, matrix, choice);
    } else {
        it->trial.elements = lay_out(it, &spec->array, choice, FILLER);
        /* Elements that share a place get the last of their values. */
        copy_matrix(spec, matrix, true);
        copy_matrix(spec, matrix, false);
    }
    double *weights = spec->has_weights ? make_weights(it, choice) : NULL;
    if (spec->has_groups)
        make_labels(it, choice);
    return weights;
}

const char *describe(const struct generated *it)
{
    static char text[512];
    const struct spec *spec = &it->spec;
    int used =
        sprintf(text, "seed %" PRIu64 ": %s of %s to %s%s,", it->seed, op_name(spec->op), dtype_name(spec->array.dtype),
                dtype_name(it->results.dtype), spec->skip_nan ? " skipping NaN" : "");
    used += sprintf(text + used, " weights %s%s,", spec->has_weights ? dtype_name(spec->weights.dtype) : "none",
                    it->is_cut ? ", by states" : "");
    if (spec->has_groups)
        used += sprintf(text + used, " %" PRIu64 " groups,", spec->groups.count);
    if (spec->is_sparse)
        used += sprintf(text + used, " %s of density %g,", spec->sparse.major == 0 ? "CSR" : "CSC", it->density);
    for (unsigned i = 0; i < spec->array.dims; i++)
        used += sprintf(text + used, " %s%" PRIu64 "@%" PRId64, spec->axes >> i & 1 ? "reduced " : "",
                        spec->array.shape[i], spec->array.strides[i]);
    return text;
}

void require(struct generated *it, bool is_accepted, const struct error *error)
{
    if (!is_accepted)
        ck_abort_msg("%s: %s", describe(it), error->text);
}
