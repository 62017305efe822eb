#include "base/sha256.h"

#include <sodium.h>

struct sha256_text sha256_text(struct str bytes)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    struct sha256_text hex;

    crypto_hash_sha256(hash, (const unsigned char *)bytes.ptr, bytes.len);
    sodium_bin2hex(hex.text, sizeof hex.text, hash, sizeof hash);
    return hex;
}
