#include "kernels/engine.h"

#include "kernels/arithmetic.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cuda/gpu.h"
#include "kernels/scheduler.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A core reads this much in about half a millisecond. */
    CPU_MOST_PIECE_BYTES = 4 << 20,
    /* And this much in the time that it takes to wake it. */
    CPU_LEAST_PIECE_BYTES = 256 << 10,
    /* The limits of a job that runs on its caller's thread. Each result may take the exact pass. */
    TINY_ELEMENTS = 16384,
    TINY_RESULTS = 1024,
};

struct engine {
    unsigned threads;
    const char *simd;
    struct backend *cpu;
    struct gpu *gpu;
    const char *no_gpu_reason;
    struct scheduler *scheduler;
};

static unsigned cores_available(void)
{
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (unsigned)cores : 1;
}

struct engine *engine_create(const struct engine_options *options)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->threads = options->threads != 0 ? options->threads : cores_available();
    engine->no_gpu_reason = "the GPU is turned off";
    if (options->use_gpu)
        engine->gpu = gpu_create(options->gpu_index, &engine->no_gpu_reason);

    struct backend *gpu = engine->gpu ? &engine->gpu->backend : NULL;
    /* The last lane is for tiny jobs. */
    engine->cpu = cpu_backend_create(engine->threads + (gpu ? gpu->lanes : 0) + 1, &engine->simd);
    if (engine->cpu)
        engine->scheduler = scheduler_create(engine->cpu, engine->threads, gpu);
    if (engine->scheduler)
        return engine;
    engine_destroy(engine);
    return NULL;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    if (engine->scheduler)
        scheduler_destroy(engine->scheduler);
    if (engine->cpu)
        engine->cpu->destroy(engine->cpu);
    if (engine->gpu)
        engine->gpu->backend.destroy(&engine->gpu->backend);
    free(engine);
}

struct engine_info engine_info(struct engine *engine)
{
    struct engine_info info = {.threads = engine->threads, .simd = engine->simd, .gpu_problem = engine->no_gpu_reason};
    if (engine->gpu) {
        info.gpu_name = engine->gpu->name;
        info.gpu_memory = engine->gpu->memory;
        info.gpu_problem = gpu_failure(engine->gpu);
        info.gpu_healthy = !info.gpu_problem;
    }
    return info;
}

/* Copying host memory for an upload takes a core as long as summing it, so the GPU gets it only when it is asked for.
 */
static bool runs_on_gpu(const struct job_order *order)
{
    return order->device == DEVICE_GPU && !view_is_empty(&order->reduction.view);
}

static uint64_t piece_budget(const struct engine *engine, const struct job_order *order)
{
    if (runs_on_gpu(order))
        return GPU_PIECE_BYTES;
    uint64_t share = divide_rounding_up(view_bytes(&order->reduction.view), engine->threads);
    return u64_clamp(share, CPU_LEAST_PIECE_BYTES, CPU_MOST_PIECE_BYTES);
}

static void job_init(struct job *job, const struct engine *engine, const struct job_order *order, void *memory)
{
    *job = (struct job){.order = *order, .task.overflow_row = NO_OVERFLOW, .task.kernel = "empty"};
    job->may_use[runs_on_gpu(order) ? SIDE_GPU : SIDE_CPU] = true;
    if (order->device == DEVICE_GPU && (!engine->gpu || gpu_failure(engine->gpu)))
        job->status = JOB_NO_DEVICE;
    else if (order->reduction.view.rows > 0)
        task_init(&job->task, &order->reduction, order->results, piece_budget(engine, order), memory);
}

bool engine_run_if_tiny(struct engine *engine, const struct job_order *order, struct job_outcome *outcome)
{
    const struct view *view = &order->reduction.view;
    if (runs_on_gpu(order) || view->rows > TINY_RESULTS || view->rows * view->columns > TINY_ELEMENTS)
        return false;

    _Static_assert(TINY_ELEMENTS * sizeof(double) <= CPU_LEAST_PIECE_BYTES, "a tiny job is one piece, with no scratch");
    struct job job;
    job_init(&job, engine, order, NULL);
    if (task_pieces(&job.task) > 0)
        task_run_piece(&job.task, 0, &(struct runner){engine->cpu, engine->cpu->lanes - 1, NULL});
    *outcome = job_outcome(&job);
    return true;
}

size_t engine_job_size(const struct engine *engine, const struct job_order *order)
{
    if (order->reduction.view.rows == 0)
        return sizeof(struct job);
    return sizeof(struct job) + task_size(&order->reduction, piece_budget(engine, order));
}

struct job *engine_submit(struct engine *engine, const struct job_order *order, void *memory)
{
    struct job *job = memory;
    job_init(job, engine, order, job + 1);
    scheduler_submit(engine->scheduler, job);
    return job;
}

void engine_cancel(struct engine *engine, struct job *job)
{
    scheduler_cancel(engine->scheduler, job);
}
