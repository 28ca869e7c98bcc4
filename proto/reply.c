#include "proto/reply.h"

#include "proto/frame.h"
#include "proto/names.h"

enum { KEY_DTYPE, KEY_LENGTH, KEY_DATA, KEY_DEVICE, KEY_KERNEL, KEY_COUNT };
static const char *const keys[KEY_COUNT] = {"dtype", "length", "data", "device", "kernel"};

static bool object_count(const msgpack_object *object, uint64_t *count)
{
    if (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return false;
    *count = object->via.u64;
    return true;
}

static bool decode_envelope(const msgpack_object *message, struct reply *reply)
{
    if (message->type != MSGPACK_OBJECT_ARRAY || message->via.array.size != 4)
        return false;
    const msgpack_object *items = message->via.array.ptr;
    uint64_t type;
    reply->failed = items[2].type != MSGPACK_OBJECT_NIL;
    reply->result = items[3];
    return object_count(&items[0], &type) && type == FRAME_RESPONSE && object_count(&items[1], &reply->id)
        && (!reply->failed || object_bytes(&items[2], &reply->error));
}

enum reply_status reply_decode(const void *frame, size_t size, msgpack_zone *zone, struct reply *reply)
{
    msgpack_object message;
    size_t offset = 0;
    msgpack_unpack_return unpacked = msgpack_unpack(frame, size, &offset, zone, &message);
    if (unpacked == MSGPACK_UNPACK_NOMEM_ERROR)
        return REPLY_NO_MEMORY;
    return unpacked == MSGPACK_UNPACK_SUCCESS && decode_envelope(&message, reply) ? REPLY_DECODED : REPLY_MALFORMED;
}

static void collect_values(const msgpack_object_map *map, msgpack_object *values)
{
    for (uint32_t i = 0; i < map->size; i++) {
        struct bytes key;
        int index = object_bytes(&map->ptr[i].key, &key) ? name_find(keys, KEY_COUNT, key.data, key.size) : -1;
        if (index >= 0)
            values[index] = map->ptr[i].val;
    }
}

bool reply_decode_reduce(const msgpack_object *result, struct reduce_reply *reply)
{
    if (result->type != MSGPACK_OBJECT_MAP)
        return false;
    msgpack_object values[KEY_COUNT] = {{.type = MSGPACK_OBJECT_NIL}};
    collect_values(&result->via.map, values);

    struct bytes dtype, device;
    return object_bytes(&values[KEY_DTYPE], &dtype) && dtype_parse(dtype.data, dtype.size, &reply->dtype)
        && object_bytes(&values[KEY_DEVICE], &device) && device_parse(device.data, device.size, &reply->device)
        && object_bytes(&values[KEY_KERNEL], &reply->kernel) && object_bytes(&values[KEY_DATA], &reply->data)
        && object_count(&values[KEY_LENGTH], &reply->length) && reply->length <= reply->data.size
        && reply->length * dtype_size(reply->dtype) == reply->data.size;
}
