/* What every document of a package or of trust goes through: strict JSON, a shape, a digest. */
#pragma once

#include "base/json.h"

#define MIB (1 << 20)

struct digest {
    char text[sizeof "sha256:" + 64];
};

struct hash {
    char bytes[32];
};

#define HASH_STR(hash) ((struct str){(hash).bytes, sizeof(hash).bytes})

struct hash sha256(struct str bytes);
struct digest digest_bytes(struct str bytes);
/* Of the value's RFC 8785 form. */
struct digest digest_json(const json_t *value);

/* As json_parse(), but numbers round, negative zero is refused, and 256 levels are allowed. */
json_t *document_parse(struct str text, struct error *error);
/* The same, followed by shape_check(). */
json_t *document_parse_as(const char *shape, struct str text, struct error *error);

/* Checks a value against the shape of that name in the *shapes.json files. `error` may be NULL. */
int shape_check(const char *shape, const json_t *value, struct error *error);

/* Refuses `text` unless it is the canonical form of `value`. */
int document_check_canonical(const json_t *value, struct str text, struct error *error);
