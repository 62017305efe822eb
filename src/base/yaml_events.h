/* libfyaml's parser, with its traps closed. Private to the YAML reader. Errors start "LINE: ". */
#pragma once

#include "base/error.h"
#include "base/str.h"

/* Documents have no events of their own: each is one value at the top level. */
enum yaml_event_type {
    YAML_SCALAR,
    YAML_ALIAS,
    YAML_SEQUENCE,
    YAML_MAPPING,
    YAML_END /* of the innermost collection, or else of the text */
};

struct yaml_event {
    enum yaml_event_type type;
    int line;
    const char *anchor, *tag; /* NULL if absent */
    struct str text;          /* a scalar's content or an alias's name, in UTF-8 */
    bool plain;               /* a scalar that is neither quoted nor a block */
};

struct yaml_events;

struct yaml_events *yaml_events_new(struct str text, struct error *error);
void yaml_events_free(struct yaml_events *events);
DEFINE_CLEANUP(struct yaml_events, yaml_events_free)

/* The event lasts until the next call. */
const struct yaml_event *yaml_events_next(struct yaml_events *events, struct error *error);
