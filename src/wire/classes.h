/* A WorkerVersion's classes, as {"actors": [NAME], "workflows": [NAME], "methods": {NAME: []}}. */
#pragma once

#include "base/json.h"

/*
 * NULL if it has that Actor's or Workflow's class. Otherwise, for the caller to free, what is wrong
 * and what to do, to follow the name of the code.
 */
char *class_fault(const json_t *classes, bool is_actor, const char *name);
