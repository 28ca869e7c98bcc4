#include "kernels/cpu/scalar.h"

#include "kernels/exact/element.h"

static uint64_t element_at(const struct view *view, uint64_t row, uint64_t column)
{
    size_t size = dtype_size(view->dtype);
    return element_load(view->data + (row * view->row_stride + column * view->column_stride) * size, size);
}

static void exact_sum(const struct view *view, uint64_t row, bool skip_nan, struct wide *sum)
{
    *sum = (struct wide){{0}};
    for (uint64_t column = 0; column < view->columns; column++)
        wide_add(sum, float_value(element_at(view, row, column), view->dtype), skip_nan);
    wide_carry(sum);
}

static void partial_add(struct partial *total, uint64_t element, enum dtype dtype, const struct finisher *finisher)
{
    bool is_nan = element_is_nan(element, &finisher->keys);
    struct partial one = {.count = !is_nan};
    uint64_t sign = dtype_facts(dtype)->kind == KIND_SIGNED ? finisher->keys.sign : 0;
    if (finisher->family == FAMILY_FLOAT && !(is_nan && finisher->skip_nan)) {
        total->sum = enclosure_add(total->sum, float_value(element, dtype));
        total->count++;
        return;
    }
    if (finisher->family == FAMILY_INTEGER)
        one.integer = integer_from(dtype == DTYPE_BOOL ? element != 0 : (int128)(element ^ sign) - sign);
    else if (finisher->family == FAMILY_EXTREME)
        one.key = key_from_element(element, &finisher->keys);
    partial_merge(total, &one, finisher->family);
}

static void finish_row(struct piece *piece, uint64_t row, const struct partial *total, const struct finisher *finisher)
{
    uint64_t bits;
    enum verdict verdict = partial_finish(total, finisher, &bits);
    if (verdict == VERDICT_OPEN) {
        struct wide sum;
        exact_sum(&piece->reduction.view, row, finisher->skip_nan, &sum);
        bits = wide_finish(&sum, finisher);
    }
    if (verdict == VERDICT_OVERFLOW && row < piece->overflow_row)
        piece->overflow_row = row;
    result_store(piece->results, row, finisher->result_size, bits);
}

void scalar_run(struct piece *piece)
{
    const struct view *view = &piece->reduction.view;
    struct finisher finisher = finisher_for(&piece->reduction);
    for (uint64_t row = 0; row < view->rows; row++) {
        if (piece->wides) {
            exact_sum(view, row, finisher.skip_nan, &piece->wides[row]);
            continue;
        }
        struct partial total = {0};
        for (uint64_t column = 0; column < view->columns; column++)
            partial_add(&total, element_at(view, row, column), view->dtype, &finisher);
        if (piece->partials)
            piece->partials[row] = total;
        else
            finish_row(piece, row, &total, &finisher);
    }
}
