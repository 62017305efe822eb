/*
 * What is remembered about one manifest on one Host and in one Space, by resource_key():
 *
 *   created   the UID that a create from this manifest was given; only these are ever pruned
 *   adopted   the UID of a Resource that it names and did not create; no other manifest prunes it
 *   sent      a digest of the last spec sent, for a Host that may return it in another shape
 *
 * A create stays in the journal until its UID is in the record, so a kill loses none.
 */
#pragma once

#include "cli/manifest/manifest.h"

struct record {
    struct session *session;
    const char *name; /* of its file; NULL for a manifest without an id, which has none */
    bool exists;
    json_t *content; /* {"created", "adopted", "sent"} */
    json_t *edits;   /* not saved yet */
};

int record_load(struct record *record, const struct manifest *manifest);
void record_free(struct record *record);

/* Sets an entry of one of those parts, or drops it if `value` is NULL. */
void record_set(struct record *record, const char *part, const char *key, const char *value);
const char *record_get(const struct record *record, const char *part, const char *key);

/* A new set of the keys of those that it created and that another manifest has adopted, or NULL. */
json_t *record_adopted_by_others(const struct record *record);
/* Makes the edits durable, among those that other runs have saved meanwhile. */
int record_save(struct record *record);

/*
 * Adds the creates that killed runs left in the journal. With `settle`, those of every manifest
 * are saved to their records and leave the journal.
 */
int record_add_journal(struct record *record, bool settle);

/* The same hexadecimal text for equal values, for the caller to free. */
char *digest_of(const json_t *value);
