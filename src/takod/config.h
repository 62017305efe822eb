/* The command line and the configuration file, checked. docs/configuration.md describes both. */
#pragma once

#include "base/json.h"
#include "engine/settings.h"
#include "targets/driver.h"
#include "targets/s3.h"

#include <sys/socket.h>

enum command {
    COMMAND_SERVE,
    COMMAND_ADMIN_TOKEN,
    COMMAND_REPLACE_KEYS,
    COMMAND_BACKUP,
    COMMAND_RESTORE,
    COMMAND_CHECK,
    COMMAND_MIGRATE, /* this and those after it need --store */
    COMMAND_HOMES,
    COMMAND_ABANDON_HOME,
    COMMAND_ADOPT_HOME,
    COMMAND_COUNT
};

struct config {
    enum command command;
    const char *data_folder;
    const char *operand;             /* a backup's FILE, or a HOME */
    const char *revocations_from;    /* a folder or a URL; NULL for the default */
    struct sockaddr_storage listen;  /* port 0 asks for any free one */
    struct sockaddr_storage gateway; /* zeroed for the default */
    struct sockaddr_storage peers;   /* for the other nodes */
    const char *origin;              /* without a trailing slash; NULL for the default */
    const char *origin_host;         /* its host, without brackets; NULL likewise */
    bool example_forms;
    const char *tls_certificate, *tls_key; /* both or neither */
    json_t *document; /* the file, with its defaults, and with paths that hold from here */
    struct settings settings;
    struct s3_options s3;
    struct driver_options *drivers; /* `run_folder` is left for the caller */
    size_t driver_count;
    struct pool pool;
};

/* Returns 0, -1, or 1 after it has printed --help or --version. */
int config_load(struct config *out, int argc, char **argv, struct error *error);
void config_free(struct config *config);
