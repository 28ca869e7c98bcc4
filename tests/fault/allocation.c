#include "tests/fault/allocation.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The function that the one here hides: a sanitizer's, or else the C library's. */
#define REAL(name)                                                                                                     \
    ({                                                                                                                 \
        extern __typeof__(name) __interceptor_##name __attribute__((weak));                                            \
        static void *_Atomic real;                                                                                     \
        if (!real)                                                                                                     \
            real = __interceptor_##name ? (void *)__interceptor_##name : dlsym(RTLD_NEXT, #name);                      \
        (__typeof__(name) *)real;                                                                                      \
    })

static struct allocations unshared;
struct allocations *allocations = &unshared;

/* Not before a thread's own code starts: what it allocates then is for a sanitizer, which cannot do without. */
static _Thread_local bool may_fail;

__attribute__((constructor)) static void set_up(void)
{
    (void)dlsym(RTLD_NEXT, "free"); /* frees the error that a sanitizer's last search has left */
    const char *path = getenv("RCS_ALLOCATIONS");
    if (!path)
        return;
    int file = open(path, O_RDWR);
    allocations = REAL(mmap)(NULL, sizeof *allocations, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (allocations == MAP_FAILED)
        abort();
    close(file);
}

int __wrap_main(int argc, char **argv);
int __real_main(int argc, char **argv);

/* Nor before main(): the CUDA runtime crashes if it cannot register its kernels. */
int __wrap_main(int argc, char **argv)
{
    may_fail = true;
    return __real_main(argc, argv);
}

static bool fails(void)
{
    if (!may_fail)
        return false;
    int64_t count = ++allocations->count;
    if (count < allocations->first_failing || count > allocations->last_failing)
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    allocations->blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

void *malloc(size_t size)
{
    return fails() ? NULL : counted(REAL(malloc)(size));
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : counted(REAL(calloc)(count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : counted(REAL(aligned_alloc)(alignment, size));
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return fails() ? NULL : REAL(realloc)(block, size);
}

void free(void *block)
{
    if (!block)
        return;
    allocations->blocks--;
    REAL(free)(block);
}

/* A sanitizer's versions of these two go straight to its allocator. */

void *reallocarray(void *block, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : realloc(block, size);
}

char *strdup(const char *text)
{
    char *copy = malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static void *mapped(void *address, int64_t growth)
{
    allocations->mapped_bytes += address == MAP_FAILED ? 0 : growth;
    return address;
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return fails() ? MAP_FAILED : mapped(REAL(mmap)(address, size, protection, flags, file, offset), (int64_t)size);
}

void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    return fails() ? MAP_FAILED : mapped(REAL(mremap)(address, old_size, size, flags), (int64_t)(size - old_size));
}

int munmap(void *address, size_t size)
{
    allocations->mapped_bytes -= (int64_t)size;
    return REAL(munmap)(address, size);
}

int memfd_create(const char *name, unsigned flags)
{
    return fails() ? -1 : REAL(memfd_create)(name, flags);
}

int ftruncate(int file, off_t size)
{
    return fails() ? -1 : REAL(ftruncate)(file, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return fails() ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

struct start {
    void *(*run)(void *);
    void *context;
};

static void *thread_start(void *context)
{
    struct start start = *(struct start *)context;
    REAL(free)(context);
    may_fail = true;
    return start.run(start.context);
}

/* rcsd waits for a thread and tries again, so a lasting shortage of them would never end. Only the first can fail. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context)
{
    bool is_refused = allocations->count < allocations->first_failing && fails();
    struct start *start = is_refused ? NULL : REAL(malloc)(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){run, context};
    may_fail = false;
    int status = REAL(pthread_create)(thread, attributes, thread_start, start);
    may_fail = true;
    if (status != 0)
        REAL(free)(start);
    return status;
}

int epoll_create1(int flags)
{
    return fails() ? -1 : REAL(epoll_create1)(flags);
}

int timerfd_create(clockid_t clock, int flags)
{
    return fails() ? -1 : REAL(timerfd_create)(clock, flags);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
