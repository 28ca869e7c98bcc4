/* What is known of one result after some of its elements, how two of these merge, and how the last becomes bits. */
#ifndef RCS_KERNELS_EXACT_PARTIAL_H
#define RCS_KERNELS_EXACT_PARTIAL_H

#include "kernels/exact/enclosure.h"
#include "kernels/exact/key.h"
#include "kernels/exact/wide.h"

enum family {
    FAMILY_FLOAT,   /* a sum or mean of floats */
    FAMILY_INTEGER, /* a sum, mean or count of integers or bools */
    FAMILY_EXTREME, /* min or max */
    FAMILY_COUNT,   /* a count of floats */
};

/* An int128 that asks for no more alignment than a double. */
struct integer {
    uint64_t low;
    int64_t high;
};

/* All zeros stands for no elements. */
struct partial {
    union {
        struct enclosure sum;
        struct integer integer;
        uint64_t key;
    };
    uint64_t count; /* the elements taken; only a mean and a count need it to be right */
};

/* A reduction's rules, in a form that a GPU can be handed. */
struct finisher {
    enum family family;
    enum op op;
    enum dtype result;
    unsigned result_size;
    bool skip_nan;
    struct key_rule keys;
};

enum verdict {
    VERDICT_DONE,
    VERDICT_OPEN, /* the exact pass must settle it */
    VERDICT_OVERFLOW,
};

static inline struct finisher finisher_for(const struct reduction *reduction)
{
    enum family family = FAMILY_EXTREME;
    if (reduction->op != OP_MIN && reduction->op != OP_MAX) {
        family = reduction->op == OP_COUNT ? FAMILY_COUNT : FAMILY_FLOAT;
        if (!dtype_is_float(reduction->view.dtype))
            family = FAMILY_INTEGER;
    }
    struct finisher finisher = {family,
                                reduction->op,
                                reduction->result,
                                dtype_facts(reduction->result)->size,
                                reduction->skip_nan,
                                key_rule_for(reduction)};
    return finisher;
}

ANYWHERE int128 integer_value(struct integer integer)
{
    return (int128)((uint128)integer.high << 64 | integer.low);
}

ANYWHERE struct integer integer_from(int128 value)
{
    struct integer integer = {(uint64_t)value, (int64_t)(value >> 64)};
    return integer;
}

ANYWHERE void partial_merge(struct partial *total, const struct partial *other, enum family family)
{
    if (family == FAMILY_FLOAT)
        total->sum = enclosure_merge(total->sum, other->sum);
    else if (family == FAMILY_INTEGER)
        total->integer = integer_from(integer_value(total->integer) + integer_value(other->integer));
    else if (family == FAMILY_EXTREME && other->key > total->key)
        total->key = other->key;
    total->count += other->count;
}

ANYWHERE uint64_t finisher_nan(const struct finisher *finisher)
{
    return finisher->result == DTYPE_F32 ? F32_QUIET_NAN : F64_QUIET_NAN;
}

ANYWHERE enum verdict enclosure_finish(struct enclosure sum, uint64_t count, const struct finisher *finisher,
                                       uint64_t *bits)
{
    if (finisher->op == OP_MEAN) {
        *bits = finisher_nan(finisher);
        if (count == 0 || count > ENCLOSURE_MAX_DIVISOR)
            return count == 0 ? VERDICT_DONE : VERDICT_OPEN;
        sum = enclosure_divide(sum, (double)count);
    }
    return enclosure_round(sum, finisher->result == DTYPE_F32, bits) ? VERDICT_DONE : VERDICT_OPEN;
}

ANYWHERE enum verdict integer_finish(int128 sum, uint64_t count, const struct finisher *finisher, uint64_t *bits)
{
    if (finisher->result == DTYPE_I64 || finisher->result == DTYPE_U64) {
        *bits = finisher->op == OP_COUNT ? count : (uint64_t)sum;
        bool fits = finisher->result == DTYPE_I64 ? sum == (int64_t)sum : sum == (int128)(uint64_t)sum;
        return fits || finisher->op == OP_COUNT ? VERDICT_DONE : VERDICT_OVERFLOW;
    }
    uint64_t divisor = finisher->op == OP_MEAN ? count : 1;
    struct scaled value = {sum < 0 ? -(uint128)sum : (uint128)sum, 0, false, sum < 0};
    if (divisor == 0)
        *bits = finisher_nan(finisher);
    else if (finisher->result == DTYPE_F64 && (value.magnitude | divisor) >> 53 == 0)
        *bits = f64_bits((double)(int64_t)sum / (double)divisor);
    else
        *bits = quotient_round(value, divisor, finisher->result == DTYPE_F32);
    return VERDICT_DONE;
}

/* The result is the low `result_size` bytes of `bits`. */
ANYWHERE enum verdict partial_finish(const struct partial *total, const struct finisher *finisher, uint64_t *bits)
{
    if (finisher->family == FAMILY_FLOAT)
        return enclosure_finish(total->sum, total->count, finisher, bits);
    if (finisher->family == FAMILY_INTEGER)
        return integer_finish(integer_value(total->integer), total->count, finisher, bits);
    *bits = finisher->family == FAMILY_COUNT ? total->count : key_result_bits(total->key, &finisher->keys);
    return VERDICT_DONE;
}

/* Settles a result that was open. It uses `sum` up. */
ANYWHERE uint64_t wide_finish(struct wide *sum, const struct finisher *finisher)
{
    uint64_t divisor = finisher->op == OP_MEAN ? (uint64_t)sum->words[WIDE_COUNT] : 1;
    return wide_round(sum, divisor, finisher->result == DTYPE_F32);
}

#endif
