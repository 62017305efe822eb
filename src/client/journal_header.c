#include "client/journal_header.h"

#include <sodium.h>

enum {
    FORMAT_VERSION = 1,
    SALT_BYTES = 16,
};

/* Enough to recognise the credential, and salted so that it matches nothing kept elsewhere. */
static json_t *fingerprint(const tako_client *client, const char *salt)
{
    AUTO_BUF text = {.secret = true};
    AUTO_BUF hex = {0};
    unsigned char hash[crypto_generichash_BYTES];

    buf_printf(&text, "%s\n%s", salt, client->authorization ? client->authorization : "");
    crypto_generichash(hash, sizeof hash, (const unsigned char *)text.ptr, text.len, NULL, 0);
    buf_put_hex(&hex, hash, sizeof hash);
    return json_string(hex.ptr);
}

json_t *header_new(tako_client *client)
{
    json_auto_t *caller = NULL;
    AUTO_BUF salt = {0};
    unsigned char random[SALT_BYTES];

    tako_whoami(&caller, client, NULL); /* without it, only the credential tells who this is */
    randombytes_buf(random, sizeof random);
    buf_put_hex(&salt, random, sizeof random);
    return json_pack("{si ss ss ss so ss* ss*}", "journal", FORMAT_VERSION, "origin",
                     client->origin, "baseUrl", client->discovery.base_url, "salt", salt.ptr,
                     "credential", fingerprint(client, salt.ptr), "store",
                     json_get_text(caller, "host"), "principal", json_get_text(caller, "name"));
}

bool header_is_newer(const json_t *header)
{
    return json_number_value(json_object_get(header, "journal")) > FORMAT_VERSION;
}

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
    return json_same(json_object_get(a, key), json_object_get(b, key));
}

bool header_has_same_host(const json_t *ours, const json_t *theirs)
{
    return same_member(ours, theirs, "baseUrl");
}

/* Keys are scoped to a store and a principal: under any other, a replay would be a new change. */
bool header_has_same_caller(const tako_client *client, const json_t *ours, const json_t *theirs)
{
    if (json_object_get(ours, "store") && json_object_get(theirs, "store"))
        return same_member(ours, theirs, "store") && same_member(ours, theirs, "principal");

    const char *salt = json_get_text(theirs, "salt");
    json_auto_t *credential = fingerprint(client, salt ? salt : "");
    return json_same(credential, json_object_get(theirs, "credential"));
}
