/* The CPU's read ceiling: threads that only load, and that do not even wait for each other between calls. */
#include "tests/bench/clock.h"
#include "tests/bench/cpu_bench.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 1 << 20, LINE_BYTES = 64, PREFETCH_BYTES = 2048 };

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

struct reading {
    const unsigned char *data;
    uint64_t bytes;
    unsigned streams;
    uint64_t chunks;
    uint64_t turns; /* every chunk, once for each call */
    _Atomic uint64_t next_turn;
    _Atomic uint64_t digest; /* keeps the compiler from dropping the loads */
};

WIDEST_VECTORS static uint64_t read_chunk(const unsigned char *chunk, uint64_t bytes, unsigned streams)
{
    typedef uint64_t line __attribute__((vector_size(LINE_BYTES), may_alias));
    uint64_t stream_bytes = bytes / streams / LINE_BYTES * LINE_BYTES;
    line digest = {0};
    for (uint64_t offset = 0; offset < stream_bytes; offset += LINE_BYTES) {
        for (unsigned stream = 0; stream < streams; stream++) {
            const unsigned char *at = chunk + stream * stream_bytes + offset;
            __builtin_prefetch((const void *)((uintptr_t)at + PREFETCH_BYTES), 0, 2);
            digest ^= *(const line *)at;
        }
    }
    return digest[0] ^ digest[1] ^ digest[2] ^ digest[3] ^ digest[4] ^ digest[5] ^ digest[6] ^ digest[7];
}

static void *read_chunks(void *argument)
{
    struct reading *reading = argument;
    uint64_t digest = 0;
    for (uint64_t turn; (turn = reading->next_turn++) < reading->turns;) {
        uint64_t offset = turn % reading->chunks * CHUNK_BYTES;
        uint64_t left = reading->bytes - offset;
        digest ^= read_chunk(reading->data + offset, left < CHUNK_BYTES ? left : CHUNK_BYTES, reading->streams);
    }
    reading->digest ^= digest;
    return NULL;
}

double rcs_bench_cpu_read(const void *data, uint64_t bytes, unsigned threads, unsigned streams, int calls)
{
    uint64_t chunks = (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    struct reading reading = {.data = data, .bytes = bytes, .streams = streams, .chunks = chunks};
    reading.turns = chunks * (uint64_t)calls;
    pthread_t *readers = calloc(threads, sizeof *readers);
    unsigned started = 0;

    /* A thread starts reading as soon as it exists, so starting them costs a batch next to nothing. */
    double start = clock_seconds();
    while (readers && started < threads && pthread_create(&readers[started], NULL, read_chunks, &reading) == 0)
        started++;
    for (unsigned i = 0; i < started; i++)
        pthread_join(readers[i], NULL);
    double seconds = clock_seconds() - start;
    free(readers);
    return started == threads ? seconds / calls : -1;
}
