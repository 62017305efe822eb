/* The Host's two secret keys, kept in files outside the store, and what is done with them. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum {
    KEY_BYTES = 32,
    KEY_ID_LENGTH = 16,
    MAC_BYTES = 16
};

struct key {
    unsigned char bytes[KEY_BYTES];
    char id[KEY_ID_LENGTH + 1]; /* recognises the key, and reveals nothing of it */
};

/*
 * Reads FOLDER/NAME.key, which must be the key called `id`. A new store has no `id`, and takes the
 * file or a new key. With `replace`, a key that is missing or wrong gives way to a new one.
 */
int key_open(struct key *key, const char *folder, const char *name, const char *id, bool replace,
             struct error *error);

/* Encrypts, into the pool. It opens only for the same `purpose` and `owner`. */
struct str key_seal(const struct key *key, struct pool *pool, const char *purpose,
                    const char *owner, struct str plain);
/* Appends the plain text. False if it is none, damaged, or sealed under another key. */
bool key_unseal(const struct key *key, struct buf *out, const char *purpose, const char *owner,
                struct str sealed);

void key_mac(const struct key *key, unsigned char out[MAC_BYTES], const char *purpose,
             struct str message);
