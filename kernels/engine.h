/*
 * The engine runs reductions on the CPU's threads and the GPU's streams. It is all that the daemon sees of the kernels.
 *
 * A job is cut into pieces of about half a millisecond. Workers pull pieces; owners take turns, and so do one owner's
 * jobs. The engine allocates nothing after engine_create(): a job works in memory that its caller provides.
 */
#ifndef RCS_KERNELS_ENGINE_H
#define RCS_KERNELS_ENGINE_H

#include "proto/reduction.h"

struct engine;
struct job;

struct engine_options {
    unsigned threads; /* 0 for one on each core that the process may use */
    bool use_gpu;     /* false never touches the driver */
    unsigned gpu_index;
};

/* The strings live as long as the engine. */
struct engine_info {
    unsigned threads;
    const char *simd;
    const char *gpu_name;    /* NULL without a GPU */
    const char *gpu_problem; /* why there is no GPU, or why it is not healthy; else NULL */
    uint64_t gpu_memory;
    bool gpu_healthy;
};

enum job_status {
    JOB_DONE,
    JOB_OVERFLOW,  /* an integer sum does not fit the result type */
    JOB_NO_DEVICE, /* it asked for the GPU, which is absent or has failed */
    JOB_CANCELLED,
};

struct job_outcome {
    enum job_status status;
    uint64_t overflow_row; /* with JOB_OVERFLOW: the first such row of the view */
    enum device device;
    const char *kernel; /* a static string */
};

/* Called once for each submitted job, on any thread, maybe before engine_submit() returns. It must not block. */
typedef void job_done_fn(void *context, const struct job_outcome *outcome);

struct job_order {
    struct reduction reduction; /* not a min or max of no integers */
    void *results;              /* room for view.rows results, at any alignment */
    enum device device;
    uint32_t owner;
    job_done_fn *done;
    void *context;
};

/* Starts the workers and warms the GPU. NULL if threads or memory are short; a missing GPU is not a failure. */
struct engine *engine_create(const struct engine_options *options);
/* Every job must be done first. */
void engine_destroy(struct engine *engine);
struct engine_info engine_info(struct engine *engine);

/*
 * Runs `order` on the calling thread if that is quicker than handing it over, and says whether it did.
 * `done` is not called. One thread at a time may call this.
 */
bool engine_run_if_tiny(struct engine *engine, const struct job_order *order, struct job_outcome *outcome);

/* The bytes of working memory that engine_submit() needs for `order`. */
size_t engine_job_size(const struct engine *engine, const struct job_order *order);

/*
 * Queues `order`, and never blocks. `memory` has engine_job_size() bytes, aligned as malloc's, with any contents.
 * The engine is finished with it, the matrix and the results when it calls `done`.
 */
struct job *engine_submit(struct engine *engine, const struct job_order *order, void *memory);

/* Drops the pieces that have not started; `done` still comes. Harmless after `done`, while `memory` is untouched. */
void engine_cancel(struct engine *engine, struct job *job);

#endif
