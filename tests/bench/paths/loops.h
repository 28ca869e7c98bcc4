/* The timing loops of the data paths. Python loads them. Times are seconds per call, or negative after a failure. */
#ifndef RCS_TESTS_BENCH_PATHS_LOOPS_H
#define RCS_TESTS_BENCH_PATHS_LOOPS_H

#include <rcs/client.h>

/* The arguments of rcs_reduce(). */
struct library_call {
    rcs_client *client;
    rcs_request *request;
    void *results;
    size_t results_size;
};

/* One message and its answer, on a blocking socket. */
struct wire_call {
    int fd;
    const void *head;
    size_t head_size;
    const void *data;
    size_t data_size;
    void *answer;
    size_t answer_room;
    size_t answer_size; /* of the last one */
};

double rcs_bench_round_trips(const struct library_call *call, int calls);

/* Keeps `depth` requests in flight. `slots` has one call for each, all of one client. */
double rcs_bench_pipeline(const struct library_call *slots, int depth, int calls);

/* Each of `count` calls has a client of its own, and is repeated on a thread of its own for `seconds`. */
double rcs_bench_crowd(const struct library_call *calls, int count, double seconds);

/* The answer is one MessagePack-RPC message. */
double rcs_bench_wire(struct wire_call *call, int calls);
/* The answer fills its room. */
double rcs_bench_bare(struct wire_call *call, int calls);

/* Runs a program from its start to its exit, which must be with 0. Its standard output is discarded. */
double rcs_bench_program(char *const *arguments, int calls);

#endif
