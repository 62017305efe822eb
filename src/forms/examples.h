/* The specification's two example Forms. docs/forms.md describes them. */
#pragma once

#include "engine/forms.h"

int examples_serve(struct engine *engine, const char *data_folder, struct error *error);

extern const struct behaviour key_value_entry;
extern const struct behaviour rendered_greeting;

/* Keeps its snapshots in `folder`. */
struct target *rendered_greeting_target(const char *folder);
