/* What changes need of the journal. Each function does nothing if `journal` is NULL. */
#pragma once

#include "client/client.h"

/* Adds an intent, which journal_sync() then makes durable along with the rest of its batch. */
void journal_add(struct journal *journal, json_t *record);
int journal_sync(struct journal *journal, tako_error *error);

void journal_accepted(struct journal *journal, const char *key, const tako_operation *operation,
                      bool ended);
bool journal_holds(const struct journal *journal, const char *key);
void journal_close(struct journal *journal);

/* The record behind an intent from tako_journal_next(). */
json_t *journal_record(const tako_intent *intent);

/* Visits the open intents of ended processes, for any Host and caller, as far as it can read them.
 */
void journal_peek(const char *folder, void (*visit)(const tako_intent *, void *), void *payload);
