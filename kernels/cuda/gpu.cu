#include "kernels/cuda/gpu.h"

#include "kernels/cuda/launcher.h"
#include "kernels/cuda/try.h"
#include "kernels/pack.h"

#include <atomic>
#include <cstdio>
#include <new>

namespace
{

/* One core packs about 10 GB/s into pinned memory, and the link takes 56. */
constexpr unsigned LANES = 8;

struct Lane {
    struct launcher launcher;
    cudaEvent_t done;
    unsigned char *pinned; /* the elements on their way up, and then what comes back */
    uint64_t *pinned_overflow_row;
    unsigned char *elements;
    unsigned char *output;
};

struct Gpu : gpu {
    int device;
    std::atomic<const char *> failure;
    Lane lanes[LANES];
};

Gpu *gpu_of(struct backend *backend)
{
    return static_cast<Gpu *>(reinterpret_cast<struct gpu *>(backend));
}

cudaError_t lane_create(Lane *lane)
{
    CUDA_TRY(launcher_create(&lane->launcher));
    CUDA_TRY(cudaEventCreateWithFlags(&lane->done, cudaEventBlockingSync | cudaEventDisableTiming));
    CUDA_TRY(cudaMallocHost(&lane->pinned, GPU_PIECE_BYTES + sizeof(uint64_t)));
    lane->pinned_overflow_row = reinterpret_cast<uint64_t *>(lane->pinned + GPU_PIECE_BYTES);
    CUDA_TRY(cudaMalloc(&lane->elements, GPU_PIECE_BYTES));
    return cudaMalloc(&lane->output, GPU_PIECE_BYTES);
}

void lane_destroy(Lane *lane)
{
    cudaFree(lane->output);
    cudaFree(lane->elements);
    cudaFreeHost(lane->pinned);
    if (lane->done)
        cudaEventDestroy(lane->done);
    launcher_destroy(&lane->launcher);
}

struct Output {
    void *to;
    size_t bytes;
};

/* Points `piece` at device memory, and says where its output belongs. */
Output redirect_output(struct piece *piece, unsigned char *device)
{
    uint64_t rows = piece->reduction.view.rows;
    Output output = {piece->results, rows * dtype_size(piece->reduction.result)};
    if (piece->partials) {
        output = {piece->partials, rows * sizeof *piece->partials};
        piece->partials = reinterpret_cast<struct partial *>(device);
    } else if (piece->wides) {
        output = {piece->wides, rows * sizeof *piece->wides};
        piece->wides = reinterpret_cast<struct wide *>(device);
    } else {
        piece->results = device;
    }
    return output;
}

/* No piece has enough narrower integers to overflow. */
bool may_overflow(const struct piece *piece)
{
    enum dtype dtype = piece->reduction.view.dtype;
    return piece->results && !dtype_is_float(dtype) && dtype_size(dtype) == 8;
}

cudaError_t lane_run(Lane *lane, struct piece *piece)
{
    cudaStream_t stream = lane->launcher.stream;
    const struct view *view = &piece->reduction.view;
    struct piece on_device = *piece;
    on_device.reduction.view = pack_view(view, lane->elements);
    Output output = redirect_output(&on_device, lane->output);
    *lane->pinned_overflow_row = NO_OVERFLOW;

    pack_copy(view, lane->pinned);
    CUDA_TRY(cudaMemcpyAsync(lane->elements, lane->pinned, view_bytes(view), cudaMemcpyHostToDevice, stream));
    CUDA_TRY(launcher_queue(&lane->launcher, &on_device));
    CUDA_TRY(cudaMemcpyAsync(lane->pinned, lane->output, output.bytes, cudaMemcpyDeviceToHost, stream));
    if (may_overflow(piece)) {
        CUDA_TRY(cudaMemcpyAsync(lane->pinned_overflow_row, &lane->launcher.workspace->overflow_row, sizeof(uint64_t),
                                 cudaMemcpyDeviceToHost, stream));
        CUDA_TRY(launcher_clear_overflow(&lane->launcher));
    }
    CUDA_TRY(cudaEventRecord(lane->done, stream));
    CUDA_TRY(cudaEventSynchronize(lane->done));

    memcpy(output.to, lane->pinned, output.bytes);
    piece->overflow_row = *lane->pinned_overflow_row;
    piece->kernel = on_device.kernel;
    return cudaSuccess;
}

bool run(struct backend *backend, unsigned lane, struct piece *piece)
{
    Gpu *gpu = gpu_of(backend);
    if (gpu->failure)
        return false;
    cudaError_t status = cudaSetDevice(gpu->device);
    if (status == cudaSuccess)
        status = lane_run(&gpu->lanes[lane], piece);
    if (status != cudaSuccess)
        gpu->failure = cudaGetErrorString(status);
    return status == cudaSuccess;
}

void destroy(struct backend *backend)
{
    Gpu *gpu = gpu_of(backend);
    for (Lane &lane : gpu->lanes)
        lane_destroy(&lane);
    delete gpu;
}

/* Loads the kernels that sum f32 and f64, and runs one, which shows that this build's code suits the card. */
cudaError_t warm_up(Lane *lane)
{
    double one = 1;
    double sum;
    struct piece piece = {};
    piece.results = reinterpret_cast<unsigned char *>(&sum);
    for (auto input : {DTYPE_F32, DTYPE_F64}) {
        for (auto result : {DTYPE_F32, DTYPE_F64}) {
            piece.reduction = {view_packed(&one, input, 1, 1), OP_SUM, result, false};
            CUDA_TRY(launcher_load_kernels(&piece.reduction));
        }
    }
    return lane_run(lane, &piece);
}

cudaError_t start(Gpu *gpu)
{
    cudaDeviceProp properties;
    CUDA_TRY(cudaGetDeviceProperties(&properties, gpu->device));
    snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
    gpu->memory = properties.totalGlobalMem;
    for (Lane &lane : gpu->lanes)
        CUDA_TRY(lane_create(&lane));
    return warm_up(&gpu->lanes[0]);
}

} // namespace

struct gpu *gpu_create(unsigned index, const char **problem)
{
    cudaError_t status = cudaSetDevice(int(index));
    if (status != cudaSuccess) {
        bool no_driver = status == cudaErrorInsufficientDriver;
        *problem =
            no_driver ? "the NVIDIA driver is missing, or older than this build's CUDA" : cudaGetErrorString(status);
        return nullptr;
    }
    Gpu *gpu = new (std::nothrow) Gpu{{{LANES, run, destroy}, "", 0}, int(index), {nullptr}, {}};
    status = gpu ? start(gpu) : cudaErrorMemoryAllocation;
    if (status == cudaSuccess)
        return gpu;
    *problem = cudaGetErrorString(status);
    if (gpu)
        destroy(&gpu->backend);
    return nullptr;
}

const char *gpu_failure(struct gpu *gpu)
{
    return static_cast<Gpu *>(gpu)->failure;
}
