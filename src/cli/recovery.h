/*
 * Finishing what earlier runs left in the journal. A change's `note` is an object; its member
 * "privateInputs" holds the sources of cli/private.h, and the others are the command's own.
 */
#pragma once

#include "cli/session.h"

struct recovery {
    /*
     * Whether this run is asked to go on with that intent. Only then are its private inputs read:
     * a variable may by now hold the secret of something else.
     */
    bool (*is_mine)(const tako_intent *intent, void *payload);
    /* If given, gets the outcome of each such intent, which is then not printed. */
    void (*done)(const tako_intent *intent, const tako_operation *operation,
                 const tako_error *error, void *payload);
    void *payload;
    bool wait; /* for Operations to end, and not only to be accepted */
    int64_t timeout_ms;
};

/* Connects, and opens the journal. Every command does so before it changes anything. */
int session_journal(struct session *session);

/*
 * Opens the journal and resumes, all at once, every intent that has not ended. One that fails is
 * reported and fails nothing else. Those with `keep` are still there for tako_journal_next().
 * `recovery` may be NULL.
 */
int session_recover(struct session *session, const struct recovery *recovery);

/* Tells the user what became of an intent. */
void intent_report(const tako_intent *intent, const char *outcome);
