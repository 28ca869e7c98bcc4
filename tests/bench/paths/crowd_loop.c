/* Many clients at once. The time runs from when all may start until the last has its answer. */
#include "tests/bench/clock.h"
#include "tests/bench/paths/loops.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

struct crowd {
    sem_t gate;
    double deadline;
    atomic_ulong answers;
    atomic_bool failed;
};

struct member {
    struct crowd *crowd;
    const struct library_call *call;
    pthread_t thread;
    double finished;
};

static void *member_run(void *argument)
{
    struct member *member = argument;
    struct crowd *crowd = member->crowd;
    unsigned long answers = 0;
    while (sem_wait(&crowd->gate) != 0)
        continue;
    do {
        if (rcs_bench_round_trips(member->call, 1) < 0)
            crowd->failed = true;
        answers++;
        member->finished = clock_seconds();
    } while (!crowd->failed && member->finished < crowd->deadline);
    crowd->answers += answers;
    return NULL;
}

static double crowd_run(struct crowd *crowd, struct member *members, int count, double seconds)
{
    double start = clock_seconds(), end = start;
    crowd->deadline = start + seconds;
    for (int i = 0; i < count; i++)
        sem_post(&crowd->gate);
    for (int i = 0; i < count; i++) {
        pthread_join(members[i].thread, NULL);
        if (members[i].finished > end)
            end = members[i].finished;
    }
    return end - start;
}

double rcs_bench_crowd(const struct library_call *calls, int count, double seconds)
{
    struct member *members = calloc((size_t)count, sizeof *members);
    if (!members)
        return -1;
    struct crowd crowd = {0};
    sem_init(&crowd.gate, 0, 0);
    int started = 0;
    for (; started < count; started++) {
        members[started] = (struct member){.crowd = &crowd, .call = &calls[started]};
        if (pthread_create(&members[started].thread, NULL, member_run, &members[started]) != 0)
            break;
    }
    double elapsed = crowd_run(&crowd, members, started, seconds);
    sem_destroy(&crowd.gate);
    free(members);
    return started == count && !crowd.failed ? elapsed / (double)crowd.answers : -1;
}
