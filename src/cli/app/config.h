/* tako.yaml. config.schema.json has its shape; ranges are left to the Forms' own descriptors. */
#pragma once

#include "base/embedded.h"
#include "cli/manifest/manifest.h"

#define CONFIG_FILE "tako.yaml"

/* config.schema.json and template/, by their paths in the project. */
extern const struct embedded app_files[];

/* A zeroed one is empty. */
struct config {
    struct session *session;
    struct manifest_file file; /* its `folder` is as the user gave it */
    const char *name;          /* lives as long as the session */
    json_t *root;              /* valid, in its long form, and with its defaults */
};

#define AUTO_CONFIG CLEANUP(config_free) struct config

int config_read(struct config *config, struct session *session, const char *folder);
void config_free(struct config *config);

/* Sets the session's error, after the file and the line of `pointer`. Returns -1. */
int config_fault(const struct config *config, const char *pointer, const char *format, ...)
    PRINTF(3, 4);

/* A new object: the pointer of each name under a key, be that a list or a mapping. */
json_t *config_names(const struct config *config, const char *key);
/*
 * A new object: the `consume` of a queue, or NULL. `queue` is the binding, and `deadLetterQueue` is
 * absent or a binding too, which by default need not be among `queues`.
 */
json_t *config_consumer(const struct config *config, const char *binding);
