/* The specification's two example Forms. docs/forms.md describes them. */
#pragma once

#include "engine/forms.h"
#include "targets/snapshots.h"

int examples_serve(struct engine *engine, struct error *error);

extern const struct behaviour key_value_entry;
extern const struct behaviour rendered_greeting;

struct target *rendered_greeting_target(struct snapshots snapshots);
