/* Reads a scatter's numbers in batches, with their keys, as scatter_plan.h lays out. */
#include "kernels/cuda/device/scatter_adder.cuh"

namespace
{

/* A weight counts as the nearest double. */
ON_DEVICE double number_of(const scatter &scatter, uint64_t bits)
{
    const finisher &rules = scatter.finisher;
    enum tally counts = scatter.planes.tally_counts;
    if (counts == TALLY_NONZERO || counts == TALLY_ENTRIES)
        return counts == TALLY_ENTRIES || element_is_counted(bits, &rules.keys) ? NAN : 0;
    double number = number_value(bits, rules.element, rules.bias);
    return rules.element > DTYPE_F64 && fabs(number) >= 0x1p53 && !scatter.is_margin ? DBL_MAX : number;
}

/* `load(type, values)` reads the elements as that type. */
template <class Adder, class Load>
ON_DEVICE void load_numbers(const scatter &scatter, Adder &adder, Load load)
{
    if constexpr (Adder::is_narrow) {
        if (!scatter.is_all_ones)
            load(float{}, adder.numbers);
        else
            unrolled<Adder::size>([&](unsigned i) { adder.numbers[i] = 1; });
    } else {
        unsigned long long bits[Adder::size];
        unsigned size = scatter.elements.size;
        size == 8       ? load(0ULL, bits)
            : size == 4 ? load(0U, bits)
            : size == 2 ? load(uint16_t{}, bits)
                        : load(uint8_t{}, bits);
        if (scatter.finisher.element == DTYPE_F64 && scatter.planes.tally_counts <= TALLY_NANS)
            unrolled<Adder::size>([&](unsigned i) { adder.numbers[i] = f64_from_bits(bits[i]); });
        else
            unrolled<Adder::size>([&](unsigned i) { adder.numbers[i] = number_of(scatter, bits[i]); });
    }
}

template <bool IsReadOnce = true, class Adder>
ON_DEVICE void load_numbers(const scatter &scatter, Adder &adder, const unsigned char *row, Positions at)
{
    load_numbers(scatter, adder, [&](auto type, auto &values) {
        at.load<decltype(type), IsReadOnce>(row, int(scatter.elements.axes.each[0].stride), values);
    });
}

/* Calls `take` with each of a lane's batches. The warp meets before each, or its lanes would drift apart for good. */
template <unsigned Size, class Take>
ON_DEVICE void for_batches(uint64_t first, int left, int step, Take take)
{
#pragma unroll 1
    for (int done = 0; __any_sync(~0U, done < left); done += int(Size) * step) {
        renew(done);
        if (done < left)
            take(Positions(first + unsigned(done), step, left - done, Size));
    }
}

/* Takes a lane's first batch as its sample for the limbs. */
template <class Adder>
ON_DEVICE void sample_slice(const scatter_arguments &args, Adder &adder, const unsigned char *row, uint32_t tile_row,
                            uint32_t lane, range slice)
{
    int left = int(slice.count - lane), lanes = int(args.plan.lanes);
    if (!Adder::has_limbs)
        return;
    if (left > 0)
        load_numbers<false>(args.scatter, adder, row, Positions(slice.first + lane, lanes, left, Adder::size));
    adder.choose_scale(tile_row, left > 0, args.plan.teams * args.plan.slice_length);
}

template <class Adder>
ON_DEVICE void add_columns(const scatter_arguments &args, Adder &adder, const unsigned char *row, uint32_t lane,
                           range slice)
{
    constexpr unsigned size = Adder::size;
    const scatter &scatter = args.scatter;
    if (scatter.has_labels && lane < slice.count) {
        load_integers<false>(scatter.labels,
                             Positions(slice.first + lane, int(args.plan.lanes), int(slice.count - lane), size),
                             adder.keys);
        adder.adopt_majority();
    }
    for_batches<size>(slice.first + lane, int(slice.count - lane), int(args.plan.lanes), [&](Positions at) {
        load_numbers(scatter, adder, row, at);
        unrolled<Adder::may_weigh ? size : 0>(
            [&](int i) { adder.weights[i] = scatter_weight(&scatter, at.first + min(i, at.count - 1) * at.step); });
        if (scatter.has_labels)
            load_integers<false>(scatter.labels, at, adder.keys);
        else
            unrolled<size>([&](int i) { adder.keys[i] = 0; });
        int next_key = adder.warps_next_key();
        if (next_key < 0 && at.count == size && adder.all_keys_are(adder.key) && adder.key != INT_MAX) {
            adder.take_run();
        } else {
            bound_keys<FLAW_LABEL>(args, at, int(scatter.groups), adder.keys);
            adder.take(next_key);
        }
    });
    adder.gather_lanes();
    adder.flush();
}

/* `columns` count from `first`. */
template <bool IsReadOnce, class Adder>
ON_DEVICE void load_columns(const scatter &scatter, Adder &adder, const unsigned char *row, uint64_t first,
                            const int (&columns)[Adder::size])
{
    load_numbers(scatter, adder, [&](auto type, auto &values) {
        int pitch = int(scatter.elements.axes.each[0].stride) * int(sizeof type);
        unrolled<Adder::size>([&](int i) {
            auto *element =
                reinterpret_cast<const decltype(type) *>(row + int64_t(first) * pitch + int64_t{columns[i]} * pitch);
            values[i] = IsReadOnce ? __ldcs(element) : __ldca(element);
        });
    });
    unrolled<Adder::may_weigh ? Adder::size : 0>(
        [&](int i) { adder.weights[i] = scatter_weight(&scatter, first + columns[i]); });
}

/* The labels are the sorted copy, which has no flaws. */
template <class Adder>
ON_DEVICE void add_sorted_columns(const scatter_arguments &args, Adder &adder, const unsigned char *row, range slice)
{
    constexpr unsigned size = Adder::size;
    const scatter &scatter = args.scatter;
    for_batches<size>(slice.first, int(slice.count), 1, [&](Positions at) {
        int columns[size];
        at.load<int, false>(args.sorted_columns, 1, columns);
        at.load<int, false>(scatter.labels.data, 1, adder.keys);
        load_columns<true>(scatter, adder, row, 0, columns);
        at.drop_missing(adder.keys);
        if (adder.all_keys_are(adder.key))
            adder.take_run();
        else
            adder.take_sorted();
    });
    adder.flush();
}

/* The keys are the indices, and become cells. */
template <class Adder>
ON_DEVICE void find_cells(const scatter_arguments &args, uint64_t &major, Positions at, Adder &adder)
{
#pragma unroll 1
    for (int i = 0; i < int(Adder::size); i++, adder.template rotate<1>()) {
        uint64_t column;
        if (adder.keys[0] < 0)
            continue;
        major = args.scatter.major.is_read ? scatter_major_of(&args.scatter, at.first + i * at.step, major) : 0;
        adder.keys[0] = int(entry_cell(&args.scatter, &args.table, 0, major, adder.keys[0], &column));
        if (Adder::may_weigh && adder.keys[0] >= 0)
            adder.weights[0] = scatter_weight(&args.scatter, column);
    }
}

template <bool KeysAreIndices, class Adder>
ON_DEVICE void add_entries(const scatter_arguments &args, Adder &adder, uint32_t lane, range slice)
{
    const scatter &scatter = args.scatter;
    uint64_t major = 0;
    for_batches<Adder::size>(slice.first + lane, int(slice.count - lane), PLAN_WARP_THREADS, [&](Positions at) {
        load_numbers(scatter, adder, scatter.elements.data, at);
        load_integers<true>(scatter.indices, at, adder.keys);
        bound_keys<FLAW_INDEX>(args, at, int(scatter.minor.length), adder.keys);
        if (!KeysAreIndices)
            find_cells(args, major, at, adder);
        adder.take();
    });
    adder.flush();
}

/* A block takes its bucket from every `parts`-th tile. With no parts it has nothing to do. */
struct BucketPart {
    uint32_t bucket;
    int part;
    int parts;
};

/* The first blocks each start a bucket. As many again help with those that have several times their share. */
ON_DEVICE BucketPart bucket_part(const partition_round &round)
{
    const uint32_t buckets = round.plan.buckets,
                   share = uint32_t(round.tiles.count) * round.plan.tile_room / buckets + 1;
    auto parts_of = [&](uint32_t bucket) { return int(max(round.sizes[bucket] / share, 1U)); };
    if (blockIdx.x < buckets)
        return {blockIdx.x, 0, parts_of(blockIdx.x)};
    int helper = int(blockIdx.x - buckets);
    for (uint32_t first = 0; first < buckets; first += PLAN_WARP_THREADS) {
        uint32_t bucket = first + threadIdx.x % PLAN_WARP_THREADS;
        for (unsigned large = __ballot_sync(~0U, bucket < buckets && parts_of(bucket) > 1); large != 0;
             large &= large - 1) {
            bucket = first + __ffs(int(large)) - 1;
            if (helper + 1 < parts_of(bucket))
                return {bucket, helper + 1, parts_of(bucket)};
            helper -= parts_of(bucket) - 1;
        }
    }
    return {};
}

/* Each team takes the bucket's run from one tile after another. The copy is the scatter's own, and has no flaws. */
template <bool HasColumns, class Adder>
ON_DEVICE void add_bucket(const scatter_arguments &args, Adder &adder, BucketPart own, uint32_t row, int thread)
{
    const partition_round &round = args.round;
    const int lanes = int(args.plan.lanes), lane = thread % lanes, team = thread / lanes;
    const int teams = int(args.plan.teams), tiles = team < teams ? int(round.tiles.count) : 0;
    /* The lane's first place in the copy, and how far its run goes on from there. */
    auto run_in = [&](int tile) {
        if (tile >= tiles)
            return int2{};
        const uint16_t *start = round.starts + (unsigned(tile) * (round.plan.buckets + 1) + own.bucket);
        return int2{tile * int(round.plan.tile_room) + start[0] + lane, start[1] - start[0] - lane};
    };
    const unsigned char *elements = HasColumns ? scatter_row(&args.scatter, row) : nullptr;
    auto load = [&](Positions at) {
        at.load<uint16_t, false, true>(round.keys, 1, adder.keys);
        if constexpr (HasColumns) {
            int columns[Adder::size];
            at.load<int, false, true>(round.elements, 1, columns);
            load_columns<false>(args.scatter, adder, elements, round.tiles.first * round.plan.tile_room, columns);
        } else {
            load_numbers(args.scatter, adder, [&](auto type, auto &values) {
                at.load<decltype(type), false, true>(round.elements, 1, values);
            });
        }
        at.drop_missing(adder.keys);
    };
    int2 next = run_in(team * tiles / teams);
    if (Adder::has_limbs && next.y > 0)
        load(Positions(next.x, lanes, next.y, Adder::size));
    adder.choose_scale(row, next.y > 0, round.sizes[own.bucket]);
    int tile = team * own.parts + own.part;
#pragma unroll 1
    for (next = run_in(tile); __any_sync(~0U, tile < tiles);) {
        int2 run = next;
        next = run_in(tile += teams * own.parts);
        for_batches<Adder::size>(run.x, run.y, lanes, [&](Positions at) {
            load(at);
            adder.take();
        });
    }
    adder.gather_lanes();
    adder.flush();
}

/* A lane's `count` entries, `step` apart. Neighbours come in aligned fours, in a quarter of the cache's cycles. */
template <class Adder>
ON_DEVICE void add_segment(const scatter &scatter, Adder &adder, uint64_t first, int count, int step)
{
    const float *data = reinterpret_cast<const float *>(scatter.elements.data);
    bool takes_fours =
        Adder::is_narrow && step == 1 && scatter.elements.is_packed && uintptr_t(data) % sizeof(float4) == 0;
    int before = takes_fours && count > 0 ? int(first % 4) : 0;
    for_batches<Adder::size>(first - before, count + before, step, [&](Positions at) {
        if (takes_fours && at.first + Adder::size <= scatter.entries)
            unrolled<Adder::size / 4>([&](int i) {
                float4 four = __ldca(reinterpret_cast<const float4 *>(data + at.first) + i);
                auto *to = adder.numbers + 4 * i;
                to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
            });
        else
            load_numbers(scatter, adder, [&](auto type, auto &values) {
                at.load<decltype(type), false, true>(scatter.elements.data, int(scatter.elements.axes.each[0].stride),
                                                     values);
            });
        unrolled<Adder::size>([&](int i) {
            adder.numbers[i] = (i >= 3 || i >= before) && i < at.count ? adder.numbers[i] : 0;
            adder.keys[i] = adder.key;
        });
        adder.take_run();
        before = 0;
    });
}

/*
 * The rows of CSR, for a warp. Each lane looks at one row of the slice, and adds it if it is short. The warp then adds
 * the long ones together.
 */
template <class Adder>
ON_DEVICE void add_segments(const scatter &scatter, Adder &adder, uint32_t lane, range slice)
{
    constexpr int longest_for_a_lane = 128;
    const uint64_t majors = scatter.major.is_read ? scatter.major.window.count : 1;
    auto offset_of = [&](uint64_t major) {
        uint64_t entry = major >= majors ? UINT64_MAX
            : scatter.major.is_read      ? scatter_first_entry(&scatter, major)
                                         : 0;
        return int(u64_clamp(entry, slice.first, slice.first + slice.count) - slice.first);
    };
    int done = 0;
#pragma unroll 1
    for (uint64_t first = 0; done < int(slice.count) && first < majors; first += PLAN_WARP_THREADS) {
        /* A warp's lanes must agree, even if indptr changes. */
        if (scatter.major.is_read)
            first = __shfl_sync(~0U, scatter_major_of(&scatter, slice.first + done, first), 0);
        /* The bounds matter only if indptr falls, which would have the same entries read again and again. */
        const int row_end = offset_of(first + lane + 1), reached = __shfl_sync(~0U, row_end, PLAN_WARP_THREADS - 1);
        if (reached <= done)
            return;
        const int start = max(offset_of(first + lane), done), end = min(row_end, reached);
        const bool is_long = end - start > longest_for_a_lane;
        unsigned long_ones = __ballot_sync(~0U, is_long);
        done = reached;
#pragma unroll 1
        for (int owner = -1;; owner = __ffs(int(long_ones)) - 1, long_ones &= long_ones - 1) {
            int from = owner < 0 ? start : __shfl_sync(~0U, start, owner);
            int to = owner >= 0 ? __shfl_sync(~0U, end, owner) : is_long ? start : end;
            bool is_whole = from > 0 && to < int(slice.count) && (owner < 0 ? !is_long : lane == 0);
            adder.key = int(first) + (owner < 0 ? int(lane) : owner);
            from += owner < 0 ? 0 : int(lane);
            add_segment(scatter, adder, slice.first + from, to - from, owner < 0 ? 1 : PLAN_WARP_THREADS);
            if (owner >= 0)
                adder.gather_lanes();
            adder.flush(is_whole);
            if (long_ones == 0)
                break;
        }
    }
}

template <enum scatter_walk Walk, bool IsNarrow, bool HasProducts, bool HasLimbs = false>
__global__ void __launch_bounds__(SCATTER_MAX_THREADS, 1) scatter_sums(const __grid_constant__ scatter_arguments args)
{
    const scatter &scatter = args.scatter;
    const scatter_plan &plan = args.plan;
    __builtin_assume(scatter.labels.is_direct);
    __builtin_assume(scatter.weights.is_direct);
    __builtin_assume(scatter.indptr.is_direct);
    if (Walk == WALK_SEGMENTS || Walk == WALK_SORTED || (IsNarrow && !HasLimbs))
        __builtin_assume(plan.shared_keys == 0);
    if (args.round.plan.buckets > 0 && await_partition_choice(args) != WALKS_BUCKETS(Walk))
        return;
    const BucketPart own = WALKS_BUCKETS(Walk) ? bucket_part(args.round) : BucketPart{};
    if (WALKS_BUCKETS(Walk) && own.parts == 0)
        return;
    for (uint32_t i = threadIdx.x; i < plan.shared_bytes / sizeof(uint32_t); i += blockDim.x)
        shared_at<uint32_t>(0)[i] = 0;
    __syncthreads();

    double *first_cell = args.table.planes;
    if constexpr (Walk == WALK_COLUMNS || Walk == WALK_SORTED) {
        uint32_t tile_row = (scatter.is_across ? threadIdx.x : threadIdx.x / plan.lanes) % plan.tile_rows;
        uint32_t lane = (scatter.is_across ? threadIdx.x / plan.tile_rows : threadIdx.x) % plan.lanes;
        uint32_t team = threadIdx.x / (plan.tile_rows * plan.lanes);
        uint64_t row = uint64_t{blockIdx.x % plan.row_tiles} * plan.tile_rows + tile_row;
        uint64_t first = (uint64_t{blockIdx.x / plan.row_tiles} * plan.teams + team) * plan.slice_length;
        bool has_work = team < plan.teams && row < scatter.rows && first < scatter.columns;
        Sink sink = {args, args.table.planes + row * args.table.row_step,
                     ((team * plan.lanes + lane) & (plan.copies - 1)) * plan.tile_rows + tile_row};
        Adder<IsNarrow, HasProducts, HasLimbs> adder(sink);
        range slice = {first, has_work ? u64_min(plan.slice_length, scatter.columns - first) : 0};
        sample_slice(args, adder, scatter_row(&scatter, row), tile_row, lane, slice);
        if constexpr (Walk == WALK_SORTED)
            add_sorted_columns(args, adder, scatter_row(&scatter, row), slice);
        else
            add_columns(args, adder, scatter_row(&scatter, row), lane, slice);
        first_cell += uint64_t{blockIdx.x % plan.row_tiles} * plan.tile_rows * args.table.row_step;
    } else if constexpr (WALKS_BUCKETS(Walk)) {
        const uint32_t rows = Walk == WALK_BUCKETS ? 1 : plan.tile_rows, row = threadIdx.x % rows,
                       thread = threadIdx.x / rows;
        first_cell += own.bucket * rows;
        Sink sink = {args, first_cell + row, (thread & (plan.copies - 1)) * rows + row};
        Adder<IsNarrow, HasProducts, HasLimbs> adder(sink);
        add_bucket<Walk == WALK_BUCKET_COLUMNS>(args, adder, own, row, int(thread));
    } else {
        uint32_t lane = threadIdx.x % PLAN_WARP_THREADS;
        uint64_t team = uint64_t{blockIdx.x} * plan.teams + threadIdx.x / PLAN_WARP_THREADS;
        range slice = entries_within(scatter, {team * plan.slice_length, plan.slice_length});
        Sink sink = {args, first_cell, threadIdx.x & (plan.copies - 1)};
        Adder<IsNarrow, HasProducts, HasLimbs> adder(sink);
        sample_slice(args, adder, scatter.elements.data, 0, lane, slice);
        if constexpr (Walk != WALK_SEGMENTS)
            add_entries<Walk == WALK_INDICES>(args, adder, lane, slice);
        else
            add_segments(scatter, adder, lane, slice);
    }
    if (plan.shared_keys == 0)
        return;
    __syncthreads();
    empty_shared<HasLimbs, HasProducts>(args, first_cell);
}

template <enum scatter_walk Walk>
scatter_kernel_fn *kernel_for(const scatter_plan &plan, bool has_products)
{
    if constexpr (Walk != WALK_SORTED && Walk != WALK_SEGMENTS)
        if (plan.is_narrow && plan.shared_keys > 0)
            return has_products ? scatter_sums<Walk, true, true, true> : scatter_sums<Walk, true, false, true>;
    if constexpr (!WALKS_BUCKETS(Walk))
        if (plan.is_narrow)
            return has_products ? scatter_sums<Walk, true, true> : scatter_sums<Walk, true, false>;
    return has_products ? scatter_sums<Walk, false, true> : scatter_sums<Walk, false, false>;
}

} // namespace

scatter_kernel_fn *scatter_sums_kernel(const scatter_plan &plan, bool has_products)
{
    constexpr decltype(&kernel_for<WALK_COLUMNS>) choosers[] = {
        kernel_for<WALK_COLUMNS>, kernel_for<WALK_SORTED>,  kernel_for<WALK_SEGMENTS>,      kernel_for<WALK_INDICES>,
        kernel_for<WALK_ENTRIES>, kernel_for<WALK_BUCKETS>, kernel_for<WALK_BUCKET_COLUMNS>};
    return choosers[plan.walk](plan, has_products);
}
