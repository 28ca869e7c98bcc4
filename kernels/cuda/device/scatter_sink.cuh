/* Where a thread's sums go: to the cells in its block's shared memory, and from there to the table. */
#ifndef RCS_KERNELS_CUDA_DEVICE_SCATTER_SINK_CUH
#define RCS_KERNELS_CUDA_DEVICE_SCATTER_SINK_CUH

#include "kernels/cuda/device/scatter_reader.cuh"
#include "kernels/scatter/finish.h"
#include "kernels/scatter/fixed.h"

extern __shared__ double shared_planes[];

template <class Type>
static ON_DEVICE Type *shared_at(uint32_t offset)
{
    return reinterpret_cast<Type *>(reinterpret_cast<unsigned char *>(shared_planes) + offset);
}

static ON_DEVICE row_sample &sample_of(const scatter_plan &plan, uint32_t tile_row)
{
    return shared_at<row_sample>(plan.samples_offset)[tile_row];
}

static ON_DEVICE fixed_scale scale_of(const scatter_plan &plan, uint32_t tile_row)
{
    row_sample sample = sample_of(plan, tile_row);
    return fixed_scale_for(f32_from_bits(sample.top), sample.count);
}

struct Ball {
    double head;
    double tail;
    double radius;

    ON_DEVICE void add_error(double error)
    {
        double sum = tail + error;
        radius += fabs(sum_error(tail, error, sum));
        tail = sum;
    }
    ON_DEVICE void add(double value)
    {
        double sum = head + value, error = sum_error(head, value, sum);
        head = sum;
        add_error(error);
    }
    /* Of two lanes that are `gap` apart, one may take the other's sum, which that one then gives up. */
    ON_DEVICE void exchange(int gap, bool takes, bool gives)
    {
        Ball other = {__shfl_xor_sync(~0U, head, gap), __shfl_xor_sync(~0U, tail, gap),
                      __shfl_xor_sync(~0U, radius, gap)};
        if (takes) {
            add(other.head);
            add_error(other.tail);
            radius += other.radius;
        }
        if (gives)
            *this = {};
    }
    /* The errors of a head that is not finite are NaN. */
    ON_DEVICE void tidy()
    {
        if (!f64_is_finite(head))
            tail = radius = 0;
    }
};

struct Sums {
    Ball linear;
    Ball products;
    double tally;

    ON_DEVICE bool is_zero() const
    {
        return (f64_bits(linear.head) | f64_bits(linear.tail) | f64_bits(linear.radius) | f64_bits(products.head)
                | f64_bits(products.tail) | f64_bits(products.radius) | f64_bits(tally))
            == 0;
    }
    /* Returns the first number, and moves the others up. An index would put them all in memory. */
    template <bool HasProducts>
    ON_DEVICE double shift()
    {
        double first = linear.head;
        linear = {linear.tail, linear.radius, HasProducts ? products.head : tally};
        if (HasProducts)
            products = {products.tail, products.radius, tally};
        tally = 0;
        return first;
    }
};

enum Set { SET_LINEAR, SET_PRODUCTS, SET_TALLY };

/* One thread's way to the cells of its row. */
struct Sink {
    const scatter_arguments &args;
    double *first_cell;
    uint32_t first_shared;

    ON_DEVICE double *shared(unsigned plane, int key) const
    {
        const scatter_plan &plan = args.plan;
        return shared_planes + (plane * plan.shared_pitch + first_shared + key * (plan.tile_rows * plan.copies));
    }

    ON_DEVICE uint32_t *limb(unsigned plane, int key) const
    {
        return shared_at<uint32_t>(args.plan.limbs_offset) + (shared(plane, key) - shared_planes);
    }

    ON_DEVICE double *cell(int key) const
    {
        return first_cell + uint64_t{unsigned(key)} * args.plan.key_step;
    }

    ON_DEVICE unsigned first_plane(Set set) const
    {
        return set == SET_LINEAR ? 0 : set == SET_PRODUCTS ? args.scatter.planes.products : args.scatter.planes.tally;
    }

    ON_DEVICE unsigned first_shared_plane(Set set) const
    {
        return (set > SET_LINEAR) * args.plan.linear_depth + (set > SET_PRODUCTS) * args.plan.product_depth;
    }

    ON_DEVICE unsigned shared_depth(Set set) const
    {
        const scatter_plan &plan = args.plan;
        return set == SET_LINEAR ? plan.linear_depth : set == SET_PRODUCTS ? plan.product_depth : plan.tally_depth;
    }

    /* The values enter at `term`, which for a radius is the number of terms. It uses them up. */
    template <bool MayShare, unsigned Keys, unsigned Count>
    ON_DEVICE void add(Set set, unsigned term, const int (&keys)[Keys], double (&values)[Count]) const
    {
        const scatter_plan &plan = args.plan;
        unsigned terms = set == SET_TALLY ? 0 : args.scatter.planes.terms;
        unsigned depth = shared_depth(set), shared_plane = first_shared_plane(set), plane = first_plane(set);
#pragma unroll 1
        for (;; term++) {
            unsigned shared_keys = MayShare && term < depth ? plan.shared_keys : 0;
            if (shared_keys > 0)
                add_level(shared(shared_plane + term, 0), plan.tile_rows * plan.copies, 0, shared_keys, keys, values);
            if (shared_keys < plan.keys)
                add_level(first_cell + (plane + term) * args.table.pitch, plan.key_step, shared_keys, INT_MAX, keys,
                          values);
            bool has_more = false;
            unrolled<Count>([&](int i) { has_more |= fabs(values[i]) > 0; });
            if (!has_more || term == terms)
                return;
            unrolled<Count>([&](int i) {
                values[i] = !(fabs(values[i]) > 0) ? 0 : term + 1 == terms ? fabs(values[i]) : values[i];
            });
        }
    }

    /* The same for one number, in a fraction of the steps. */
    ON_DEVICE void add_one(Set set, int key, double value) const
    {
        const scatter_plan &plan = args.plan;
        const uint64_t pitch = args.table.pitch;
        unsigned depth = unsigned(key) >= plan.shared_keys ? 0 : shared_depth(set);
        double *first = shared(first_shared_plane(set), key);
        if (depth > 0)
            value = terms_add(first, plan.shared_pitch, 2, value);
        if (value != 0 && depth == SCATTER_FULL_DEPTH)
            atomicAdd(first + 2 * plan.shared_pitch, fabs(value));
        else if (value != 0)
            sum_add(cell(key) + (first_plane(set) + depth) * pitch, pitch, args.scatter.planes.terms - depth, value);
    }

    /* Leaves the errors in place of the values. No addition waits for the one before. */
    template <unsigned Keys, unsigned Count>
    static ON_DEVICE void add_level(double *cells, unsigned step, int first_key, int end_key, const int (&keys)[Keys],
                                    double (&values)[Count])
    {
        double before[Count];
        unrolled<Count>([&](int i) {
            int key = keys[i];
            renew(key);
            before[i] = 0;
            if (key >= first_key && key < end_key && values[i] != 0)
                before[i] = atomicAdd(cells + uint64_t{unsigned(key)} * step, values[i]);
        });
        unrolled<Count>([&](int i) {
            if (keys[i] >= first_key && keys[i] < end_key)
                values[i] = sum_error(before[i], values[i], before[i] + values[i]);
        });
    }

    /* With `is_whole`, no other sum comes to that cell. So no addition can round, and none is waited for. */
    template <bool MayShare, bool HasProducts>
    ON_DEVICE void empty(int key, Sums &sums, bool is_whole = false) const
    {
        const planes &planes = args.scatter.planes;
        sums.linear.tidy();
        sums.products.tidy();
        if (!planes.has_linear)
            sums.linear = {};
        if (planes.tally_counts == TALLY_NONE)
            sums.tally = 0;
#pragma unroll 1
        for (unsigned next = 0; !sums.is_zero(); next++) {
            double value[] = {sums.shift<HasProducts>()};
            Set set = next < 3 ? SET_LINEAR : HasProducts && next < 6 ? SET_PRODUCTS : SET_TALLY;
            unsigned term = next % 3 == 2 ? planes.terms : next % 3;
            if (value[0] != 0 && is_whole)
                atomicAdd(cell(key) + (first_plane(set) + term) * args.table.pitch, value[0]);
            else if (value[0] != 0)
                add<MayShare>(set, term, {key}, value);
        }
    }

    /* Where the runs are short, the table would take as long as the elements. False if the sums need it. */
    template <bool HasProducts>
    ON_DEVICE bool write_result(int key, Sums &sums) const
    {
        const finisher &rules = args.scatter.finisher;
        /* A head that is not finite has made its radius NaN. */
        if (!args.table.are_written || sums.linear.radius != 0 || sums.products.radius != 0)
            return false;
        __builtin_assume(rules.result == DTYPE_F32);
        uint64_t index = cell(key) - args.table.planes, bits;
        double count = !HasProducts && !rules.divides
            ? 1
            : double(int64_t(cell_size(&args.scatter, &args.table, {index, unsigned(key)}))) - sums.tally;
        ball sum = {sums.linear.head, sums.linear.tail};
        if (HasProducts
                ? !round_moments_quickly(ball_of_sum(sum.head, sum.tail),
                                         ball_of_sum(sums.products.head, sums.products.tail), count, &rules, &bits)
                : !round_sum_quickly(sum, count, &rules, &bits))
            return false;
        reinterpret_cast<uint32_t *>(args.results)[index] = uint32_t(bits);
        args.table.are_written[index] = true;
        sums = {};
        return true;
    }
};

static ON_DEVICE void gather_doubles(const double *first, uint32_t pitch, unsigned depth, Ball &sum)
{
    if (depth > 0)
        sum.add(first[0]);
    if (depth > 1)
        sum.add_error(first[pitch]);
    if (depth > 2)
        sum.radius += first[2 * pitch];
}

template <unsigned Power>
static ON_DEVICE void gather_limbs(const uint32_t *first, uint32_t pitch, fixed_scale scale, Ball &sum)
{
    constexpr unsigned limbs = Power == 1 ? FIXED_SUM_LIMBS : FIXED_SQUARE_LIMBS;
    unrolled<limbs>(
        [&](int i) { sum.add(fixed_limb_value(scale, Power, limbs - 1 - i, first[(limbs - 1 - i) * pitch])); });
}

/* The copies of a cell are mostly summed first, or all blocks would queue for it. `first_cell` is the block's. */
template <bool HasLimbs, bool HasProducts>
static ON_DEVICE void empty_shared(const scatter_arguments &args, double *first_cell)
{
    constexpr uint32_t copies_to_a_thread = HasLimbs ? 8 : 32;
    const scatter_plan &plan = args.plan;
    const uint32_t pitch = plan.shared_pitch;
    uint32_t parts = max(plan.copies / copies_to_a_thread, 1U), cells = plan.shared_keys * plan.tile_rows;
#pragma unroll 1
    for (uint32_t item = threadIdx.x; item < cells * parts; item += blockDim.x) {
        uint32_t row = item % plan.tile_rows, part = item / plan.tile_rows % parts, key = item / plan.tile_rows / parts;
        Sums sums = {};
#pragma unroll 1
        for (uint32_t copy = part; copy < plan.copies; copy += parts) {
            Sink from = {args, nullptr, copy * plan.tile_rows + row};
            if (HasLimbs)
                gather_limbs<1>(from.limb(0, key), pitch, scale_of(plan, row), sums.linear);
            if (HasLimbs && HasProducts)
                gather_limbs<2>(from.limb(FIXED_SUM_LIMBS, key), pitch, scale_of(plan, row), sums.products);
            if (HasLimbs && args.scatter.planes.tally_counts != TALLY_NONE)
                sums.tally += *from.limb(plan.limbs - 1, key);
            gather_doubles(from.shared(0, key), pitch, plan.linear_depth, sums.linear);
            gather_doubles(from.shared(from.first_shared_plane(SET_PRODUCTS), key), pitch, plan.product_depth,
                           sums.products);
            if (plan.tally_depth > 0)
                sums.tally += *from.shared(from.first_shared_plane(SET_TALLY), key);
        }
        Sink{args, first_cell + row * args.table.row_step}.empty<false, HasProducts>(key, sums);
    }
}

#endif
