/* sd_notify(3) is one datagram. libsystemd would load five more libraries into every takod. */
#include "takod/systemd.h"

#include "base/file.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    STOP_SECONDS = 90
};

static void notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET") ?: "";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strlen(path);

    if (!len || len >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, len);
    if (*path == '@')
        address.sun_path[0] = '\0';
    AUTO_FD fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + len);
}

void systemd_ready(void)
{
    notify("READY=1");
}

void systemd_stopping(int64_t drain_seconds)
{
    AUTO_FREE char *state = xasprintf("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64,
                                      (drain_seconds + STOP_SECONDS) * 1000000);

    notify(state);
}
