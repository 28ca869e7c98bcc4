#include "kernels/scatter/scatter.h"

enum { ROUNDED_TERMS = 2 };

static const struct vector absent = {.is_direct = true};

static struct vector vector_of(const unsigned char *data, enum dtype dtype, struct axes axes)
{
    const struct dtype_facts *facts = dtype_facts(dtype);
    if (axes.count == 0)
        axes = (struct axes){1, {{1, 1}}};
    bool is_packed = axes.count == 1 && axes.each[0].stride == 1 && (uintptr_t)data % facts->size == 0;
    bool is_direct = is_packed && facts->size >= sizeof(int32_t) && facts->kind != KIND_UNSIGNED;
    return (struct vector){data, dtype, facts->size, bias_of(dtype), is_packed, is_direct, axes};
}

struct vector vector_packed(const void *data, enum dtype dtype, uint64_t count)
{
    return vector_of(data, dtype, (struct axes){1, {{count, 1}}});
}

static struct vector vector_of_array(const struct array *array)
{
    return vector_of(array->data, array->dtype, array_axes(array));
}

static struct axes joined_axes(uint64_t length, uint64_t stride, const struct axes *outer)
{
    struct axes axes = {0};
    axes_append(&axes, (struct axis){length, (int64_t)stride});
    for (unsigned i = 0; i < outer->count; i++)
        axes_append(&axes, outer->each[i]);
    return axes;
}

static void describe_dense(struct scatter *scatter, const struct reduction *reduction)
{
    const struct view *view = &reduction->view;
    scatter->elements =
        vector_of(view->data, view->dtype, joined_axes(view->columns, view->column_stride, &reduction->outer_columns));
    scatter->row_axes = joined_axes(view->rows, view->row_stride, &reduction->outer_rows);
    scatter->is_across = scatter->lies_across =
        scatter->row_axes.count > 0 && axis_step(scatter->row_axes.each[0]) < axis_step(scatter->elements.axes.each[0]);
}

static struct sparse_axis sparse_axis_of(const struct scatter *scatter, const struct reduction *reduction,
                                         unsigned axis)
{
    const struct sparse *sparse = reduction->sparse;
    const uint64_t *lengths = reduction->sparse_lengths;
    struct sparse_axis described = {sparse->shape[axis], {sparse->first[axis], lengths[axis]}};
    bool needs_columns = scatter->has_labels || scatter->finisher.is_weighted || op_gives_positions(reduction->op);
    if ((reduction->sparse_axes >> axis & 1) == 0)
        described.row_step = 1;
    else if (needs_columns)
        described.column_step = reduction->sparse_axes == 3 && axis == 0 ? lengths[1] : 1;
    described.is_read =
        described.row_step > 0 || needs_columns || (axis != sparse->major && lengths[axis] < sparse->shape[axis]);
    return described;
}

static void describe_sparse(struct scatter *scatter, const struct reduction *reduction)
{
    const struct sparse *sparse = reduction->sparse;
    scatter->entries = sparse_entries(sparse);
    scatter->elements = vector_of_array(&sparse->data);
    scatter->indices = vector_of_array(&sparse->indices);
    scatter->indptr = vector_of_array(&sparse->indptr);
    scatter->major = sparse_axis_of(scatter, reduction, sparse->major);
    scatter->minor = sparse_axis_of(scatter, reduction, !sparse->major);
    scatter->is_across = scatter->minor.row_step > 0;
}

/* Whether a result needs the number of its elements. */
static bool needs_sizes(const struct scatter *scatter, enum op op)
{
    const struct finisher *finisher = &scatter->finisher;
    return !finisher->is_weighted
        && (finisher->divides || finisher->is_centred || op_facts(op).accumulator == ACCUMULATOR_COUNT);
}

static enum tally tally_for(const struct scatter *scatter, enum op op)
{
    const struct finisher *finisher = &scatter->finisher;
    if (op_facts(op).accumulator == ACCUMULATOR_NONZERO)
        return TALLY_NONZERO;
    if (finisher->kind == PARTIAL_EXTREME || finisher->kind == PARTIAL_POSITION)
        return scatter->is_sparse ? TALLY_ENTRIES : TALLY_NONE;
    return needs_sizes(scatter, op) && finisher->skip_nan ? TALLY_NANS : TALLY_NONE;
}

static struct planes planes_for(const struct scatter *scatter, enum tally tally, unsigned terms)
{
    const struct finisher *finisher = &scatter->finisher;
    struct planes planes = {terms, finisher->has_linear && (!finisher->is_weighted || finisher->skip_nan),
                            finisher->has_products, tally};
    planes.products = planes.has_linear ? terms + 1 : 0;
    planes.tally = planes.products + (planes.has_products ? terms + 1 : 0);
    planes.key = planes.tally + (tally != TALLY_NONE);
    planes.count = planes.key + (finisher->kind == PARTIAL_EXTREME)
        + (finisher->kind == PARTIAL_POSITION ? 2 + scatter->is_sparse : 0);
    return planes;
}

struct scatter scatter_for(const struct reduction *reduction, bool keeps_exact)
{
    struct reduction asked = *reduction;
    asked.keeps_exact = keeps_exact;
    /* A count always leaves NaN out. */
    asked.skip_nan |= op_facts(asked.op).accumulator == ACCUMULATOR_COUNT;
    asked.skip_nan &= dtype_is_float(asked.view.dtype);
    struct scatter scatter = {
        .finisher = finisher_for(&asked),
        .rows = reduction_rows(reduction),
        .columns = reduction_columns(reduction),
        .groups = reduction->groups ? reduction->groups->count : 1,
        .has_labels = reduction->groups != NULL,
        .is_sparse = reduction->sparse != NULL,
        .weights = absent,
        .labels = absent,
        .indices = absent,
        .indptr = absent,
        .places = reduction->places,
        .first_place = reduction->first_place,
        .group_stride = reduction->group_stride,
    };
    if (reduction->weights.are_given) {
        scatter.weights = vector_of(reduction->weights.data, reduction->weights.dtype, reduction->weights.axes);
        scatter.weights.is_direct &= dtype_is_float(scatter.weights.dtype);
    }
    if (scatter.has_labels)
        scatter.labels = vector_of_array(&reduction->groups->labels);
    (scatter.is_sparse ? describe_sparse : describe_dense)(&scatter, reduction);
    scatter.planes = planes_for(&scatter, tally_for(&scatter, asked.op), keeps_exact ? EXPANSION_TERMS : ROUNDED_TERMS);
    /* It also checks the labels where no row would. */
    bool sees_labels = !scatter.is_sparse && scatter.rows * scatter.groups > 0;
    scatter.has_margin =
        scatter.finisher.is_weighted || (scatter.has_labels && (needs_sizes(&scatter, asked.op) || !sees_labels));
    return scatter;
}

struct scatter scatter_margin(const struct scatter *scatter)
{
    struct vector ones = vector_packed(NULL, DTYPE_F32, scatter->columns);
    struct scatter margin = {
        .rows = scatter->has_margin,
        .columns = scatter->columns,
        .groups = scatter->has_margin ? scatter->groups : 0,
        .has_labels = scatter->has_labels,
        .is_margin = true,
        .is_all_ones = !scatter->finisher.is_weighted,
        .elements = scatter->finisher.is_weighted ? scatter->weights : ones,
        .weights = absent,
        .labels = scatter->labels,
        .indices = absent,
        .indptr = absent,
    };
    margin.finisher = finisher_for(&(struct reduction){.view.dtype = margin.elements.dtype, .op = OP_SUM});
    margin.planes = planes_for(&margin, TALLY_NONE, scatter->planes.terms);
    return margin;
}

const struct vector *flaw_locate(const struct scatter *scatter, uint64_t code, struct flaw *flaw)
{
    *flaw = (struct flaw){(enum flaw_kind)(~code >> 62), ~code << 2 >> 2};
    if (flaw->kind == FLAW_INDPTR)
        return &scatter->indptr;
    return flaw->kind == FLAW_LABEL ? &scatter->labels : &scatter->indices;
}
