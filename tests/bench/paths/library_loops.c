#include "tests/bench/clock.h"
#include "tests/bench/paths/loops.h"

#include <stdbool.h>

double rcs_bench_round_trips(const struct library_call *call, int calls)
{
    double start = clock_seconds();
    for (int done = 0; done < calls; done++)
        if (rcs_reduce(call->client, call->request, call->results, call->results_size) != RCS_OK)
            return -1;
    return (clock_seconds() - start) / calls;
}

static bool submit(const struct library_call *slot)
{
    rcs_request_set_context(slot->request, (void *)slot);
    return rcs_submit(slot->client, slot->request, slot->results, slot->results_size) == RCS_OK;
}

double rcs_bench_pipeline(const struct library_call *slots, int depth, int calls)
{
    double start = clock_seconds();
    bool ok = true;
    int submitted = 0;
    while (ok && submitted < depth && submitted < calls)
        ok = submit(&slots[submitted++]);
    while (rcs_pending(slots->client) > 0) {
        rcs_request *finished;
        ok &= rcs_wait(slots->client, RCS_FOREVER, &finished) == RCS_OK;
        if (ok && submitted++ < calls)
            ok = submit(rcs_request_context(finished));
    }
    return ok ? (clock_seconds() - start) / calls : -1;
}
