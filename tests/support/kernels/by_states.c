#include "tests/support/kernels/by_states.h"

#include "kernels/job/state_merge.h"

#include <check.h>
#include <stdlib.h>

enum { MOST_PIECES = 5 };

/* With `run`, the state of `trial`. Without, that of `states`. It starts with too little room half of the time. */
static struct state make_state(struct generated *it, struct array_trial trial, array_runner *run,
                               const struct state *states, size_t count)
{
    struct job_outcome outcome = {JOB_MORE_TERMS, .state_bytes = trial.order.ending.state_room};
    if (below(it, 2) == 0)
        outcome.state_bytes = state_least_room(&trial.order.reduction, &trial.order.ending);
    trial.results.start = NULL;
    for (int tries = 0; outcome.status == JOB_MORE_TERMS && tries < 4; tries++) {
        free(trial.results.start);
        trial.results = (struct region){malloc(outcome.state_bytes), outcome.state_bytes};
        trial.order.results = memset(trial.results.start, GUARD, trial.results.size);
        trial.order.ending.state_room = trial.results.size;
        outcome = run ? run(&trial) : states_merge(states, count, &trial.order);
    }
    struct state state;
    struct error error = {0};
    if (outcome.status != JOB_DONE || !state_open(&state, trial.results.start, outcome.state_bytes, 0, &error))
        ck_abort_msg("%s: no state; status %d %s", describe(it), outcome.status, error.text);
    return state;
}

static void free_states(const struct state *states, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((void *)(states[i].planes[0] - state_header_bytes(&states[i].header)));
}

/* All but the last piece have only the groups that they need. */
static void cut_labels(const struct generated *it, struct groups *groups, uint64_t first, uint64_t length, bool is_last)
{
    struct array *labels = &groups->labels;
    uint64_t layer = array_length(labels, ~1U);
    labels->shape[0] = length;
    labels->data += (int64_t)first * labels->strides[0] * (int64_t)dtype_size(labels->dtype);
    groups->count = is_last ? groups->count : 0;
    for (uint64_t i = first * layer; i < (first + length) * layer; i++)
        groups->count = it->labels[i] >= (int64_t)groups->count ? (uint64_t)it->labels[i] + 1 : groups->count;
}

/* Cuts the first reduced axis, at any places. */
static size_t make_piece_states(struct generated *it, array_runner *run, struct state states[MOST_PIECES])
{
    unsigned axis = (unsigned)__builtin_ctz(it->spec.axes);
    size_t count = 1 + below(it, MOST_PIECES);
    for (uint64_t i = 0, start = 0, whole = it->spec.array.shape[axis]; i < count; i++) {
        struct spec piece = it->spec;
        struct array_trial trial = it->trial;
        struct error error;
        uint64_t length = i + 1 < count ? below(it, whole - start + 1) : whole - start;
        int64_t first = length > 0 ? (int64_t)start : 0;
        piece.array.shape[axis] = piece.weights.shape[0] = length;
        if (piece.has_groups)
            cut_labels(it, &piece.groups, (uint64_t)first, length, i + 1 == count);
        if (piece.is_sparse)
            piece.sparse.first[axis] += (uint64_t)first;
        else
            piece.array.data += first * piece.array.strides[axis] * (int64_t)dtype_size(piece.array.dtype);
        if (piece.has_weights)
            piece.weights.data += first * piece.weights.strides[0] * (int64_t)dtype_size(piece.weights.dtype);
        piece.result = SPEC_STATE;
        piece.has_correction = false;
        require(it, spec_check(&piece, &trial.order.reduction, &trial.order.ending, &error), &error);
        states[i] = make_state(it, trial, run, NULL, 0);
        start += length;
    }
    return count;
}

struct job_outcome run_by_states(struct generated *it, array_runner *run)
{
    struct state states[MOST_PIECES];
    struct array_trial trial = it->trial;
    struct error error;
    size_t count = make_piece_states(it, run, states);
    for (size_t i = 1; i < count && !op_gives_positions(it->spec.op); i++) {
        size_t other = below(it, i + 1);
        struct state moved = states[other];
        states[other] = states[i];
        states[i] = moved;
    }
    while (count > 1 && below(it, 3) > 0) {
        struct state *pair = states + below(it, count - 1);
        require(
            it,
            merge_check(&(struct merge_spec){pair, 2, SPEC_STATE}, &trial.order.reduction, &trial.order.ending, &error),
            &error);
        struct state merged = make_state(it, trial, NULL, pair, 2);
        free_states(pair, 2);
        *pair = merged;
        memmove(pair + 1, pair + 2, (size_t)(states + count-- - (pair + 2)) * sizeof *pair);
    }
    struct merge_spec last = {
        states, count, it->spec.result, it->spec.result_type, it->spec.has_correction, it->spec.correction};
    require(it, merge_check(&last, &trial.order.reduction, &trial.order.ending, &error), &error);
    struct job_outcome outcome = states_merge(states, count, &trial.order);
    free_states(states, count);
    return outcome;
}
