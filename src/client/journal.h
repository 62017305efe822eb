/* What changes need of the journal. Each function does nothing if `journal` is NULL. */
#pragma once

#include "client/client.h"

/* tako_journal_open(), for intents that only the same `owner` takes over, however many at once. */
int journal_open(tako_client *client, const char *folder, const char *owner, tako_error *error);

/* Adds an intent, which journal_sync() then makes durable along with the rest of its batch. */
void journal_add(struct journal *journal, json_t *record);
int journal_sync(struct journal *journal, tako_error *error);

void journal_accepted(struct journal *journal, const char *key, const tako_operation *operation,
                      bool ended);
/* The open intent with that key, or NULL. */
const tako_intent *journal_find(const struct journal *journal, const char *key);

/*
 * Its outcome was handed on, and `stamp` will tell a later run whether that was stored. It stays
 * open, unlisted, for 30 days. NULL takes this back.
 */
void journal_delivered(struct journal *journal, const char *key, const char *stamp);
const char *journal_stamp(const tako_intent *intent);

void journal_close(struct journal *journal);

/* The record behind an intent from tako_journal_next(). */
json_t *journal_record(const tako_intent *intent);
