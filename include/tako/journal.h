/*
 * The intent journal: every change is on disk before it is sent, so that a later process can finish
 * what a killed one began. Any number of processes may share the folder.
 */
#pragma once

#include <tako/change.h>

/** A change that an earlier process left behind. Read-only, and lent for the client's life. */
typedef struct tako_intent {
    tako_change change;      /**< with `key` and `first_sent`, and without `private_inputs` */
    bool had_private_inputs; /**< a replay needs the same ones */
    const char *operation_id, *resource_uid; /**< NULL until the Host is known to have accepted */
    bool ended;                              /**< so has its Operation; it is here for `keep` */
} tako_intent;

/**
 * Record this client's changes in `folder`, which is created if need be, and take over the intents
 * of processes that have ended. Those are only the ones for the same Host and either the same
 * credential or a principal that tako_whoami() proves the same.
 *
 * @return 0, TAKO_EJOURNAL, or a failure of discovery
 */
TAKO_API int tako_journal_open(tako_client *client, const char *folder, tako_error *error);

/** The first intent taken over that is still open, or the one after `previous`; NULL at the end. */
TAKO_API const tako_intent *tako_journal_next(tako_client *client, const tako_intent *previous);

/**
 * How many open intents for this Host were left alone: those of another caller, and those from
 * before the Host was restored or replaced.
 */
TAKO_API size_t tako_journal_foreign(const tako_client *client);

/**
 * Gets an intent, lent for the call only and not for tako_journal_resume(), and the principal that
 * made it or NULL. Returns true to drop it from the journal.
 */
typedef bool (*tako_intent_cb)(const tako_intent *intent, const char *principal, void *payload);

/**
 * Visit every open intent for the client's Host, whoever made it, that no running process holds.
 * This sends nothing, so the Host may be down.
 *
 * @return 0 or TAKO_EJOURNAL
 */
TAKO_API int tako_journal_browse(tako_client *client, const char *folder, tako_intent_cb visit,
                                 void *payload, tako_error *error);

/**
 * Queue the rest of an intent, as tako_change_start() does: follow its Operation if that is known,
 * or else replay it. Past the replay window, `done` gets TAKO_EEXPIRED and nothing is sent.
 *
 * @param private_inputs the original ones, or NULL
 * @return 0; TAKO_EINPUT if it cannot be replayed without them
 */
TAKO_API int tako_journal_resume(tako_client *client, const tako_intent *intent,
                                 const tako_json *private_inputs, const tako_watch *watch,
                                 tako_error *error);

/** Drop the intent with this key. This undoes nothing on the Host. */
TAKO_API void tako_journal_forget(tako_client *client, const char *key);

/** Drop every change with `keep` that this client started and saw end, once you have noted them. */
TAKO_API void tako_journal_forget_ended(tako_client *client);
