/* Secrets: looked for in every response, and kept out of the report. */
#include "cli/conform/run.h"
#include "cli/output.h"

#include <sodium.h>

enum {
    MIN_TELLING_BYTES = 8, /* a shorter secret might turn up by chance */
    MAX_EVIDENCE_BYTES = 1000,
};

static void add_form(struct run *run, enum rule rule, struct buf *form)
{
    if (form->len)
        json_object_setn_new(run->secrets, form->ptr, form->len, json_integer(rule));
    form->len = 0;
}

static void add_encodings(struct run *run, enum rule rule, const void *bytes, size_t len)
{
    AUTO_BUF form = {.secret = true};
    size_t size = sodium_base64_ENCODED_LEN(len, sodium_base64_VARIANT_ORIGINAL);

    buf_put_hex(&form, bytes, len);
    add_form(run, rule, &form);
    buf_put_base64url(&form, bytes, len);
    add_form(run, rule, &form);
    buf_grew(&form, strlen(sodium_bin2base64(buf_reserve(&form, size), size, bytes, len,
                                             sodium_base64_VARIANT_ORIGINAL_NO_PADDING)));
    add_form(run, rule, &form);
}

void secret_add(struct run *run, enum rule rule, struct str secret)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    AUTO_BUF quoted = {.secret = true};
    AUTO_BUF form = {.secret = true};

    buf_put(&form, secret);
    add_form(run, rule, &form);
    json_write_string(&quoted, secret);
    buf_add(&form, quoted.ptr + 1, quoted.len - 2);
    add_form(run, rule, &form);
    if (secret.len < MIN_TELLING_BYTES)
        return;
    crypto_hash_sha256(digest, (const unsigned char *)secret.ptr, secret.len);
    add_encodings(run, rule, secret.ptr, secret.len);
    add_encodings(run, rule, digest, sizeof digest);
}

void secrets_watch(struct run *run, const struct reply *reply)
{
    /* Written again, so that the Host's choice of escapes hides nothing. */
    const char *body = reply->json ? json_text(run, reply->json) : reply->response->body;
    bool sought[RULE_COUNT] = {0}, found[RULE_COUNT] = {0};
    const char *secret;
    json_t *rule;

    json_object_foreach(run->secrets, secret, rule) {
        if (strlen(secret) >= MIN_TELLING_BYTES) {
            sought[json_integer_value(rule)] = true;
            found[json_integer_value(rule)] |= strstr(body, secret) != NULL;
        }
    }
    for (enum rule each = 0; each < RULE_COUNT; each++)
        if (sought[each])
            expect(run, each, reply, !found[each], "nothing where this report shows [secret]");
}

/* The length of the longest secret that `words` start with. */
static size_t secret_at(struct run *run, const char *words)
{
    size_t longest = 0, len;
    const char *secret;
    json_t *rule;

    json_object_keylen_foreach(run->secrets, secret, len, rule)
        if (len > longest && *secret && after_prefix(words, secret))
            longest = strlen(secret);
    return longest;
}

json_t *evidence(struct run *run, const char *words)
{
    AUTO_BUF shown = {0};
    AUTO_BUF safe = {0};

    while (*words && shown.len < MAX_EVIDENCE_BYTES) {
        size_t hidden = secret_at(run, words);

        buf_put(&shown, hidden ? STR("[secret]") : (struct str){words, 1});
        words += hidden ? hidden : 1;
    }
    if (*words)
        buf_puts(&shown, "...");
    text_put_safe(&safe, buf_str(&shown));
    return json_string(safe.ptr);
}
