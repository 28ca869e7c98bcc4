#include "tests/support/kernels/arrays.h"

#include "tests/support/kernels/by_states.h"
#include "tests/support/kernels/oracle.h"

#include <check.h>
#include <inttypes.h>
#include <stdlib.h>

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
    double *weights = generate_input(it, &matrix, elements);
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
