#include "tests/support/kernels/placement.h"

#include "tests/support/kernels/row.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const char *layout_name(enum sample_layout layout)
{
    static const char *const names[LAYOUT_COUNT] = {
        "ROW_MAJOR",     "COLUMN_MAJOR", "ROW_SHIFTED",   "COLUMN_SHIFTED", "ROW_PADDED",
        "COLUMN_PADDED", "ROW_WINDOW",   "COLUMN_WINDOW", "ROW_STRIDED",    "COLUMN_STRIDED",
    };
    return names[layout];
}

static struct view with_strides(struct view view, enum sample_layout row_layout)
{
    view.row_stride = view.columns;
    view.column_stride = 1;
    if (row_layout == LAYOUT_ROW_PADDED) {
        view.row_stride = (view.columns / 16 + 1) * 16;
    } else if (row_layout == LAYOUT_ROW_WINDOW) {
        view.row_stride = (view.columns + 1) | 1;
    } else if (row_layout == LAYOUT_ROW_STRIDED) {
        view.row_stride = 2 * view.columns + 1;
        view.column_stride = 2;
    }
    return view;
}

/* Takes turns between values of which one spoils any result, with NaN skipped or not. */
static void poison(unsigned char *start, size_t bytes, enum dtype dtype)
{
    size_t size = dtype_size(dtype);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    uint64_t infinity = sign - (UINT64_C(1) << dtype_facts(dtype)->fraction_bits);
    uint64_t values[] = {UINT64_MAX, infinity, dtype_is_float(dtype) ? sign | infinity : sign};
    size_t filled = 0;
    for (int i = 0; i < 3; i++, filled += size)
        memcpy(start + filled, &values[i], size);
    for (; filled < bytes; filled *= 2)
        memcpy(start + filled, start, filled < bytes - filled ? filled : bytes - filled);
}

/* In bands of columns, so that a transposition stays in the cache. */
static void copy_elements(const struct view *to, const struct view *from)
{
    enum { BAND = 256 };
    size_t size = dtype_size(to->dtype);
    for (uint64_t first = 0; first < to->columns; first += BAND) {
        uint64_t end = first + BAND < to->columns ? first + BAND : to->columns;
        for (uint64_t row = 0; row < to->rows; row++) {
            unsigned char *to_row = (unsigned char *)to->data + row * to->row_stride * size;
            const unsigned char *from_row = from->data + row * from->row_stride * size;
            size_t to_step = to->column_stride * size, from_step = from->column_stride * size;
            for (uint64_t column = first; column < end; column++)
                element_copy(to_row + column * to_step, from_row + column * from_step, size);
        }
    }
}

static struct placement place_by_rows(const struct view *source, enum sample_layout layout)
{
    struct placement placement = {.view = with_strides(*source, layout)};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t span = view_span(&placement.view);
    size_t usable = (span / page + 2) * page;
    placement.mapping_size = usable + 2 * page;
    placement.mapping = mmap(NULL, placement.mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char *start = (unsigned char *)placement.mapping + page;
    if (placement.mapping == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
        abort();
    madvise(start, usable, MADV_HUGEPAGE);

    size_t offset = layout == LAYOUT_ROW_MAJOR ? 0 : usable - span;
    if (layout == LAYOUT_ROW_SHIFTED || layout == LAYOUT_ROW_WINDOW)
        offset -= offset % 2 == 0;
    size_t phase = offset % dtype_size(source->dtype);
    poison(start + phase, usable - phase, source->dtype);
    placement.view.data = start + offset;
    copy_elements(&placement.view, source);
    return placement;
}

struct placement placement_create(const struct view *source, enum sample_layout layout)
{
    /* Each layout by columns follows its twin by rows. */
    if (layout % 2 == 0)
        return place_by_rows(source, layout);
    struct view transposed = view_transposed(source);
    struct placement placement = place_by_rows(&transposed, layout - 1);
    placement.view = view_transposed(&placement.view);
    return placement;
}

void placement_destroy(struct placement *placement)
{
    munmap(placement->mapping, placement->mapping_size);
}
