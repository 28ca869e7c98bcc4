/*
 * The file descriptors that a connection has received and no `attach` has taken yet. A read ends with the bytes that
 * a descriptor came with, so each is marked with the stream's length at that time. It is a stray if it is still here
 * when the requests up to that position have been dispatched.
 */
#ifndef RCS_DAEMON_DESCRIPTORS_H
#define RCS_DAEMON_DESCRIPTORS_H

#include "daemon/chores.h"

#include <stdint.h>
#include <sys/socket.h>

enum { DESCRIPTORS_MOST = 8 };

struct descriptors {
    struct chores *chores;
    unsigned count;
    struct waiting_descriptor {
        int descriptor;
        uint64_t position;
    } queue[DESCRIPTORS_MOST]; /* oldest first */
};

/* Room for the control messages of one read. */
union descriptors_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(DESCRIPTORS_MOST * sizeof(int))];
};

/* Takes over the descriptors of a message that ended at `position`. False if some were lost for want of room. */
bool descriptors_receive(struct descriptors *descriptors, struct msghdr *message, uint64_t position);

/* Hands over the oldest, or returns -1. */
int descriptors_take(struct descriptors *descriptors);

/* Whether any came with the bytes up to `position`. */
bool descriptors_came_by(const struct descriptors *descriptors, uint64_t position);
/* Closes those. */
void descriptors_drop(struct descriptors *descriptors, uint64_t position);

#endif
