#include "engine/keys.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>

enum {
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    SEAL_BYTES = NONCE_BYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES,
    MAX_FILE_BYTES = 1 << 20,
};

void key_mac(const struct key *key, unsigned char out[MAC_BYTES], const char *purpose,
             struct str message)
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, key->bytes, KEY_BYTES, MAC_BYTES);
    crypto_generichash_update(&state, (const unsigned char *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const unsigned char *)message.ptr, message.len);
    crypto_generichash_final(&state, out, MAC_BYTES);
    sodium_memzero(&state, sizeof state);
}

static void name_key(struct key *key)
{
    unsigned char mac[MAC_BYTES];

    key_mac(key, mac, "id", STR(""));
    sodium_bin2hex(key->id, sizeof key->id, mac, KEY_ID_LENGTH / 2);
}

static int create_key(struct key *key, const char *folder, const char *path, struct error *error)
{
    randombytes_buf(key->bytes, KEY_BYTES);
    name_key(key);
    if (folder_create(folder, error) < 0)
        return -1;
    return file_replace(path, (struct str){(const char *)key->bytes, KEY_BYTES}, error);
}

int key_open(struct key *key, const char *folder, const char *name, const char *id, bool replace,
             struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s.key", folder, name);
    AUTO_BUF file = {.secret = true};
    bool present = file_read(&file, path, MAX_FILE_BYTES, error) == 0;

    if (!present && errno != ENOENT)
        return -1;
    if (file.len == KEY_BYTES) {
        memcpy(key->bytes, file.ptr, KEY_BYTES);
        name_key(key);
        if (!id || streq(key->id, id))
            return 0;
    }
    if (!present && !id)
        return create_key(key, folder, path, error);
    if (!replace)
        return error_set(error,
                         "%s is %s. Copy it from a backup or another node; or, to give up the "
                         "private inputs and "
                         "driver state that depend on it, run `takod replace-keys`",
                         path, present ? "not this store's key" : "missing");

    AUTO_FREE char *aside = xasprintf("%s.old", path);
    if (present && rename(path, aside) < 0)
        return error_errno(error, "cannot move %s aside", path);
    log_warn("replacing a lost key", "file", path);
    return create_key(key, folder, path, error);
}

struct str key_seal(const struct key *key, struct pool *pool, const char *purpose,
                    const char *owner, struct str plain)
{
    AUTO_FREE char *binding = xasprintf("%s %s", purpose, owner);
    size_t len = plain.len + SEAL_BYTES;
    AUTO_FREE unsigned char *sealed = xmalloc(len);

    randombytes_buf(sealed, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        sealed + NONCE_BYTES, NULL, (const unsigned char *)plain.ptr, plain.len,
        (const unsigned char *)binding, strlen(binding), NULL, sealed, key->bytes);
    return (struct str){pool_copy(pool, sealed, len), len};
}

bool key_unseal(const struct key *key, struct buf *out, const char *purpose, const char *owner,
                struct str sealed)
{
    if (sealed.len < SEAL_BYTES)
        return false;

    AUTO_FREE char *binding = xasprintf("%s %s", purpose, owner);
    const unsigned char *nonce = (const unsigned char *)sealed.ptr;
    size_t len = sealed.len - SEAL_BYTES;

    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            (unsigned char *)buf_reserve(out, len), NULL, NULL, nonce + NONCE_BYTES,
            sealed.len - NONCE_BYTES, (const unsigned char *)binding, strlen(binding), nonce,
            key->bytes) < 0)
        return false;
    buf_grew(out, len);
    return true;
}
