/* How a thread reads a batch of a scatter's elements, labels or indices. */
#ifndef RCS_KERNELS_CUDA_DEVICE_SCATTER_READER_CUH
#define RCS_KERNELS_CUDA_DEVICE_SCATTER_READER_CUH

#include "kernels/cuda/device/accumulators.cuh"
#include "kernels/cuda/device/chain.cuh"
#include "kernels/cuda/device/scatter_arguments.h"

#include <climits>

template <unsigned Count, class Step>
static ON_DEVICE void unrolled(Step step)
{
#pragma unroll
    for (int i = 0; i < int(Count); i++)
        step(i);
}

/* Keeps the compiler from working ahead of the loop that uses a value, for which it has no registers. */
template <class Type>
static ON_DEVICE void renew(Type &value)
{
    if constexpr (std::is_same_v<Type, float>)
        asm volatile("" : "+f"(value));
    else if constexpr (std::is_same_v<Type, double>)
        asm volatile("" : "+d"(value));
    else if constexpr (sizeof value == sizeof(int))
        asm volatile("" : "+r"(value));
    else
        asm volatile("" : "+l"(value));
}

/*
 * Whether the card chose the partition. That was settled before the plain walk began, to which the rounds are chained.
 * Unused ones pass by while it ends. One block of each still waits, so that they end in order.
 */
static ON_DEVICE bool await_partition_choice(const scatter_arguments &args)
{
    bool should_partition = args.table.counters->should_partition;
    if (!should_partition)
        let_next_kernel_start();
    if (should_partition || blockIdx.x == 0)
        wait_for_previous_kernel();
    return should_partition;
}

/* A batch's columns or entries. Only the first `count` exist, and the last of those is read in place of the rest. */
struct Positions {
    uint64_t first;
    int step;
    int count;

    ON_DEVICE Positions(uint64_t first, int step, int left, int size) : first(first), step(step), count(size)
    {
        if (left <= (size - 1) * step)
            count = int(unsigned(left + step - 1) / unsigned(step));
    }

    /* The plan sees to it that a batch's offsets fit an int. What is read once leaves the caches to the table. */
    template <class Type, bool IsReadOnce = true, bool IsOftenShort = false, class Value, unsigned Size>
    ON_DEVICE void load(const void *data, int stride, Value (&values)[Size]) const
    {
        const char *at = static_cast<const char *>(data) + int64_t(first) * stride * int(sizeof(Type));
        int pitch = step * stride * int(sizeof(Type));
        renew(at), renew(pitch);
        auto read = [&](int i) {
            auto *element = reinterpret_cast<const Type *>(at + int64_t{i} * pitch);
            return IsReadOnce ? __ldcs(element) : __ldca(element);
        };
        if (!IsOftenShort && count == int(Size))
            unrolled<Size>([&](int i) { values[i] = read(i); });
        else
            unrolled<Size>([&](int i) { values[i] = read(min(i, count - 1)); });
    }

    template <unsigned Size>
    ON_DEVICE void drop_missing(int (&keys)[Size]) const
    {
        if (count < int(Size))
            unrolled<Size>([&](int i) { keys[i] = i < count ? keys[i] : -1; });
    }
};

/* Labels or indices, all of whose valid values an int holds. The others keep their sign. */
template <bool IsReadOnce, unsigned Size>
static ON_DEVICE void load_integers(const vector &from, Positions at, int (&integers)[Size])
{
    if (from.size == sizeof(int)) {
        at.load<int, IsReadOnce>(from.data, 1, integers);
        return;
    }
    long long wide[Size];
    at.load<long long, IsReadOnce>(from.data, 1, wide);
    unrolled<Size>([&](unsigned i) { integers[i] = wide[i] >> 31 == 0 ? int(wide[i]) : wide[i] < 0 ? -1 : INT_MAX; });
}

/* Leaves out the keys from `limit` on, which are flaws, as with `Kind` of FLAW_INDEX negative ones are. */
template <enum flaw_kind Kind, unsigned Size>
static ON_DEVICE void bound_keys(const scatter_arguments &args, Positions at, int limit, int (&keys)[Size])
{
    using Key = std::conditional_t<Kind == FLAW_INDEX, unsigned, int>;
    Key greatest = keys[0];
    unrolled<Size>([&](int i) { greatest = max(greatest, Key(keys[i])); });
    if (greatest >= Key(limit)) {
        int first = Size;
        unrolled<Size>([&](int i) {
            first = Key(keys[i]) >= Key(limit) ? min(first, i) : first;
            keys[i] = Key(keys[i]) >= Key(limit) ? -1 : keys[i];
        });
        note_flaw(args.table.counters, Kind, at.first + first * at.step);
    }
    at.drop_missing(keys);
}

/* Those of a slice that are in the window. */
static ON_DEVICE range entries_within(const scatter &scatter, range slice)
{
    uint64_t first = u64_max(slice.first, scatter_first_entry(&scatter, 0));
    uint64_t end = u64_min(slice.first + slice.count, scatter_first_entry(&scatter, scatter.major.window.count));
    /* A warp's lanes must agree, even if indptr changes. */
    return {__shfl_sync(~0U, first, 0),
            __shfl_sync(~0U, first < end && scatter.major.window.count > 0 ? end - first : 0, 0)};
}

#endif
