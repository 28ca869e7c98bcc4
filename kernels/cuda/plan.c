#include "kernels/cuda/plan.h"

#include "kernels/arithmetic.h"

enum {
    LINE_BYTES = 128,
    /* A gap this short is fetched from memory anyway. */
    LONGEST_COPIED_GAP = 64,
    /* A small matrix gets smaller tiles and parts, down to these, until each processor has a few blocks. */
    BLOCKS_TO_FILL_A_PROCESSOR = 4,
    LEAST_TILE_BYTES = 4 << 10,
    LEAST_SPAN_PART_BYTES = 64 << 10,
    LEAST_BAND_PART_TILES = 2,
    /* Shorter lines have as many elements before and after their aligned vectors as in them. */
    LEAST_VECTOR_LINE_BYTES = 48,
    /* Where the columns alone fill the card, fewer lines to a part cost more in stored parts than they gain. */
    LEAST_BAND_PART_LINES = 256,
    MOST_BAND_WAVES = 4,
    /* A merging thread loads this many parts at once. */
    MERGE_LANE_PARTS = 8,
};

struct plan_rules plan_rules_for(unsigned processors)
{
    return (struct plan_rules){
        .processors = processors,
        .tile_bytes = 24 << 10,
        .tile_alignment = 128,
        .longest_tiled_row_bytes = 2048,
        .longest_warp_row_bytes = 16 << 10,
        .span_part_bytes = 256 << 10,
        .most_tiled_lines = 16,
        .band_tile_bytes = 16 << 10,
        .band_blocks_per_processor = 4,
        .longest_interval = 1 << 20,
    };
}

const char *strategy_name(enum strategy strategy)
{
    static const char *const names[STRATEGIES] = {
        "warp-per-row", "block-per-row", "blocks-per-row", "thread-per-column", "block-per-column",
    };
    return names[strategy];
}

static uint32_t log2_rounding_up(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll(value - 1);
}

/* `most`, or less for a matrix that is too small to fill the card with such shares. */
static uint64_t block_share(const struct plan_rules *rules, const struct plan *plan, uint64_t size, uint64_t least,
                            uint64_t most)
{
    uint64_t blocks = (uint64_t)BLOCKS_TO_FILL_A_PROCESSOR * rules->processors;
    return u64_min(u64_max(plan->results * plan->length * size / blocks, least), most);
}

static uint64_t most_parts(const struct plan *plan, uint64_t size)
{
    return u64_max(PLAN_MAX_PART_BYTES / PLAN_STATE_BYTES(size) / plan->results, 1);
}

/* A tile of `width` elements, with its lines still to be set. */
static struct tile tile_of_width(const struct plan_rules *rules, const struct layout *layout, uint64_t size,
                                 uint64_t width)
{
    uint64_t line = width * size;
    uint64_t pitch = layout->pitch * size;
    struct tile tile = {.width = (uint32_t)width, .shared_pitch = (uint32_t)pitch, .alignment = LINE_BYTES};
    tile.flat = width == layout->width && pitch >= line && pitch <= line + LONGEST_COPIED_GAP;
    if (tile.flat)
        return tile;

    tile.alignment = line >= (uint64_t)4 * LINE_BYTES ? rules->tile_alignment : PLAN_VECTOR_BYTES;
    uint64_t least_pitch = line + (uint64_t)2 * PLAN_VECTOR_BYTES;
    tile.shared_pitch = (uint32_t)(least_pitch + (pitch - least_pitch) % tile.alignment);
    /* A multiple of the alignment, so that a warp's vectors start on it for every line. */
    tile.line_vectors = (uint32_t)(round_up(line + tile.alignment, tile.alignment) / PLAN_VECTOR_BYTES);
    tile.line_vectors_reciprocal = (uint32_t)divide_rounding_up(UINT64_C(1) << 32, tile.line_vectors);
    return tile;
}

static uint64_t tile_lines_within(const struct tile *tile, uint64_t bytes)
{
    return u64_max((bytes - (uint64_t)2 * LINE_BYTES) / tile->shared_pitch, 1);
}

static void tile_set_lines(struct tile *tile, uint64_t lines)
{
    tile->lines = (uint32_t)lines;
    tile->shared_bytes = (uint32_t)round_up(lines * tile->shared_pitch + LINE_BYTES, LINE_BYTES);
}

static void plan_tiled_rows(const struct plan_rules *rules, uint64_t size, struct plan *plan)
{
    plan->tile = tile_of_width(rules, &plan->layout, size, plan->length);
    uint64_t rows = tile_lines_within(&plan->tile, block_share(rules, plan, size, LEAST_TILE_BYTES, rules->tile_bytes));
    plan->lanes_log2 = log2_rounding_up(u64_min(divide_rounding_up(PLAN_BLOCK_THREADS, rows), PLAN_WARP_THREADS));
    uint64_t rows_at_once = PLAN_BLOCK_THREADS >> plan->lanes_log2;
    tile_set_lines(&plan->tile, rows >= rows_at_once ? rows / rows_at_once * rows_at_once : rows);

    uint64_t line = plan->length * size;
    plan->by_vectors = line >= LEAST_VECTOR_LINE_BYTES || (line | plan->tile.shared_pitch) % PLAN_VECTOR_BYTES == 0;
    plan->strategy = STRATEGY_WARP_PER_ROW;
    plan->traversal = TRAVERSAL_TILE;
    plan->blocks = (uint32_t)divide_rounding_up(plan->results, plan->tile.lines);
    plan->shared_bytes = plan->tile.shared_bytes;
}

static void plan_spans(const struct plan_rules *rules, uint64_t size, struct plan *plan)
{
    uint64_t line = plan->length * size;
    uint64_t part_bytes = block_share(rules, plan, size, LEAST_SPAN_PART_BYTES, rules->span_part_bytes);
    uint64_t parts = u64_clamp((line + part_bytes / 2) / part_bytes, 1, most_parts(plan, size));
    uint64_t block_step = (uint64_t)PLAN_BLOCK_THREADS * PLAN_VECTOR_BYTES / size;
    plan->part_length =
        (uint32_t)u64_min(round_up(divide_rounding_up(plan->length, parts), block_step), PLAN_MAX_PART_LENGTH);
    plan->parts = (uint32_t)divide_rounding_up(plan->length, plan->part_length);

    uint64_t warps = PLAN_BLOCK_THREADS / PLAN_WARP_THREADS;
    uint64_t warp_bytes = block_share(rules, plan, size, warps * LEAST_TILE_BYTES, UINT64_MAX) / warps;
    bool by_warps = plan->parts == 1 && line <= u64_min(warp_bytes, rules->longest_warp_row_bytes);
    plan->lanes_log2 = log2_rounding_up(by_warps ? PLAN_WARP_THREADS : PLAN_BLOCK_THREADS);
    plan->strategy = plan->parts > 1 ? STRATEGY_BLOCKS_PER_ROW : STRATEGY_BLOCK_PER_ROW;
    if (by_warps)
        plan->strategy = STRATEGY_WARP_PER_ROW;
    plan->traversal = TRAVERSAL_SPAN;
    plan->blocks = (uint32_t)divide_rounding_up(plan->results * plan->parts, by_warps ? warps : 1);
}

static void plan_tiled_columns(const struct plan_rules *rules, uint64_t size, struct plan *plan)
{
    uint64_t bytes = block_share(rules, plan, size, LEAST_TILE_BYTES, rules->tile_bytes);
    uint64_t columns = bytes / size / plan->length;
    uint64_t unit = columns >= PLAN_BLOCK_THREADS ? PLAN_BLOCK_THREADS : PLAN_WARP_THREADS;
    uint64_t width = u64_min(u64_max(columns / unit, 1) * unit, plan->results);
    plan->tile = tile_of_width(rules, &plan->layout, size, width);
    tile_set_lines(&plan->tile, plan->length);

    plan->strategy = STRATEGY_THREAD_PER_COLUMN;
    plan->traversal = TRAVERSAL_TILE;
    plan->blocks = (uint32_t)divide_rounding_up(plan->results, width);
    plan->shared_bytes = plan->tile.shared_bytes;
}

/* The fewest parts, up to `most`, whose blocks nearly fill their last wave. */
static uint64_t parts_filling_waves(uint64_t column_tiles, uint64_t wave, uint64_t most)
{
    uint64_t parts = 1;
    for (uint64_t waves = 1; waves <= MOST_BAND_WAVES && parts < most; waves++) {
        parts = u64_clamp(waves * wave / column_tiles, 1, most);
        uint64_t blocks = parts * column_tiles;
        if (8 * blocks >= 7 * round_up(blocks, wave))
            break;
    }
    return parts;
}

static uint64_t band_parts(const struct plan_rules *rules, uint64_t size, const struct plan *plan)
{
    uint64_t wave = (uint64_t)rules->processors * rules->band_blocks_per_processor;
    uint64_t tiles = divide_rounding_up(plan->length, plan->tile.lines);
    uint64_t most = u64_min(tiles / LEAST_BAND_PART_TILES, most_parts(plan, size));
    if (2 * (uint64_t)plan->column_tiles >= wave)
        most = u64_min(most, plan->length / LEAST_BAND_PART_LINES);
    uint64_t least = divide_rounding_up(tiles, PLAN_MAX_PART_LENGTH / plan->tile.lines);
    return u64_max(parts_filling_waves(plan->column_tiles, wave, most), least);
}

static void plan_bands(const struct plan_rules *rules, uint64_t size, struct plan *plan)
{
    uint64_t block_columns = PLAN_BLOCK_THREADS * PLAN_THREAD_COLUMNS(size);
    plan->column_tiles = (uint32_t)divide_rounding_up(plan->results, block_columns);
    uint64_t even_width = round_up(divide_rounding_up(plan->results, plan->column_tiles), LINE_BYTES / size);
    plan->tile = tile_of_width(rules, &plan->layout, size, u64_min(even_width, plan->results));

    uint64_t lines = tile_lines_within(&plan->tile, rules->band_tile_bytes);
    plan->fold = (uint32_t)u64_min(u64_min(block_columns / plan->tile.width, lines), plan->length);
    tile_set_lines(&plan->tile, lines / plan->fold * plan->fold);
    plan->parts = (uint32_t)band_parts(rules, size, plan);

    plan->strategy = plan->parts > 1 || plan->fold > 1 ? STRATEGY_BLOCK_PER_COLUMN : STRATEGY_THREAD_PER_COLUMN;
    plan->traversal = TRAVERSAL_BAND;
    plan->blocks = plan->column_tiles * plan->parts;
    plan->shared_bytes =
        (uint32_t)u64_max((uint64_t)PLAN_BAND_STAGES * plan->tile.shared_bytes, block_columns * PLAN_STATE_BYTES(size));
}

static void plan_merge(struct plan *plan)
{
    uint64_t lanes = u64_min(divide_rounding_up(plan->parts, MERGE_LANE_PARTS), PLAN_BLOCK_THREADS);
    plan->merges = true;
    plan->merge_lanes_log2 = log2_rounding_up(lanes);
    plan->merge_blocks = (uint32_t)divide_rounding_up(plan->results, PLAN_BLOCK_THREADS >> plan->merge_lanes_log2);
}

struct plan plan_for(const struct plan_rules *rules, const struct view *view, bool for_partials)
{
    uint64_t size = dtype_size(view->dtype);
    struct plan plan = {.layout = layout_of(view), .results = view->rows, .length = view->columns, .parts = 1};
    if (plan.layout.direction == DIRECTION_ALONG) {
        if (!for_partials && plan.length * size <= rules->longest_tiled_row_bytes)
            plan_tiled_rows(rules, size, &plan);
        else
            plan_spans(rules, size, &plan);
    } else if (!for_partials && plan.length <= rules->most_tiled_lines) {
        plan_tiled_columns(rules, size, &plan);
    } else {
        plan_bands(rules, size, &plan);
    }
    if (for_partials || plan.parts > 1)
        plan_merge(&plan);
    return plan;
}
