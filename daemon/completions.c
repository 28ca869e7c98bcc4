#include "daemon/completions.h"

/* uv_async_send() coalesces, so one call may stand for many completions. */
static void completions_run(uv_async_t *async)
{
    struct completions *completions = async->data;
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
    *completions = (struct completions){.async.data = completions, .lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&completions->queue);
    return uv_async_init(loop, &completions->async, completions_run) == 0;
}

void completions_post(struct completions *completions, struct completion *completion)
{
    pthread_mutex_lock(&completions->lock);
    STAILQ_INSERT_TAIL(&completions->queue, completion, link);
    /* Under the lock, or the loop could run the last completion and close the handle before this call. */
    uv_async_send(&completions->async);
    pthread_mutex_unlock(&completions->lock);
}
