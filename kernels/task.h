/*
 * The arithmetic of one job, as passes of pieces. The first pass reads everything. Each later one is an exact pass over
 * a run of rows that were still open once their pieces had merged. It knows nothing of threads or of turns.
 */
#ifndef RCS_KERNELS_TASK_H
#define RCS_KERNELS_TASK_H

#include "kernels/totals.h"

#include <stdatomic.h>

/* A back end's lane, with the room that a thread needs to run pieces on it. */
struct runner {
    struct backend *backend;
    unsigned lane;
    union runner_scratch {
        struct partial partials[PIECE_MAX_PARTIALS];
        struct wide wides[PIECE_MAX_WIDES];
    } * scratch;
};

struct task {
    struct reduction reduction;
    unsigned char *results;
    uint64_t budget;
    struct totals totals; /* only if the first pass has more than one slice */

    /* The current pass. */
    bool exact;
    uint64_t first_row;
    struct view view;
    struct tiling tiling;
    struct wide *wides;
    pthread_mutex_t wides_lock;

    _Atomic uint64_t overflow_row;
    const char *_Atomic kernel;
};

/* The bytes that task_init() needs, for a view with rows. `budget` is the size of a piece in bytes. */
size_t task_size(const struct reduction *reduction, uint64_t budget);
void task_init(struct task *task, const struct reduction *reduction, void *results, uint64_t budget, void *memory);

uint64_t task_pieces(const struct task *task);
/* Pieces of a pass may run at the same time. If the device fails, it returns false and the piece can run again. */
bool task_run_piece(struct task *task, uint64_t index, const struct runner *runner);
/* Call it when every piece of the pass has run. False if all results are written. */
bool task_next_pass(struct task *task);

#endif
