#include "daemon/methods.h"

#include <errno.h>
#include <string.h>

static bool put_refuse(struct exchange *exchange, int problem)
{
    bool is_shortage = problem == ENOMEM || problem == ENOSPC || problem == EMFILE || problem == ENFILE;
    return error_set(&exchange->error, is_shortage ? ERROR_BUSY : ERROR_INTERNAL, "the matrix could not be stored: %s",
                     strerror(problem));
}

/* From here on, the snapshot is what the file says. */
static bool put_load(struct exchange *exchange)
{
    struct engine *engine = exchange->caller->service->engine;
    struct buffer *buffer = exchange->output;
    const struct view *view = &exchange->snapshot.view;
    if (!buffer_map(buffer))
        return put_refuse(exchange, errno);
    if (!snapshot_parse(buffer->data, buffer->size, &exchange->snapshot))
        return put_refuse(exchange, EBADMSG);
    buffer_populate(buffer);
    if (!view_is_empty(view))
        buffer->resident = engine_keep(engine, view->data, view_bytes(view), true);
    engine_cache(engine, buffer->resident);
    return true;
}

static bool put_advance(struct exchange *exchange)
{
    struct buffer *buffer = exchange->output;
    if (buffer->file < 0)
        buffer->file = snapshot_create(&exchange->snapshot);
    if (buffer->file < 0)
        return put_refuse(exchange, errno);
    switch (snapshot_fill(buffer->file, &exchange->snapshot, &exchange->input.source, &exchange->copied)) {
    case SNAPSHOT_PARTIAL:
        return true;
    case SNAPSHOT_COMPLETE:
        return put_load(exchange);
    case SNAPSHOT_UNREADABLE:
        return input_refuse_unreadable(&exchange->input, errno, &exchange->error);
    default:
        return put_refuse(exchange, errno);
    }
}

static void put_work(struct exchange *exchange)
{
    exchange->is_valid = put_advance(exchange);
}

static void put_finish(struct exchange *exchange)
{
    struct stored stored = {exchange->snapshot, exchange->output};
    if (!store_add(&exchange->caller->service->store, &stored, &exchange->error)) {
        exchange_fail(exchange);
        return;
    }
    struct entry entry = stored_entry(&stored, exchange->caller);
    struct response_head head;
    response_encode_put(&head, exchange->id, &entry);
    exchange_respond(exchange, &head, (struct block){0}, 0);
}

/* Copying in turns lets other puts in between, and stops soon after the client has left. */
static void put_continue(struct exchange *exchange)
{
    if (!exchange->is_valid)
        exchange_fail(exchange);
    else if (!exchange->output->data)
        exchange_work(exchange, EFFORT_LONG, put_work, put_continue);
    else
        put_finish(exchange);
}

/* A mapped buffer is charged for as long as a put can name it, so waiting will not free that room. */
static uint64_t put_need(const struct exchange *exchange, uint64_t size)
{
    bool is_from_buffer = exchange->request.storing.matrix.form == FORM_BUFFER;
    return exchange->held + buffer_footprint(size) + (is_from_buffer ? exchange->input.buffer->charge : 0);
}

static bool put_reserve(struct exchange *exchange)
{
    struct caller *caller = exchange->caller;
    uint64_t size = snapshot_size(&exchange->snapshot);
    if (!quota_allows(caller->quota, RESOURCE_DESCRIPTORS))
        return quota_deny(caller->quota, RESOURCE_DESCRIPTORS, &exchange->error);
    exchange->output = buffer_create(caller->service, caller->quota, -1);
    if (!exchange->output || !buffer_charge(exchange->output, buffer_footprint(size)))
        return quota_refuse(caller->quota, put_need(exchange, size), &exchange->error);
    exchange->output->size = size;
    exchange->output->never_changes = true;
    return true;
}

static bool put_prepare(struct exchange *exchange)
{
    const struct storing_request *request = &exchange->request.storing;
    struct caller *caller = exchange->caller;
    struct store *store = &caller->service->store;
    if (!input_open(&exchange->input, caller, &request->matrix, &exchange->error)
        || !store_admits(store, caller->quota->uid, request->name, &exchange->error))
        return false;
    exchange->snapshot = (struct snapshot){
        .uid = caller->quota->uid,
        .generation = store_next_generation(store),
        .name = request->name,
        .meta = request->meta,
        .view = exchange->input.view,
    };
    return put_reserve(exchange);
}

void method_put(struct exchange *exchange)
{
    exchange->is_valid = put_prepare(exchange);
    put_continue(exchange);
}
