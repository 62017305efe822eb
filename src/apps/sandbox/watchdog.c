/*
 * workerd limits no CPU time, and not all memory. Its one thread serves everything, so a process
 * that uses CPU while it neither ends a request nor answers a ping is stuck in one piece of code.
 */
#include "apps/sandbox/parts.h"
#include "base/file.h"

#include <errno.h>
#include <unistd.h>

#define PING "POST /ping HTTP/1.1\r\nHost: tako.invalid\r\nContent-Length: 0\r\n\r\n"

enum {
    PING_AFTER_MILLISECONDS = 100, /* of CPU time */
    MAX_START_SECONDS = 10,        /* likewise */
    /* The isolate may reach twice its limit before workerd ends it, and workerd needs some too. */
    RESIDENT_FACTOR = 3,
    RESIDENT_SPARE_MIB = 256,
    BUNDLE_FACTOR = 10, /* for reading the configuration */
};

static int64_t cpu_time(const struct child *child)
{
    struct timespec time = {0};

    clock_gettime(child->cpu_clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static int64_t resident_mib(const struct child *child)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/statm", child->pid);
    AUTO_BUF text = {0};
    struct error error;

    if (file_read(&text, path, 256, &error) < 0)
        return 0;
    return strtoll(strchrnul(buf_str(&text).ptr, ' '), NULL, 10) * getpagesize() >> 20;
}

static bool is_answered(const struct stream *ping)
{
    char byte;

    return ping && (recv(ping->io.fd, &byte, 1, 0) >= 0 || errno != EAGAIN);
}

static void send_ping(struct sandbox *sandbox)
{
    struct stream *ping = socket_connect(sandbox->child.number, ENTRANCE_EVENT);

    if (ping)
        stream_send(ping, STR(PING));
    sandbox->watchdog.ping = ping;
}

static void check_cpu(struct sandbox *sandbox)
{
    struct watchdog *watchdog = &sandbox->watchdog;
    int64_t seconds = apps_number("/workers/cpuSeconds");
    int64_t unproven = watchdog->cpu - watchdog->cpu_at_proof;

    if (sandbox->state == STARTING && seconds > MAX_START_SECONDS)
        seconds = MAX_START_SECONDS;
    if (sandbox->state == RUNNING && !watchdog->ping) {
        if (unproven >= PING_AFTER_MILLISECONDS) {
            watchdog->cpu_at_proof = watchdog->cpu; /* it is not yet known to be stuck */
            send_ping(sandbox);
        }
    } else if (unproven >= seconds * 1000) {
        AUTO_FREE char *reason = xasprintf(
            "%s ran for %d s of CPU time without a pause, and was stopped (workers.cpuSeconds)",
            sandbox->state == STARTING ? "the modules' top-level code" : "the code", (int)seconds);

        sandbox_end(sandbox, reason);
    }
}

/* An Actor's event has a limit over all its pauses. It is charged only while it is alone. */
static void charge_event(struct sandbox *sandbox, int64_t cpu)
{
    struct invocation *alone = LIST_FIRST(&sandbox->invocations);
    int64_t seconds = apps_number("/workers/cpuSeconds");
    bool is_steady = sandbox->used_at == sandbox->watchdog.used_at;

    sandbox->watchdog.used_at = sandbox->used_at;
    if (sandbox->invocation_count != 1 || !is_steady)
        return;
    alone->cpu += cpu;
    if (alone->cpu >= seconds * 1000) {
        AUTO_FREE char *reason = xasprintf(
            "an Actor's event used up its %d s of CPU time (workers.cpuSeconds)", (int)seconds);

        sandbox_end(sandbox, reason);
    }
}

static void check_memory(struct sandbox *sandbox)
{
    double bundle = json_number_value(json_object_get(sandbox->version->bundle, "totalBytes"));
    int64_t used = resident_mib(&sandbox->child);

    if (used > apps_number("/workers/memoryMiB") * RESIDENT_FACTOR + RESIDENT_SPARE_MIB +
                   ((int64_t)bundle * BUNDLE_FACTOR >> 20)) {
        AUTO_FREE char *reason = xasprintf(
            "the code took %d MiB of memory, and was stopped (workers.memoryMiB)", (int)used);

        sandbox_end(sandbox, reason);
    }
}

bool watchdog_look(struct sandbox *sandbox)
{
    struct watchdog *watchdog = &sandbox->watchdog;
    int64_t before = watchdog->cpu;

    if (!child_find(&sandbox->child))
        return true;
    watchdog->cpu = cpu_time(&sandbox->child);
    if (watchdog->served || is_answered(watchdog->ping)) {
        watchdog->served = false;
        watchdog->cpu_at_proof = watchdog->cpu;
        stream_free(TAKE(watchdog->ping));
    }
    if (watchdog->cpu == before)
        return false;
    check_memory(sandbox);
    check_cpu(sandbox);
    if (sandbox->state == RUNNING && sandbox->role == ROLE_ACTORS)
        charge_event(sandbox, watchdog->cpu - before);
    return true;
}
