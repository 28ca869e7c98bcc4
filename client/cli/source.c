#include "client/cli/source.h"

#include "client/cli/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 64 * 1024 };

static bool source_map(struct source *source, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != 0)
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    source->bytes = bytes;
    source->size = status.st_size;
    source->mapped = true;
    source->fd = fd;
    return true;
}

static bool source_read(struct source *source, int fd)
{
    size_t capacity = 0;
    for (;;) {
        if (source->size == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            char *bytes = realloc(source->bytes, capacity);
            if (!bytes)
                return refuse("%s: it does not fit in memory", source->name);
            source->bytes = bytes;
        }
        ssize_t count = read(fd, source->bytes + source->size, capacity - source->size);
        if (count == 0)
            return true;
        if (count > 0)
            source->size += count;
        else if (errno != EINTR)
            return refuse("%s: %s", source->name, strerror(errno));
    }
}

bool source_open(struct source *source, const char *path)
{
    bool is_stdin = !path || strcmp(path, "-") == 0;
    *source = (struct source){.name = is_stdin ? "stdin" : path};
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return refuse("%s: %s", path, strerror(errno));
    if (is_stdin && isatty(fd))
        message("type rows of numbers, then Ctrl-D");

    bool loaded = source_map(source, fd) || source_read(source, fd);
    if (!is_stdin && !source->mapped)
        close(fd);
    if (!loaded)
        source_close(source);
    return loaded;
}

void source_close(struct source *source)
{
    if (source->mapped && source->fd != STDIN_FILENO)
        close(source->fd);
    if (source->mapped)
        munmap(source->bytes, source->size);
    else
        free(source->bytes);
    *source = (struct source){0};
}
