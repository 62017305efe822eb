/* The proof that an embedded schema lets in no object with unknown members, and its budgets. */
#pragma once

#include "base/schema.h"
#include "package/document.h"

#define CLOSURE_MAX_POINTER 4096 /* bytes in the pointer to a subschema */

/* Proves and compiles it. Unless `nodes` is NULL, that object gains each subschema by pointer. */
struct schema *closure_compile(const json_t *source, json_t *nodes, struct error *error);

/* Refuses a value that would take too much work against a schema that passed the proof. */
int closure_check_work(const json_t *source, const json_t *value, struct error *error);
