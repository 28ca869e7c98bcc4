#include "kernels/job/gpu_scatter.h"

#include "kernels/job/table_writer.h"

#include <fenv.h>
#include <stdlib.h>

/* Results for the host go through the start of the device memory. */
static size_t staged_bytes(const struct gpu_scatter *job, const struct job_order *order)
{
    bool is_staged = !job->results_on_card && !writer_is_needed(order);
    return is_staged ? reduction_results(&order->reduction) * dtype_size(order->reduction.result) : 0;
}

size_t gpu_scatter_plan(struct gpu_scatter *job, const struct job_order *order)
{
    struct scatter scatter = order_scatter(order);
    return round_up(staged_bytes(job, order), 256) + card_scatter_plan(&job->card, &scatter);
}

static struct job_outcome read_faults(struct card_scatter *card)
{
    struct job_outcome outcome = {.overflow_row = NO_OVERFLOW};
    struct counters counters = {0};
    card_scatter_copy(card, &counters, card->table.counters, sizeof counters);
    if (counters.flaw != 0) {
        uint64_t bits = 0;
        const struct vector *flawed = flaw_locate(&card->scatter, counters.flaw, &outcome.flaw);
        card_scatter_copy(card, &bits, vector_address(flawed, outcome.flaw.at), flawed->size);
        outcome.flaw.value = (uint64_t)integer_value_of(bits, flawed->dtype, flawed->bias);
        outcome.status = JOB_FLAWED;
    } else if (counters.overflow != 0) {
        outcome = (struct job_outcome){JOB_OVERFLOW, ~counters.overflow};
    }
    outcome.exact_rows = counters.open;
    return outcome;
}

/* `copy` has the card's memory from its counters on. */
static struct table table_in(const struct table *on_card, unsigned char *copy)
{
    struct table table = *on_card;
    const unsigned char *start = (const unsigned char *)on_card->counters;
    table.counters = (struct counters *)copy;
    table.planes = (double *)(copy + ((const unsigned char *)table.planes - start));
    table.margin = (double *)(copy + ((const unsigned char *)table.margin - start));
    table.bitmaps = (uint64_t *)(copy + ((const unsigned char *)table.bitmaps - start));
    table.totals = (struct wide *)(copy + ((const unsigned char *)table.totals - start));
    table.margin_totals = (struct wide *)(copy + ((const unsigned char *)table.margin_totals - start));
    return table;
}

static void write_copy(struct card_scatter *card, struct table_writer *writer, struct table *table)
{
    struct range cells = {0, card->scatter.rows * card->scatter.groups}, *batch = &card->table.batch;
    unsigned marks = card->scatter.planes.terms;
    table_write(writer, table, cells);
    uint64_t open = table->counters->open;
    if (open > 0)
        card_scatter_copy(card, table_at(&card->table, marks, 0), table_at(table, marks, 0),
                          cells.count * sizeof(double));
    for (; batch->first < open && card_scatter_add_batch(card)
         && card_scatter_copy(card, table->totals, card->table.totals, card->total_bytes);
         batch->first += batch->count) {
        table->batch = *batch;
        table_write_batch(writer, table, cells);
    }
    writer_finish(&writer->writer);
}

static struct job_outcome write_on_host(struct card_scatter *card, const struct job_order *order, bool checks)
{
    struct job_outcome outcome = checks ? read_faults(card) : (struct job_outcome){JOB_DONE};
    if (outcome.status != JOB_DONE)
        return outcome;
    unsigned char *copy = malloc(card->table_bytes + card->total_bytes);
    if (!copy)
        return (struct job_outcome){.status = JOB_NO_MEMORY};
    struct table table = table_in(&card->table, copy);
    struct table_writer writer;
    fenv_t settings;
    fegetenv(&settings);
    fesetenv(FE_DFL_ENV);
    table_writer_init(&writer, order);
    if (card_scatter_copy(card, copy, card->table.counters, card->table_bytes)) {
        write_copy(card, &writer, &table);
        outcome.exact_rows = table.counters->open;
    }
    fesetenv(&settings);
    table_writer_report(&writer, &outcome);
    free(copy);
    return outcome;
}

struct job_outcome gpu_scatter_run(struct gpu_scatter *job, const struct job_order *order, unsigned char *memory)
{
    struct card_scatter *card = &job->card;
    struct job_outcome outcome = {.overflow_row = NO_OVERFLOW};
    size_t staged = staged_bytes(job, order);
    void *results = writer_is_needed(order) ? NULL : job->results_on_card ? order->results : memory;
    if (!card_scatter_add(card, memory + round_up(staged, 256), results, job->checks))
        return outcome;
    if (writer_is_needed(order))
        outcome = write_on_host(card, order, job->checks);
    else if (card_scatter_round(card) && job->checks)
        outcome = read_faults(card);
    if (staged > 0 && outcome.status == JOB_DONE)
        card_scatter_copy(card, order->results, memory, staged);
    outcome.device = DEVICE_GPU;
    outcome.kernel = scatter_plan_name(&card->plan, &card->partition);
    return outcome;
}
