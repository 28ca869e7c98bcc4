/* Cuts the bytes that arrive into frames. It grows as they arrive, not as they are promised, and knows no sockets. */
#ifndef RCS_CLIENT_INBOX_H
#define RCS_CLIENT_INBOX_H

#include "proto/frame.h"

/* All zeros is an empty inbox. */
struct inbox {
    unsigned char *bytes; /* the current frame starts here */
    size_t size;
    size_t capacity;
    struct frame_scanner scanner;
};

/* Drops the current frame, if there is one, and expects the next. */
void inbox_next(struct inbox *inbox, struct frame_limits limits);

/* Where more bytes can go, and how many. NULL if memory is short. Add what was written to `size`. */
unsigned char *inbox_room(struct inbox *inbox, size_t *room);

/* Scans what is new. Once it is FRAME_COMPLETE, the frame is the first `scanner.size` bytes. */
enum frame_status inbox_scan(struct inbox *inbox);

/* Frees the memory and leaves an empty inbox. */
void inbox_clear(struct inbox *inbox);

#endif
