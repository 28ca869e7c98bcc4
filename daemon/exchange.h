/*
 * One request, from its frame to its response, and the memory that it holds on the way. An exchange is a chain of steps
 * on the loop thread. Each step ends by calling exactly one of exchange_respond(), exchange_fail(), exchange_work() and
 * exchange_reduce(), after which it must not touch the exchange.
 */
#ifndef RCS_DAEMON_EXCHANGE_H
#define RCS_DAEMON_EXCHANGE_H

#include "daemon/inbox.h"
#include "daemon/outbox.h"
#include "daemon/service.h"
#include "proto/request.h"

/* A connection, as its exchanges see it. It must outlive them. */
struct caller {
    struct service *service;
    struct quota *quota;
    struct outbox outbox;
    LIST_HEAD(, exchange) exchanges;
    unsigned in_flight;
    bool is_decoding; /* later requests wait, so that all are dispatched in the order of their arrival */
    bool is_gone;

    /* Called when an exchange has moved on, but not from within exchange_start(). It may free the caller. */
    void (*wake)(void *context);
    void *context;
};

struct exchange;
typedef void exchange_step(struct exchange *exchange);

struct exchange {
    /* For the steps. */
    struct caller *caller;
    uint64_t id;
    struct request request;
    struct error error;
    struct job_outcome outcome;
    struct block results;
    struct block encoded; /* the results as a `values` array */
    size_t encoded_size;

    /* The rest is the exchange's own. */
    LIST_ENTRY(exchange) link;
    struct block frame;
    struct request_frame message;
    struct block scratch;
    bool is_valid;
    uint64_t held;
    exchange_step *work;
    exchange_step *next;
    uv_work_t worker;
    struct block job_memory;
    struct job *job;
    struct completion completion;
};

/* Takes over the arrival's frame. The response goes to the caller's outbox, now or later. */
void exchange_start(struct caller *caller, struct arrival *arrival);

/* Cuts the caller's exchanges short. They still end one by one, without a response. */
void caller_abandon(struct caller *caller);

/* Acquires one of the exchange's blocks, or sets its error. */
bool exchange_hold(struct exchange *exchange, struct block *block, size_t size);

/* Runs `work`, off the loop if it has many `elements` to go through, and then the step `next`. */
void exchange_work(struct exchange *exchange, uint64_t elements, exchange_step *work, exchange_step *next);
/* Has the engine reduce into `results`, and then runs the step `next` with `outcome` set. */
void exchange_reduce(struct exchange *exchange, const struct reduction *reduction, enum device device,
                     exchange_step *next);

/* These end the exchange. The arguments are as for outbox_push(). */
void exchange_respond(struct exchange *exchange, const struct response_head *head, struct block body, size_t body_size);
void exchange_fail(struct exchange *exchange);

#endif
