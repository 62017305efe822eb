#include "targets/file_digest.h"

#include <gnutls/crypto.h>
#include <unistd.h>

enum {
    DIGEST_BYTES = 32,
    PIECE_BYTES = 256 << 10
};

int64_t file_digest(struct buf *out, int fd)
{
    AUTO_FREE char *piece = xmalloc(PIECE_BYTES);
    unsigned char sum[DIGEST_BYTES];
    gnutls_hash_hd_t hash;
    int64_t size = 0;
    ssize_t got;

    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) < 0)
        abort();
    for (; (got = pread(fd, piece, PIECE_BYTES, size)) > 0; size += got)
        gnutls_hash(hash, piece, (size_t)got);
    gnutls_hash_deinit(hash, sum);
    buf_put_hex(out, sum, sizeof sum);
    return got < 0 ? -1 : size;
}
