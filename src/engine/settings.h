/* What the operator has set, or the defaults of docs/configuration.md. Fixed for a run. */
#pragma once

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
    json_t *offerings; /* an array of {id, form, label, description, parameters, termsUrl?} */
};
