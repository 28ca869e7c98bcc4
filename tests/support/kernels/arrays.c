#include "tests/support/kernels/arrays.h"

#include "kernels/job/state_merge.h"
#include "proto/types/names.h"
#include "tests/support/kernels/oracle.h"
#include "tests/support/kernels/pattern.h"
#include "tests/support/kernels/random.h"

#include <check.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FILLER = 0xff, GUARD = 0xc3, MOST_PIECES = 5 };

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

static uint64_t below(struct generated *it, uint64_t limit)
{
    return random_below(&it->random, limit);
}

static uint64_t array_length(const struct array *array, unsigned axes)
{
    uint64_t length = 1;
    for (unsigned i = 0; i < array->dims; i++)
        length *= axes >> i & 1 ? array->shape[i] : 1;
    return length;
}

/* In bytes, for an index that counts through `axes` in C order. */
static int64_t offset_of(const struct array *array, unsigned axes, uint64_t index)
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
static struct region lay_out(struct generated *it, struct array *array, struct layout_choice choice, int filler)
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

static void choose_shape(struct generated *it, uint64_t most_elements)
{
    static const uint64_t limits[] = {2, 4, 9, 40, 300, 5000, 1 << 20};
    struct array *array = &it->spec.array;
    array->dims = (unsigned)(below(it, 8) == 0 ? below(it, MAX_DIMS + 1) : 2 + below(it, 3));
    for (unsigned i = 0; i < array->dims; i++) {
        uint64_t length = 1 + below(it, u64_min(limits[below(it, 7)], most_elements));
        unsigned other = (unsigned)below(it, i + 1);
        array->shape[i] = array->shape[other];
        array->shape[other] = length;
        most_elements /= length;
    }
    if (array->dims > 0 && dtype_is_float(array->dtype) && most_elements > 50 && below(it, 10) == 0)
        array->shape[below(it, array->dims)] = 0;
    it->spec.axes = (unsigned)below(it, 1U << array->dims);
}

static void choose_question(struct generated *it, int op)
{
    struct spec *spec = &it->spec;
    spec->op = (enum op)(op != ANY_OP ? (uint64_t)op : below(it, below(it, 3) == 0 ? OP_MEAN + 1 : OPS));
    spec->skip_nan = below(it, 3) == 0;
    if (op_takes(spec->op, TAKES_FLOAT_RESULT) && below(it, 3) == 0) {
        spec->result = SPEC_GIVEN_TYPE;
        spec->result_type = below(it, 2) == 0 ? DTYPE_F32 : DTYPE_F64;
    }
    spec->has_correction = op_takes(spec->op, TAKES_CORRECTION) && below(it, 2) == 0;
    spec->correction = spec->has_correction ? below(it, 3) : 0;
    spec->has_weights = op_takes(spec->op, TAKES_WEIGHTS) && below(it, 2) == 0;
    spec->weights.dtype = (enum dtype)(below(it, 3) == 0 ? below(it, DTYPE_COUNT) : DTYPE_F32 + below(it, 2));
    it->is_cut = below(it, 3) == 0;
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

static const char *describe(const struct generated *it)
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

static void compare(struct generated *it, const struct job_outcome *outcome, const struct answer *answer)
{
    size_t size = dtype_size(it->results.dtype);
    if (outcome->status != (answer->overflow_row == UINT64_MAX ? JOB_DONE : JOB_OVERFLOW))
        ck_abort_msg("%s: the status is %d", describe(it), outcome->status);
    if (outcome->status != JOB_DONE)
        return;
    for (uint64_t row = 0, rows = array_length(&it->results, ~0U); row < rows; row++) {
        unsigned char *result = (unsigned char *)it->results.data + offset_of(&it->results, ~0U, row);
        uint64_t ours = 0, right = 0;
        memcpy(&ours, result, size);
        memcpy(&right, answer->results + row * size, size);
        if (ours != right)
            ck_abort_msg("%s (kernel %s): result %" PRIu64 " is %#" PRIx64 ", not %#" PRIx64, describe(it),
                         outcome->kernel, row, ours, right);
        memset(result, GUARD, size);
    }
    for (size_t i = 0; i < it->trial.results.size; i++)
        if (it->trial.results.start[i] != GUARD)
            ck_abort_msg("%s: it wrote between the results", describe(it));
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

static uint64_t empty_extreme(enum op op, enum dtype dtype)
{
    uint64_t top = UINT64_C(1) << (8 * dtype_size(dtype) - 1),
             least = dtype_facts(dtype)->kind == KIND_SIGNED ? top : 0;
    return op == OP_MAX ? least : dtype == DTYPE_BOOL ? 1 : least - 1;
}

/* Asks the oracle about the columns of each group in turn. */
static void answer_by_groups(const struct generated *it, const struct view *matrix, struct answer *answer)
{
    const struct spec *spec = &it->spec;
    uint64_t inner = array_length(&spec->array, ~spec->axes & ~0U << __builtin_ctz(spec->axes)),
             groups = spec->groups.count;
    size_t size = dtype_size(matrix->dtype), result_size = dtype_size(answer->question.result);
    uint64_t *columns = malloc(matrix->columns * 8 + 1), *next = malloc(matrix->columns * 8 + 1),
             *heads = calloc(groups + 1, 8);
    for (uint64_t column = matrix->columns; column-- > 0;) {
        if (it->labels[column] >= 0) {
            next[column] = heads[it->labels[column]];
            heads[it->labels[column]] = column + 1;
        }
    }
    double *weights = malloc(matrix->columns * 8 + 1);
    unsigned char *elements = malloc(view_bytes(matrix) + 1);
    struct answer part = {answer->question, malloc(matrix->rows * 8 + 1)};
    part.question.weights = spec->has_weights ? weights : NULL;
    answer->overflow_row = UINT64_MAX;
    for (uint64_t group = 0; group < groups; group++) {
        uint64_t count = 0;
        for (uint64_t link = heads[group]; link > 0; link = next[link - 1]) {
            weights[count] = spec->has_weights ? answer->question.weights[link - 1] : 0;
            columns[count++] = link - 1;
        }
        for (uint64_t i = 0; i < matrix->rows * count; i++)
            memcpy(elements + i * size, matrix->data + view_offset(matrix, i / count, columns[i % count]), size);
        struct view view = view_packed(elements, matrix->dtype, matrix->rows, count);
        bool has_answer = count > 0 || op_has_empty_result(spec->op, matrix->dtype);
        if (has_answer)
            oracle_answer(&view, &part, 1);
        answer->overflow_row = has_answer ? u64_min(answer->overflow_row, part.overflow_row) : answer->overflow_row;
        for (uint64_t row = 0; row < matrix->rows; row++) {
            uint64_t bits = has_answer ? 0 : empty_extreme(spec->op, matrix->dtype);
            memcpy(&bits, part.results + row * result_size, has_answer ? result_size : 0);
            bits = op_gives_positions(spec->op) && bits != UINT64_MAX ? columns[bits] : bits;
            memcpy(answer->results + ((row / inner * groups + group) * inner + row % inner) * result_size, &bits,
                   result_size);
        }
    }
    free(columns), free(next), free(heads), free(weights), free(elements), free(part.results);
}

/* With `run`, the state of `trial`. Without, that of `states`. It starts with too little room half of the time. */
static struct state make_state(struct generated *it, struct array_trial trial, array_runner *run,
                               const struct state *states, size_t count)
{
    struct job_outcome outcome = {JOB_MORE_TERMS, .state_bytes = trial.order.ending.state_room};
    if (below(it, 2) == 0)
        outcome.state_bytes = state_least_room(&trial.order.reduction, &trial.order.ending);
    trial.results.start = NULL;
    for (int tries = 0; outcome.status == JOB_MORE_TERMS && tries < 4; tries++) {
        free(trial.results.start);
        trial.results = (struct region){malloc(outcome.state_bytes), outcome.state_bytes};
        trial.order.results = memset(trial.results.start, GUARD, trial.results.size);
        trial.order.ending.state_room = trial.results.size;
        outcome = run ? run(&trial) : states_merge(states, count, &trial.order);
    }
    struct state state;
    struct error error = {0};
    if (outcome.status != JOB_DONE || !state_open(&state, trial.results.start, outcome.state_bytes, 0, &error))
        ck_abort_msg("%s: no state; status %d %s", describe(it), outcome.status, error.text);
    return state;
}

static void free_states(const struct state *states, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((void *)(states[i].planes[0] - state_header_bytes(&states[i].header)));
}

static void require(struct generated *it, bool is_accepted, const struct error *error)
{
    if (!is_accepted)
        ck_abort_msg("%s: %s", describe(it), error->text);
}

/* All but the last piece have only the groups that they need. */
static void cut_labels(const struct generated *it, struct groups *groups, uint64_t first, uint64_t length, bool is_last)
{
    struct array *labels = &groups->labels;
    uint64_t layer = array_length(labels, ~1U);
    labels->shape[0] = length;
    labels->data += (int64_t)first * labels->strides[0] * (int64_t)dtype_size(labels->dtype);
    groups->count = is_last ? groups->count : 0;
    for (uint64_t i = first * layer; i < (first + length) * layer; i++)
        groups->count = it->labels[i] >= (int64_t)groups->count ? (uint64_t)it->labels[i] + 1 : groups->count;
}

/* Cuts the first reduced axis, at any places. */
static size_t make_piece_states(struct generated *it, array_runner *run, struct state states[MOST_PIECES])
{
    unsigned axis = (unsigned)__builtin_ctz(it->spec.axes);
    size_t count = 1 + below(it, MOST_PIECES);
    for (uint64_t i = 0, start = 0, whole = it->spec.array.shape[axis]; i < count; i++) {
        struct spec piece = it->spec;
        struct array_trial trial = it->trial;
        struct error error;
        uint64_t length = i + 1 < count ? below(it, whole - start + 1) : whole - start;
        int64_t first = length > 0 ? (int64_t)start : 0;
        piece.array.shape[axis] = piece.weights.shape[0] = length;
        if (piece.has_groups)
            cut_labels(it, &piece.groups, (uint64_t)first, length, i + 1 == count);
        if (piece.is_sparse)
            piece.sparse.first[axis] += (uint64_t)first;
        else
            piece.array.data += first * piece.array.strides[axis] * (int64_t)dtype_size(piece.array.dtype);
        if (piece.has_weights)
            piece.weights.data += first * piece.weights.strides[0] * (int64_t)dtype_size(piece.weights.dtype);
        piece.result = SPEC_STATE;
        piece.has_correction = false;
        require(it, spec_check(&piece, &trial.order.reduction, &trial.order.ending, &error), &error);
        states[i] = make_state(it, trial, run, NULL, 0);
        start += length;
    }
    return count;
}

static struct job_outcome run_by_states(struct generated *it, array_runner *run)
{
    struct state states[MOST_PIECES];
    struct array_trial trial = it->trial;
    struct error error;
    size_t count = make_piece_states(it, run, states);
    for (size_t i = 1; i < count && !op_gives_positions(it->spec.op); i++) {
        size_t other = below(it, i + 1);
        struct state moved = states[other];
        states[other] = states[i];
        states[i] = moved;
    }
    while (count > 1 && below(it, 3) > 0) {
        struct state *pair = states + below(it, count - 1);
        require(
            it,
            merge_check(&(struct merge_spec){pair, 2, SPEC_STATE}, &trial.order.reduction, &trial.order.ending, &error),
            &error);
        struct state merged = make_state(it, trial, NULL, pair, 2);
        free_states(pair, 2);
        *pair = merged;
        memmove(pair + 1, pair + 2, (size_t)(states + count-- - (pair + 2)) * sizeof *pair);
    }
    struct merge_spec last = {
        states, count, it->spec.result, it->spec.result_type, it->spec.has_correction, it->spec.correction};
    require(it, merge_check(&last, &trial.order.reduction, &trial.order.ending, &error), &error);
    struct job_outcome outcome = states_merge(states, count, &trial.order);
    free_states(states, count);
    return outcome;
}

static void run_trial(struct generated *it, array_runner *run, struct layout_choice elements,
                      struct layout_choice results)
{
    struct spec *spec = &it->spec;
    struct job_order *order = &it->trial.order;
    struct error error;
    it->is_cut &= spec->axes != 0 && !results.shuffles;
    uint64_t rows = array_length(&spec->array, ~spec->axes), columns = array_length(&spec->array, spec->axes);
    struct view matrix =
        view_packed(malloc(rows * columns * dtype_size(spec->array.dtype) + 1), spec->array.dtype, rows, columns);
    fill(it, &matrix);
    if (spec->is_sparse) {
        make_sparse(it, &matrix, elements);
    } else {
        it->trial.elements = lay_out(it, &spec->array, elements, FILLER);
        /* Elements that share a place get the last of their values. */
        copy_matrix(spec, &matrix, true);
        copy_matrix(spec, &matrix, false);
    }
    double *weights = spec->has_weights ? make_weights(it, elements) : NULL;
    if (spec->has_groups)
        make_labels(it, elements);
    require(it, spec_check(spec, &order->reduction, &order->ending, &error), &error);
    it->results.dims = spec_result_shape(spec, it->results.shape);
    it->results.dtype = order->reduction.result;
    it->trial.results = lay_out(it, &it->results, results, GUARD);
    spec->result_strides = results.shuffles ? it->results.strides : NULL;
    require(it, spec_check(spec, &order->reduction, &order->ending, &error), &error);
    order->results = (void *)it->results.data;

    struct answer answer = {{spec->op, it->results.dtype, spec->skip_nan, spec->correction, weights},
                            malloc(array_length(&it->results, ~0U) * 8 + 1),
                            0};
    if (spec->has_groups)
        answer_by_groups(it, &matrix, &answer);
    else
        oracle_answer(&matrix, &answer, 1);

    struct job_outcome outcome = it->is_cut ? run_by_states(it, run) : run(&it->trial);
    compare(it, &outcome, &answer);
    free(answer.results);
    free(weights);
    free((void *)matrix.data);
    free(it->trial.elements.start);
    free(it->trial.weights.start);
    free(it->trial.labels.start);
    free(it->trial.indices.start);
    free(it->trial.indptr.start);
    free(it->trial.results.start);
    free(it->labels);
}

void check_arrays(array_runner *run, enum array_range range, uint64_t first_seed, unsigned count,
                  uint64_t most_elements)
{
    bool is_free = range == ARRAYS_IN_MEMORY;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        struct generated it = {seed, {seed}};
        it.spec.array.dtype = (enum dtype)(below(&it, 2) == 0 ? DTYPE_F32 + below(&it, 2) : below(&it, DTYPE_COUNT));
        choose_shape(&it, most_elements);
        choose_question(&it, ANY_OP);
        struct layout_choice elements = {below(&it, 2) == 0, below(&it, 2) == 0, is_free && below(&it, 4) == 0,
                                         is_free && below(&it, 6) == 0};
        bool scatters = is_free && below(&it, 4) == 0;
        run_trial(&it, run, elements, (struct layout_choice){scatters, scatters, scatters, false});
    }
}

void check_packed_array(array_runner *run, enum dtype dtype, unsigned dims, const uint64_t *shape, unsigned axes,
                        int op, uint64_t seed)
{
    struct generated it = {seed, {seed}, {.array = {.dtype = dtype, .dims = dims}, .axes = axes}};
    memcpy(it.spec.array.shape, shape, dims * sizeof *shape);
    choose_question(&it, op);
    run_trial(&it, run, (struct layout_choice){0}, (struct layout_choice){0});
}

static void choose_scatter(struct generated *it, uint64_t groups, double density)
{
    struct spec *spec = &it->spec;
    it->density = density;
    spec->is_sparse = density > 0;
    spec->has_weights &= !spec->is_sparse || spec->axes != 3;
    spec->has_groups = groups > 0 && (!spec->is_sparse || (spec->axes != 3 && !op_gives_positions(spec->op)));
    spec->groups.count = groups;
}

void check_scatters(array_runner *run, enum array_range range, uint64_t first_seed, unsigned count,
                    uint64_t most_elements)
{
    static const double densities[] = {0.002, 0.05, 0.5, 0.99};
    static const uint64_t group_limits[] = {3, 20, 300, 30000};
    bool is_free = range == ARRAYS_IN_MEMORY;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        struct generated it = {seed, {seed}};
        struct spec *spec = &it.spec;
        bool is_sparse = below(&it, 2) == 0;
        spec->array.dtype = (enum dtype)(below(&it, 3) > 0 ? DTYPE_F32 + below(&it, 2) : below(&it, DTYPE_COUNT));
        do
            choose_shape(&it, most_elements);
        while (spec->axes == 0 || (is_sparse && spec->array.dims != 2));
        choose_question(&it, ANY_OP);
        uint64_t most_groups =
            u64_min(group_limits[below(&it, 4)], 1 + most_elements / 4 / (array_length(&spec->array, ~spec->axes) + 1));
        choose_scatter(&it, is_sparse && below(&it, 2) == 0 ? 0 : 1 + below(&it, most_groups),
                       is_sparse ? densities[below(&it, 4)] : 0);
        struct layout_choice elements = {below(&it, 2) == 0, below(&it, 3) == 0, is_free && below(&it, 4) == 0,
                                         is_free && below(&it, 6) == 0};
        run_trial(&it, run, elements, (struct layout_choice){0});
    }
}

void check_scatter_shapes(array_runner *run, uint64_t seed, unsigned turns)
{
    static const int ops[] = {OP_SUM, OP_MEAN, OP_VAR, ANY_OP};
    static const struct {
        uint64_t shape[2];
        unsigned axes;
        uint64_t groups;
        double density;
    } cases[] = {
        {{150000, 1}, 1, 12},    {{150000, 1}, 1, 1000},   {{100000, 1}, 1, 40000}, {{20000, 8}, 1, 12},
        {{20000, 8}, 1, 1000},   {{15000, 7}, 1, 9000},    {{1200, 130}, 1, 5},     {{1200, 130}, 1, 400},
        {{40, 5000}, 1, 7},      {{40, 5000}, 2, 30},      {{9000, 20}, 2, 3},      {{60, 4000}, 2, 0, 0.5},
        {{60, 4000}, 1, 0, 0.5}, {{40000, 6}, 2, 0, 0.5},  {{40000, 6}, 1, 9, 0.5}, {{500, 500}, 3, 0, 0.99},
        {{900, 300}, 2, 0, 0.4}, {{4000, 64}, 1, 300},     {{540000, 1}, 1, 70000}, {{180000, 3}, 1, 30000},
        {{3, 180000}, 2, 70000}, {{16, 70000}, 1, 0, 0.5},
    };
    for (size_t i = 0; i < turns * sizeof cases / sizeof *cases; i++, seed++) {
        struct generated it = {seed, {seed}};
        size_t index = i / turns;
        enum dtype dtype = (enum dtype)(below(&it, 5) > 0 ? DTYPE_F32 + below(&it, 2) : below(&it, DTYPE_COUNT));
        bool is_commonest = i % turns == 2; /* which has short cuts of its own */
        it.spec =
            (struct spec){{NULL, is_commonest ? DTYPE_F32 : dtype, 2, {cases[index].shape[0], cases[index].shape[1]}},
                          cases[index].axes};
        choose_question(&it, is_commonest ? OP_SUM : ops[below(&it, 4)]);
        it.spec.has_weights &= !is_commonest;
        it.is_cut &= !is_commonest;
        choose_scatter(&it, cases[index].groups, cases[index].density);
        run_trial(&it, run, (struct layout_choice){0}, (struct layout_choice){0});
    }
}
