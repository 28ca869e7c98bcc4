#include "daemon/exchange.h"

#include "daemon/methods.h"

/* At some 20 ns an element, this much work keeps the loop for under 0.1 ms. */
enum { MOST_ELEMENTS_ON_LOOP = 4096 };

static void exchange_end(struct exchange *exchange)
{
    LIST_REMOVE(exchange, link);
    exchange->caller->in_flight--;
    block_release(&exchange->frame);
    block_release(&exchange->scratch);
    block_release(&exchange->job_memory);
    block_release(&exchange->results);
    block_release(&exchange->encoded);
    record_release(exchange);
}

void exchange_respond(struct exchange *exchange, const struct response_head *head, struct block body, size_t body_size)
{
    outbox_push(&exchange->caller->outbox, head, body, body_size);
    exchange_end(exchange);
}

void exchange_fail(struct exchange *exchange)
{
    outbox_push_error(&exchange->caller->outbox, exchange->id, &exchange->error);
    exchange_end(exchange);
}

bool exchange_hold(struct exchange *exchange, struct block *block, size_t size)
{
    struct quota *quota = exchange->caller->quota;
    exchange->held += block_footprint(size);
    return block_acquire(block, quota, size) || quota_refuse(quota, exchange->held, &exchange->error);
}

/* Goes on after work on another thread. */
static void exchange_resume(void *context)
{
    struct exchange *exchange = context;
    struct caller *caller = exchange->caller;
    exchange->job = NULL;
    if (caller->is_gone)
        exchange_end(exchange);
    else
        exchange->next(exchange);
    caller->wake(caller->context);
}

static void worker_run(uv_work_t *worker)
{
    struct exchange *exchange = worker->data;
    exchange->work(exchange);
}

static void worker_finish(uv_work_t *worker, int status)
{
    (void)status;
    exchange_resume(worker->data);
}

void exchange_work(struct exchange *exchange, uint64_t elements, exchange_step *work, exchange_step *next)
{
    if (elements <= MOST_ELEMENTS_ON_LOOP) {
        work(exchange);
        next(exchange);
        return;
    }
    exchange->work = work;
    exchange->next = next;
    exchange->worker.data = exchange;
    uv_queue_work(exchange->caller->service->loop, &exchange->worker, worker_run, worker_finish);
}

static void job_finish(void *context, const struct job_outcome *outcome)
{
    struct exchange *exchange = context;
    exchange->outcome = *outcome;
    exchange->completion = (struct completion){.run = exchange_resume, .context = exchange};
    completions_post(&exchange->caller->service->completions, &exchange->completion);
}

void exchange_reduce(struct exchange *exchange, const struct reduction *reduction, enum device device,
                     exchange_step *next)
{
    struct engine *engine = exchange->caller->service->engine;
    struct job_order order = {
        .reduction = *reduction,
        .results = exchange->results.data,
        .device = device,
        .owner = exchange->caller->quota->uid,
        .done = job_finish,
        .context = exchange,
    };
    exchange->next = next;
    if (engine_run_if_tiny(engine, &order, &exchange->outcome))
        next(exchange);
    else if (exchange_hold(exchange, &exchange->job_memory, engine_job_size(engine, &order)))
        exchange->job = engine_submit(engine, &order, exchange->job_memory.data);
    else
        exchange_fail(exchange);
}

static void exchange_decode(struct exchange *exchange)
{
    exchange->is_valid =
        request_decode(&exchange->message, exchange->scratch.data, &exchange->request, &exchange->error);
}

static void exchange_dispatch(struct exchange *exchange)
{
    static exchange_step *const methods[] = {[METHOD_REDUCE] = method_reduce, [METHOD_INFO] = method_info};
    exchange->caller->is_decoding = false;
    if (exchange->is_valid)
        methods[exchange->request.method](exchange);
    else
        exchange_fail(exchange);
}

static struct exchange *exchange_create(struct caller *caller, struct arrival *arrival)
{
    struct exchange *exchange = record_acquire(caller->quota, sizeof *exchange);
    if (!exchange)
        return NULL;
    *exchange = (struct exchange){.caller = caller, .id = arrival->id, .frame = block_move(&arrival->frame)};
    exchange->message = (struct request_frame){exchange->frame.data, arrival->size, arrival->elements};
    exchange->held = exchange->frame.size;
    LIST_INSERT_HEAD(&caller->exchanges, exchange, link);
    caller->in_flight++;
    return exchange;
}

void exchange_start(struct caller *caller, struct arrival *arrival)
{
    struct exchange *exchange = exchange_create(caller, arrival);
    if (!exchange) {
        quota_refuse(caller->quota, arrival->frame.size, &arrival->error);
        block_release(&arrival->frame);
        outbox_push_error(&caller->outbox, arrival->id, &arrival->error);
    } else if (exchange_hold(exchange, &exchange->scratch, request_scratch_size(arrival->elements))) {
        caller->is_decoding = true;
        exchange_work(exchange, arrival->elements, exchange_decode, exchange_dispatch);
    } else {
        exchange_fail(exchange);
    }
}

void caller_abandon(struct caller *caller)
{
    caller->is_gone = true;
    outbox_clear(&caller->outbox);
    for (struct exchange *exchange = LIST_FIRST(&caller->exchanges); exchange; exchange = LIST_NEXT(exchange, link))
        if (exchange->job)
            engine_cancel(caller->service->engine, exchange->job);
}
