#include "package/document.h"

#include "base/embedded.h"
#include "base/schema.h"

#include <assert.h>
#include <gnutls/crypto.h>
#include <math.h>
#include <pthread.h>
#include <sodium.h>

extern const struct embedded package_files[];

struct hash sha256(struct str bytes)
{
    struct hash hash;

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, bytes.ptr, bytes.len, hash.bytes) < 0)
        abort();
    return hash;
}

struct digest digest_bytes(struct str bytes)
{
    struct digest digest = {"sha256:"};
    struct hash hash = sha256(bytes);

    sodium_bin2hex(digest.text + 7, sizeof digest.text - 7, (void *)hash.bytes, sizeof hash.bytes);
    return digest;
}

struct digest digest_json(const json_t *value)
{
    AUTO_BUF text = {0};

    json_write_canonical(&text, value);
    return digest_bytes(buf_str(&text));
}

static bool has_negative_zero(const json_t *value)
{
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach((json_t *)value, key, child)
        if (has_negative_zero(child))
            return true;
    json_array_foreach(value, i, child)
        if (has_negative_zero(child))
            return true;
    return json_is_real(value) && json_real_value(value) == 0 && signbit(json_real_value(value));
}

json_t *document_parse(struct str text, struct error *error)
{
    json_auto_t *value = json_parse(text, JSON_ROUND_NUMBERS | JSON_DEEP, error);

    if (!has_negative_zero(value))
        return TAKE(value);
    error_set(error, "a number is negative zero, which has no canonical form");
    return NULL;
}

json_t *document_parse_as(const char *shape, struct str text, struct error *error)
{
    json_auto_t *value = document_parse(text, error);

    return value && shape_check(shape, value, error) == 0 ? TAKE(value) : NULL;
}

static struct schema *shapes;

static void shapes_compile(void)
{
    struct error error;
    json_auto_t *source = json_object();

    for (const struct embedded *file = package_files; file->path; file++) {
        json_auto_t *part = json_parse(embedded_find(file, file->path), 0, &error);

        json_object_update_recursive(source, part);
    }
    shapes = schema_compile(source, &error);
    assert(shapes);
}

int shape_check(const char *shape, const json_t *value, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    json_auto_t *named = json_pack("{sO}", shape, value ? value : json_null());
    struct violation violation;

    pthread_once(&once, shapes_compile);
    if (schema_validate(shapes, named, &violation))
        return 0;

    const char *pointer = *violation.pointer ? strchr(violation.pointer + 1, '/') : NULL;
    return error ? error_set(error, "%s %s", pointer ? pointer : "it", violation.message) : -1;
}

int document_check_canonical(const json_t *value, struct str text, struct error *error)
{
    AUTO_BUF canonical = {0};

    json_write_canonical(&canonical, value);
    if (!str_equal(buf_str(&canonical), text))
        return error_set(
            error, "it is not canonical JSON (RFC 8785), which has no spaces and no final newline");
    return 0;
}
