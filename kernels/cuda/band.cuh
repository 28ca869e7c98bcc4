/*
 * Long columns: a block owns some columns, and streams every `parts`-th tile of them through shared memory.
 * A thread keeps its columns throughout. If there are few, the block reads `fold` lines at once and merges at the end.
 */
#ifndef RCS_KERNELS_CUDA_BAND_CUH
#define RCS_KERNELS_CUDA_BAND_CUH

#include "kernels/cuda/chain.cuh"
#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/deliver.cuh"
#include "kernels/cuda/lanes.cuh"

template <class A>
class Band
{
public:
    ON_DEVICE explicit Band(const work &job)
        : job(job), part(blockIdx.x / job.plan.column_tiles),
          first_column(uint64_t{blockIdx.x % job.plan.column_tiles} * job.plan.tile.width),
          width(Rectangle<A>(job, 0, first_column).width)
    {
#pragma unroll
        for (uint32_t i = 0; i < columns; i++) {
            /* A slot with no column reads the first one, and is left out at the end. */
            uint32_t used = slot(i) < job.plan.fold * width ? slot(i) : 0;
            offsets[i] = used / width * job.plan.tile.shared_pitch + used % width * Rectangle<A>::size;
        }
    }

    ON_DEVICE void read()
    {
        uint32_t lines = uint32_t(job.plan.length);
        uint32_t step = job.plan.parts * job.plan.tile.lines;
        uint32_t line = part * job.plan.tile.lines;
#pragma unroll 1
        for (uint32_t stage = 0; stage < PLAN_BAND_STAGES - 1; stage++)
            start_copy(line + uint64_t{stage} * step, stage);
#pragma unroll 1
        for (uint32_t stage = 0; line < lines; line += step, stage = stage + 1 < PLAN_BAND_STAGES ? stage + 1 : 0) {
            __pipeline_wait_prior(PLAN_BAND_STAGES - 2);
            __syncthreads();
            start_copy(line + uint64_t{PLAN_BAND_STAGES - 1} * step, stage > 0 ? stage - 1 : PLAN_BAND_STAGES - 1);
            add_tile(Rectangle<A>(job, line, first_column), stage);
        }
    }

    ON_DEVICE void finish()
    {
        auto *shared = reinterpret_cast<typename A::State *>(shared_memory);
        __syncthreads();
#pragma unroll
        for (uint32_t i = 0; i < columns; i++)
            shared[slot(i)] = states[i];
#pragma unroll 1
        for (uint32_t lines = job.plan.fold; lines > 1; lines = (lines + 1) / 2) {
            __syncthreads();
#pragma unroll 1
            for (uint32_t at = threadIdx.x; at < lines / 2 * width; at += PLAN_BLOCK_THREADS)
                shared[at] = A::merge(shared[at], shared[at + (lines + 1) / 2 * width]);
        }
#pragma unroll 1
        for (uint32_t column = threadIdx.x; column < width; column += PLAN_BLOCK_THREADS)
            deliver<A>(job, first_column + column, part, shared[column]);
    }

private:
    static constexpr uint32_t columns = PLAN_THREAD_COLUMNS(sizeof(typename A::Element));

    const work &job;
    uint32_t part;
    uint64_t first_column;
    uint32_t width;
    uint32_t offsets[columns];
    typename A::State states[columns] = {};

    static ON_DEVICE uint32_t slot(uint32_t i)
    {
        return threadIdx.x + i * PLAN_BLOCK_THREADS;
    }

    ON_DEVICE void start_copy(uint64_t line, uint32_t stage) const
    {
        if (line < job.plan.length)
            Rectangle<A>(job, line, first_column).start_copy(job, stage * job.plan.tile.shared_bytes);
        __pipeline_commit();
    }

    ON_DEVICE void add_tile(const Rectangle<A> &rectangle, uint32_t stage)
    {
        const unsigned char *at = shared_memory + stage * job.plan.tile.shared_bytes + rectangle.offset(job);
        uint32_t step = job.plan.fold * job.plan.tile.shared_pitch;
        uint32_t folds = rectangle.lines / job.plan.fold;
#pragma unroll 4
        for (uint32_t fold = 0; fold < folds; fold++, at += step) {
#pragma unroll
            for (uint32_t i = 0; i < columns; i++)
                A::add(states[i], element_at<A>(at + offsets[i]), job.finisher.keys);
        }
        uint32_t last_slots = (rectangle.lines - folds * job.plan.fold) * width;
#pragma unroll
        for (uint32_t i = 0; i < columns; i++) {
            if (slot(i) < last_slots)
                A::add(states[i], element_at<A>(at + offsets[i]), job.finisher.keys);
        }
    }
};

template <class A>
__global__ void __launch_bounds__(PLAN_BLOCK_THREADS, 4) band_kernel(const __grid_constant__ work job)
{
    let_next_kernel_start();
    Band<A> band(job);
    band.read();
    band.finish();
}

#endif
