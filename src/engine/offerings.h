/* The Offerings of a Form: the configured ones, or else one named `default`. */
#pragma once

#include "engine/task.h"

bool offerings_are_on(const struct engine *engine);

/* A new array of the API's Offering documents for a served Form. */
json_t *offerings_list(const struct engine *engine, const char *form_url);

/* Checks a create's selection, which may be NULL, and records it in the new Resource. */
int offering_select(struct task *task, const char *form_url, const json_t *selection,
                    struct resource *resource);

/* A Resource's selection as JSON, from what offering_select() recorded. */
struct str offering_selection(struct str recorded);
