#include "kernels/job/teams.h"

#include "kernels/cpu/simd/simd.h"
#include "kernels/job/table_writer.h"

enum {
    /* In elements or cells. Members take chunks as they come, and a piece ends with the one that uses up its work. */
    CHUNK_WORK = 32 << 10,
    PIECE_WORK = 512 << 10,
    EXACT_SLOWDOWN = 8,
    LEAST_MEMBER_WORK = 32 << 10,
    /* The first planes, which are all that most additions touch, then fit in a core's own cache or near it. */
    STRIPE_TABLE_BYTES = 3 << 20,
    MOST_STRIPE_ROWS = 4096,
    /* Across lines, a stripe reads this much of each if its table allows, and at least a cache line. */
    WIDE_LINE_BYTES = 2048,
    LINE_BYTES = 64,
    /* More members join a team only while all their tables fit in this. */
    MOST_TABLES_BYTES = 512 << 20,
    LEAST_TOTALS_BYTES = 1 << 20,
    FEW_CELLS = 256,
    LEAST_COPIED_WORK = 256, /* for each cell */
};

enum phase {
    PHASE_INDPTR,
    PHASE_CLEAR,
    PHASE_ADD,
    PHASE_MERGE,
    PHASE_BITMAPS,
    PHASE_POSITIONS,
    PHASE_WRITE,
    /* Only the first member works from here on. The last three repeat for each batch of open cells. */
    PHASE_MARGIN_TOTALS,
    PHASE_CLEAR_TOTALS,
    PHASE_EXACT,
    PHASE_WRITE_BATCH,
    PHASE_DONE,
};

struct plan {
    uint64_t stripe_rows;
    uint64_t stripes;
    unsigned teams;
    unsigned members;
    unsigned copies; /* of the table, for each member */
    uint64_t pitch;
    uint64_t table_words;
    uint64_t bitmap_words;
    uint64_t batch;
    uint64_t total_words; /* of a batch, and then of the margin */
    uint64_t team_words;
};

struct team {
    _Alignas(max_align_t) struct table table; /* the first member's. The others' planes follow. */
    struct counters counters;
    enum phase phase;
    struct range units; /* of the phase */
    uint64_t unit_work;
    _Atomic uint64_t taken;
    uint64_t uncarried; /* elements of the exact pass */
    uint64_t exact_rows;
    char apart[LINE_BYTES];
};

/* The margin is summed first, as a job of its own. */
struct stage {
    const struct scatter *scatter;
    struct plan plan;
    struct team *teams;
    _Atomic uint64_t stripes_taken;
};

struct teams {
    struct table_writer writer;
    struct scatter margin;
    struct stage stages[2];
    struct stage *stage;
};

static uint64_t stripe_rows_for(const struct scatter *scatter, unsigned threads)
{
    uint64_t fitting = STRIPE_TABLE_BYTES / (sizeof(double) * u64_max(scatter->planes.count * scatter->groups, 1));
    uint64_t size = scatter->elements.size, least = scatter->is_across ? LINE_BYTES / size : 1;
    if (scatter->is_sparse && scatter->major.row_step == 0)
        return scatter->rows;
    /* Lines that are too short to share are better left whole, and so are a few rows. */
    uint64_t share = divide_rounding_up(scatter->rows, scatter->is_across || threads == 1 ? threads : 8 * threads);
    bool is_shared = scatter->is_across ? share * size >= WIDE_LINE_BYTES : scatter->rows >= 4 * (uint64_t)threads;
    uint64_t most = u64_clamp(u64_min(fitting, is_shared ? share : scatter->rows), least, MOST_STRIPE_ROWS);
    uint64_t stripes = round_up(divide_rounding_up(scatter->rows, most), most < scatter->rows ? threads : 1);
    return u64_min(round_up(divide_rounding_up(scatter->rows, stripes), least), scatter->rows);
}

/* Whether neighbouring elements are added a vector at a time, and often have the same cell. */
static bool lanes_would_clash(const struct scatter *scatter, uint64_t rows)
{
    return scatter_adds_numbers(scatter) && !scatter->is_all_ones && (scatter->is_sparse || !scatter->is_across)
        && scatter->groups * (scatter->is_across ? rows : 1) <= FEW_CELLS;
}

static unsigned tables_of(const struct plan *plan)
{
    return plan->members * plan->copies;
}

static struct plan plan_for(const struct scatter *scatter, unsigned threads)
{
    uint64_t work = scatter->is_sparse ? scatter->entries + scatter->rows * scatter->groups
                                       : scatter->rows * (scatter->columns + scatter->groups);
    threads = (unsigned)u64_clamp(work / LEAST_MEMBER_WORK, 1, u64_max(threads, 1));
    struct plan plan = {.stripe_rows = scatter->rows > 0 ? stripe_rows_for(scatter, threads) : 1};
    uint64_t cells = plan.stripe_rows * scatter->groups,
             total_words = total_bytes(scatter->finisher.has_products) / sizeof(int64_t);
    plan.stripes = scatter->groups == 0 ? 1 : u64_max(divide_rounding_up(scatter->rows, plan.stripe_rows), 1);
    plan.pitch = table_pitch(cells);
    plan.table_words = plan.pitch * scatter->planes.count;
    threads = (unsigned)u64_clamp(MOST_TABLES_BYTES / sizeof(double) / (plan.table_words + 1), 1, threads);
    bool has_positions = scatter->finisher.kind == PARTIAL_POSITION;
    /* A member that joins must clear a table and merge it. */
    uint64_t members = has_positions ? 1 : u64_clamp(work / plan.stripes / (2 * cells + 1), 1, threads);
    plan.teams = members > plan.stripes ? 1 : (unsigned)u64_min(plan.stripes, threads);
    plan.members = members > plan.stripes ? (unsigned)members : 1;
    plan.copies =
        lanes_would_clash(scatter, plan.stripe_rows) && work / plan.stripes >= LEAST_COPIED_WORK * (cells + TABLE_UNIT)
        ? MAX_LANES
        : 1;
    plan.bitmap_words = scatter_bitmap_room(scatter, cells);
    if (scatter->planes.tally > 0 && !scatter->is_margin)
        plan.batch = u64_min(u64_max(plan.table_words, LEAST_TOTALS_BYTES / sizeof(int64_t)) / total_words, cells);
    plan.total_words =
        plan.batch * total_words + (scatter_has_margin_totals(scatter) ? scatter->groups * WIDE_WORDS : 0);
    plan.team_words = tables_of(&plan) * plan.table_words + plan.bitmap_words + plan.total_words;
    return plan;
}

static size_t stage_size(const struct plan *plan)
{
    return plan->teams
        * (sizeof(struct team) + (size_t)2 * LINE_BYTES + round_up(plan->team_words * sizeof(double), LINE_BYTES));
}

/* Long products are so much quicker a vector at a time that it pays to gather several rows into lines. */
static struct scatter with_rows_gathered(struct scatter scatter)
{
    bool has_long_products =
        scatter.planes.has_products && (scatter.finisher.is_weighted || scatter.elements.dtype != DTYPE_F32);
    scatter.is_across |=
        has_long_products && scatter.row_axes.count > 0 && scatter.row_axes.each[0].length >= MAX_LANES;
    return scatter;
}

size_t teams_size(const struct job_order *order, unsigned threads)
{
    struct scatter scatter = with_rows_gathered(order_scatter(order)), margin = scatter_margin(&scatter);
    struct plan plans[] = {plan_for(&margin, threads), plan_for(&scatter, threads)};
    return round_up(sizeof(struct teams), LINE_BYTES) + stage_size(&plans[0]) + stage_size(&plans[1]);
}

static struct range elements_of(const struct scatter *scatter, struct range rows)
{
    if (!scatter->is_sparse)
        return (struct range){0, rows.count > 0 ? scatter->columns : 0};
    struct range majors = scatter->major.row_step > 0 ? rows : (struct range){0, scatter->major.window.count};
    uint64_t first = scatter_first_entry(scatter, majors.first);
    return (struct range){first, u64_max(scatter_first_entry(scatter, majors.first + majors.count), first) - first};
}

/* Sets what the team's phase has to do, which may be nothing. */
static void start_phase(const struct teams *teams, const struct stage *stage, struct team *team)
{
    const struct scatter *scatter = stage->scatter, *whole = &teams->writer.scatter;
    const struct table *table = &team->table;
    uint64_t cells = table->rows.count * scatter->groups, count = 0;
    bool has_positions = scatter->finisher.kind == PARTIAL_POSITION, has_batch = table->batch.count > 0;
    team->units.first = 0;
    team->unit_work = 1;
    team->taken = 0;
    switch (team->phase) {
    case PHASE_INDPTR:
        count = scatter->is_margin && whole->is_sparse ? whole->major.length + 1 : 0;
        break;
    case PHASE_CLEAR:
        count = table_pitch(cells);
        team->unit_work = tables_of(&stage->plan);
        break;
    case PHASE_ADD:
    case PHASE_POSITIONS:
    case PHASE_EXACT:
        if (team->phase == PHASE_ADD         ? scatter->is_margin || cells * scatter->planes.count > 0
                : team->phase == PHASE_EXACT ? has_batch
                                             : has_positions)
            team->units = elements_of(scatter, table->rows);
        else
            team->units.count = 0;
        count = team->units.count;
        team->unit_work = (scatter->is_sparse ? 1 : u64_max(table->rows.count, 1))
            * (team->phase == PHASE_EXACT ? EXACT_SLOWDOWN : 1);
        break;
    case PHASE_MERGE:
        count = tables_of(&stage->plan) > 1 ? cells : 0;
        team->unit_work = tables_of(&stage->plan);
        break;
    case PHASE_BITMAPS:
        count = has_positions && scatter->is_sparse ? cells : 0;
        break;
    case PHASE_WRITE:
        count = scatter->is_margin ? 0 : cells;
        team->unit_work = scatter->finisher.has_products || teams->writer.keeps_exact ? EXACT_SLOWDOWN : 1;
        break;
    case PHASE_MARGIN_TOTALS:
        count = team->counters.open > 0 && team->exact_rows == 0 && scatter_has_margin_totals(scatter)
            ? scatter->groups + scatter->columns
            : 0;
        team->unit_work = EXACT_SLOWDOWN;
        break;
    case PHASE_CLEAR_TOTALS:
        count = table->batch.count;
        team->unit_work = WIDE_WORDS;
        break;
    case PHASE_WRITE_BATCH:
        count = has_batch ? cells : 0;
        team->unit_work = 1 + (uint64_t)EXACT_SLOWDOWN * WIDE_WORDS * table->batch.count / (cells + 1);
        break;
    case PHASE_DONE:
        break;
    }
    team->units.count = count;
}

static void start_stripe(struct stage *stage, struct team *team)
{
    uint64_t stripe = stage->stripes_taken++, first = stripe * stage->plan.stripe_rows;
    team->exact_rows += team->counters.open;
    team->counters.open = team->counters.bitmap_words = 0;
    team->phase = stripe < stage->plan.stripes ? PHASE_INDPTR : PHASE_DONE;
    team->table.batch = (struct range){0, 0};
    if (team->phase != PHASE_DONE)
        table_set_rows(stage->scatter, &team->table,
                       (struct range){first, u64_min(stage->plan.stripe_rows, stage->scatter->rows - first)});
}

static bool has_work(const struct team *team)
{
    return team->taken < team->units.count;
}

/* Moves on to the next phase that has work, if there is one. No member is at work. */
static bool advance(const struct teams *teams, struct stage *stage, struct team *team)
{
    struct range *batch = &team->table.batch;
    while (!has_work(team) && team->phase != PHASE_DONE) {
        if (team->phase == PHASE_MARGIN_TOTALS || team->phase == PHASE_WRITE_BATCH) {
            batch->first += batch->count;
            batch->count = u64_min(stage->plan.batch, team->counters.open - batch->first);
            team->phase = PHASE_CLEAR_TOTALS;
            if (batch->count == 0)
                start_stripe(stage, team);
        } else {
            team->phase++;
        }
        start_phase(teams, stage, team);
    }
    return has_work(team);
}

static unsigned char *stage_init(struct teams *teams, struct stage *stage, const struct scatter *scatter,
                                 unsigned threads, unsigned char *memory)
{
    *stage = (struct stage){scatter, plan_for(scatter, threads), (struct team *)memory};
    const struct plan *plan = &stage->plan;
    unsigned char *next = (unsigned char *)(stage->teams + plan->teams);
    for (struct team *team = stage->teams; team < stage->teams + plan->teams; team++) {
        double *planes = (double *)(next + -(uintptr_t)next % LINE_BYTES);
        uint64_t *bitmaps = (uint64_t *)planes + tables_of(plan) * plan->table_words;
        struct wide *totals = (struct wide *)(bitmaps + plan->bitmap_words);
        *team = (struct team){
            .table = {planes, plan->pitch, .counters = &team->counters, .bitmaps = bitmaps,
                      .bitmap_room = plan->bitmap_words, .totals = totals,
                      .margin_totals = total_at(totals, plan->batch, scatter->finisher.has_products)},
            .phase = PHASE_WRITE_BATCH,
        };
        team->table.margin = teams->stages[0].teams->table.planes;
        team->table.margin_pitch = teams->stages[0].plan.pitch;
        next = (unsigned char *)(planes + plan->team_words);
    }
    return memory + stage_size(plan);
}

struct teams *teams_init(const struct job_order *order, unsigned threads, void *memory)
{
    struct teams *teams = memory;
    table_writer_init(&teams->writer, order);
    teams->writer.scatter = with_rows_gathered(teams->writer.scatter);
    teams->margin = scatter_margin(&teams->writer.scatter);
    unsigned char *next = stage_init(teams, &teams->stages[0], &teams->margin, threads,
                                     (unsigned char *)memory + round_up(sizeof *teams, LINE_BYTES));
    stage_init(teams, &teams->stages[1], &teams->writer.scatter, threads, next);
    teams->stage = &teams->stages[teams->writer.scatter.has_margin || teams->writer.scatter.is_sparse ? 0 : 1];
    advance(teams, teams->stage, teams->stage->teams);
    return teams;
}

uint64_t teams_pieces(const struct teams *teams)
{
    return (uint64_t)teams->stage->plan.teams * teams->stage->plan.members;
}

static void clear_cells(const struct stage *stage, const struct table *table, struct range cells)
{
    for (unsigned plane = 0; plane < tables_of(&stage->plan) * stage->scatter->planes.count; plane++)
        memset(table_at(table, plane, cells.first), 0, cells.count * sizeof(double));
}

static void reserve_bitmaps(const struct scatter *scatter, const struct table *table, struct range cells)
{
    uint64_t first = u64_min(table->counters->bitmap_words, table->bitmap_room);
    for (uint64_t cell = cells.first; cell < cells.first + cells.count; cell++)
        table_reserve_bitmap(scatter, table, cell);
    memset(table->bitmaps + first, 0,
           (u64_min(table->counters->bitmap_words, table->bitmap_room) - first) * sizeof(uint64_t));
}

/* The first units clear the groups' totals, and the rest are the columns. */
static void sum_margin_exactly(const struct scatter *scatter, const struct table *table, struct range units)
{
    for (uint64_t unit = units.first; unit < units.first + units.count; unit++) {
        if (unit < scatter->groups)
            table->margin_totals[unit] = (struct wide){0};
        else
            table_add_margin_total(scatter, table, unit - scatter->groups);
        for (uint64_t group = 0; unit > scatter->groups && unit % WIDE_MAX_RUN == 0 && group < scatter->groups; group++)
            wide_carry(&table->margin_totals[group]);
    }
}

static void add_exactly(const struct scatter *scatter, struct team *team, struct range units,
                        struct scatter_scratch *scratch)
{
    cpu_scatter(scatter, &team->table, SWEEP_EXACT, units, scratch);
    team->uncarried += units.count;
    if (team->uncarried < SCATTER_CARRY_RUN)
        return;
    team->uncarried = 0;
    for (uint64_t slot = 0; slot < team->table.batch.count; slot++)
        total_carry(total_at(team->table.totals, slot, scatter->finisher.has_products), scatter->finisher.has_products);
}

static void run_chunk(struct teams *teams, struct team *team, unsigned member, struct range units,
                      struct scatter_scratch *scratch)
{
    const struct stage *stage = teams->stage;
    const struct scatter *scatter = stage->scatter;
    struct table table = team->table;
    bool has_products = scatter->finisher.has_products;
    switch (team->phase) {
    case PHASE_INDPTR:
        for (uint64_t at = units.first; at < units.first + units.count; at++)
            if (!scatter_indptr_is_sound(&teams->writer.scatter, at))
                note_flaw(table.counters, FLAW_INDPTR, at);
        break;
    case PHASE_CLEAR:
        clear_cells(stage, &table, units);
        break;
    case PHASE_ADD:
    case PHASE_POSITIONS:
        table.planes += (uint64_t)member * stage->plan.copies * stage->plan.table_words;
        table.copy_step = stage->plan.copies > 1 ? stage->plan.table_words : 0;
        cpu_scatter(scatter, &table, team->phase == PHASE_ADD ? SWEEP_ADD : SWEEP_POSITIONS, units, scratch);
        break;
    case PHASE_MERGE:
        for (unsigned other = 1; other < tables_of(&stage->plan); other++)
            cpu_scatter_loops()->merge(scatter, &table, table.planes + other * stage->plan.table_words, units);
        break;
    case PHASE_BITMAPS:
        reserve_bitmaps(scatter, &table, units);
        break;
    case PHASE_WRITE:
        table_write(&teams->writer, &table, units);
        break;
    case PHASE_MARGIN_TOTALS:
        sum_margin_exactly(scatter, &table, units);
        break;
    case PHASE_CLEAR_TOTALS:
        memset(total_at(table.totals, units.first, has_products), 0, units.count * total_bytes(has_products));
        break;
    case PHASE_EXACT:
        add_exactly(scatter, team, units, scratch);
        break;
    case PHASE_WRITE_BATCH:
        table_write_batch(&teams->writer, &table, units);
        break;
    case PHASE_DONE:
        break;
    }
}

void teams_run_piece(struct teams *teams, uint64_t index, struct scatter_scratch *scratch)
{
    struct stage *stage = teams->stage;
    struct team *team = &stage->teams[index / stage->plan.members];
    unsigned member = (unsigned)(index % stage->plan.members);
    for (uint64_t work = 0; work < PIECE_WORK && (member == 0 || team->phase < PHASE_MARGIN_TOTALS);) {
        if (stage->plan.members == 1 && !advance(teams, stage, team))
            return;
        uint64_t most = round_up(divide_rounding_up(CHUNK_WORK, team->unit_work), TABLE_UNIT),
                 first = atomic_fetch_add(&team->taken, most);
        if (first >= team->units.count)
            return;
        struct range units = {team->units.first + first, u64_min(most, team->units.count - first)};
        run_chunk(teams, team, member, units, scratch);
        work += units.count * team->unit_work;
    }
}

static uint64_t first_flaw(const struct stage *stage)
{
    uint64_t code = 0;
    for (unsigned i = 0; i < stage->plan.teams; i++)
        code = u64_max(code, stage->teams[i].counters.flaw);
    return code;
}

bool teams_next(struct teams *teams)
{
    for (; first_flaw(teams->stage) == 0; teams->stage++) {
        bool goes_on = false;
        for (unsigned i = 0; i < teams->stage->plan.teams; i++)
            goes_on |= advance(teams, teams->stage, &teams->stage->teams[i]);
        if (goes_on)
            return true;
        if (teams->stage == &teams->stages[1]) {
            writer_finish(&teams->writer.writer);
            break;
        }
    }
    return false;
}

struct job_outcome teams_outcome(const struct teams *teams)
{
    struct job_outcome outcome = {.device = DEVICE_CPU, .kernel = "scatter"};
    table_writer_report(&teams->writer, &outcome);
    for (unsigned i = 0; i < teams->stage->plan.teams; i++)
        outcome.exact_rows += teams->stage->teams[i].exact_rows;
    if (first_flaw(teams->stage) != 0) {
        const struct vector *flawed = flaw_locate(&teams->writer.scatter, first_flaw(teams->stage), &outcome.flaw);
        outcome.flaw.value =
            (uint64_t)integer_value_of(vector_bits(flawed, outcome.flaw.at), flawed->dtype, flawed->bias);
        outcome.status = JOB_FLAWED;
    }
    return outcome;
}
