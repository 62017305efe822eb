/*
 * The frozen Host API v1, on the engine that serves v2. This is what the rest of the Host needs of
 * it; lane.h is for its own files, and docs/v1.md for its users.
 */
#pragma once

#include "api/exchange.h"

extern const struct route v1_catalog_routes[], v1_resource_routes[], v1_change_routes[];
extern const struct route v1_operation_routes[], v1_artifact_routes[], v1_package_routes[];

/* Whether errors at this path are worded as v1's. */
bool v1_owns(struct str path);
/* Whether it is UTF-8 without NUL. */
bool v1_is_text(struct str text);
/* Before a V1_WIRE route's own step: refuses if the lane is off, or the request is unsound. */
int v1_enter(struct exchange *exchange);
/* Makes the task's problem the answer, and returns its status. */
unsigned v1_write_problem(struct exchange *exchange);

/* For engine->follow_v1. */
void v1_follow(struct work *work);

/* A new descriptor for the engine, from an entry {formRef} of a driver's `describe`. */
json_t *v1_driver_descriptor(const json_t *entry, struct error *error);
