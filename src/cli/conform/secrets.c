/* Secrets: looked for in every response, and kept out of the report. */
#include "cli/conform/run.h"
#include "cli/output.h"
#include "client/client.h"
#include "package/document.h"

#include <ctype.h>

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

    buf_put_hex(&form, bytes, len);
    add_form(run, rule, &form);
    buf_put_hex(&form, bytes, len);
    for (char *c = form.ptr; *c; c++)
        *c = (char)toupper(*c);
    add_form(run, rule, &form);
    buf_put_base64url(&form, bytes, len);
    add_form(run, rule, &form);
    buf_put_base64(&form, (struct str){bytes, len});
    buf_truncate(&form, strcspn(form.ptr, "="));
    add_form(run, rule, &form);
}

void secret_add(struct run *run, enum rule rule, struct str secret)
{
    AUTO_BUF quoted = {.secret = true};
    AUTO_BUF form = {.secret = true};

    buf_put(&form, secret);
    add_form(run, rule, &form);
    json_write_string(&quoted, secret);
    buf_add(&form, quoted.ptr + 1, quoted.len - 2);
    add_form(run, rule, &form);
    if (secret.len < MIN_TELLING_BYTES)
        return;

    struct hash hash = sha256(secret);
    add_encodings(run, rule, secret.ptr, secret.len);
    add_encodings(run, rule, hash.bytes, sizeof hash.bytes);
}

/* The status, headers and body. JSON is written again, so that its escapes hide nothing. */
static void put_response(struct buf *out, const struct reply *reply)
{
    buf_printf(out, "%d ", reply->status);
    buf_put(out, response_headers(reply->response));
    if (reply->json)
        json_write(out, reply->json);
    else
        buf_add(out, reply->response->body, reply->response->body_size);
    for (size_t i = 0; i < out->len; i++)
        if (!out->ptr[i])
            out->ptr[i] = ' ';
}

void secrets_watch(struct run *run, const struct reply *reply)
{
    AUTO_BUF whole = {.secret = true};
    bool sought[RULE_COUNT] = {0}, found[RULE_COUNT] = {0};
    const char *secret;
    json_t *rule;

    put_response(&whole, reply);
    json_object_foreach(run->secrets, secret, rule) {
        if (strlen(secret) >= MIN_TELLING_BYTES) {
            sought[json_integer_value(rule)] = true;
            found[json_integer_value(rule)] |= strstr(whole.ptr, secret) != NULL;
        }
    }
    for (enum rule each = 0; each < RULE_COUNT; each++)
        if (sought[each])
            judge(run, each, reply, !found[each], "nothing where this report shows [secret]",
                  whole.ptr);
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
