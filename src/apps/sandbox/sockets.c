#include "apps/sandbox/parts.h"
#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#define FOLDER "sockets"
#define NAME "%" PRIu64 ".%d"

enum {
    CONNECT_MILLISECONDS = 10000
};

/* An address has room for 107 bytes, and the data folder's path may be longer. */
static int folder = -1;
static uint64_t last_number;

/* Removes what a Host that was killed has left. */
static int open_folder(struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" FOLDER, apps.folder);
    json_auto_t *names = folder_create(path, error) < 0 ? NULL : folder_list(path, error);

    if (!names)
        return -1;
    folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(error, "%s", path);
    for (size_t i = 0; i < json_array_size(names); i++)
        unlinkat(folder, json_string_value(json_array_get(names, i)), 0);
    return 0;
}

static struct sockaddr_un address_of(uint64_t number, int which)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" NAME, folder, number,
             which);
    return address;
}

static int listen_at(struct sockaddr_un address, struct error *error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    error_errno(error, "cannot make a socket in %s/" FOLDER, apps.folder);
    close_pointer(&fd);
    return -1;
}

int sockets_open(uint64_t *number, int listeners[SOCKET_COUNT], struct error *error)
{
    if (folder < 0 && open_folder(error) < 0)
        return -1;
    *number = ++last_number;
    for (int i = 0; i < SOCKET_COUNT; i++) {
        listeners[i] = listen_at(address_of(*number, i), error);
        if (listeners[i] < 0) {
            while (i-- > 0)
                close(listeners[i]);
            sockets_remove(*number);
            return -1;
        }
    }
    return 0;
}

void sockets_remove(uint64_t number)
{
    for (int i = 0; i < SOCKET_COUNT; i++)
        unlink(address_of(number, i).sun_path);
}

char *socket_path(uint64_t number, int which)
{
    return xasprintf("%s/" FOLDER "/" NAME, apps.folder, number, which);
}

struct stream *socket_connect(uint64_t number, enum entrance entrance)
{
    struct sockaddr_un address = address_of(number, (int)entrance);

    return stream_connect((struct sockaddr *)&address, sizeof address,
                          clock_steady() + CONNECT_MILLISECONDS);
}
