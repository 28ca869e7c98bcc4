/* A spare mapping from one round of a test would save the next round its allocation, which then could never fail. */
#include "daemon/pool.h"

__typeof__(pool_take) __wrap_pool_take;

bool __wrap_pool_take(struct pool *pool, uid_t uid, size_t size, struct mapping *mapping)
{
    (void)pool, (void)uid, (void)size, (void)mapping;
    return false;
}
