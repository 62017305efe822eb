#include "targets/redact.h"

#include "targets/spellings.h"

#include <sodium.h>

#define REDACTED "[redacted]"

enum {
    DISTINCTIVE_BYTES = 8, /* anything shorter turns up in honest data by chance */
    MAX_CODE_BYTES = 128,
    MAX_MESSAGE_BYTES = 1024,
};

static void add_with_digest(struct needles *needles, struct str secret)
{
    unsigned char digest[crypto_hash_sha256_BYTES];

    if (secret.len == 0)
        return;
    crypto_hash_sha256(digest, (const unsigned char *)secret.ptr, secret.len);
    needles_add(needles, secret);
    needles_add(needles, (struct str){(const char *)digest, sizeof digest});
    sodium_memzero(digest, sizeof digest);
}

static void add_lines(struct needles *needles, struct str secret)
{
    for (size_t at = 0, len; at < secret.len; at += len + 1) {
        const char *end = memchr(secret.ptr + at, '\n', secret.len - at);

        len = end ? (size_t)(end - secret.ptr) - at : secret.len - at;

        struct str line = str_trim((struct str){secret.ptr + at, len});
        if (line.len >= DISTINCTIVE_BYTES)
            needles_add(needles, line);
    }
}

struct needles redact_prepare(const json_t *secrets)
{
    struct needles needles = {0};

    for (size_t i = 0; i < json_array_size(secrets); i++) {
        struct str secret = json_str(json_array_get(secrets, i));

        add_with_digest(&needles, secret);
        /* A secret from a file often ends with a newline, which its user strips. */
        if (str_trim(secret).len < secret.len)
            add_with_digest(&needles, str_trim(secret));
        add_lines(&needles, secret);
    }
    needles_link(&needles);
    return needles;
}

/* Returns whether it took anything out. */
static bool redact(struct buf *out, struct str text, const struct search *search)
{
    AUTO_FREE bool *found = xcalloc(text.len, sizeof *found);

    if (!spellings_find(search, text, found)) {
        buf_put(out, text);
        return false;
    }
    for (size_t at = 0; at < text.len; at++) {
        if (!found[at])
            buf_putc(out, text.ptr[at]);
        else if (at == 0 || !found[at - 1])
            buf_puts(out, REDACTED);
    }
    return true;
}

void redact_prepared(struct buf *out, struct str text, const struct needles *needles,
                     bool cut_short)
{
    if (needles->nodes.len == 0)
        buf_put(out, text);
    else
        redact(out, text, &(struct search){*needles, {.cut_short = cut_short}});
}

void redact_text(struct buf *out, struct str text, const json_t *secrets, bool cut_short)
{
    struct needles needles = redact_prepare(secrets);

    redact_prepared(out, text, &needles, cut_short);
    needles_free(&needles);
}

static json_t *redacted_value(json_t *value, const struct search *search);

static json_t *redacted_object(json_t *object, const struct search *search)
{
    json_t *copy = json_object(), *member;
    AUTO_BUF clean = {0};
    const char *key;

    json_object_foreach(object, key, member) {
        buf_truncate(&clean, 0);
        redact(&clean, str_of(key), search);
        json_object_setn_new(copy, clean.ptr, clean.len, redacted_value(member, search));
    }
    return copy;
}

static json_t *redacted_scalar(json_t *value, const struct search *search)
{
    AUTO_BUF number = {.secret = true};
    AUTO_BUF clean = {0};

    if (json_is_number(value))
        json_write_number(&number, json_number_value(value));
    if (redact(&clean, json_is_string(value) ? json_str(value) : buf_str(&number), search))
        return json_stringn(clean.ptr, clean.len);
    return json_incref(value);
}

/* A copy, since a target may share parts of its answer with the call. */
static json_t *redacted_value(json_t *value, const struct search *search)
{
    if (json_is_object(value))
        return redacted_object(value, search);
    if (!json_is_array(value))
        return redacted_scalar(value, search);

    json_t *copy = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, redacted_value(json_array_get(value, i), search));
    return copy;
}

static void redact_data(json_t **data, const struct search *search)
{
    json_auto_t *original = *data;

    if (original)
        *data = redacted_value(original, search);
}

static void redact_prose(char **text, const struct search *search)
{
    AUTO_BUF clean = {0};

    if (*text && redact(&clean, str_of(*text), search)) {
        free_wiped(*text);
        *text = buf_take(&clean);
    }
}

/* Leaves at most `max` bytes, all UTF-8, which end with "..." if there were more. */
static void shorten(char *text, size_t max)
{
    static const char more[] = "...";

    if (!text)
        return;
    bool too_long = strnlen(text, max + 1) > max;
    size_t len =
        utf8_valid_length((struct str){text, too_long ? max - strlen(more) : strlen(text)});

    text[len] = '\0';
    if (too_long)
        memcpy(text + len, more, sizeof more);
}

void redact_outcome(struct outcome *outcome, const json_t *secrets)
{
    if (json_array_size(secrets) > 0) {
        struct search search = {.needles = redact_prepare(secrets)};

        redact_prose(&outcome->code, &search);
        redact_prose(&outcome->message, &search);
        search.rules.shortest = DISTINCTIVE_BYTES;
        redact_data(&outcome->observed, &search);
        redact_data(&outcome->output, &search);
        needles_free(&search.needles);
    }
    shorten(outcome->code, MAX_CODE_BYTES);
    shorten(outcome->message, MAX_MESSAGE_BYTES);
}
