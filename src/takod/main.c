/* takod: from the command line to the last signal. */
#include "apps/domains/certificates.h"
#include "base/log.h"
#include "net/tls.h"
#include "takod/folder.h"
#include "takod/host.h"
#include "takod/maintenance.h"
#include "takod/reaper.h"
#include "takod/systemd.h"
#include "takod/welcome.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
    EXIT_USAGE = 2,
    KEPT_FREE_BYTES = 8 << 20,
    TRIM_SECONDS = 60,
    TRIMS_TO_A_CERTIFICATE_CHECK = 60,
};

/* Before any thread starts, so that only await_stop() receives them. */
static void hold_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGHUP);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
}

static void await_stop(const sigset_t *signals)
{
    for (unsigned trims = 0;;) {
        int received = sigtimedwait(signals, NULL, &(struct timespec){TRIM_SECONDS, 0});
        struct error error;

        if (received == SIGINT || received == SIGTERM)
            return;
        if (received < 0 && errno == EINTR)
            continue;
        /* Or the heap would stay as large as the worst burst of connections made it. */
        malloc_trim(0);
        if (received != SIGHUP && ++trims % TRIMS_TO_A_CERTIFICATE_CHECK)
            continue;
        if (tls_refresh(&error) < 0)
            log_error("keeping the present certificate", "error", error.message);
        certificates_review();
    }
}

static int run_host(struct host *host, const struct config *config, struct error *error)
{
    sigset_t signals;

    hold_signals(&signals);
    if (host_open(host, config, error) < 0)
        return -1;
    if (config->command == COMMAND_ADMIN_TOKEN)
        printf("Wrote a new token for the principal admin to %s/admin.token\n",
               config->data_folder);
    if (config->command == COMMAND_REPLACE_KEYS)
        printf("The keys in %s/keys are now the store's own\n", config->data_folder);
    if (config->command != COMMAND_SERVE)
        return 0;
    if (host_serve(host, error) < 0)
        return -1;
    log_info("serving", "origin", host->origin, "version", TAKO_VERSION);
    welcome_print(config, host->origin);
    systemd_ready();
    await_stop(&signals);
    systemd_stopping(config->settings.drain_seconds);
    log_info("stopping");
    return 0;
}

static int run(const struct config *config, struct error *error)
{
    static int (*const without_host[COMMAND_COUNT])(const struct config *, struct error *) = {
        [COMMAND_BACKUP] = backup_run,         [COMMAND_RESTORE] = restore_run,
        [COMMAND_CHECK] = check_run,           [COMMAND_MIGRATE] = migrate_run,
        [COMMAND_HOMES] = homes_run,           [COMMAND_ABANDON_HOME] = abandon_home_run,
        [COMMAND_ADOPT_HOME] = adopt_home_run,
    };
    bool uses_folder = config->command != COMMAND_HOMES && config->command != COMMAND_ABANDON_HOME;
    struct host host;

    if (uses_folder && folder_check_access(config, error) < 0)
        return -1;
    if (without_host[config->command])
        return without_host[config->command](config, error);

    int result = run_host(&host, config, error);
    host_close(&host);
    return result;
}

int main(int argc, char **argv)
{
    CLEANUP(config_free) struct config config = {0};
    struct error error;

    if (sodium_init() < 0)
        return EXIT_FAILURE;
    json_wipe_on_free();
    /* Or a burst of large answers would map and unmap the same memory each time. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES / 4);
    /* A core file would hold the keys. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* These become errors of the write that caused them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int loaded = config_load(&config, argc, argv, &error);
    if (loaded < 0)
        fprintf(stderr, "takod: %s\n", error.message);
    if (loaded != 0)
        return loaded < 0 ? EXIT_USAGE : EXIT_SUCCESS;

    int result = reaper_start(&error) < 0 ? -1 : run(&config, &error);
    fflush(stdout); /* or, in a pipe, it would follow the error */
    if (result < 0)
        fprintf(stderr, "takod: %s\n", error.message);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
