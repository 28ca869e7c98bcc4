/*
 * Changes one value in a stream of frames and encodes it again. Changing bytes seldom gets as far as a check of sizes,
 * since a length and what it measures have to change together.
 */
#ifndef RCS_TESTS_FUZZ_MUTATE_H
#define RCS_TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Does that job for an input whose frames follow `settings` bytes. Half of the time, libFuzzer changes bytes. */
size_t mutate_frames(uint8_t *data, size_t size, size_t room, unsigned seed, size_t settings);

#endif
