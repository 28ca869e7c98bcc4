/* Tells the files that the kernel serves by itself from those behind a server, which may never answer. */
#ifndef RCS_DAEMON_LOCALITY_H
#define RCS_DAEMON_LOCALITY_H

#include <stdbool.h>

/* Whether it is a memfd or the like. This never blocks. */
bool file_is_memory(int file);
/* Whether it is on a file system that is known to be local. This may stall if it is not. */
bool file_is_local(int file);

#endif
