#include "client/connection.h"

#include "client/endpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* What a reply may have besides its results: ample for the keys that a later daemon adds. */
enum { REPLY_SPARE_BYTES = 16 << 20, REPLY_ELEMENTS = 1 << 18 };

static void connection_close(rcs_client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
    inbox_clear(&client->inbox);
}

static rcs_client *client_create(const char *path)
{
    rcs_client *client = calloc(1, sizeof *client);
    if (!client || !msgpack_zone_init(&client->zone, MSGPACK_ZONE_CHUNK_SIZE)) {
        free(client);
        return NULL;
    }
    client->fd = -1;
    client->path = path ? strdup(path) : NULL;
    if (path && !client->path) {
        rcs_disconnect(client);
        return NULL;
    }
    return client;
}

rcs_status rcs_connect(const char *socket_path, rcs_client **client)
{
    if (!client)
        return fail(failure_of_thread(), RCS_BAD_REQUEST, "bad_request: client is NULL; expected a place for it");
    *client = client_create(socket_path);
    if (!*client)
        return fail(failure_of_thread(), RCS_NO_RESOURCES, "out of memory");

    rcs_status status = endpoint_connect(socket_path, &(*client)->fd, failure_of_thread());
    if (status != RCS_OK) {
        rcs_disconnect(*client);
        *client = NULL;
    }
    return status;
}

void rcs_disconnect(rcs_client *client)
{
    if (!client)
        return;
    connection_close(client);
    msgpack_zone_destroy(&client->zone);
    free(client->path);
    free(client);
}

const char *rcs_error_message(const rcs_client *client)
{
    return client ? client->failure.text : failure_of_thread()->text;
}

rcs_status connection_reject(rcs_client *client, const char *problem)
{
    connection_close(client);
    return fail(&client->failure, RCS_BAD_RESPONSE, "the response %s; is that socket rcsd's?", problem);
}

static rcs_status connection_lose(rcs_client *client, int error)
{
    char words[128];
    connection_close(client);
    if (error == ENOMEM || error == ENOBUFS)
        return fail(&client->failure, RCS_NO_RESOURCES, "out of memory");
    if (error == EFAULT)
        return fail(&client->failure, RCS_BAD_REQUEST, "bad_request: the matrix reaches outside readable memory");
    return fail(&client->failure, RCS_DISCONNECTED, "the connection to rcsd ended before its answer (%s)",
                strerror_r(error, words, sizeof words));
}

/* 0 or an errno. */
static int send_all(int fd, const struct exchange *exchange)
{
    struct iovec parts[] = {
        {(void *)exchange->head.bytes, exchange->head.size},
        {(void *)exchange->data, exchange->data_size},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return errno;
        for (struct iovec *part = parts; sent > 0; part++) {
            size_t taken = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
            sent -= (ssize_t)taken;
        }
    }
    return 0;
}

/* 0 or an errno. */
static int receive_some(int fd, struct inbox *inbox)
{
    size_t room;
    unsigned char *place = inbox_room(inbox, &room);
    if (!place)
        return ENOMEM;
    ssize_t count = recv(fd, place, room, 0);
    if (count < 0)
        return errno == EINTR ? 0 : errno;
    inbox->size += (size_t)count;
    return count > 0 ? 0 : ECONNRESET;
}

static rcs_status receive_frame(rcs_client *client, size_t results_size)
{
    enum frame_status status;
    inbox_next(&client->inbox, (struct frame_limits){results_size + REPLY_SPARE_BYTES, REPLY_ELEMENTS});
    while ((status = inbox_scan(&client->inbox)) == FRAME_PARTIAL) {
        int error = receive_some(client->fd, &client->inbox);
        if (error != 0)
            return connection_lose(client, error);
    }
    if (status == FRAME_COMPLETE)
        return RCS_OK;
    return connection_reject(client, status == FRAME_MALFORMED ? "is not MessagePack-RPC" : "is far too large");
}

static rcs_status receive_reply(rcs_client *client, const struct exchange *exchange, struct reply *reply)
{
    do {
        rcs_status status = receive_frame(client, exchange->results_size);
        if (status != RCS_OK)
            return status;
    } while (client->inbox.scanner.type == FRAME_NOTIFICATION);

    msgpack_zone_clear(&client->zone);
    enum reply_status decoded = reply_decode(client->inbox.bytes, client->inbox.scanner.size, &client->zone, reply);
    if (decoded == REPLY_NO_MEMORY)
        return connection_lose(client, ENOMEM);
    if (decoded == REPLY_MALFORMED)
        return connection_reject(client, "is not a MessagePack-RPC response");
    return reply->id == exchange->id ? RCS_OK : connection_reject(client, "answers another request");
}

rcs_status connection_exchange(rcs_client *client, const struct exchange *exchange, msgpack_object *result)
{
    rcs_status status = client->fd >= 0 ? RCS_OK : endpoint_connect(client->path, &client->fd, &client->failure);
    if (status != RCS_OK)
        return status;

    /* A daemon that stops reading a request still says why. */
    int error = send_all(client->fd, exchange);
    if (error != 0 && error != EPIPE && error != ECONNRESET)
        return connection_lose(client, error);
    struct reply reply = {0};
    status = receive_reply(client, exchange, &reply);
    if (status != RCS_OK)
        return status;
    if (!reply.failed) {
        *result = reply.result;
        return error == 0 ? RCS_OK : connection_reject(client, "came before the request had been sent");
    }

    status = failure_from_daemon(&client->failure, reply.error.data, reply.error.size);
    if (error != 0 || status == RCS_TOO_LARGE)
        connection_close(client);
    return status;
}

void connection_release(rcs_client *client)
{
    inbox_next(&client->inbox, (struct frame_limits){0});
}
