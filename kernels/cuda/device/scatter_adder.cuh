/*
 * How a thread adds a scatter's numbers. An atomic addition in the table is slow, and far slower if many threads want
 * the same cell, so there are two levels before it. A thread keeps the sums of one key in registers, which takes sorted
 * labels, the rows of a CSR matrix and a label that most elements have. Other keys go to the block's shared memory, if
 * they fit: in fixed point if that holds the number, and else as doubles if those fit too. Each level hands its
 * rounding errors on, as table.h describes.
 *
 * Only the loops over a batch are unrolled, and nothing is called, so that it all stays in 64 registers.
 */
#ifndef RCS_KERNELS_CUDA_DEVICE_SCATTER_ADDER_CUH
#define RCS_KERNELS_CUDA_DEVICE_SCATTER_ADDER_CUH

#include "kernels/cuda/device/scatter_sink.cuh"

#include <cfloat>

/* With `IsNarrow`, the elements are f32 and have no weights, so no sum or square of them can leave a double's range. If
 * they go to shared memory, it `HasLimbs`. */
template <bool IsNarrow, bool HasProducts, bool HasLimbs>
class Adder
{
public:
    static constexpr unsigned size = IsNarrow ? SCATTER_MAX_BATCH : SCATTER_MAX_BATCH / 2;
    static constexpr bool is_narrow = IsNarrow, has_limbs = HasLimbs, may_weigh = HasProducts && !IsNarrow;

    /* The caller fills these before take(). Whatever a tally counts comes as a NaN, and an integer that is no double as
     * DBL_MAX. */
    int keys[size]; /* negative for none */
    std::conditional_t<IsNarrow, float, double> numbers[size];
    double weights[size];

    ON_DEVICE Adder(const Sink &sink) : sink(sink), scatter(sink.args.scatter)
    {
    }

    /* The key whose sums are in the registers. Flush those before changing it. */
    int key = INT_MAX;

    ON_DEVICE bool all_keys_are(int wanted) const
    {
        int others = 0;
        unrolled<size>([&](int i) { others |= keys[i] ^ wanted; });
        return others == 0;
    }

    /* For a batch that has only that key. */
    ON_DEVICE void take_run()
    {
        set_aside();
        add_to_registers<true>();
    }

    /*
     * The key of the run that the whole warp enters in this batch, or -1. Its lanes can then end the last run with one
     * addition to the table, for which they would otherwise queue.
     */
    ON_DEVICE int warps_next_key() const
    {
        const scatter_plan &plan = sink.args.plan;
        if (HasLimbs || plan.shared_keys > 0 || plan.lanes < PLAN_WARP_THREADS || __activemask() != ~0U)
            return -1;
        int last = keys[size - 1], next = __shfl_sync(~0U, last, PLAN_WARP_THREADS - 1);
        return __all_sync(~0U, next != key && unsigned(next) < plan.keys && (last == next || last == key)) ? next : -1;
    }

    /* The whole warp calls if there is a `next_key`. */
    ON_DEVICE void take(int next_key = -1)
    {
        set_aside();
        if (!HasLimbs || !sink.args.plan.lanes_are_apart || all_keys_are(keys[0]))
            take_repeats(next_key);
        if constexpr (HasLimbs)
            add_to_limbs();
#pragma unroll 1
        while (has_keys()) {
            if constexpr (HasLimbs)
                pass_one_to_sink();
            else
                pass_half_to_sink();
        }
    }

    /*
     * Sets the scale of the limbs, for up to `count` elements of the thread's row in the block. The batch is a sample
     * of them if it `has_numbers`. The whole block calls, before the first take().
     */
    ON_DEVICE void choose_scale(uint32_t tile_row, bool has_numbers, uint32_t count)
    {
        if constexpr (HasLimbs) {
            row_sample &sample = sample_of(sink.args.plan, tile_row);
            float top = 0;
            if (has_numbers)
                unrolled<size>([&](int i) { top = isfinite(numbers[i]) ? fmaxf(top, fabsf(numbers[i])) : top; });
            atomicMax(&sample.top, f32_bits(top));
            atomicMax(&sample.count, count);
            __syncthreads();
            scale = scale_of(sink.args.plan, tile_row);
        }
    }

    /* For keys that rise through the batches. The first run may have begun before the thread's share. */
    ON_DEVICE void take_sorted()
    {
        set_aside();
#pragma unroll 1
        for (;;) {
            add_to_registers<false>();
            unsigned least = UINT_MAX;
            unrolled<size>([&](int i) { least = min(least, unsigned(keys[i])); });
            if (int(least) < 0)
                return;
            flush(saw_run_begin);
            saw_run_begin = key != INT_MAX;
            key = int(least);
        }
    }

    /* Before the first take(), with any keys. One that most elements have must not go to the table singly. */
    ON_DEVICE void adopt_majority()
    {
        int leader = -1, lead = 0;
        unrolled<size>([&](int i) {
            leader = lead == 0 ? keys[i] : leader;
            lead += keys[i] == leader ? 1 : -1;
        });
        key = lead > 1 && unsigned(leader) < sink.args.plan.keys ? leader : key;
    }

    ON_DEVICE void flush(bool is_whole = false)
    {
        if (!(IsNarrow && is_whole && sink.write_result<HasProducts>(key, sums)))
            sink.empty<true, HasProducts>(key, sums, is_whole);
    }

    /* Lanes that have the same cell leave their sums to the first, or they would queue for it. The whole warp calls. */
    ON_DEVICE void gather_lanes()
    {
#pragma unroll 1
        for (int gap = PLAN_WARP_THREADS / 2; gap > 0; gap /= 2) {
            bool is_same = (__shfl_xor_sync(~0U, key, gap) == key)
                & (__shfl_xor_sync(~0U, uintptr_t(sink.first_cell), gap) == uintptr_t(sink.first_cell));
            bool gives = is_same && (threadIdx.x & gap), takes = is_same && !gives;
            sums.linear.exchange(gap, takes, gives);
            if (HasProducts)
                sums.products.exchange(gap, takes, gives);
            double tally = __shfl_xor_sync(~0U, sums.tally, gap);
            sums.tally = gives ? 0 : sums.tally + (takes ? tally : 0);
        }
    }

    /* It lets a loop over the batch be no longer than its body. */
    template <unsigned By>
    ON_DEVICE void rotate()
    {
        auto turn = [](auto &values) {
            std::remove_reference_t<decltype(values)> before;
            unrolled<size>([&](int i) { before[i] = values[i]; });
            unrolled<size>([&](int i) { values[i] = before[(i + By) % size]; });
        };
        turn(keys), turn(numbers);
        if (may_weigh)
            turn(weights);
        skipped = (skipped >> By | skipped << (size - By)) & ((1 << size) - 1);
    }

private:
    static constexpr unsigned half = size / 2;
    const Sink &sink;
    const struct scatter &scatter;
    unsigned skipped = 0; /* a bit for each element, which is now 0 */
    bool saw_run_begin = false;
    Sums sums = {};
    fixed_scale scale;

    ON_DEVICE bool is_weighted() const
    {
        return may_weigh && scatter.finisher.is_weighted;
    }
    ON_DEVICE double value(int i, bool is_taken) const
    {
        auto number = is_taken ? numbers[i] : 0;
        renew(number);
        return number;
    }
    ON_DEVICE double linear(int i, bool is_taken) const
    {
        return !is_weighted() ? value(i, is_taken) : is_taken && (skipped >> i & 1) ? -weights[i] : 0;
    }
    /* The head is the product, and the tail its error. */
    ON_DEVICE ball product(int i, bool is_taken) const
    {
        double a = value(i, is_taken), b = !is_weighted() ? a : is_taken ? weights[i] : 0, error = fma(a, b, -(a * b));
        return {a * b, fabs(error) > 0 ? error : 0};
    }

    ON_DEVICE void set_aside()
    {
        skipped = 0;
        if (scatter.finisher.skip_nan || scatter.planes.tally_counts != TALLY_NONE) {
            unrolled<size>([&](int i) {
                skipped |= unsigned(numbers[i] != numbers[i]) << i;
                numbers[i] = numbers[i] != numbers[i] ? 0 : numbers[i];
            });
        }
        if constexpr (!IsNarrow)
            set_doubts_aside();
    }

    /* As in sum_add_product(), what cannot be added exactly widens the radius. */
    ON_DEVICE void set_doubts_aside()
    {
        bool are_usual = true;
        unrolled<size>([&](int i) {
            are_usual &= HasProducts ? is_usual_factor(numbers[i]) && (!is_weighted() || is_usual_factor(weights[i]))
                                     : !(fabs(numbers[i]) >= LARGEST_ADDEND);
        });
#pragma unroll 1
        for (unsigned done = 0; done < size && !are_usual && scatter.planes.tally > 0; done++, rotate<1>()) {
            double a = skipped & 1 ? 1 : numbers[0], b = !HasProducts ? 1 : is_weighted() ? weights[0] : a;
            bool is_large = (!(fabs(a * b) < LARGEST_ADDEND) || a == DBL_MAX) && f64_is_finite(a) && f64_is_finite(b);
            double doubt[] = {is_large                                         ? INFINITY
                                  : HasProducts && product_may_underflow(a, b) ? 2 * LEAST_EXACT_PRODUCT
                                                                               : 0};
            if (keys[0] >= 0)
                sink.add<true>(HasProducts ? SET_PRODUCTS : SET_LINEAR, scatter.planes.terms, keys, doubt);
            numbers[0] = is_large ? 0 : numbers[0];
            weights[0] = is_large ? 0 : weights[0];
        }
    }

    template <bool IsRun>
    ON_DEVICE void add_to_registers()
    {
        auto is_here = [&](int i) { return IsRun || keys[i] == key; };
        if constexpr (IsNarrow) {
            /* A few f32 nearly always add up exactly, which rounding both ways proves in a fraction of the steps. */
            double first = value(0, is_here(0));
            interval sum = {first, first};
            unrolled<size - 1>([&](int i) { sum = interval_add(sum, value(i + 1, is_here(i + 1))); });
#pragma unroll 1
            for (unsigned done = 0; done < size && sum.low != sum.high; done++, rotate<1>())
                sums.linear.add(value(0, is_here(0)));
            sums.linear.add(sum.low == sum.high ? sum.low : 0);
        } else {
            unrolled<size>([&](int i) { sums.linear.add(linear(i, is_here(i))); });
        }
        if (skipped != 0) {
            unsigned here = 0;
            unrolled<size>([&](int i) { here |= unsigned(is_here(i)) << i; });
            sums.tally += __popc(skipped & here);
        }
        unrolled<size>([&](int i) {
            ball addend = HasProducts ? product(i, is_here(i)) : ball{};
            if (HasProducts)
                sums.products.add(addend.head);
            if (may_weigh)
                sums.products.add_error(addend.tail);
            keys[i] = !IsRun && keys[i] == key ? -1 : keys[i];
        });
    }

    ON_DEVICE bool has_keys() const
    {
        int all = -1;
        unrolled<size>([&](int i) { all &= keys[i]; });
        return all >= 0;
    }

    /* A key that comes three times in a row is seldom chance, and takes over the registers. */
    ON_DEVICE void take_repeats(int next_key)
    {
#pragma unroll 1
        for (;; next_key = -1) {
            bool has_any = false;
            unrolled<size>([&](int i) { has_any |= keys[i] == key; });
            if (has_any)
                add_to_registers<false>();
            if (next_key >= 0)
                gather_lanes();
            else if (keys[size - 1] < 0 || keys[size - 1] != keys[size - 2] || keys[size - 1] != keys[size - 3])
                return;
            flush();
            key = next_key >= 0 ? next_key : keys[size - 1];
        }
    }

    /* It leaves the elements that the scale does not hold. For those it adds 0, which is quicker than a branch. */
    ON_DEVICE void add_to_limbs()
    {
        const scatter_plan &plan = sink.args.plan;
        unsigned first = unsigned(__cvta_generic_to_shared(sink.limb(0, 0)));
        unsigned step = plan.tile_rows * plan.copies * sizeof(uint32_t), pitch = plan.shared_pitch;
        renew(first), renew(step), renew(pitch);
        auto limb = [&](unsigned plane, int key) {
            return static_cast<uint32_t *>(__cvta_shared_to_generic(first + key * step)) + plane * pitch;
        };
        if (skipped != 0 && scatter.planes.tally_counts != TALLY_NONE)
            unrolled<size>([&](int i) {
                if (unsigned(keys[i]) < plan.shared_keys && (skipped >> i & 1))
                    atomicAdd(limb(plan.limbs - 1, keys[i]), 1);
            });
        const int idle_key = int(min(threadIdx.x % PLAN_WARP_THREADS, plan.shared_keys - 1));
        unrolled<size>([&](int i) {
            bool is_held = (unsigned(keys[i]) < plan.shared_keys) & fixed_holds(scale, numbers[i]);
            float units = is_held ? numbers[i] * scale.factor : 0;
            uint32_t *limbs = limb(0, is_held ? keys[i] : idle_key);
            fixed_add(limbs, pitch, units);
            if (HasProducts)
                fixed_add_square(limbs + FIXED_SUM_LIMBS * pitch, pitch, units);
            keys[i] = is_held ? -1 : keys[i];
        });
    }

    /* Limbs mostly leave few elements, at any place in the batch. */
    ON_DEVICE void pass_one_to_sink()
    {
        int found = -1;
        unsigned place = 0;
        float number = 0;
        unrolled<size>([&](int i) {
            bool is_first = (found < 0) & (keys[i] >= 0);
            found = is_first ? keys[i] : found;
            place = is_first ? i : place;
            number = is_first ? numbers[i] : number;
            keys[i] = is_first ? -1 : keys[i];
        });
        if (scatter.planes.has_linear)
            sink.add_one(SET_LINEAR, found, number);
        if (HasProducts)
            sink.add_one(SET_PRODUCTS, found, double{number} * number);
        if ((skipped >> place & 1) && scatter.planes.tally_counts != TALLY_NONE)
            atomicAdd(sink.cell(found) + scatter.planes.tally * sink.args.table.pitch, 1);
    }

    /* The table is quicker with several additions in flight. */
    ON_DEVICE void pass_half_to_sink()
    {
        enum { LINEAR = 1, PRODUCT = 2, PRODUCT_ERROR = 4, TALLY = 8 };
        bool tallies = skipped != 0 && scatter.planes.tally_counts != TALLY_NONE;
#pragma unroll 1
        for (unsigned left = scatter.planes.has_linear * LINEAR | HasProducts * PRODUCT | may_weigh * PRODUCT_ERROR
                 | tallies * TALLY;
             left != 0; left &= left - 1) {
            double values[half];
            unsigned next = left & -left;
            if (next == LINEAR)
                unrolled<half>([&](int i) { values[i] = linear(i, keys[i] >= 0); });
            else if (HasProducts && next != TALLY)
                unrolled<half>([&](int i) {
                    ball addend = product(i, keys[i] >= 0);
                    values[i] = !may_weigh || next == PRODUCT ? addend.head : addend.tail;
                });
            else
                unrolled<half>([&](int i) { values[i] = keys[i] >= 0 && (skipped >> i & 1); });
            sink.add<true>(next == LINEAR      ? SET_LINEAR
                               : next == TALLY ? SET_TALLY
                                               : SET_PRODUCTS,
                           next == PRODUCT_ERROR, keys, values);
        }
        unrolled<half>([&](int i) { keys[i] = -1; });
        rotate<half>();
    }
};

#endif
