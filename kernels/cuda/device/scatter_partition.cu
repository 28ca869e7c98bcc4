/* Sorts a scatter's elements by bucket, a tile at a time, as partition_plan.h lays out. */
#include "kernels/cuda/device/scatter_reader.cuh"

#include <cub/block/block_scan.cuh>

namespace
{

/* Runs of keys, and a key that most elements have, are quicker in a thread's registers. */
__global__ void __launch_bounds__(SCATTER_MAX_THREADS) choose_partition(const __grid_constant__ scatter_arguments args)
{
    const scatter &scatter = args.scatter;
    const vector &keys = scatter.is_sparse ? scatter.indices : scatter.labels;
    __builtin_assume(keys.is_direct);
    uint64_t at = threadIdx.x * (scatter_length(&scatter) - 1) / blockDim.x;
    uint64_t key = vector_integer(&keys, at), step = vector_integer(&keys, at + 1) - key;
    unsigned near_pairs = __syncthreads_count(step <= 1);
    if (threadIdx.x == 0)
        args.table.counters->should_partition = 3 * near_pairs < 2 * blockDim.x;
    const partition_plan &plan = args.round.plan;
    for (uint64_t i = threadIdx.x; i < (plan.starts_offset - plan.sizes_offset) / sizeof(uint32_t); i += blockDim.x)
        args.round.sizes[i] = 0;
}

/* Gives each element its bucket times 2^16 plus its key there. Those that are left out get a bucket after the last. */
template <class Element, unsigned Size>
ON_DEVICE void read_tile(const scatter_arguments &args, uint32_t tile, int (&keys)[Size], Element (&elements)[Size])
{
    const scatter &scatter = args.scatter;
    const partition_plan &plan = args.round.plan;
    const uint32_t lane = threadIdx.x, row = uint32_t((args.round.tiles.first + tile) % plan.row_tiles);
    range slice = {(args.round.tiles.first + tile) / plan.row_tiles * plan.tile_room, plan.tile_room};
    if (scatter.is_sparse)
        slice = entries_within(scatter, slice);
    else
        slice.count = u64_min(slice.count, scatter.columns - slice.first);
    if (lane >= slice.count) {
        unrolled<Size>([&](int i) { keys[i] = int(plan.buckets << 16); });
        return;
    }
    const Positions at(slice.first + lane, PARTITION_THREADS, int(slice.count - lane), Size);
    load_integers<true>(scatter.is_sparse ? scatter.indices : scatter.labels, at, keys);
    if (scatter.lies_across)
        unrolled<Size>([&](int i) { elements[i] = (tile * Size + i) * PARTITION_THREADS + lane; });
    else if (plan.element_bytes > 0)
        at.load<Element>(scatter_row(&scatter, row), int(scatter.elements.axes.each[0].stride), elements);
    if (scatter.is_sparse)
        bound_keys<FLAW_INDEX>(args, at, int(scatter.minor.length), keys);
    else
        bound_keys<FLAW_LABEL>(args, at, int(scatter.groups), keys);
    const uint32_t first_cell = row * uint32_t(args.table.row_step);
    unrolled<Size>([&](int i) {
        uint32_t cell = first_cell + keys[i], key = uint32_t(cell * plan.reciprocal >> PARTITION_SHIFT);
        keys[i] = int(keys[i] < 0 ? plan.buckets << 16 : ((cell - key * plan.buckets) << 16) + key);
    });
}

template <unsigned Bytes>
ON_DEVICE void copy_out(void *to, const void *from)
{
    unrolled<Bytes / sizeof(uint4) / PARTITION_THREADS>([&](int i) {
        static_cast<uint4 *>(to)[threadIdx.x + i * PARTITION_THREADS] =
            static_cast<const uint4 *>(from)[threadIdx.x + i * PARTITION_THREADS];
    });
}

template <class Element>
__global__ void __launch_bounds__(PARTITION_THREADS, PARTITION_BLOCKS_TO_A_PROCESSOR)
    partition(const __grid_constant__ scatter_arguments args)
{
    constexpr unsigned size = PARTITION_THREAD_BYTES / sizeof(Element), room = size * PARTITION_THREADS;
    constexpr unsigned own_cursors = PARTITION_CURSORS / PARTITION_THREADS;
    using Scan = cub::BlockScan<uint32_t, PARTITION_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    extern __shared__ uint4 shared_tile[];
    uint32_t *cursors = reinterpret_cast<uint32_t *>(shared_tile), *own = cursors + threadIdx.x * own_cursors;
    uint16_t *sorted_keys = reinterpret_cast<uint16_t *>(cursors + PARTITION_CURSORS);
    Element *sorted_elements = reinterpret_cast<Element *>(sorted_keys + room);
    /* The scan is over before the keys are sorted. */
    auto &scan = *reinterpret_cast<typename Scan::TempStorage *>(sorted_keys);
    const partition_round &round = args.round;
    const partition_plan &plan = round.plan;
    if (!await_partition_choice(args))
        return;
    uint32_t sizes[own_cursors] = {};
#pragma unroll 1
    for (uint32_t tile = blockIdx.x; tile < round.tiles.count; tile += gridDim.x) {
        int keys[size];
        Element elements[size] = {};
        uint32_t starts[own_cursors];
        unrolled<own_cursors>([&](int i) { own[i] = 0; });
        read_tile(args, tile, keys, elements);
        __syncthreads();
        unrolled<size>([&](int i) { atomicAdd(cursors + (keys[i] >> 16), 1); });
        __syncthreads();
        unrolled<own_cursors>([&](int i) { sizes[i] += starts[i] = own[i]; });
        Scan(scan).ExclusiveSum(starts, starts);
        unrolled<own_cursors>([&](int i) {
            own[i] = starts[i];
            if (uint32_t bucket = threadIdx.x * own_cursors + i; bucket <= plan.buckets)
                round.starts[tile * (plan.buckets + 1) + bucket] = uint16_t(starts[i]);
        });
        __syncthreads();
        unrolled<size>([&](int i) {
            uint32_t place = atomicAdd(cursors + (keys[i] >> 16), 1);
            sorted_keys[place] = uint16_t(keys[i]);
            if (plan.element_bytes > 0)
                sorted_elements[place] = elements[i];
        });
        __syncthreads();
        copy_out<room * sizeof(uint16_t)>(round.keys + tile * room, sorted_keys);
        if (plan.element_bytes > 0)
            copy_out<room * sizeof(Element)>(round.elements + tile * room * sizeof(Element), sorted_elements);
    }
    unrolled<own_cursors>([&](int i) {
        if (threadIdx.x * own_cursors + i < plan.buckets)
            atomicAdd(round.sizes + threadIdx.x * own_cursors + i, sizes[i]);
    });
}

} // namespace

scatter_kernel_fn *partition_choice_kernel(void)
{
    return choose_partition;
}

scatter_kernel_fn *partition_kernel(unsigned element_bytes)
{
    return element_bytes <= sizeof(uint32_t) ? partition<unsigned> : partition<unsigned long long>;
}
