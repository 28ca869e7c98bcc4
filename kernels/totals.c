#include "kernels/totals.h"

#include "kernels/arithmetic.h"
#include "kernels/exact/element.h"

/* Rows are locked in groups, so that threads follow each other through a stripe and do not queue for all of it. */
enum { GROUP_ROWS = 128 };

static uint64_t groups_in_stripe(const struct tiling *tiling)
{
    return divide_rounding_up(tiling->stripe_rows, GROUP_ROWS);
}

size_t totals_size(const struct tiling *tiling)
{
    size_t row_bytes = sizeof(struct partial) + sizeof(bool);
    return tiling->stripes * (tiling->stripe_rows * row_bytes + groups_in_stripe(tiling) * sizeof(uint64_t));
}

void totals_init(struct totals *totals, const struct reduction *reduction, const struct tiling *tiling,
                 unsigned char *results, void *memory)
{
    uint64_t groups = tiling->stripes * groups_in_stripe(tiling);
    totals->tiling = *tiling;
    totals->finisher = finisher_for(reduction);
    totals->results = results;
    totals->merged = memory;
    totals->partials = (struct partial *)(totals->merged + groups);
    totals->open = (bool *)(totals->partials + reduction->view.rows);
    memset(totals->merged, 0, groups * sizeof *totals->merged);
    for (int i = 0; i < TOTALS_LOCKS; i++)
        totals->locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Says whether the group has had its last slice. */
static bool merge_group(struct totals *totals, uint64_t group, uint64_t first_row, const struct partial *partials,
                        uint64_t count)
{
    struct partial *into = totals->partials + first_row;
    pthread_mutex_lock(&totals->locks[group % TOTALS_LOCKS]);
    uint64_t earlier = totals->merged[group]++;
    if (earlier == 0) {
        memcpy(into, partials, count * sizeof *partials);
    } else {
        for (uint64_t i = 0; i < count; i++)
            partial_merge(&into[i], &partials[i], totals->finisher.family);
    }
    pthread_mutex_unlock(&totals->locks[group % TOTALS_LOCKS]);
    return earlier + 1 == totals->tiling.slices;
}

static uint64_t finish_group(struct totals *totals, uint64_t first_row, uint64_t count)
{
    uint64_t overflow_row = NO_OVERFLOW;
    for (uint64_t row = first_row; row < first_row + count; row++) {
        uint64_t bits;
        enum verdict verdict = partial_finish(&totals->partials[row], &totals->finisher, &bits);
        result_store(totals->results, row, totals->finisher.result_size, bits);
        totals->open[row] = verdict == VERDICT_OPEN;
        if (verdict == VERDICT_OVERFLOW)
            overflow_row = u64_min(overflow_row, row);
    }
    return overflow_row;
}

uint64_t totals_merge(struct totals *totals, uint64_t first_row, const struct partial *partials, uint64_t count)
{
    uint64_t overflow_row = NO_OVERFLOW;
    uint64_t group = first_row / totals->tiling.stripe_rows * groups_in_stripe(&totals->tiling);
    for (uint64_t done = 0; done < count; done += GROUP_ROWS, group++) {
        uint64_t rows = u64_min(GROUP_ROWS, count - done);
        if (merge_group(totals, group, first_row + done, partials + done, rows))
            overflow_row = u64_min(overflow_row, finish_group(totals, first_row + done, rows));
    }
    return overflow_row;
}
