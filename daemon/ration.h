/* What the daemon counts by the piece, beside memory, and how much of each there is for all users and for one. */
#ifndef RCS_DAEMON_RATION_H
#define RCS_DAEMON_RATION_H

enum resource {
    RESOURCE_CONNECTIONS,
    RESOURCE_LOBBY,       /* connections past their limit, which are kept to be told that the daemon is busy */
    RESOURCE_DESCRIPTORS, /* files, from their arrival or creation until they have been closed */
    RESOURCE_REQUESTS,    /* in flight */
    RESOURCE_COUNT,
};

struct ration {
    unsigned total;
    unsigned user;
};

/* Divides the files that the process can have open and mapped. A user's part that is not 0 stays, if it fits. */
void rations_settle(struct ration rations[RESOURCE_COUNT], unsigned files);

#endif
