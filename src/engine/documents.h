/*
 * The API's Resource and Operation documents. A Resource is stored as its document, so a read
 * copies bytes; its `spec`, `observed` and `output` are slices of that same text.
 */
#pragma once

#include "engine/engine.h"

/* Sets the slices. False if the document is too short for them. */
bool resource_slice(struct resource *resource);
/* The document that its fields and slices give. */
void resource_render(struct buf *out, const struct resource *resource, const char *form_url);
/* store_get_resource(), with the slices set. */
bool resource_load(struct txn *txn, const char *uid, struct resource *resource);
/* Writes the document anew from the fields and slices, and stores the Resource. */
void resource_save(const struct engine *engine, struct txn *txn, struct resource *resource);

void resource_write(struct buf *out, const struct engine *engine, const struct resource_view *view);
/* `extended` adds what the standard document lacks: who asked, where, and who resolved it. */
void operation_write(struct buf *out, const struct operation *op, bool extended);

/* A value's compact text, in the pool. */
struct str json_to_pool(struct pool *pool, const json_t *value);
/* Parses what the Host itself stored. If that fails, so does the transaction. */
json_t *json_from_store(struct txn *txn, struct str text);
