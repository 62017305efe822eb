/* The binding of a SQLiteDatabase. Its methods are all that ever touches one. */
#pragma once

#include "apps/sql/door.h"

#define SQLITE_DATABASE EDGE_FORM("SQLiteDatabase", "0.2.0")

extern const struct binding_kind sqlite_kind;

/* sqlite.c */

/* Both last as long as the call. */
const char *sqlite_folder(struct binding_call *call);
const char *sqlite_path(struct binding_call *call);
/* Answers with the result, which it takes over, unless there is a failure. */
void sqlite_conclude(struct binding_call *call, json_t *result, const struct db_failure *failure);

/* management.c: what the Forms do. */

/* {} gives {"exists"}, as do the next two. */
void sqlite_exists(struct binding_call *call);
void sqlite_create(struct binding_call *call);
void sqlite_remove(struct binding_call *call);
/* {} gives {"entries"}. */
void sqlite_ledger(struct binding_call *call);
/*
 * The payload {"files", "rights", "author"} gives {"changed", "entries"?, "error"?: {"code",
 * "message"}}. It fails only if it cannot tell what the effect was.
 */
void sqlite_migrate_files(struct binding_call *call);

/* From another thread: calls one of those. Takes over `payload`, if any. NULL if it fails. */
json_t *sqlite_manage(const char *uid, const char *method, json_t *payload, struct error *error);

/* transfer.c: SQL text of any length, which crosses the API in pieces. */

/* {} gives {"transfer", "bytes"}. */
void sqlite_export(struct binding_call *call);
/* {"transfer"?, "offset"} and bytes give the same. */
void sqlite_upload(struct binding_call *call);
/* {"transfer", "offset"} gives bytes, and past the last of them it ends the transfer. */
void sqlite_download(struct binding_call *call);
/* {"transfer", "name"} gives {"statements", "rowsWritten"}. A load also takes "replace". */
void sqlite_run(struct binding_call *call);
void sqlite_load(struct binding_call *call);
