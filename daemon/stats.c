#include "daemon/stats.h"

#define BOUND(microseconds) #microseconds, UINT64_C(1000) * (microseconds)

const struct latency_bound stats_latency_bounds[STATS_LATENCY_BOUNDS] = {
    {BOUND(10)},      {BOUND(30)},      {BOUND(100)},      {BOUND(300)},    {BOUND(1000)},
    {BOUND(3000)},    {BOUND(10000)},   {BOUND(30000)},    {BOUND(100000)}, {BOUND(300000)},
    {BOUND(1000000)}, {BOUND(3000000)}, {BOUND(10000000)},
};

void stats_add_latency(struct stats *stats, uint64_t nanoseconds)
{
    unsigned bucket = 0;
    while (bucket < STATS_LATENCY_BOUNDS && nanoseconds > stats_latency_bounds[bucket].nanoseconds)
        bucket++;
    stats->latencies[bucket]++;
    stats->latency_sum_ns += nanoseconds;
}
