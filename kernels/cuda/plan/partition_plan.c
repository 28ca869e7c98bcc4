#include "kernels/cuda/plan/partition_plan.h"

enum {
    LEAST_PARTITIONED_ELEMENTS = 1 << 19,
    ROUND_ELEMENTS = 1 << 26,
};

/* A tile costs the same however few elements it has. */
static bool would_fill_tiles(const struct scatter *scatter)
{
    return scatter->is_sparse ? 2 * scatter->major.window.count >= scatter->major.length
                              : scatter->columns >= PARTITION_THREADS * (PARTITION_THREAD_BYTES / sizeof(float));
}

/* On an H100, a partition takes half as long as an atomic addition in the table for each element. */
static bool should_partition(const struct scatter *scatter, const struct scatter_plan *plan)
{
    const struct vector *elements = &scatter->elements;
    uint64_t rows = scatter->is_sparse ? 1 : scatter->rows;
    bool can_sort = scatter->lies_across ? rows * elements->size < SCATTER_LEAST_SORTED_BYTES
                                         : !scatter->finisher.is_weighted && elements->size >= sizeof(float)
            && axis_step(elements->axes.each[0]) <= INT32_MAX / (PARTITION_THREADS * sizeof(double));
    return plan->is_tuned && plan->keys > 0 && plan->shared_keys == 0 && can_sort
        && (plan->walk == WALK_INDICES || (plan->walk == WALK_COLUMNS && scatter->has_labels))
        && would_fill_tiles(scatter) && scatter_length(scatter) >= 2 * (uint64_t)plan->keys
        && rows * scatter_length(scatter) >= LEAST_PARTITIONED_ELEMENTS;
}

static void plan_tiles(const struct scatter *scatter, struct partition_plan *partition)
{
    uint32_t size = scatter->lies_across ? sizeof(uint32_t) : scatter->elements.size;
    partition->row_tiles = scatter->is_sparse || scatter->lies_across ? 1 : (uint32_t)scatter->rows;
    partition->tile_room = PARTITION_THREADS * PARTITION_THREAD_BYTES / size;
    partition->tiles = partition->row_tiles * divide_rounding_up(scatter_length(scatter), partition->tile_room);
    uint64_t rounds = divide_rounding_up(partition->tiles, ROUND_ELEMENTS / partition->tile_room);
    partition->round_tiles = (uint32_t)divide_rounding_up(partition->tiles, rounds);
    partition->element_bytes = scatter->is_all_ones ? 0 : size;
    partition->shared_bytes = (uint32_t)(partition->tile_room * (partition->element_bytes + sizeof(uint16_t))
                                         + PARTITION_CURSORS * sizeof(uint32_t));
    uint64_t room = (uint64_t)partition->round_tiles * partition->tile_room;
    partition->keys_offset = room * partition->element_bytes;
    partition->sizes_offset = partition->keys_offset + room * sizeof(uint16_t);
    partition->starts_offset = partition->sizes_offset + rounds * partition->buckets * sizeof(uint32_t);
    partition->sorted_bytes =
        partition->starts_offset + (uint64_t)partition->round_tiles * (partition->buckets + 1) * sizeof(uint16_t);
}

struct partition_plan partition_plan_for(const struct plan_rules *rules, const struct scatter *scatter,
                                         const struct scatter_plan *plan)
{
    if (!should_partition(scatter, plan))
        return (struct partition_plan){0};
    struct scatter_plan sums = {.is_tuned = true,
                                .is_narrow = plan->is_narrow,
                                .walk = scatter->lies_across ? WALK_BUCKET_COLUMNS : WALK_BUCKETS,
                                .threads = SCATTER_MAX_THREADS,
                                .tile_rows = plan->key_step,
                                .row_tiles = 1};
    uint64_t keys = scatter->rows * scatter->groups / sums.tile_rows;
    uint64_t most_keys = (rules->most_shared_bytes / sums.tile_rows - sizeof(struct row_sample))
        / scatter_plan_planes(scatter, false, &sums);
    uint64_t buckets = round_up(divide_rounding_up(keys, most_keys), rules->processors);
    if (buckets >= PARTITION_CURSORS)
        return (struct partition_plan){0};
    struct partition_plan partition = {(uint32_t)buckets, (UINT64_C(1) << PARTITION_SHIFT) / buckets + 1};
    plan_tiles(scatter, &partition);
    sums.blocks = 2 * partition.buckets;
    sums.key_step = partition.buckets * sums.tile_rows;
    sums.keys = (uint32_t)divide_rounding_up(keys, buckets);
    /* A team takes nearly every run in one batch, unless it would be wider than a warp. */
    double run = (double)partition.tile_room / partition.buckets;
    uint64_t lanes =
        (uint64_t)ceil((run + 2.5 * sqrt(run)) / (sums.is_narrow ? SCATTER_MAX_BATCH : SCATTER_MAX_BATCH / 2));
    sums.lanes = (uint32_t)u64_clamp(PLAN_WARP_THREADS / sums.tile_rows, 1, lanes);
    sums.teams = sums.threads / (sums.lanes * sums.tile_rows);
    scatter_plan_shared(scatter, rules->most_shared_bytes, (uint64_t)(run * partition.round_tiles), &sums);
    partition.sums = sums;
    return partition;
}

const char *scatter_plan_name(const struct scatter_plan *plan, const struct partition_plan *partition)
{
    if (partition->buckets > 0)
        return "scatter-partitioned";
    return plan->walk == WALK_SORTED ? "scatter-sorted" : plan->shared_keys > 0 ? "scatter-shared" : "scatter";
}
