/* Stands in for the socket under librcs-client. It swallows every request, and answers from a script of bytes. */
#ifndef RCS_TESTS_FUZZ_PEER_H
#define RCS_TESTS_FUZZ_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A read gets at most `step` bytes of `script`, which is borrowed. It stops at the end of a frame, as if each waited
 * for its request, unless the peer `is_eager`. After the script, the peer hangs up.
 */
void peer_start(const uint8_t *script, size_t size, size_t step, bool is_eager);

#endif
