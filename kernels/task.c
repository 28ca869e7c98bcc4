#include "kernels/task.h"

#include "kernels/arithmetic.h"
#include "kernels/exact/element.h"

enum {
    /* The exact pass reads about this many times slower, so its pieces are smaller. */
    EXACT_SLOWDOWN = 8,
    LEAST_BUDGET = 4096,
    /* Where rows are neighbours in memory, settled ones this near to an open one come along rather than end its run. */
    LONGEST_GAP = 4,
};

static size_t wides_size(const struct reduction *reduction)
{
    return u64_min(reduction->view.rows, PIECE_MAX_WIDES) * sizeof(struct wide);
}

size_t task_size(const struct reduction *reduction, uint64_t budget)
{
    struct tiling tiling = tiling_for(reduction, budget);
    return tiling.slices > 1 ? wides_size(reduction) + totals_size(&tiling) : 0;
}

void task_init(struct task *task, const struct reduction *reduction, void *results, uint64_t budget, void *memory)
{
    *task = (struct task){
        .reduction = *reduction,
        .results = results,
        .budget = budget,
        .view = reduction->view,
        .tiling = tiling_for(reduction, budget),
        .wides = memory,
        .wides_lock = PTHREAD_MUTEX_INITIALIZER,
        .overflow_row = NO_OVERFLOW,
        .kernel = "empty",
    };
    if (task->tiling.slices > 1)
        totals_init(&task->totals, reduction, &task->tiling, results, (char *)memory + wides_size(reduction));
}

uint64_t task_pieces(const struct task *task)
{
    return task->tiling.stripes * task->tiling.slices;
}

static void note_overflow(struct task *task, uint64_t row)
{
    uint64_t first = task->overflow_row;
    while (row < first && !atomic_compare_exchange_weak(&task->overflow_row, &first, row))
        continue;
}

static void write_results_of_nothing(const struct piece *piece)
{
    struct finisher finisher = finisher_for(&piece->reduction);
    struct partial nothing = {0};
    uint64_t bits;
    partial_finish(&nothing, &finisher, &bits);
    for (uint64_t row = 0; row < piece->reduction.view.rows; row++)
        result_store(piece->results, row, finisher.result_size, bits);
}

static void absorb(struct task *task, const struct piece *piece, uint64_t first_row)
{
    uint64_t rows = piece->reduction.view.rows;
    if (piece->wides) {
        pthread_mutex_lock(&task->wides_lock);
        for (uint64_t row = 0; row < rows; row++)
            wide_merge(&task->wides[row], &piece->wides[row]);
        pthread_mutex_unlock(&task->wides_lock);
    } else if (piece->partials) {
        note_overflow(task, totals_merge(&task->totals, first_row, piece->partials, rows));
    } else if (piece->overflow_row != NO_OVERFLOW) {
        note_overflow(task, first_row + piece->overflow_row);
    }
}

bool task_run_piece(struct task *task, uint64_t index, const struct runner *runner)
{
    uint64_t first_row;
    struct piece piece = {.reduction = task->reduction, .overflow_row = NO_OVERFLOW};
    piece.reduction.view = tiling_piece(&task->tiling, &task->view, index, &first_row);
    if (task->exact)
        piece.wides = runner->scratch->wides;
    else if (task->tiling.slices > 1)
        piece.partials = runner->scratch->partials;
    else
        piece.results = task->results + first_row * dtype_size(task->reduction.result);

    if (task->view.columns == 0) {
        write_results_of_nothing(&piece);
        return true;
    }
    if (!runner->backend->run(runner->backend, runner->lane, &piece))
        return false;
    if (index == 0 && !task->exact)
        task->kernel = piece.kernel;
    absorb(task, &piece, first_row);
    return true;
}

static void finish_exact_pass(struct task *task)
{
    const struct finisher *finisher = &task->totals.finisher;
    for (uint64_t row = 0; row < task->view.rows; row++)
        result_store(task->results, task->first_row + row, finisher->result_size,
                     wide_finish(&task->wides[row], finisher));
}

/* The rows of the run that starts with the open row `first`. */
static uint64_t open_run_length(const struct task *task, uint64_t first)
{
    const struct view *whole = &task->reduction.view;
    uint64_t gap = whole->row_stride < whole->column_stride ? LONGEST_GAP : 0;
    uint64_t limit = u64_min(whole->rows - first, PIECE_MAX_WIDES);
    uint64_t length = 1;
    for (uint64_t next = 1; next < limit && next <= length + gap; next++) {
        if (task->totals.open[first + next])
            length = next + 1;
    }
    return length;
}

static bool start_exact_pass(struct task *task, uint64_t from_row)
{
    const struct view *whole = &task->reduction.view;
    const bool *open = memchr(task->totals.open + from_row, true, whole->rows - from_row);
    if (!open)
        return false;
    task->exact = true;
    task->first_row = (uint64_t)(open - task->totals.open);
    task->view = view_window(whole, task->first_row, open_run_length(task, task->first_row), 0, whole->columns);
    task->tiling = tiling_in_one_stripe(&task->view, u64_max(task->budget / EXACT_SLOWDOWN, LEAST_BUDGET));
    memset(task->wides, 0, task->view.rows * sizeof *task->wides);
    return true;
}

bool task_next_pass(struct task *task)
{
    if (!task->exact)
        return task->tiling.slices > 1 && start_exact_pass(task, 0);
    finish_exact_pass(task);
    return start_exact_pass(task, task->first_row + task->view.rows);
}
