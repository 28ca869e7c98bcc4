#include "tests/unit/client/place.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

char place_folder[32];
char place_socket[48];
static int descriptors_before;

static int descriptor_count(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void place_open(void)
{
    snprintf(place_folder, sizeof place_folder, "/tmp/rcs-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(place_folder));
    snprintf(place_socket, sizeof place_socket, "%s/rcsd.sock", place_folder);
    unsetenv("RCS_SOCKET");
    unsetenv("NOTIFY_SOCKET");
    descriptors_before = descriptor_count();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

void place_close(void)
{
    ck_assert_int_eq(nftw(place_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    ck_assert_int_eq(descriptor_count(), descriptors_before);
}

int place_listen(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(fd, 8), 0);
    return fd;
}
