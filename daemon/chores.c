#include "daemon/chores.h"

/* libuv has four threads. */
enum { MOST_LONG_CHORES = 3 };

static void chores_advance(struct chores *chores);

void chores_init(struct chores *chores, uv_loop_t *loop)
{
    *chores = (struct chores){.loop = loop};
    STAILQ_INIT(&chores->waiting);
}

void chores_await(struct chores *chores)
{
    while (chores->unfinished > 0)
        uv_run(chores->loop, UV_RUN_ONCE);
}

static void chore_run(uv_work_t *work)
{
    struct chore *chore = work->data;
    chore->run(chore->context);
}

static void chore_finish(uv_work_t *work, int status)
{
    (void)status;
    struct chore *chore = work->data;
    struct chores *chores = chore->chores;
    chores->unfinished--;
    chores->long_started -= chore->is_long;
    chores_advance(chores);
    chore->finish(chore->context);
}

static void chore_start(struct chore *chore)
{
    chore->chores->long_started += chore->is_long;
    chore->work.data = chore;
    uv_queue_work(chore->chores->loop, &chore->work, chore_run, chore_finish);
}

static void chores_advance(struct chores *chores)
{
    struct chore *next = STAILQ_FIRST(&chores->waiting);
    if (!next || chores->long_started == MOST_LONG_CHORES)
        return;
    STAILQ_REMOVE_HEAD(&chores->waiting, link);
    chore_start(next);
}

void chores_submit(struct chores *chores, struct chore *chore)
{
    chore->chores = chores;
    chores->unfinished++;
    if (!chore->is_long) {
        chore_start(chore);
        return;
    }
    STAILQ_INSERT_TAIL(&chores->waiting, chore, link);
    chores_advance(chores);
}
