/* What the operator has set, or the defaults of docs/configuration.md. Fixed for a run. */
#pragma once

#include "store/store.h"

#include <jansson.h>
#include <stdint.h>

struct settings {
    int64_t max_request_bytes;
    int64_t max_page_size;
    int64_t max_connections;
    int64_t max_unfinished_operations; /* in one Space */
    int64_t replay_window_seconds;
    int64_t private_input_seconds;
    int64_t cursor_seconds;
    int64_t idle_seconds;
    int64_t drain_seconds;
    int64_t observation_interval_seconds;
    int64_t observations_per_second;
    int64_t lease_seconds;
    const char *store_url; /* PostgreSQL's, or NULL */
    json_t *offerings;     /* an array of {id, form, label, description, parameters, termsUrl?} */
};

static inline struct store_options store_options_of(const char *folder,
                                                    const struct settings *settings)
{
    return (struct store_options){folder, settings->store_url, settings->lease_seconds, NULL};
}
