/* The descriptors that systemd passes at the start: the listening socket, mixed with what earlier daemons stored. */
#ifndef RCS_DAEMON_INHERITANCE_H
#define RCS_DAEMON_INHERITANCE_H

#include <stdbool.h>

/* Descriptor SD_LISTEN_FDS_START + i has names[i]. The descriptors belong to whoever takes them up. */
struct inheritance {
    int count;
    char **names;
};

/* It changes the environment, so call it before starting any thread. A failure is logged. */
bool inheritance_open(struct inheritance *inheritance);
void inheritance_close(struct inheritance *inheritance);

#endif
