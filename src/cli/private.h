/*
 * Private inputs. Users only ever say where a value is: sources are {NAME: {"env": VARIABLE}} or
 * {NAME: {"file": PATH}}. They hold no secret, so they go into the journal.
 */
#pragma once

#include "cli/session.h"

#define FLAGS_PRIVATE                                                                              \
    {"private-env", 0, "INPUT=VARIABLE", "a private input from the environment", true},            \
    {                                                                                              \
        "private-file", 0, "INPUT=PATH", "a private input from a file", true                       \
    }

/* The sources that FLAGS_PRIVATE give, with absolute paths. `out` stays NULL without any. */
int private_sources_from_flags(json_t **out, struct session *session);

/* {NAME: value}. A file of one line loses its BOM and its line end; any other is taken whole. */
json_t *private_inputs_read(const json_t *sources, struct error *error);
