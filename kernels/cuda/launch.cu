#include "kernels/cuda/launch.h"

#include "kernels/cuda/try.h"
#include "proto/types/arithmetic.h"

#include <cstdio>
#include <initializer_list>
#include <sys/mman.h>
#include <unistd.h>

/*
 * CUDA's runtime registers the kernels as the program loads, and crashes if it has no memory for that. This comes
 * first, and ends such a program as the loader would have with a little less.
 */
__attribute__((constructor(101))) static void require_room_to_load()
{
    constexpr size_t bytes = 1 << 20;
    void *room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        perror("rcs: cannot load the GPU code");
        _exit(127);
    }
    munmap(room, bytes);
}

cudaError_t card_describe(struct card *card)
{
    int device, processors, shared_bytes;
    cudaFuncAttributes exact;
    CUDA_TRY(cudaGetDevice(&device));
    CUDA_TRY(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
    CUDA_TRY(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    card->rules = plan_rules_for(processors, shared_bytes);
    for (bool has_products : {true, false}) {
        int blocks, warps = int(exact_block_warps(has_products));
        CUDA_TRY(cudaFuncGetAttributes(&exact, exact_kernel(has_products)));
        CUDA_TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, exact_kernel(has_products),
                                                               warps * PLAN_WARP_THREADS, 0));
        card->exact_blocks[has_products] = u64_min(blocks * processors, EXACT_MAX_WARPS / warps);
    }
    /* The code decides and not the card: what was compiled for an older one does not wait for the kernel before it. */
    card->rules.chains_kernels = exact.ptxVersion >= 90;
    return cudaDeviceGetStreamPriorityRange(nullptr, &card->top_priority);
}

cudaError_t launcher_reset(const struct launcher *launcher, uint64_t most_rows)
{
    size_t bytes = offsetof(workspace, meetings) + u64_min(most_rows, EXACT_MAX_WARPS) * sizeof(meeting);
    return cudaMemsetAsync(launcher->workspace, 0, bytes, launcher->stream);
}

cudaError_t launcher_clear_overflow(const struct launcher *launcher)
{
    return cudaMemsetAsync(&launcher->workspace->overflow, 0, sizeof(workspace::overflow), launcher->stream);
}

static kernel_set kernels_for(const struct reduction *reduction)
{
    enum dtype dtype = reduction->view.dtype;
    switch (partial_kind_for(reduction)) {
    case PARTIAL_FLOAT:
        return float_sum_kernels(dtype, reduction->skip_nan, reduction_fits_interval(reduction));
    case PARTIAL_INTEGER:
        return integer_sum_kernels(dtype);
    case PARTIAL_EXTREME:
        return extreme_kernels(dtype_size(dtype));
    case PARTIAL_COUNT:
        return count_kernels(dtype_size(dtype));
    case PARTIAL_POSITION:
        return position_kernels(dtype, reduction->skip_nan);
    case PARTIAL_MOMENTS:
        return moment_kernels(finisher_for(reduction), reduction_fits_interval(reduction));
    case PARTIAL_WEIGHTED:
        return weighted_kernels(dtype, plan_weight_type(reduction),
                                reduction->skip_nan || op_facts(reduction->op).divides);
    case PARTIAL_EXPANSION:
        return expansion_kernels(dtype);
    }
    __builtin_unreachable();
}

cudaError_t launcher_load_kernels(const struct reduction *reduction)
{
    kernel_set kernels = kernels_for(reduction);
    cudaFuncAttributes attributes;
    for (kernel_fn *kernel : {kernels.readers[TRAVERSAL_TILE], kernels.readers[TRAVERSAL_SPAN],
                              kernels.readers[TRAVERSAL_BAND], kernels.merge})
        CUDA_TRY(cudaFuncGetAttributes(&attributes, kernel));
    return cudaSuccess;
}

struct grid {
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    bool follows_kernel;
};

/*
 * Alone, a piece's short last kernels are set up while the first runs. In company they go ahead of the other streams'
 * long ones, or all pieces would end together and leave the card idle: 8 at a time take 339 us each, against 431.
 */
static cudaLaunchAttribute follower_attribute(const struct launcher *launcher)
{
    cudaLaunchAttribute attribute = {};
    if (launcher->card.rules.chains_kernels && !launcher->has_company) {
        attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attribute.val.programmaticStreamSerializationAllowed = 1;
    } else {
        attribute.id = cudaLaunchAttributePriority;
        attribute.val.priority = launcher->card.top_priority;
    }
    return attribute;
}

static cudaError_t launch(const struct launcher *launcher, kernel_fn *kernel, struct grid grid, const arguments &args)
{
    cudaLaunchAttribute attribute = follower_attribute(launcher);
    unsigned attributes = grid.follows_kernel ? 1 : 0;
    cudaLaunchConfig_t config = {grid.blocks,      grid.threads, grid.shared_bytes,
                                 launcher->stream, &attribute,   attributes};
    return cudaLaunchKernelEx(&config, kernel, args);
}

static cudaError_t queue_exact_pass(const struct launcher *launcher, const arguments &args)
{
    /* Even with nothing open, each block takes time to start and to leave. */
    bool has_products = args.finisher.has_products;
    unsigned threads = exact_block_warps(has_products) * PLAN_WARP_THREADS;
    uint64_t blocks = divide_rounding_up(args.plan.rows * args.plan.columns + 1, 64 * threads);
    struct grid grid = {unsigned(u64_min(blocks, launcher->card.exact_blocks[has_products])), threads, 0, !args.wides};
    return launch(launcher, exact_kernel(has_products), grid, args);
}

static cudaError_t queue_fast_pass(const struct launcher *launcher, const arguments &args)
{
    const plan &shape = args.plan;
    kernel_set kernels =
        shape.traversal == TRAVERSAL_STRIDED ? strided_kernels(args.finisher.kind) : kernels_for(&args.reduction);
    if (shape.packs_weights) {
        unsigned blocks = unsigned(divide_rounding_up(shape.columns, PLAN_BLOCK_THREADS));
        CUDA_TRY(launch(launcher, weight_packing_kernel(), {blocks, PLAN_BLOCK_THREADS, 0, false}, args));
    }
    CUDA_TRY(launch(launcher, kernels.readers[shape.traversal],
                    {shape.blocks, PLAN_BLOCK_THREADS, shape.shared_bytes, false}, args));
    if (shape.merges)
        CUDA_TRY(launch(launcher, kernels.merge, {shape.merge_blocks, PLAN_BLOCK_THREADS, 0, true}, args));
    return cudaSuccess;
}

static plan plan_of(const struct launcher *launcher, const struct piece *piece, bool has_workspace)
{
    plan_purpose purpose = has_workspace ? PLAN_FOR_RESULTS : PLAN_FOR_ONE_KERNEL;
    return plan_for(&launcher->card.rules, &piece->reduction, piece->partials ? PLAN_FOR_PARTIALS : purpose);
}

size_t launcher_workspace_bytes(const struct launcher *launcher, const struct piece *piece)
{
    plan shape = plan_of(launcher, piece, true);
    return offsetof(workspace, parts) + plan_workspace_bytes(&shape);
}

/* The quick division's bounds widen with the divisor, and long rows have time for the close one. */
constexpr uint64_t SHORT_MEAN = 16;

static void aim_results(arguments &args, const struct piece *piece)
{
    const struct reduction *reduction = &piece->reduction;
    bool is_scattered = piece->is_placed && reduction->places.count > 0;
    if (piece->ending) {
        args.ending = *piece->ending;
        args.finisher.divides = true;
    }
    if (!piece->is_placed)
        args.reduction.places.count = args.reduction.first_row = 0;
    args.is_awkward = is_scattered || piece->ending || uintptr_t(piece->results) % args.finisher.result_size != 0;
    args.results = piece->results + (args.is_awkward ? 0 : args.reduction.first_row * args.finisher.result_size);
    enum dtype usual =
        reduction->weights.are_given ? plan_weight_type(reduction) : dtype_facts(reduction->view.dtype)->sum;
    args.plain_sum = !args.is_awkward && op_facts(reduction->op).result == RESULT_AS_SUM && reduction->result == usual;
    args.plain_mean =
        !args.is_awkward && args.finisher.divides && reduction->result == DTYPE_F32 && args.plan.columns <= SHORT_MEAN;
    args.length = double(args.plan.columns);
    args.reciprocal = 1 / args.length;
}

static void *packed_weights(const arguments &args)
{
    if (args.plan.packs_weights)
        return args.workspace->parts + round_up(plan_part_bytes(&args.plan), PLAN_VECTOR_BYTES);
    return const_cast<unsigned char *>(args.reduction.weights.data)
        + weight_offset(&args.reduction, 0) * args.plan.weight_size;
}

cudaError_t launcher_queue(const struct launcher *launcher, struct piece *piece)
{
    arguments args = {
        .plan = plan_of(launcher, piece, launcher->workspace != nullptr),
        .finisher = finisher_for(&piece->reduction),
        .is_aligned = uintptr_t(piece->reduction.view.data) % dtype_size(piece->reduction.view.dtype) == 0,
        .workspace = launcher->workspace,
        .exact_rows = launcher->exact_rows,
        .partials = piece->partials,
        .wides = piece->wides,
        .reduction = piece->reduction,
    };
    aim_results(args, piece);
    args.scaling = scaling_for(double(args.plan.columns), double(args.finisher.correction), args.finisher.is_centred,
                               args.finisher.is_root);
    if (args.plan.weight_size > 0)
        args.weights = packed_weights(args);
    piece->kernel = strategy_name(args.plan.strategy);

    if (args.wides)
        CUDA_TRY(cudaMemsetAsync(args.wides, 0, piece_output_bytes(piece), launcher->stream));
    else
        CUDA_TRY(queue_fast_pass(launcher, args));
    if ((args.finisher.kind == PARTIAL_FLOAT || args.finisher.kind >= PARTIAL_MOMENTS) && !args.partials
        && args.workspace)
        CUDA_TRY(queue_exact_pass(launcher, args));
    return cudaSuccess;
}
