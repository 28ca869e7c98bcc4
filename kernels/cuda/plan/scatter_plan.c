#include "kernels/cuda/plan/scatter_plan.h"

#include "kernels/scatter/fixed.h"

enum {
    LEAST_TILE_ROWS = 4,
    MOST_TILE_ROWS = 256,
    LEAST_THREAD_ELEMENTS = 32,
    LEAST_SORTED_ELEMENTS = 1 << 16,
    FEW_CELLS = 2048,
    BLOCK_RESERVED_BYTES = 1024, /* of shared memory, which the driver takes */
};

static uint64_t keys_of(const struct scatter *scatter)
{
    return scatter->groups * (scatter->is_sparse ? scatter->rows : 1);
}

static bool is_narrow(const struct scatter *scatter)
{
    return scatter->elements.dtype == DTYPE_F32 && !scatter->finisher.is_weighted && scatter->planes.tally > 0;
}

static bool suits_tuned_kernels(const struct scatter *scatter)
{
    const struct planes *planes = &scatter->planes;
    const struct vector *elements = &scatter->elements;
    /* A thread's two terms cannot hold the products of doubles exactly. */
    bool needs_all_terms = planes->terms == EXPANSION_TERMS && planes->has_products && !is_narrow(scatter);
    uint64_t largest =
        u64_max(u64_max(keys_of(scatter), scatter->rows), scatter->minor.is_read ? scatter->minor.length : 0);
    return planes->key > 0 && !needs_all_terms && scatter->rows > 0 && largest < INT32_MAX && elements->axes.count == 1
        && axis_step(elements->axes.each[0]) <= INT32_MAX / (PLAN_WARP_THREADS * SCATTER_MAX_BATCH)
        && (uintptr_t)elements->data % elements->size == 0 && scatter->labels.is_direct && scatter->weights.is_direct
        && scatter->indices.is_direct && scatter->indptr.is_direct;
}

/* A sort costs about as much as reading 100 bytes for each label. */
static bool should_sort(const struct scatter *scatter)
{
    return scatter->is_across && scatter->has_labels
        && scatter->rows * scatter->elements.size >= SCATTER_LEAST_SORTED_BYTES
        && scatter->columns >= 4 * scatter->groups && scatter->columns <= INT32_MAX
        && scatter->rows * scatter->columns >= LEAST_SORTED_ELEMENTS;
}

static enum scatter_walk walk_for(const struct scatter *scatter)
{
    if (!scatter->is_sparse)
        return should_sort(scatter) ? WALK_SORTED : WALK_COLUMNS;
    if (!scatter->minor.is_read)
        return WALK_SEGMENTS;
    bool is_whole = scatter->minor.window.count == scatter->minor.length;
    return scatter->is_across && !scatter->major.is_read && is_whole ? WALK_INDICES : WALK_ENTRIES;
}

static bool walks_runs(const struct scatter_plan *plan)
{
    return plan->walk == WALK_SORTED || plan->walk == WALK_SEGMENTS;
}

static bool can_write_results(const struct scatter *scatter, const struct scatter_plan *plan)
{
    return walks_runs(plan) && plan->is_narrow && scatter->finisher.result == DTYPE_F32 && scatter->places.count == 0
        && (scatter->groups == 1 || scatter->group_stride == scatter->rows);
}

uint64_t scatter_plan_planes(const struct scatter *scatter, bool is_full, struct scatter_plan *plan)
{
    const struct planes *planes = &scatter->planes;
    bool has_doubles = is_full || !plan->is_narrow, has_tally = planes->tally_counts != TALLY_NONE;
    /* With more terms, the third plane is no radius. */
    uint32_t depth = has_doubles ? SCATTER_FULL_DEPTH - (planes->terms >= SCATTER_FULL_DEPTH) : 0;
    plan->linear_depth = planes->has_linear ? (uint32_t)u64_min(depth, is_full ? depth : 2) : 0;
    plan->product_depth = planes->has_products ? depth : 0;
    plan->tally_depth = has_doubles && has_tally;
    plan->limbs = plan->is_narrow ? FIXED_SUM_LIMBS + planes->has_products * FIXED_SQUARE_LIMBS + has_tally : 0;
    return (plan->linear_depth + plan->product_depth + plan->tally_depth) * sizeof(double)
        + plan->limbs * sizeof(uint32_t);
}

/* Fewer rows to a block may let their cells fit in its `room`. */
static uint64_t tile_rows_across(const struct scatter *scatter, uint64_t room, struct scatter_plan *plan)
{
    uint64_t rows = scatter->rows, most = rows <= MOST_TILE_ROWS ? rows : MOST_TILE_ROWS / 2;
    uint64_t fitting = room / (plan->keys * scatter_plan_planes(scatter, false, plan) + sizeof(struct row_sample));
    bool pays = !walks_runs(plan) && fitting < most && fitting >= LEAST_TILE_ROWS
        && scatter->columns >= (uint64_t)LEAST_THREAD_ELEMENTS * plan->keys;
    return pays ? divide_rounding_up(rows, divide_rounding_up(rows, fitting)) : most;
}

static void plan_teams(const struct scatter *scatter, uint64_t room, struct scatter_plan *plan)
{
    uint64_t rows = scatter->is_sparse ? 1 : scatter->rows, length = scatter_length(scatter);
    if (scatter->is_across && !scatter->is_sparse) {
        plan->tile_rows = (uint32_t)tile_rows_across(scatter, room, plan);
        plan->lanes = (uint32_t)u64_max(PLAN_WARP_THREADS / plan->tile_rows, 1);
        plan->teams = plan->threads / (plan->tile_rows * plan->lanes);
    } else {
        plan->lanes = PLAN_WARP_THREADS;
        while (!scatter->is_sparse && plan->lanes > 1 && (uint64_t)plan->lanes * SCATTER_MAX_BATCH >= 2 * length)
            plan->lanes /= 2;
        uint64_t all = plan->threads / plan->lanes;
        uint64_t teams = u64_clamp(length / ((uint64_t)plan->lanes * LEAST_THREAD_ELEMENTS), 1, all);
        plan->tile_rows = (uint32_t)u64_min(all / teams, rows);
        plan->teams = (uint32_t)(all / plan->tile_rows);
    }
    plan->row_tiles = (uint32_t)u64_min(divide_rounding_up(rows, plan->tile_rows), UINT32_MAX);
}

/* It pays if a block has many elements for each cell. Copies keep threads from waiting for each other. */
void scatter_plan_shared(const struct scatter *scatter, uint64_t room, uint64_t block_length, struct scatter_plan *plan)
{
    uint64_t keys = plan->keys, cell_bytes = scatter_plan_planes(scatter, true, plan);
    uint64_t sample_bytes = plan->is_narrow ? plan->tile_rows * sizeof(struct row_sample) : 0;
    room -= sample_bytes;
    bool is_full = keys * plan->tile_rows * cell_bytes <= room;
    if (!is_full)
        cell_bytes = scatter_plan_planes(scatter, false, plan);
    uint64_t key_bytes = plan->tile_rows * cell_bytes, fitting = u64_min(room / key_bytes, keys);
    bool has_most = keys - fitting <= keys / (plan->is_narrow ? 8 : 2);
    bool pays = WALKS_BUCKETS(plan->walk) || (!walks_runs(plan) && keys > 0 && has_most && block_length >= 4 * keys);
    plan->shared_keys = pays ? (uint32_t)fitting : 0;
    uint64_t copies = pays ? u64_min(room / (fitting * key_bytes), block_length / (4 * keys)) : 1;
    uint64_t most_copies = plan->is_narrow ? PLAN_WARP_THREADS : UINT64_MAX;
    plan->copies = 1;
    while (2 * (uint64_t)plan->copies <= u64_min(u64_min(copies, most_copies), (uint64_t)plan->lanes * plan->teams))
        plan->copies *= 2;
    plan->lanes_are_apart = is_full && plan->copies >= plan->lanes && !WALKS_BUCKETS(plan->walk);
    plan->shared_pitch = plan->shared_keys * plan->tile_rows * plan->copies;
    plan->samples_offset = (uint32_t)(plan->shared_pitch * cell_bytes);
    plan->limbs_offset = plan->samples_offset - plan->shared_pitch * plan->limbs * (uint32_t)sizeof(uint32_t);
    plan->shared_bytes = pays ? plan->samples_offset + (uint32_t)sample_bytes : 0;
}

/* Returns the blocks, which may be too many. */
static uint64_t plan_slices(const struct scatter *scatter, uint64_t wanted_blocks, struct scatter_plan *plan)
{
    uint64_t length = scatter_length(scatter), unit = (uint64_t)plan->lanes * SCATTER_MAX_BATCH;
    uint64_t slices = u64_max(wanted_blocks / plan->row_tiles, 1) * plan->teams;
    uint64_t least =
        u64_min((uint64_t)plan->lanes * LEAST_THREAD_ELEMENTS, divide_rounding_up(length + 1, plan->teams));
    uint64_t most = FIXED_MOST_COUNT / plan->teams - unit;
    plan->slice_length = (uint32_t)round_up(u64_clamp(divide_rounding_up(length, slices), least, most), unit);
    uint64_t blocks = plan->row_tiles * divide_rounding_up(length, (uint64_t)plan->slice_length * plan->teams);
    plan->blocks = (uint32_t)blocks;
    return blocks;
}

static uint64_t plan_blocks(const struct plan_rules *rules, const struct scatter *scatter, uint32_t threads,
                            struct scatter_plan *plan)
{
    uint64_t residents = SCATTER_MAX_THREADS / threads, wave = rules->processors * residents;
    uint64_t room = rules->most_shared_bytes / residents - (residents > 1 ? BLOCK_RESERVED_BYTES : 0);
    plan->threads = threads;
    plan_teams(scatter, room, plan);
    /* More waves of blocks even out, but each block has its own cells to clear and to empty, and runs that it cuts. */
    uint64_t shared_waves = plan->keys * (uint64_t)plan->tile_rows <= FEW_CELLS ? 2 : 1;
    uint64_t waves = plan->walk == WALK_SEGMENTS ? 1 : scatter->is_sparse ? 8 : 4;
    uint64_t blocks = plan_slices(scatter, wave * shared_waves, plan);
    scatter_plan_shared(scatter, room, u64_min((uint64_t)plan->slice_length * plan->teams, scatter_length(scatter)),
                        plan);
    return plan->shared_keys > 0 ? blocks : plan_slices(scatter, wave * waves, plan);
}

/* More cells, or as many with more planes. */
static bool shares_more(const struct scatter_plan *plan, const struct scatter_plan *other)
{
    uint32_t cells = plan->shared_keys * plan->tile_rows, other_cells = other->shared_keys * other->tile_rows;
    return cells > other_cells
        || (cells > 0 && cells == other_cells
            && plan->linear_depth + plan->product_depth > other->linear_depth + other->product_depth);
}

struct scatter_plan scatter_plan_for(const struct plan_rules *rules, const struct scatter *scatter)
{
    struct scatter_plan plan = {.is_narrow = is_narrow(scatter)};
    if (!suits_tuned_kernels(scatter))
        return plan;
    plan.key_step = scatter->is_across && !scatter->is_sparse ? (uint32_t)scatter->rows : 1;
    plan.keys = (uint32_t)keys_of(scatter);
    plan.walk = walk_for(scatter);
    plan.writes_results = can_write_results(scatter, &plan);
    struct scatter_plan large = plan;
    uint64_t blocks = plan_blocks(rules, scatter, SCATTER_MAX_THREADS / 2, &plan);
    uint64_t large_blocks = plan_blocks(rules, scatter, SCATTER_MAX_THREADS, &large);
    if (shares_more(&large, &plan))
        plan = large, blocks = large_blocks;
    plan.is_tuned = true;
    return blocks <= INT32_MAX ? plan : (struct scatter_plan){0};
}
