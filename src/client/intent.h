/* A change as one JSON object without secrets: what the journal keeps, and requests are made of. */
#pragma once

#include "client/client.h"

void intent_write_new_key(struct buf *key);

/* 0 or TAKO_EINVALID. */
int intent_check(const tako_change *change, tako_error *error);
/* Checks the change, and gives it a key if it has none. NULL means TAKO_EINVALID. */
json_t *intent_encode(const tako_change *change, tako_error *error);
/* `out` borrows from `record`. False if it is no intent. */
bool intent_decode(tako_intent *out, const json_t *record);

/* The Create or Update document; NULL for a delete. */
json_t *intent_body(const tako_change *change, const json_t *private_inputs);

/* Refuses all but NULL and a map of strings. */
int check_private_inputs(const json_t *private_inputs, tako_error *error);
