/*
 * The least that any server does: it reads messages from the socket on its standard input, and answers each one.
 *
 *     rcs-bench-peer MESSAGE_BYTES BUFFER_BYTES ANSWER_BYTES
 *
 * A message that is larger than the buffer overwrites itself.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static bool receive_message(char *buffer, size_t buffer_size, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t place = done % buffer_size;
        size_t wanted = size - done < buffer_size - place ? size - done : buffer_size - place;
        ssize_t count = recv(STDIN_FILENO, buffer + place, wanted, 0);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size_t message_size = strtoull(argv[1], NULL, 10);
    size_t buffer_size = strtoull(argv[2], NULL, 10);
    size_t answer_size = strtoull(argv[3], NULL, 10);
    char *buffer = mmap(NULL, buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED || answer_size > buffer_size)
        return 1;
    madvise(buffer, buffer_size, MADV_HUGEPAGE);

    while (receive_message(buffer, buffer_size, message_size))
        if (send(STDIN_FILENO, buffer, answer_size, MSG_NOSIGNAL) != (ssize_t)answer_size)
            return 1;
    return 0;
}
