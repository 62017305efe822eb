#include "apps/artifacts/artifacts.h"
#include "base/file.h"
#include "wire/artifact.h"

#include <errno.h>
#include <gnutls/crypto.h>

enum {
    DIGEST_BYTES = 32
};

bool is_digest(struct str text)
{
    return text.len == 2 * (size_t)DIGEST_BYTES && strspn(text.ptr, "0123456789abcdef") == text.len;
}

/* GnuTLS uses the processor's SHA instructions, which libsodium does not. */
bool has_digest(struct str bytes, const char *digest)
{
    unsigned char sum[DIGEST_BYTES];
    AUTO_BUF hex = {0};

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, bytes.ptr, bytes.len, sum) < 0)
        abort();
    buf_put_hex(&hex, sum, sizeof sum);
    return streq(hex.ptr, digest);
}

static char *name_of(const char *digest)
{
    return xasprintf(ARTIFACT_BLOB "%s", digest);
}

bool artifact_exists(struct blobs *blobs, const char *digest)
{
    AUTO_FREE char *name = name_of(digest);
    struct error error;

    return blob_exists(blobs, name, &error) > 0;
}

int artifact_read_fd(int fd, const char *digest, struct buf *out, struct error *error)
{
    AUTO_FREE char *name = name_of(digest);

    if (file_read_fd(out, fd, name, ARTIFACT_MAX_FILE_BYTES, error) < 0)
        return -1;
    if (has_digest(buf_str(out), digest))
        return 0;
    error_set(error, "the content of %s no longer has that digest", name);
    errno = EBADMSG;
    return -1;
}

int artifact_read(struct blobs *blobs, const char *digest, struct buf *out, struct error *error)
{
    AUTO_FREE char *name = name_of(digest);
    AUTO_FD fd = blob_open(blobs, name, error);

    return fd < 0 ? -1 : artifact_read_fd(fd, digest, out, error);
}

int artifact_write(struct blobs *blobs, const char *digest, struct str bytes, struct error *error)
{
    AUTO_FREE char *name = name_of(digest);
    CLEANUP(draft_free_pointer) struct draft *draft = draft_begin(blobs, error);

    if (!draft || draft_write(draft, bytes, error) < 0)
        return -1;
    return draft_commit(draft, name, error);
}

int artifact_remove(struct blobs *blobs, const char *digest, struct error *error)
{
    AUTO_FREE char *name = name_of(digest);

    return blob_remove(blobs, name, error);
}
