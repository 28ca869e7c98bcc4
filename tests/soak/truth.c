#include "tests/soak/truth.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Of the elements of a row or column that are not NaN. */
struct line {
    __int128 sum;
    __int128 least;
    __int128 most;
    uint64_t count;
    bool is_spoilt; /* by a NaN that is not skipped */
};

static struct line line_read(const struct question *question, size_t index)
{
    struct line line = {0};
    bool is_row = question->per == RCS_PER_ROW;
    struct range along = is_row ? question->columns : question->rows;
    index += is_row ? question->rows.start : question->columns.start;
    for (size_t i = along.start; i < along.stop; i++) {
        struct cell cell = sample_cell(&question->sample, is_row ? index : i, is_row ? i : index);
        if (cell.is_nan) {
            line.is_spoilt = !question->skip_nan;
            continue;
        }
        line.sum += cell.value;
        line.least = line.count > 0 ? MIN(line.least, cell.value) : cell.value;
        line.most = line.count > 0 ? MAX(line.most, cell.value) : cell.value;
        line.count++;
    }
    return line;
}

/* The quotient has over 100 bits, of which the last stands for any remainder. So converting it is the one rounding. */
static uint64_t quotient_bits(struct line line, uint64_t divisor, rcs_dtype dtype)
{
    if (line.is_spoilt || divisor == 0 || line.sum == 0)
        return cell_bits((struct cell){.is_nan = line.is_spoilt || divisor == 0}, dtype);
    unsigned __int128 scaled = (unsigned __int128)(line.sum < 0 ? -line.sum : line.sum);
    int shift = leading_zeros(scaled);
    scaled <<= shift;
    unsigned __int128 quotient = (scaled / divisor >> 1) | (scaled % divisor != 0);
    double rounded = ldexp(dtype == RCS_F32 ? (float)quotient : (double)quotient, 1 - shift) * (line.sum < 0 ? -1 : 1);
    uint64_t bits = 0;
    if (dtype == RCS_F32)
        memcpy(&bits, &(float){(float)rounded}, sizeof(float));
    else
        memcpy(&bits, &rounded, sizeof rounded);
    return bits;
}

rcs_dtype truth_dtype(const struct question *question)
{
    rcs_dtype input = question->sample.dtype;
    if (question->terms)
        return RCS_F64;
    if (question->result != RCS_DTYPE_NONE)
        return question->result;
    if (question->op == RCS_COUNT)
        return RCS_I64;
    if (question->op == RCS_MIN || question->op == RCS_MAX)
        return input;
    if (type_is_float(input))
        return input == RCS_F64 ? RCS_F64 : RCS_F32;
    if (question->op == RCS_MEAN)
        return RCS_F64;
    return type_is_unsigned(input) ? RCS_U64 : RCS_I64;
}

bool truth_bits(const struct question *question, size_t index, uint64_t *bits)
{
    struct line line = line_read(question, index);
    rcs_dtype dtype = truth_dtype(question);
    if (question->op == RCS_COUNT) {
        *bits = line.count;
    } else if (question->op == RCS_MIN || question->op == RCS_MAX) {
        __int128 value = question->op == RCS_MIN ? line.least : line.most;
        *bits = cell_bits((struct cell){value, line.is_spoilt || line.count == 0}, dtype);
    } else if (type_is_float(dtype)) {
        *bits = quotient_bits(line, question->op == RCS_MEAN ? line.count : MAX(question->divisor, 1), dtype);
    } else {
        *bits = (uint64_t)line.sum;
        return dtype == RCS_U64 ? line.sum == *bits : line.sum == (int64_t)*bits;
    }
    return true;
}

struct cell truth_sum(const struct question *question, size_t index)
{
    struct line line = line_read(question, index);
    return (struct cell){line.sum, line.is_spoilt};
}
