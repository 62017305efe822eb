/*
 * The journal's folder, and what ended processes have left in it. It has a segment for each process
 * that made a change.
 *
 *   header   as in journal_header.h
 *   intent   as in intent.c; synced before the request is sent
 *   update   {"key", "operation", "resourceUid", "ended"}, {"key", "forgotten": true} or
 *            {"key", "delivered": {"at", "stamp"} or null}
 *
 * 1. A line that is torn or damaged is skipped. If it was an intent, it was never synced, and so
 *    never sent.
 * 2. Updates are not synced: losing one costs a replay under the same key.
 * 3. A segment without open intents is deleted by whoever holds it.
 * 4. A segment with an owner, whose hash is in its name, is taken over by that owner alone. Several
 *    of the owner's processes may hold it at once, and each sees the updates made before it came.
 */
#pragma once

#include "client/client.h"
#include "client/segment.h"

/* How the names of that owner's segments end. `owner` may be NULL. */
char *backlog_suffix(const char *owner);

/* Takes over `segment`. `records` are its open ones, by key and in order, with their updates. */
typedef void backlog_cb(struct segment *segment, const json_t *header, json_t *records,
                        void *payload);

/* Hands on each free segment that has open intents and that suffix, or any suffix for NULL. */
int backlog_take(const char *folder, const char *suffix, backlog_cb *take, void *payload,
                 struct error *error);

/* Updates. A NULL `stamp` takes a delivery back. */
void update_write(struct segment *segment, const json_t *update);
void update_forgotten(struct segment *segment, const char *key);
void update_delivered(struct segment *segment, const char *key, const char *stamp);

/* The stamp of a record that was delivered, or NULL. */
const char *record_stamp(const json_t *record);

/* Returning true takes back the intent's delivery. */
typedef bool backlog_peek_cb(const tako_intent *intent, const char *stamp, void *payload);

/* Visits what the owner's ended processes left, for any Host and caller. */
void backlog_peek(const char *folder, const char *owner, backlog_peek_cb *visit, void *payload);
