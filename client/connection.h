/* The client: one connection, made again when it has been lost, that carries a request and brings back its reply. */
#ifndef RCS_CLIENT_CONNECTION_H
#define RCS_CLIENT_CONNECTION_H

#include "client/failure.h"
#include "client/inbox.h"
#include "proto/call.h"
#include "proto/reply.h"

struct rcs_client {
    char *path; /* as given to rcs_connect(), so maybe NULL */
    int fd;     /* -1 while there is no connection */
    uint32_t last_id;
    struct inbox inbox;
    msgpack_zone zone;
    struct failure failure;
};

/* An encoded request. `data` follows the head, straight from where it is. */
struct exchange {
    uint32_t id;
    struct call_head head;
    const void *data;
    size_t data_size;
    size_t results_size; /* what the reply will carry, which bounds what is accepted */
};

static inline uint32_t connection_next_id(rcs_client *client)
{
    return ++client->last_id;
}

/* Sends the request and waits. `result` is valid until connection_release() or the next exchange. */
rcs_status connection_exchange(rcs_client *client, const struct exchange *exchange, msgpack_object *result);

/* Gives back the memory of a large reply. */
void connection_release(rcs_client *client);

/* Ends a connection whose peer cannot be understood, and returns RCS_BAD_RESPONSE. */
rcs_status connection_reject(rcs_client *client, const char *problem);

#endif
