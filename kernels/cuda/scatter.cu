#include "kernels/cuda/scatter.h"

#include "kernels/cuda/device/scatter_arguments.h"
#include "kernels/cuda/try.h"

#include <cub/device/device_radix_sort.cuh>

namespace
{

constexpr uint64_t ALIGNMENT = 256;
constexpr uint64_t LEAST_TOTALS_BYTES = 8 << 20;
constexpr uint64_t STEP_BLOCKS_TO_A_PROCESSOR = 16;

cudaStream_t stream_of(const card_scatter *job)
{
    return static_cast<cudaStream_t>(job->stream);
}

bool note(card_scatter *job, cudaError_t status)
{
    job->status = job->status == cudaSuccess ? status : job->status;
    return job->status == cudaSuccess;
}

bool sorts(const card_scatter *job)
{
    return job->plan.walk == WALK_SORTED;
}

/* With no `spare`, it only sets `bytes`. */
cudaError_t sort(const card_scatter *job, void *spare, size_t &bytes, cub::DoubleBuffer<uint32_t> &labels,
                 cub::DoubleBuffer<uint32_t> &columns)
{
    /* These many bits of -1 are more than any label. */
    int bits = 64 - __builtin_clzll(job->scatter.groups | 1);
    return cub::DeviceRadixSort::SortPairs(spare, bytes, labels, columns, int(job->scatter.columns), 0, bits,
                                           stream_of(job));
}

/* Labels and weights that are not direct are listed first, in the spare memory. So are labels that get sorted. */
enum list { LIST_LABELS, LIST_WEIGHTS, LIST_COLUMNS, LIST_OTHER_LABELS, LIST_OTHER_COLUMNS, LISTS };

size_t list_bytes(const card_scatter *job, int list)
{
    const scatter &scatter = job->scatter;
    size_t bytes = round_up(scatter.columns * sizeof(int32_t), ALIGNMENT);
    if (list == LIST_WEIGHTS)
        return scatter.weights.is_direct ? 0 : 2 * bytes;
    return sorts(job) || (list == LIST_LABELS && !scatter.labels.is_direct && scatter.groups < INT32_MAX) ? bytes : 0;
}

size_t list_offset(const card_scatter *job, int list)
{
    return list == 0 ? 0 : list_offset(job, list - 1) + list_bytes(job, list - 1);
}

/* Plans are made before there is memory. */
template <class Type>
Type *list_at(const card_scatter *job, enum list list)
{
    return job->spare && list_bytes(job, list) > 0 ? reinterpret_cast<Type *>(job->spare + list_offset(job, list))
                                                   : nullptr;
}

scatter as_listed(const card_scatter *job)
{
    scatter listed = job->scatter;
    if (list_bytes(job, LIST_LABELS) > 0)
        listed.labels = vector_packed(list_at<int32_t>(job, LIST_LABELS), DTYPE_I32, listed.columns);
    if (list_bytes(job, LIST_WEIGHTS) > 0)
        listed.weights = vector_packed(list_at<double>(job, LIST_WEIGHTS), DTYPE_F64, listed.columns);
    return listed;
}

size_t sort_bytes(card_scatter *job)
{
    size_t bytes = 0;
    cub::DoubleBuffer<uint32_t> none;
    note(job, sort(job, nullptr, bytes, none, none));
    return bytes;
}

cudaError_t queue_step(const card_scatter *job, enum scatter_step step, uint64_t items, const scatter_arguments &args)
{
    uint64_t most = uint64_t{job->rules.processors}
        * (step == STEP_EXACT ? EXACT_BLOCKS_TO_A_PROCESSOR : STEP_BLOCKS_TO_A_PROCESSOR);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = step == STEP_EXACT;
    cudaLaunchConfig_t config = {unsigned(u64_clamp(divide_rounding_up(items, STEP_THREADS), 1, most)),
                                 STEP_THREADS,
                                 0,
                                 stream_of(job),
                                 &attribute,
                                 1};
    return cudaLaunchKernelEx(&config, scatter_step_kernel(step), args);
}

cudaError_t queue_sort(card_scatter *job, scatter_arguments &args)
{
    cub::DoubleBuffer<uint32_t> labels(list_at<uint32_t>(job, LIST_LABELS), list_at<uint32_t>(job, LIST_OTHER_LABELS));
    cub::DoubleBuffer<uint32_t> columns(list_at<uint32_t>(job, LIST_COLUMNS),
                                        list_at<uint32_t>(job, LIST_OTHER_COLUMNS));
    size_t bytes = sort_bytes(job);
    CUDA_TRY(sort(job, job->spare + list_offset(job, LISTS), bytes, labels, columns));
    args.scatter.labels = vector_packed(labels.Current(), DTYPE_I32, args.scatter.columns);
    args.sorted_columns = columns.Current();
    return cudaSuccess;
}

uint64_t elements_of(const scatter &scatter)
{
    return scatter.is_sparse ? scatter.entries : scatter.rows * scatter.columns;
}

cudaError_t queue_blocks(const card_scatter *job, scatter_kernel_fn *kernel, cudaLaunchConfig_t config,
                         const scatter_arguments &args, bool is_chained = false)
{
    /* Always the same, so that threads with other plans do not lower it. */
    if (config.dynamicSmemBytes > PLAN_MAX_SHARED_BYTES)
        CUDA_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      int(job->rules.most_shared_bytes)));
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    config.stream = stream_of(job);
    config.attrs = &attribute;
    config.numAttrs = is_chained && job->rules.chains_kernels;
    return cudaLaunchKernelEx(&config, kernel, args);
}

cudaError_t queue_walk(const card_scatter *job, const scatter_arguments &args)
{
    const scatter_plan &plan = args.plan;
    return queue_blocks(job, scatter_sums_kernel(plan, args.scatter.planes.has_products),
                        {plan.blocks, plan.threads, plan.shared_bytes}, args, WALKS_BUCKETS(plan.walk));
}

/* The plain walk is queued too. Of the two, the one that the card does not choose leaves at once. */
cudaError_t queue_partition(const card_scatter *job, scatter_arguments args)
{
    partition_round &round = args.round;
    const partition_plan &plan = round.plan;
    round.elements = job->spare + list_offset(job, LISTS);
    round.keys = reinterpret_cast<uint16_t *>(round.elements + plan.keys_offset);
    round.starts = reinterpret_cast<uint16_t *>(round.elements + plan.starts_offset);
    round.sizes = reinterpret_cast<uint32_t *>(round.elements + plan.sizes_offset);
    CUDA_TRY(queue_blocks(job, partition_choice_kernel(), {1, SCATTER_MAX_THREADS}, args));
    CUDA_TRY(queue_walk(job, args));
    args.plan = plan.sums;
    for (uint64_t first = 0; first < plan.tiles; first += plan.round_tiles, round.sizes += plan.buckets) {
        round.tiles = {first, u64_min(plan.round_tiles, plan.tiles - first)};
        CUDA_TRY(queue_blocks(
            job, partition_kernel(plan.element_bytes),
            {job->rules.processors * PARTITION_BLOCKS_TO_A_PROCESSOR, PARTITION_THREADS, plan.shared_bytes}, args,
            true));
        CUDA_TRY(queue_walk(job, args));
    }
    return cudaSuccess;
}

cudaError_t queue_sums(card_scatter *job, scatter_arguments args)
{
    if (args.plan.walk == WALK_SORTED)
        CUDA_TRY(queue_sort(job, args));
    return args.round.plan.buckets > 0 ? queue_partition(job, args) : queue_walk(job, args);
}

cudaError_t queue_adding(card_scatter *job, const scatter_arguments &args)
{
    const scatter &scatter = args.scatter;
    uint64_t elements = elements_of(scatter), cells = scatter.rows * scatter.groups;
    if (elements == 0 || (!scatter.is_margin && cells * scatter.planes.count == 0))
        return cudaSuccess;
    if (args.plan.is_tuned)
        CUDA_TRY(queue_sums(job, args));
    if (!args.plan.is_tuned || scatter_has_keys(&scatter))
        CUDA_TRY(queue_step(job, STEP_ADD, elements, args));
    return cudaSuccess;
}

scatter_arguments margin_arguments(const card_scatter *job)
{
    scatter listed = as_listed(job);
    scatter_arguments args = {
        scatter_margin(&listed), {const_cast<double *>(job->table.margin), job->table.margin_pitch}, job->margin_plan};
    args.round.plan = job->margin_partition;
    args.table.counters = job->table.counters;
    table_set_rows(&args.scatter, &args.table, {0, args.scatter.rows});
    return args;
}

cudaError_t queue_table(card_scatter *job, bool checks)
{
    const scatter &scatter = job->scatter;
    const scatter_arguments args = {scatter, job->table, job->plan};
    uint64_t cells = scatter.rows * scatter.groups;
    CUDA_TRY(cudaMemsetAsync(job->table.counters, 0, job->table_bytes, stream_of(job)));
    if (checks && scatter.is_sparse)
        CUDA_TRY(queue_step(job, STEP_CHECK_INDPTR, scatter.major.length + 1, args));
    if (list_offset(job, LISTS) > 0)
        CUDA_TRY(queue_step(job, STEP_LIST_COLUMNS, scatter.columns,
                            {scatter, job->table, job->plan, list_at<int32_t>(job, LIST_LABELS),
                             list_at<double>(job, LIST_WEIGHTS), list_at<uint32_t>(job, LIST_COLUMNS)}));
    CUDA_TRY(queue_adding(job, margin_arguments(job)));
    CUDA_TRY(queue_adding(job,
                          {.scatter = as_listed(job),
                           .table = job->table,
                           .plan = job->plan,
                           .results = job->results,
                           .round = {job->partition}}));
    if (scatter.finisher.kind != PARTIAL_POSITION || cells == 0)
        return cudaSuccess;
    if (scatter.is_sparse)
        CUDA_TRY(queue_step(job, STEP_RESERVE_BITMAPS, cells, args));
    return queue_step(job, STEP_POSITIONS, elements_of(scatter), args);
}

size_t margin_bytes(const card_scatter *job)
{
    return job->scatter.has_margin * job->table.margin_pitch * (job->scatter.planes.terms + 1) * sizeof(double);
}

} // namespace

size_t card_scatter_plan(struct card_scatter *job, const struct scatter *scatter)
{
    table &table = job->table;
    uint64_t cells = scatter->rows * scatter->groups, each = total_bytes(scatter->finisher.has_products);
    job->scatter = *scatter;
    struct scatter listed = as_listed(job), margin = scatter_margin(&listed);
    job->plan = scatter_plan_for(&job->rules, &listed);
    job->partition = partition_plan_for(&job->rules, &listed, &job->plan);
    job->margin_plan = scatter_plan_for(&job->rules, &margin);
    job->margin_partition = partition_plan_for(&job->rules, &margin, &job->margin_plan);
    table = {.pitch = table_pitch(cells),
             .margin_pitch = table_pitch(scatter->groups),
             .bitmap_room = scatter_bitmap_room(scatter, cells)};
    table_set_rows(scatter, &table, {0, scatter->rows});
    uint64_t plane_bytes = table.pitch * scatter->planes.count * sizeof(double);
    job->table_bytes = round_up(ALIGNMENT + margin_bytes(job) + plane_bytes + table.bitmap_room * sizeof(uint64_t)
                                    + job->plan.writes_results * cells,
                                ALIGNMENT);
    table.batch.count =
        scatter->planes.tally > 0 ? u64_min(u64_max(plane_bytes / 2, LEAST_TOTALS_BYTES) / each, cells) : 0;
    job->total_bytes =
        table.batch.count * each + (scatter_has_margin_totals(scatter) ? scatter->groups * sizeof(wide) : 0);
    uint64_t sorting_bytes =
        u64_max(sorts(job) ? sort_bytes(job) : job->partition.sorted_bytes, job->margin_partition.sorted_bytes);
    return job->table_bytes + round_up(u64_max(job->total_bytes, list_offset(job, LISTS) + sorting_bytes), ALIGNMENT);
}

bool card_scatter_add(struct card_scatter *job, unsigned char *memory, void *results, bool checks)
{
    table &table = job->table;
    table.counters = reinterpret_cast<counters *>(memory);
    table.margin = reinterpret_cast<double *>(memory + ALIGNMENT);
    table.planes = reinterpret_cast<double *>(memory + ALIGNMENT + margin_bytes(job));
    table.bitmaps = table_word(&table, job->scatter.planes.count, 0);
    if (job->plan.writes_results && results && uintptr_t(results) % sizeof(float) == 0)
        table.are_written = reinterpret_cast<bool *>(table.bitmaps + table.bitmap_room);
    job->results = static_cast<unsigned char *>(results);
    job->spare = memory + job->table_bytes;
    table.totals = reinterpret_cast<wide *>(job->spare);
    table.margin_totals = total_at(table.totals, table.batch.count, job->scatter.finisher.has_products);
    return job->status == cudaSuccess && note(job, queue_table(job, checks));
}

bool card_scatter_round(struct card_scatter *job)
{
    const scatter &scatter = job->scatter;
    const scatter_arguments args = {
        .scatter = scatter, .table = job->table, .plan = job->plan, .results = job->results};
    uint64_t cells = scatter.rows * scatter.groups;
    return note(job,
                queue_step(job, scatter.finisher.kind == PARTIAL_FLOAT ? STEP_ROUND_SUMS : STEP_ROUND, cells, args))
        && (job->table.batch.count == 0 || note(job, queue_step(job, STEP_EXACT, elements_of(scatter) + cells, args)));
}

bool card_scatter_add_batch(struct card_scatter *job)
{
    return note(job, queue_step(job, STEP_EXACT, elements_of(job->scatter), {job->scatter, job->table, job->plan}));
}

bool card_scatter_copy(struct card_scatter *job, void *to, const void *from, size_t bytes)
{
    return note(job, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(job)))
        && note(job, cudaStreamSynchronize(stream_of(job)));
}
