#include "proto/call.h"

#include "proto/frame.h"
#include "proto/names.h"

#include <msgpack.h>
#include <string.h>

struct writer {
    msgpack_packer packer;
    size_t padding; /* bytes still to add */
};

/* Everything in a head is bounded, so that it always fits. */
static int head_append(void *context, const char *bytes, size_t size)
{
    struct call_head *head = context;
    if (size > sizeof head->bytes - head->size)
        return -1;
    memcpy(head->bytes + head->size, bytes, size);
    head->size += size;
    return 0;
}

/*
 * MessagePack has no filler, but a short string may take the header of a str 8 or a str 16, which is one or two bytes
 * longer. A reduce has at least eight strings, which is enough for CALL_ALIGNMENT.
 */
static void pack_name(struct writer *writer, const char *name)
{
    char size = (char)strlen(name);
    const char headers[3][3] = {{(char)(0xa0 | size)}, {(char)0xd9, size}, {(char)0xda, 0, size}};
    size_t extra = writer->padding < 2 ? writer->padding : 2;
    writer->padding -= extra;
    head_append(writer->packer.data, headers[extra], 1 + extra);
    head_append(writer->packer.data, name, (size_t)size);
}

static void pack_name_entry(struct writer *writer, const char *key, const char *name)
{
    pack_name(writer, key);
    pack_name(writer, name);
}

static void pack_pair_entry(struct writer *writer, const char *key, uint64_t first, uint64_t second)
{
    pack_name(writer, key);
    msgpack_pack_array(&writer->packer, 2);
    msgpack_pack_uint64(&writer->packer, first);
    msgpack_pack_uint64(&writer->packer, second);
}

static struct writer head_begin(struct call_head *head, uint32_t id, const char *method, size_t padding)
{
    struct writer writer = {.padding = padding};
    head->size = 0;
    msgpack_packer_init(&writer.packer, head, head_append);
    msgpack_pack_array(&writer.packer, 4);
    msgpack_pack_int(&writer.packer, FRAME_REQUEST);
    msgpack_pack_uint32(&writer.packer, id);
    pack_name(&writer, method);
    return writer;
}

void call_encode_plain(struct call_head *head, uint32_t id, const char *method)
{
    struct writer writer = head_begin(head, id, method, 0);
    msgpack_pack_array(&writer.packer, 0);
}

static void pack_matrix_entry(struct writer *writer, const struct view *matrix)
{
    bool strided = matrix->row_stride != matrix->columns || matrix->column_stride != 1;
    pack_name(writer, "matrix");
    msgpack_pack_map(&writer->packer, 3 + strided);
    pack_name_entry(writer, "dtype", dtype_name(matrix->dtype));
    pack_pair_entry(writer, "shape", matrix->rows, matrix->columns);
    if (strided)
        pack_pair_entry(writer, "strides", matrix->row_stride, matrix->column_stride);
    pack_name(writer, "data");
    msgpack_pack_bin(&writer->packer, view_span(matrix));
}

static void encode_padded(struct call_head *head, uint32_t id, const struct reduce_call *call, size_t padding)
{
    struct writer writer = head_begin(head, id, "reduce", padding);
    size_t optional = (call->op != OP_SUM) + call->has_result + call->skip_nan + (call->device != DEVICE_AUTO)
        + call->rows.is_set + call->columns.is_set;
    msgpack_pack_array(&writer.packer, 1);
    msgpack_pack_map(&writer.packer, 2 + optional);

    pack_name_entry(&writer, "per", call->per_column ? "column" : "row");
    if (call->op != OP_SUM)
        pack_name_entry(&writer, "op", op_name(call->op));
    if (call->has_result)
        pack_name_entry(&writer, "result", dtype_name(call->result));
    if (call->skip_nan) {
        pack_name(&writer, "skip_nan");
        msgpack_pack_true(&writer.packer);
    }
    if (call->device != DEVICE_AUTO)
        pack_name_entry(&writer, "device", device_name(call->device));
    if (call->rows.is_set)
        pack_pair_entry(&writer, "rows", call->rows.start, call->rows.stop);
    if (call->columns.is_set)
        pack_pair_entry(&writer, "columns", call->columns.start, call->columns.stop);
    pack_matrix_entry(&writer, &call->matrix);
}

void call_encode_reduce(struct call_head *head, uint32_t id, const struct reduce_call *call)
{
    encode_padded(head, id, call, 0);
    if (head->size % CALL_ALIGNMENT != 0)
        encode_padded(head, id, call, CALL_ALIGNMENT - head->size % CALL_ALIGNMENT);
}
