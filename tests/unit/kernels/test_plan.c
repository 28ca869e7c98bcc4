#include "kernels/cuda/plan/partition_plan.h"
#include "kernels/cuda/plan/plan.h"
#include "kernels/piece.h"
#include "kernels/scatter/fixed.h"
#include "proto/types/spec.h"
#include "tests/support/kernels/random.h"
#include "tests/support/kernels/thresholds.h"
#include "tests/support/suite.h"

enum card { H100, T4, A100, RTX_4090, RTX_5090, CARDS };

/* As NVIDIA gives them: shared memory in KiB for a block, for a processor, and what the driver adds to each block. */
static const struct {
    unsigned processors, block_kib, processor_kib, reserved_kib;
} cards[CARDS] = {
    [H100] = {132, 227, 228, 1},    [T4] = {40, 64, 64, 0},         [A100] = {108, 163, 164, 1},
    [RTX_4090] = {128, 99, 100, 1}, [RTX_5090] = {170, 99, 100, 1},
};

static struct plan_rules rules_of(enum card card)
{
    return plan_rules_for(cards[card].processors, cards[card].block_kib << 10);
}

static const char *strategy_for(uint64_t rows, uint64_t columns, bool per_column)
{
    struct plan_rules rules = rules_of(H100);
    struct view view = view_packed(NULL, DTYPE_F32, rows, columns);
    if (per_column)
        view = view_transposed(&view);
    return strategy_name(plan_for_view(&rules, &view, false).strategy);
}

START_TEST(shape_decides_the_strategy)
{
    ck_assert_str_eq(strategy_for(1 << 26, 3, false), "warp-per-row");
    ck_assert_str_eq(strategy_for(1 << 17, 2001, false), "warp-per-row");
    ck_assert_str_eq(strategy_for(16384, 16384, false), "block-per-row");
    ck_assert_str_eq(strategy_for(3, 1 << 26, false), "blocks-per-row");
    ck_assert_str_eq(strategy_for(3, 1 << 26, true), "thread-per-column");
    ck_assert_str_eq(strategy_for(100, 1 << 21, true), "thread-per-column");
    ck_assert_str_eq(strategy_for(16384, 16384, true), "block-per-column");
    ck_assert_str_eq(strategy_for(1 << 26, 3, true), "block-per-column");
}
END_TEST

static void check_tile(const struct plan *plan, uint64_t size)
{
    const struct shared_tile *tile = &plan->tile;
    uint64_t line = tile->width * size;
    uint64_t last_byte = tile->alignment - 1 + (uint64_t)(tile->lines - 1) * tile->shared_pitch + line - 1;
    ck_assert_uint_lt(last_byte | (PLAN_VECTOR_BYTES - 1), tile->shared_bytes);
    ck_assert_uint_eq(tile->shared_bytes % tile->alignment, 0);
    ck_assert_uint_eq(tile->shared_pitch % tile->alignment, plan->layout.pitch * size % tile->alignment);
    if (tile->flat) {
        ck_assert_uint_eq(tile->shared_pitch, plan->layout.pitch * size);
        return;
    }
    /* The vectors of two lines never meet, and one step of a line's lanes passes those that lie before it. */
    ck_assert_uint_ge(tile->shared_pitch, line + (uint64_t)2 * (PLAN_VECTOR_BYTES - 1));
    ck_assert_uint_ge(PLAN_VECTOR_BYTES << tile->line_lanes_log2, tile->alignment);
    ck_assert_uint_le(1U << tile->line_lanes_log2, PLAN_BLOCK_THREADS);
}

/* `count` shares of `share` reach the end of `total`, and none is left with nothing. */
static void check_cover(uint64_t count, uint64_t share, uint64_t total)
{
    ck_assert_uint_ge(count * share, total);
    ck_assert_uint_lt((count - 1) * share, total);
}

static void check_tiles(const struct plan *plan, uint64_t size)
{
    bool along = plan->layout.direction == DIRECTION_ALONG;
    check_tile(plan, size);
    check_cover(plan->blocks, along ? plan->tile.lines : plan->tile.width, plan->results);
    ck_assert_uint_eq(along ? plan->tile.width : plan->tile.lines, plan->length);
    ck_assert_uint_le(1U << plan->lanes_log2, PLAN_WARP_THREADS);
    ck_assert(!plan->merges);
}

static void check_spans(const struct plan *plan, uint64_t size)
{
    uint64_t step = (PLAN_SPAN_LOADS * PLAN_VECTOR_BYTES << plan->lanes_log2) / size;
    uint64_t steps = (plan->length + step * plan->parts - 1) / (step * plan->parts);
    check_cover(plan->blocks, PLAN_BLOCK_THREADS >> plan->lanes_log2, plan->results * plan->parts);
    ck_assert_uint_le(steps * step + (uint64_t)2 * PLAN_VECTOR_BYTES, PLAN_MAX_PART_LENGTH);
    ck_assert_uint_ge(1U << plan->lanes_log2, plan->parts > 1 ? PLAN_BLOCK_THREADS : PLAN_WARP_THREADS);
}

static void check_bands(const struct plan *plan, uint64_t size)
{
    uint64_t slots = PLAN_BLOCK_THREADS * PLAN_THREAD_COLUMNS(size);
    uint64_t step = (uint64_t)plan->parts * plan->tile.lines;
    check_tile(plan, size);
    check_cover(plan->tiles, plan->tile.width, plan->results);
    ck_assert_uint_eq(plan->blocks, (uint64_t)plan->tiles * plan->parts);
    ck_assert_uint_le((uint64_t)plan->fold * plan->tile.width, slots);
    ck_assert_uint_le((plan->length + step - 1) / step * plan->tile.lines, PLAN_MAX_PART_LENGTH);
    ck_assert_uint_lt(step - plan->tile.lines, plan->length);
    ck_assert_uint_ge(plan->shared_bytes, (uint64_t)2 * plan->tile.shared_bytes);
    ck_assert_uint_ge(plan->shared_bytes, slots * PLAN_SUM_BYTES(size));
}

static void check_plan(const struct plan_rules *rules, const struct view *view, bool for_partials)
{
    uint64_t size = dtype_size(view->dtype);
    struct plan plan = plan_for_view(rules, view, for_partials);
    ck_assert_uint_le(plan.blocks, INT32_MAX);
    ck_assert_uint_le(plan.shared_bytes, PLAN_MAX_SHARED_BYTES);
    ck_assert(plan.merges == (for_partials || plan.parts > 1));
    if (plan.merges) {
        ck_assert_uint_le(plan.parts * plan.results * PLAN_SUM_BYTES(size), PLAN_MAX_PART_BYTES);
        check_cover(plan.merge_blocks, PLAN_BLOCK_THREADS >> plan.merge_lanes_log2, plan.results);
    }
    if (plan.traversal == TRAVERSAL_TILE)
        check_tiles(&plan, size);
    else if (plan.traversal == TRAVERSAL_SPAN)
        check_spans(&plan, size);
    else
        check_bands(&plan, size);
}

struct survey {
    struct plan_rules rules;
    unsigned strategies;
};

static void check_shape(const struct view *view, void *context)
{
    struct survey *survey = context;
    survey->strategies |= 1U << plan_for_view(&survey->rules, view, false).strategy;
    check_plan(&survey->rules, view, false);
    if (view->rows <= PIECE_MAX_PARTIALS)
        check_plan(&survey->rules, view, true);
}

START_TEST(plans_on_each_side_of_every_threshold_fit_their_kernels)
{
    struct survey survey = {rules_of(_i / DTYPE_COUNT), 0};
    visit_thresholds(&survey.rules, _i % DTYPE_COUNT, PIECE_MAX_COLUMNS, check_shape, &survey);
    ck_assert_uint_eq(survey.strategies, TUNED_STRATEGIES);
}
END_TEST

static void check_occupancy(enum card card, const struct reduction *reduction)
{
    struct plan_rules rules = rules_of(card);
    struct plan plan = plan_for(&rules, reduction, PLAN_FOR_RESULTS);
    uint64_t block_bytes = u64_max(plan.shared_bytes + (cards[card].reserved_kib << 10), 1);
    uint64_t resident = (cards[card].processor_kib << 10) / block_bytes;
    /* The moments of a band's f16 columns take 32 KiB, whatever its tiles. */
    ck_assert_uint_ge(resident, reduction->op == OP_SUM ? 4 : 2);
    ck_assert_uint_ge(plan.blocks, cards[card].processors / 2);
    if (plan.traversal == TRAVERSAL_BAND && plan.parts > 1)
        ck_assert_uint_le(plan.blocks, resident * cards[card].processors);
}

START_TEST(large_matrices_keep_every_processor_busy_and_bands_take_one_wave)
{
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        for (uint64_t columns = 1; columns < 1 << 28; columns += columns / 2 + 1) {
            struct view view = view_packed(NULL, dtype, (1 << 28) / columns, columns);
            for (int turn = 0; turn < 2; turn++, view = view_transposed(&view)) {
                check_occupancy(_i, &(struct reduction){view, OP_SUM, dtype_facts(dtype)->sum});
                if (dtype_is_float(dtype))
                    check_occupancy(_i, &(struct reduction){view, OP_VAR, DTYPE_F32});
            }
        }
    }
}
END_TEST

/* From 1 to 2^bits, with each magnitude as likely. */
static uint64_t random_side(struct random *random, int bits)
{
    return 1 + random_below(random, UINT64_C(1) << random_between(random, 0, bits));
}

START_TEST(plans_for_any_window_on_any_card_fit_their_kernels)
{
    struct random random = {1};
    for (int trial = 0; trial < 20000; trial++) {
        unsigned shared_bytes = (unsigned)random_between(&random, 64, 227) << 10;
        struct survey survey = {plan_rules_for((unsigned)random_side(&random, 8), shared_bytes), 0};
        uint64_t length = random_side(&random, 30);
        uint64_t results = random_side(&random, (int)u64_min((uint64_t)__builtin_clzll(length) - 30, 30));
        uint64_t gap = random_side(&random, 34) - 1;
        struct view view = {NULL, (enum dtype)random_below(&random, DTYPE_COUNT), results, length, length + gap, 1};
        if (trial % 2 != 0) {
            view.row_stride = 1;
            view.column_stride = results + gap;
        }
        check_shape(&view, &survey);
    }
}
END_TEST

static struct plan plan_for_array(enum card card, uint64_t first, uint64_t second, uint64_t third, unsigned axes)
{
    struct plan_rules rules = rules_of(card);
    struct spec spec = {.array = {.dtype = DTYPE_F32, .dims = 3, .shape = {first, second, third}}, .axes = axes};
    struct reduction reduction;
    struct ending ending;
    struct error error;
    array_set_packed(&spec.array);
    ck_assert(spec_check(&spec, &reduction, &ending, &error));
    return plan_for(&rules, &reduction, PLAN_FOR_RESULTS);
}

START_TEST(middle_and_outer_axes_get_tuned_traversals)
{
    ck_assert(plan_for_array(_i, 1 << 22, 21, 3, 2).is_stacked);
    ck_assert_int_eq(plan_for_array(_i, 4096, 512, 128, 2).traversal, TRAVERSAL_BAND);
    ck_assert_int_eq(plan_for_array(_i, 1337, 64, 3136, 5).traversal, TRAVERSAL_SPAN);
    ck_assert_uint_eq(plan_for_array(_i, 21399, 256, 49, 5).fan, 49);
}
END_TEST

START_TEST(plans_for_any_axes_fit_the_card_and_the_workspace)
{
    struct random random = {2};
    for (int trial = 0; trial < 20000; trial++) {
        uint64_t first = random_side(&random, 20), second = random_side(&random, 8);
        struct plan plan = trial % 4 < 2
            ? plan_for_array(_i, first, second, random_side(&random, 10), trial % 2 ? 2 : 5)
            : plan_for_array(_i, random_side(&random, 10), first, second, trial % 2 ? 2 : 5);
        ck_assert(plan.blocks > 0 && plan.blocks <= INT32_MAX && plan.shared_bytes <= PLAN_MAX_SHARED_BYTES
                  && plan_part_bytes(&plan) <= PLAN_MAX_PART_BYTES);
    }
}
END_TEST

static struct array vector_of(enum dtype dtype, uint64_t length)
{
    static _Alignas(16) const unsigned char unread[16];
    return (struct array){unread, dtype, 1, {length}, {1}};
}

/* It is CSR if it has entries. Axis 0 is reduced if `per_column`. */
static struct scatter scatter_of(enum dtype dtype, enum op op, uint64_t rows, uint64_t columns, bool per_column,
                                 uint64_t groups, uint64_t entries)
{
    struct spec spec = {{vector_of(dtype, 1).data, dtype, 2, {rows, columns}}, per_column ? 1 : 2, op};
    array_set_packed(&spec.array);
    spec.has_groups = groups > 0;
    spec.groups = (struct groups){vector_of(DTYPE_I32, per_column ? rows : columns), groups};
    spec.is_sparse = entries > 0;
    spec.sparse = (struct sparse){0,
                                  {rows, columns},
                                  {0, 0},
                                  vector_of(dtype, entries),
                                  vector_of(DTYPE_I32, entries),
                                  vector_of(DTYPE_I32, rows + 1)};
    struct reduction reduction;
    struct ending ending;
    struct error error;
    ck_assert(spec_check(&spec, &reduction, &ending, &error));
    return scatter_for(&reduction, false);
}

static struct scatter_plan scatter_plan_on(enum card card, uint64_t rows, uint64_t columns, uint64_t groups)
{
    struct plan_rules rules = rules_of(card);
    struct scatter scatter = scatter_of(DTYPE_F32, OP_SUM, rows, columns, true, groups, 0);
    return scatter_plan_for(&rules, &scatter);
}

START_TEST(groups_go_to_shared_memory_if_the_card_has_room)
{
    ck_assert_uint_eq(scatter_plan_on(_i, 1 << 28, 1, 1000).shared_keys, 1000);
    ck_assert_uint_eq(scatter_plan_on(_i, 1 << 28, 1, 1000000).shared_keys, 0);
    ck_assert_uint_eq(scatter_plan_on(_i, 1 << 28, 1, 20000).shared_keys == 20000, cards[_i].block_kib > 160);
    ck_assert_int_eq(scatter_plan_on(_i, 1 << 21, 128, 1000).walk, WALK_SORTED);
    ck_assert_uint_ge(scatter_plan_on(_i, 1 << 21, 128, 1000).blocks, cards[_i].processors);
}
END_TEST

START_TEST(scatters_fit_the_card_and_cover_their_elements)
{
    static const enum op ops[] = {OP_SUM, OP_MEAN, OP_VAR};
    struct random random = {(uint64_t)_i};
    struct plan_rules rules = rules_of(_i);
    for (int trial = 0; trial < 20000; trial++) {
        uint64_t rows = random_side(&random, 22), columns = random_side(&random, 12);
        uint64_t entries = trial % 4 < 2 ? 0 : u64_min(random_side(&random, 30), rows * columns);
        struct scatter scatter = scatter_of(trial % 5 < 3 ? DTYPE_F32 : DTYPE_F64, ops[trial % 3], rows, columns,
                                            trial % 2, trial % 8 < 6 ? random_side(&random, 14) : 0, entries);
        struct scatter_plan plan = scatter_plan_for(&rules, &scatter);
        if (!plan.is_tuned) {
            ck_assert_uint_ge(scatter.rows * scatter.groups, INT32_MAX);
            continue;
        }
        uint64_t block_bytes = plan.shared_bytes + (cards[_i].reserved_kib << 10);
        ck_assert(plan.shared_bytes <= cards[_i].block_kib << 10
                  && block_bytes * (SCATTER_MAX_THREADS / plan.threads) <= cards[_i].processor_kib << 10
                  && plan.tile_rows * plan.lanes * plan.teams <= plan.threads
                  && (plan.walk != WALK_SORTED || plan.lanes == 1)
                  && (uint64_t)plan.teams * plan.slice_length <= FIXED_MOST_COUNT
                  && (entries > 0 || (uint64_t)plan.row_tiles * plan.tile_rows >= scatter.rows)
                  && (uint64_t)plan.blocks / plan.row_tiles * plan.teams * plan.slice_length
                      >= (entries > 0 ? entries : scatter.columns));
    }
}
END_TEST

START_TEST(no_groups_and_small_windows_are_not_partitioned)
{
    struct plan_rules rules = rules_of(_i);
    struct scatter scatters[] = {scatter_of(DTYPE_F32, OP_SUM, 1 << 24, 1, true, 1 << 20, 0),
                                 scatter_of(DTYPE_F32, OP_SUM, 1 << 20, 1 << 20, true, 0, 1 << 24)};
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        for (int i = 0; i < 2; i++) {
            struct scatter_plan plan = scatter_plan_for(&rules, &scatters[i]);
            ck_assert_int_eq(partition_plan_for(&rules, &scatters[i], &plan).buckets == 0, is_cut);
        }
        scatters[0].groups = 0;
        scatters[1].major.window.count = 10;
    }
}
END_TEST

START_TEST(partitions_fit_the_card_and_cover_their_cells_and_elements)
{
    static const enum op ops[] = {OP_SUM, OP_MEAN, OP_VAR};
    struct random random = {(uint64_t)_i};
    struct plan_rules rules = rules_of(_i);
    unsigned partitions = 0;
    for (int trial = 0; trial < 20000; trial++) {
        uint64_t length = random_side(&random, 32), keys = random_side(&random, 25);
        enum dtype dtype = trial % 5 < 3 ? DTYPE_F32 : DTYPE_F64;
        struct scatter scatter = trial % 4 == 0
            ? scatter_of(dtype, ops[trial % 3], length, random_side(&random, 6), true, keys, 0)
            : trial % 4 == 2 ? scatter_of(dtype, ops[trial % 3], random_side(&random, 20), length, false, keys, 0)
                             : scatter_of(dtype, ops[trial % 3], length, keys, true, 0, length);
        struct scatter_plan plan = scatter_plan_for(&rules, &scatter);
        struct partition_plan partition = partition_plan_for(&rules, &scatter, &plan);
        const struct scatter_plan *sums = &partition.sums;
        if (partition.buckets == 0)
            continue;
        partitions++;
        /* Each round adds only its buckets' sizes. */
        ck_assert_uint_lt(partition.sorted_bytes - (partition.starts_offset - partition.sizes_offset), 700 << 20);
        ck_assert_uint_le(partition.tiles * partition.tile_room, 2 * length * partition.row_tiles);
        uint64_t last_cell = (uint64_t)sums->keys * partition.buckets - 1;
        ck_assert_uint_eq(last_cell * partition.reciprocal >> PARTITION_SHIFT, sums->keys - 1);
        ck_assert(partition.buckets < PARTITION_CURSORS && partition.shared_bytes < (cards[_i].block_kib - 1) << 10
                  && sums->tile_rows * partition.row_tiles == (scatter.is_sparse ? 1 : scatter.rows)
                  && partition.tiles / partition.row_tiles * partition.tile_room >= length
                  && sums->shared_bytes <= cards[_i].block_kib << 10 && sums->shared_keys == sums->keys
                  && sums->keys <= UINT16_MAX && (uint64_t)sums->keys * sums->key_step >= scatter.rows * scatter.groups
                  && sums->teams > 0 && sums->tile_rows * sums->lanes * sums->teams <= sums->threads);
    }
    ck_assert_uint_gt(partitions, 100);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("plan");
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, shape_decides_the_strategy);
    tcase_add_loop_test(tests, plans_on_each_side_of_every_threshold_fit_their_kernels, 0, CARDS * DTYPE_COUNT);
    tcase_add_loop_test(tests, large_matrices_keep_every_processor_busy_and_bands_take_one_wave, 0, CARDS);
    tcase_add_test(tests, plans_for_any_window_on_any_card_fit_their_kernels);
    tcase_add_loop_test(tests, middle_and_outer_axes_get_tuned_traversals, 0, CARDS);
    tcase_add_loop_test(tests, plans_for_any_axes_fit_the_card_and_the_workspace, 0, CARDS);
    tcase_add_loop_test(tests, groups_go_to_shared_memory_if_the_card_has_room, 0, CARDS);
    tcase_add_loop_test(tests, scatters_fit_the_card_and_cover_their_elements, 0, CARDS);
    tcase_add_loop_test(tests, no_groups_and_small_windows_are_not_partitioned, 0, CARDS);
    tcase_add_loop_test(tests, partitions_fit_the_card_and_cover_their_cells_and_elements, 0, CARDS);
    Suite *suite = suite_create("plan");
    suite_add_tcase(suite, tests);
    return suite;
}
