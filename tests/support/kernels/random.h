/* A small seeded generator (SplitMix64), so that a test sees the same data on every machine. */
#ifndef RCS_TESTS_KERNELS_RANDOM_H
#define RCS_TESTS_KERNELS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t random_below(struct random *random, uint64_t limit)
{
    return (uint64_t)((unsigned __int128)random_bits(random) * limit >> 64);
}

/* Both ends are included. */
static inline int random_between(struct random *random, int least, int most)
{
    return least + (int)random_below(random, (uint64_t)(most - least) + 1);
}

static inline bool random_chance(struct random *random, unsigned percent)
{
    return random_below(random, 100) < percent;
}

/* Close to a standard normal value, and much quicker to make. The last factor also fills the low bits. */
static inline double random_normal(struct random *random)
{
    int64_t sum = 0;
    for (int i = 0; i < 4; i++)
        sum += (int64_t)random_bits(random) / 4;
    return (double)sum * 0x1p-62 * 1.7320508075688772;
}

#endif
