/*
 * Runs work that would hold up the loop on libuv's threads. Long chores take turns on all but one of them, so that a
 * short one never waits for a long one. Only the loop thread may call these.
 */
#ifndef RCS_DAEMON_CHORES_H
#define RCS_DAEMON_CHORES_H

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

/* Lives in its submitter's memory, which `finish` may free. */
struct chore {
    void (*run)(void *context);    /* on another thread */
    void (*finish)(void *context); /* then on the loop's */
    void *context;
    bool is_long;

    /* The rest is the chores' own. */
    struct chores *chores;
    uv_work_t work;
    STAILQ_ENTRY(chore) link;
};

struct chores {
    uv_loop_t *loop;
    unsigned unfinished;
    unsigned long_started;
    STAILQ_HEAD(, chore) waiting;
};

void chores_init(struct chores *chores, uv_loop_t *loop);
/* Runs the loop until every chore has finished. */
void chores_await(struct chores *chores);

void chores_submit(struct chores *chores, struct chore *chore);

#endif
