/* The walls of a sandbox. */
#include "apps/sandbox/parts.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

const char *const entrance_names[ENTRANCE_COUNT] = {"fetch", "event"};

static const char *find_workerd(struct pool *pool, struct error *error)
{
    const char *path = json_string_value(apps_setting("/workers/workerd"));

    if (path) {
        if (access(path, X_OK) == 0)
            return path;
        error_errno(error, "workers.workerd: %s", path);
        return NULL;
    }

    /* realpath() would fail once an upgrade has replaced this program's file. */
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        error_errno(error, "cannot find takod's folder; set workers.workerd");
        return NULL;
    }

    const char *bin = dirname(self);
    const char *beside = pool_printf(pool, "%s/workerd", bin);
    const char *installed = pool_printf(pool, "%s/../libexec/tako/workerd", bin);
    if (access(beside, X_OK) == 0)
        return beside;
    if (access(installed, X_OK) == 0)
        return installed;
    error_set(error, "workerd is not installed: run install-workerd, or set workers.workerd");
    return NULL;
}

static const char *socket_option(struct pool *pool, enum entrance entrance)
{
    return pool_printf(pool, "--socket-fd=%s=%d", entrance_names[entrance],
                       ENTRANCE_FD + (int)entrance);
}

const char *const *command_make(struct pool *pool, const char *callback, struct error *error)
{
    const char *workerd = find_workerd(pool, error);

    if (!workerd)
        return NULL;
    /* clang-format off */
    const char *const arguments[] = {
        "bwrap",
        "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup-try",
        "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL",
        "--seccomp", pool_printf(pool, "%d", FILTER_FD),
        "--as-pid-1", "--die-with-parent",
        "--ro-bind", workerd, "/workerd",
        "--symlink", "/workerd", "/proc/self/exe",
        "--ro-bind", "/bin/sh", "/sh",
        "--ro-bind", "/lib", "/lib",
        "--ro-bind-try", "/lib64", "/lib64",
        "--dev-bind", "/dev/urandom", "/dev/urandom",
        "--ro-bind", callback, CALLBACK_PATH,
        "--ro-bind-data", pool_printf(pool, "%d", CONFIG_FD), CONFIG_PATH,
        "--remount-ro", "/", "--chdir", "/",
        "/sh", "-c", "echo >&0 && read -r leave && exec \"$@\"", "sh", /* see child.c */
        "/workerd", "serve", CONFIG_PATH, "--control-fd=1",
        socket_option(pool, ENTRANCE_FETCH), socket_option(pool, ENTRANCE_EVENT),
        NULL,
    };
    /* clang-format on */
    return pool_copy(pool, arguments, sizeof arguments);
}
