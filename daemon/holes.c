#include "daemon/holes.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Bounds how long one request keeps the loop. Later ones go on from there. */
enum { MOST_PAGES_TO_A_LOOK = 32768 };

bool holes_exist(const struct stat *status)
{
    return status->st_blocks * S_BLKSIZE < status->st_size;
}

bool holes_init(struct holes *holes, struct quota *quota, uint64_t size)
{
    size_t pages = howmany(size, (uint64_t)getpagesize());
    if (!block_acquire(&holes->seen, quota, pages))
        return false;
    memset(holes->seen.data, 0, pages);
    return true;
}

void holes_clear(struct holes *holes)
{
    block_release(&holes->seen);
}

static unsigned char *first_unseen(unsigned char *start, const unsigned char *stop)
{
    return memchr(start, 0, (size_t)(stop - start));
}

bool holes_spare(struct holes *holes, int file, unsigned char *data, uint64_t offset, uint64_t size)
{
    if (!holes->seen.data || size == 0)
        return true;
    size_t page = (size_t)getpagesize();
    const unsigned char *stop = holes->seen.data + howmany(offset + size, page);
    unsigned char *unseen = first_unseen(holes->seen.data + offset / page, stop);
    if (!unseen)
        return true;
    struct stat status;
    if (fstat(file, &status) == 0 && !holes_exist(&status)) {
        holes_clear(holes);
        return true;
    }
    unsigned char *address = data + (size_t)(unseen - holes->seen.data) * page;
    size_t pages = MIN((size_t)(stop - unseen), MOST_PAGES_TO_A_LOOK);
    bool has_appeared = mincore(address, page, unseen) == 0 && *unseen;
    return has_appeared && mincore(address, pages * page, unseen) == 0 && !first_unseen(unseen, stop);
}
