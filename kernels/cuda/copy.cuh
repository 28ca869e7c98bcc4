/* Copies a tile to shared memory in aligned vectors, without waiting for it and without passing through registers. */
#ifndef RCS_KERNELS_CUDA_COPY_CUH
#define RCS_KERNELS_CUDA_COPY_CUH

#include "kernels/cuda/accumulators.cuh"
#include "kernels/cuda/work.h"

#include <cuda_pipeline_primitives.h>

extern __shared__ __align__(128) unsigned char shared_memory[];

/* The part of the matrix that one tile holds. Those at the edges are smaller than the plan's. */
template <class A>
struct Rectangle {
    static constexpr uint32_t size = sizeof(typename A::Element);
    const unsigned char *first;
    uint32_t lines;
    uint32_t width;

    ON_DEVICE Rectangle(const work &job, uint64_t line, uint64_t column)
        : first(job.view.data + (line * job.plan.layout.pitch + column) * size),
          lines(uint32_t(min(uint64_t{job.plan.tile.lines}, job.plan.layout.lines - line))),
          width(uint32_t(min(uint64_t{job.plan.tile.width}, job.plan.layout.width - column)))
    {
    }

    /* Where the first element lands, from the start of the tile's shared memory. */
    ON_DEVICE uint32_t offset(const work &job) const
    {
        return uint32_t(reinterpret_cast<uintptr_t>(first)) & (job.plan.tile.alignment - 1);
    }

    /* Every thread of the block takes part. A vector is read only if it has a byte of the run. */
    ON_DEVICE void start_copy(const work &job, uint32_t shared_offset) const
    {
        const tile &shape = job.plan.tile;
        uint32_t phase = offset(job);
        if (shape.flat) {
            uint32_t end = phase + (lines - 1) * shape.shared_pitch + width * size;
#pragma unroll 2
            for (uint32_t byte = threadIdx.x * PLAN_VECTOR_BYTES; byte < end; byte += step) {
                if (byte + PLAN_VECTOR_BYTES > phase)
                    copy_vector(shared_offset + byte, first - phase + byte);
            }
            return;
        }
        uint64_t pitch = job.plan.layout.pitch * size;
#pragma unroll 2
        for (uint32_t index = threadIdx.x; index < lines * shape.line_vectors; index += PLAN_BLOCK_THREADS) {
            uint32_t line = __umulhi(index, shape.line_vectors_reciprocal);
            uint32_t line_start = phase + line * shape.shared_pitch;
            int32_t byte = int32_t((index - line * shape.line_vectors) * PLAN_VECTOR_BYTES)
                - int32_t(line_start & (shape.alignment - 1));
            if (byte > -PLAN_VECTOR_BYTES && byte < int32_t(width * size))
                copy_vector(shared_offset + line_start + byte, first + line * pitch + byte);
        }
    }

private:
    static constexpr uint32_t step = PLAN_BLOCK_THREADS * PLAN_VECTOR_BYTES;

    static ON_DEVICE void copy_vector(uint32_t to, const unsigned char *from)
    {
        __pipeline_memcpy_async(shared_memory + to, from, PLAN_VECTOR_BYTES);
    }
};

#endif
