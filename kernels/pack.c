#include "kernels/pack.h"

#include "kernels/exact/element.h"

static bool lies_by_columns(const struct view *view)
{
    return view->rows > 1 && (view->columns == 1 || view->row_stride < view->column_stride);
}

struct view pack_lines(const struct view *view)
{
    return lies_by_columns(view) ? view_transposed(view) : *view;
}

struct view pack_view(const struct view *view, const void *data)
{
    if (!lies_by_columns(view))
        return view_packed(data, view->dtype, view->rows, view->columns);
    struct view transposed = view_packed(data, view->dtype, view->columns, view->rows);
    return view_transposed(&transposed);
}

void pack_copy(const struct view *view, void *to)
{
    struct view lines = pack_lines(view);
    size_t size = dtype_size(lines.dtype);
    if (view_span(&lines) == view_bytes(&lines)) {
        memcpy(to, lines.data, view_bytes(&lines));
        return;
    }
    for (uint64_t line = 0; line < lines.rows; line++) {
        const unsigned char *from = lines.data + line * lines.row_stride * size;
        unsigned char *packed = (unsigned char *)to + line * lines.columns * size;
        if (lines.column_stride == 1) {
            memcpy(packed, from, lines.columns * size);
            continue;
        }
        for (uint64_t i = 0; i < lines.columns; i++)
            result_store(packed, i, size, element_load(from + i * lines.column_stride * size, size));
    }
}
