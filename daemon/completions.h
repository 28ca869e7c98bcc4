/* Carries the news that work is done from any thread to the loop's. */
#ifndef RCS_DAEMON_COMPLETIONS_H
#define RCS_DAEMON_COMPLETIONS_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

/* Lives in its poster's memory, which `run` may free. */
struct completion {
    void (*run)(void *context);
    void *context;
    STAILQ_ENTRY(completion) link;
};

STAILQ_HEAD(completion_queue, completion);

struct completions {
    uv_async_t async;
    uv_idle_t polling;
    uint64_t polling_ends; /* as uv_hrtime() */
    pthread_mutex_t lock;
    struct completion_queue queue;
};

/* Its handles are closed with the loop, once every completion has run. */
bool completions_init(struct completions *completions, uv_loop_t *loop);

/* Keeps the loop awake, and serving, until the next completion or for a moment. A core that sleeps is slow to wake. */
void completions_expect_soon(struct completions *completions);

/* From any thread. The loop runs completions in the order of their posting. */
void completions_post(struct completions *completions, struct completion *completion);

#endif
