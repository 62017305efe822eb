/* Artifacts' files as blobs, and their manifests. store/artifacts.h has who holds them. */
#pragma once

#include "base/json.h"
#include "targets/blobs.h"
#include "wire/artifact.h"

/* files.c. These block. A digest is a SHA-256 in lower-case hex. */

#define DIGEST_RULE "a SHA-256 as 64 lower-case hex digits"

bool is_digest(struct str text);
bool has_digest(struct str bytes, const char *digest);

bool artifact_exists(struct blobs *blobs, const char *digest);
/* Fills an empty buffer. errno is ENOENT if there is no such blob, and EBADMSG if it is damaged. */
int artifact_read(struct blobs *blobs, const char *digest, struct buf *out, struct error *error);
int artifact_read_fd(int fd, const char *digest, struct buf *out, struct error *error);
/* For bytes that have the digest, once a hold on it is committed. */
int artifact_write(struct blobs *blobs, const char *digest, struct str bytes, struct error *error);
int artifact_remove(struct blobs *blobs, const char *digest, struct error *error);

/* manifest.c. A NUL follows each text. */

/* What is wrong with an object's `url` or `sha256`, as "/KEY must ..."; NULL if nothing. */
const char *source_fault(const json_t *source);
/* The manifest, if it keeps all the rules of its kind. */
json_t *manifest_parse(struct str text, enum artifact_kind kind, struct error *error);
/* What is wrong with a file's content; NULL if nothing. */
const char *content_fault(struct str content, enum artifact_kind kind);

/* collector.c: expires uploads, and removes the blobs that nothing holds. */

void collector_start(void);
void collector_stop(void);
/* In a transaction that makes work for it, from that clock_now() time on. */
void collector_expect(int64_t due);
