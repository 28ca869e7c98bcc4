/* The steps of a scatter around its sums. Each gives the host's code for one element or cell to every thread. */
#include "kernels/cuda/device/scatter_arguments.h"
#include "kernels/cuda/device/walk.cuh"
#include "kernels/scatter/finish.h"

#include <cooperative_groups.h>

namespace
{

template <class Step>
ON_DEVICE void for_each(range items, Step step)
{
    for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < items.count;
         i += uint64_t{gridDim.x} * blockDim.x)
        step(items.first + i);
}

ON_DEVICE range all_cells(const scatter &scatter)
{
    return {0, scatter.rows * scatter.groups};
}

ON_DEVICE range all_elements(const scatter &scatter)
{
    if (!scatter.is_sparse)
        return {0, scatter.rows * scatter.columns};
    uint64_t first = scatter_first_entry(&scatter, 0);
    return {first,
            scatter.major.window.count > 0
                ? u64_max(scatter_first_entry(&scatter, scatter.major.window.count), first) - first
                : 0};
}

/* Keys are all that is left to add once the sums' kernel has made the tallies. */
ON_DEVICE void take(const scatter_arguments &args, const table &table, enum sweep sweep, int64_t cell,
                    const unsigned char *at, uint64_t column)
{
    const scatter &scatter = args.scatter;
    unsigned size = scatter.elements.size;
    if (cell == NO_CELL)
        return;
    uint64_t element = scatter.is_all_ones  ? f32_bits(1)
        : (uintptr_t(at) & (size - 1)) == 0 ? load_aligned(at, size)
                                            : load_bytes(at, size);
    if (sweep == SWEEP_ADD && args.plan.is_tuned)
        shared_raise(table_word(&table, scatter.planes.key, cell), scatter_key(&scatter, element));
    else
        table_take(&scatter, &table, sweep, cell, element, column);
}

/* A thread's entries are near each other, so that it finds their rows quickly. */
ON_DEVICE void sweep_entries(const scatter_arguments &args, const table &table, enum sweep sweep, range entries)
{
    constexpr uint64_t stretch = 32 * PLAN_WARP_THREADS;
    const scatter &scatter = args.scatter;
    uint64_t major = 0;
    for_each({0, divide_rounding_up(entries.count, stretch) * PLAN_WARP_THREADS}, [&](uint64_t item) {
        uint64_t start = item / PLAN_WARP_THREADS * stretch,
                 end = entries.first + u64_min(start + stretch, entries.count);
        for (uint64_t entry = entries.first + start + item % PLAN_WARP_THREADS, column; entry < end;
             entry += PLAN_WARP_THREADS) {
            major = scatter.major.is_read ? scatter_major_of(&scatter, entry, major) : 0;
            int64_t index = scatter.minor.is_read ? vector_integer(&scatter.indices, entry) : 0;
            int64_t cell = entry_cell(&scatter, &table, entry, major, index, &column);
            take(args, table, sweep, cell, vector_address(&scatter.elements, entry), column);
        }
    });
}

ON_DEVICE void sweep_elements(const scatter_arguments &args, const table &table, enum sweep sweep, range elements)
{
    const scatter &scatter = args.scatter;
    if (scatter.is_sparse) {
        sweep_entries(args, table, sweep, elements);
        return;
    }
    for_each(elements, [&](uint64_t index) {
        uint64_t inner = scatter.is_across ? scatter.rows : scatter.columns;
        uint64_t slow = scatter.rows == 1 ? 0 : index / inner, fast = index - slow * inner;
        uint64_t row = scatter.is_across ? fast : slow, column = scatter.is_across ? slow : fast;
        int64_t cell = column_cell(&scatter, &table, column);
        take(args, table, sweep, cell == NO_CELL ? cell : cell + int64_t(row * table.row_step),
             scatter_row(&scatter, row) + axes_offset(&scatter.elements.axes, column) * scatter.elements.size, column);
    });
}

ON_DEVICE void store(const scatter_arguments &args, cell cell, enum verdict verdict, uint64_t bits)
{
    unsigned size = args.scatter.finisher.result_size;
    unsigned char *at = args.results + cell.place * size;
    if (verdict == VERDICT_OPEN)
        table_open(&args.scatter, &args.table, cell.index);
    else if (verdict == VERDICT_OVERFLOW)
        shared_raise(&args.table.counters->overflow, ~cell.place);
    if (size == 4 && uintptr_t(at) % 4 == 0)
        *reinterpret_cast<uint32_t *>(at) = uint32_t(bits);
    else if (size == 8 && uintptr_t(at) % 8 == 0)
        *reinterpret_cast<uint64_t *>(at) = bits;
    else
        for (unsigned byte = 0; byte < size; byte++)
            at[byte] = uint8_t(bits >> 8 * byte);
}

template <enum scatter_step Step>
__global__ void __launch_bounds__(STEP_THREADS, Step == STEP_ROUND ? 3 : 4)
    step_kernel(const __grid_constant__ scatter_arguments args)
{
    const scatter &scatter = args.scatter;
    const table &table = args.table;
    if (Step == STEP_CHECK_INDPTR) {
        for_each({0, scatter.major.length + 1}, [&](uint64_t at) {
            if (!scatter_indptr_is_sound(&scatter, at))
                note_flaw(table.counters, FLAW_INDPTR, at);
        });
    } else if (Step == STEP_LIST_COLUMNS) {
        for_each({0, scatter.columns}, [&](uint64_t column) {
            int64_t label = args.listed_labels ? vector_integer(&scatter.labels, column) : 0;
            if (args.listed_labels)
                args.listed_labels[column] =
                    label_cell(&scatter, &table, label, column) == NO_CELL ? -1 : int32_t(label);
            if (args.listed_weights)
                args.listed_weights[column] = scatter_weight(&scatter, column);
            if (args.sorted_columns)
                args.sorted_columns[column] = uint32_t(column);
        });
    } else if (Step == STEP_ADD || Step == STEP_POSITIONS) {
        sweep_elements(args, table, Step == STEP_ADD ? SWEEP_ADD : SWEEP_POSITIONS, all_elements(scatter));
    } else if (Step == STEP_RESERVE_BITMAPS) {
        for_each(all_cells(scatter), [&](uint64_t cell) { table_reserve_bitmap(&scatter, &table, cell); });
    } else {
        for_each(all_cells(scatter), [&](uint64_t index) {
            if (table.are_written && table.are_written[index])
                return;
            uint64_t bits = 0;
            cell cell = table_cell(&scatter, &table, index);
            enum verdict verdict = Step == STEP_ROUND
                ? cell_round(&scatter, &table, cell, &bits)
                : round_sum(table_at(&table, 0, index), table.pitch, cell_count(&scatter, &table, cell),
                            &scatter.finisher, &bits);
            store(args, cell, verdict, bits);
        });
    }
}

/* Clears `count` totals and has `add` take the items into them, with carries in time. */
template <class Add>
ON_DEVICE void sum_exactly(wide *totals, uint64_t count, bool has_products, range items, Add add)
{
    auto grid = cooperative_groups::this_grid();
    for_each({0, count * total_bytes(has_products) / sizeof(int64_t)},
             [&](uint64_t word) { reinterpret_cast<int64_t *>(totals)[word] = 0; });
    grid.sync();
    for (uint64_t done = 0; done < items.count; done += SCATTER_CARRY_RUN) {
        if (done > 0) {
            for_each({0, count},
                     [&](uint64_t slot) { total_carry(total_at(totals, slot, has_products), has_products); });
            grid.sync();
        }
        add(range{items.first + done, u64_min(SCATTER_CARRY_RUN, items.count - done)});
        grid.sync();
    }
}

ON_DEVICE void settle(const scatter_arguments &args, const table &table, uint64_t index)
{
    const finisher &rules = args.scatter.finisher;
    wide *total = table_total(&args.scatter, &table, index);
    if (!total)
        return;
    cell cell = table_cell(&args.scatter, &table, index);
    partial integer;
    uint64_t bits;
    enum verdict verdict = VERDICT_DONE;
    if (cell_complete_total(&args.scatter, &table, cell, total, &integer))
        verdict = partial_finish(&integer, &rules, PARTIAL_INTEGER, &bits);
    else
        bits = total_finish(total, &rules, rules.has_products);
    store(args, cell, verdict, bits);
}

/* Only the card knows how many batches there are, so one kernel loops over them. Its threads must agree on every loop.
 */
__global__ void __launch_bounds__(STEP_THREADS, EXACT_BLOCKS_TO_A_PROCESSOR)
    scatter_exact(const __grid_constant__ scatter_arguments args)
{
    const scatter &scatter = args.scatter;
    table table = args.table;
    uint64_t end = args.results ? table.counters->open : table.batch.first + table.batch.count;
    if (end > 0 && table.batch.first == 0 && scatter_has_margin_totals(&scatter))
        sum_exactly(table.margin_totals, scatter.groups, false, {0, scatter.columns}, [&](range columns) {
            for_each(columns, [&](uint64_t column) { table_add_margin_total(&scatter, &table, column); });
        });
    for (; table.batch.first < end; table.batch.first += table.batch.count) {
        table.batch.count = u64_min(table.batch.count, end - table.batch.first);
        range items = {0, scatter.is_sparse ? scatter.entries : scatter.rows * scatter.columns},
              window = all_elements(scatter);
        sum_exactly(table.totals, table.batch.count, scatter.finisher.has_products, items, [&](range part) {
            uint64_t first = u64_max(part.first, window.first),
                     last = u64_min(part.first + part.count, window.first + window.count);
            sweep_elements(args, table, SWEEP_EXACT, {first, u64_max(last, first) - first});
        });
        if (args.results)
            for_each(all_cells(scatter), [&](uint64_t index) { settle(args, table, index); });
        cooperative_groups::this_grid().sync();
    }
}

} // namespace

scatter_kernel_fn *scatter_step_kernel(enum scatter_step step)
{
    scatter_kernel_fn *const kernels[] = {
        step_kernel<STEP_CHECK_INDPTR>, step_kernel<STEP_LIST_COLUMNS>,
        step_kernel<STEP_ADD>,          step_kernel<STEP_RESERVE_BITMAPS>,
        step_kernel<STEP_POSITIONS>,    step_kernel<STEP_ROUND>,
        step_kernel<STEP_ROUND_SUMS>,   scatter_exact,
    };
    return kernels[step];
}
