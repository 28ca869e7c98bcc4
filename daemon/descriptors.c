#include "daemon/descriptors.h"

#include <string.h>

static bool descriptors_add(struct descriptors *descriptors, int descriptor, uint64_t position)
{
    if (descriptors->count == DESCRIPTORS_MOST) {
        chores_close(descriptors->chores, descriptor);
        return false;
    }
    descriptors->queue[descriptors->count++] = (struct waiting_descriptor){descriptor, position};
    return true;
}

bool descriptors_receive(struct descriptors *descriptors, struct msghdr *message, uint64_t position)
{
    bool kept_all = !(message->msg_flags & MSG_CTRUNC);
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header; header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
            int descriptor;
            memcpy(&descriptor, CMSG_DATA(header) + offset, sizeof descriptor);
            kept_all &= descriptors_add(descriptors, descriptor, position);
        }
    }
    return kept_all;
}

int descriptors_take(struct descriptors *descriptors)
{
    if (descriptors->count == 0)
        return -1;
    int oldest = descriptors->queue[0].descriptor;
    descriptors->count--;
    memmove(descriptors->queue, descriptors->queue + 1, descriptors->count * sizeof *descriptors->queue);
    return oldest;
}

bool descriptors_came_by(const struct descriptors *descriptors, uint64_t position)
{
    return descriptors->count > 0 && descriptors->queue[0].position <= position;
}

void descriptors_drop(struct descriptors *descriptors, uint64_t position)
{
    while (descriptors_came_by(descriptors, position))
        chores_close(descriptors->chores, descriptors_take(descriptors));
}
