#include "daemon/completions.h"

/* The GPU reads a stored gibibyte in about 350 us. */
enum { LONGEST_POLLING_NS = 600 * 1000 };

/* uv_async_send() coalesces, so one call may stand for many completions. */
static void completions_run(uv_async_t *async)
{
    struct completions *completions = async->data;
    uv_idle_stop(&completions->polling);
    pthread_mutex_lock(&completions->lock);
    struct completion *next = STAILQ_FIRST(&completions->queue);
    STAILQ_INIT(&completions->queue);
    pthread_mutex_unlock(&completions->lock);
    while (next) {
        struct completion *completion = next;
        next = STAILQ_NEXT(completion, link);
        completion->run(completion->context);
    }
}

bool completions_init(struct completions *completions, uv_loop_t *loop)
{
    *completions =
        (struct completions){.async.data = completions, .polling.data = completions, .lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&completions->queue);
    return uv_idle_init(loop, &completions->polling) == 0
        && uv_async_init(loop, &completions->async, completions_run) == 0;
}

static void on_polling(uv_idle_t *polling)
{
    struct completions *completions = polling->data;
    if (uv_hrtime() >= completions->polling_ends)
        uv_idle_stop(polling);
}

void completions_expect_soon(struct completions *completions)
{
    completions->polling_ends = uv_hrtime() + LONGEST_POLLING_NS;
    uv_idle_start(&completions->polling, on_polling);
}

void completions_post(struct completions *completions, struct completion *completion)
{
    pthread_mutex_lock(&completions->lock);
    STAILQ_INSERT_TAIL(&completions->queue, completion, link);
    /* Under the lock, or the loop could run the last completion and close the handle before this call. */
    uv_async_send(&completions->async);
    pthread_mutex_unlock(&completions->lock);
}
