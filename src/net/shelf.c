#include "net/shelf.h"

#include "base/file.h"
#include "base/log.h"
#include "base/uri.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

struct slot {
    const char *key; /* a DNS name, or a path */
    struct credential *credential;
};

/* Returns whether the key is new. */
static bool put(struct index *index, const char *key, struct credential *credential)
{
    struct slot *slot = index_find(index, key);

    if (!slot) {
        slot = xmalloc(sizeof *slot);
        *slot = (struct slot){xstrdup(key), credential_hold(credential)};
        index_add(index, slot);
        return true;
    }
    if (slot->credential->expires < credential->expires) {
        credential_release(slot->credential);
        slot->credential = credential_hold(credential);
    }
    return false;
}

static void add_name(struct shelf *shelf, char *name, struct credential *credential)
{
    uint64_t hash[2];

    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (!put(&shelf->names, name, credential))
        return;
    crypto_generichash((unsigned char *)hash, sizeof hash, (unsigned char *)name, strlen(name),
                       NULL, 0);
    shelf->stamp ^= hash[0];
}

void shelf_add(struct shelf *shelf, struct credential *credential)
{
    for (unsigned i = 0; credential_is_valid(credential); i++) {
        char name[HOSTNAME_SIZE] = "";
        size_t len = sizeof name;
        int type = gnutls_x509_crt_get_subject_alt_name(credential->certificate.chain[0], i, name,
                                                        &len, NULL);

        if (type < 0 && type != GNUTLS_E_SHORT_MEMORY_BUFFER)
            break;
        if (type == GNUTLS_SAN_DNSNAME && strlen(name) == len)
            add_name(shelf, name, credential);
    }
}

static struct credential *load(const char *chain, const char *key, struct error *error)
{
    struct certificate certificate;

    if (certificate_read(&certificate, chain, key, error) < 0)
        return NULL;
    AUTO_CREDENTIAL *credential = credential_new(&certificate, error);
    if (!credential || credential_is_valid(credential))
        return TAKE(credential);
    error_set(error, "the certificate in %s has expired, or is not valid yet", chain);
    return NULL;
}

static void add_file(struct shelf *shelf, const char *path, struct credential *credential)
{
    put(&shelf->files, path, credential);
    shelf_add(shelf, credential);
}

static void read_pair(struct shelf *shelf, const char *chain, const char *key,
                      const struct shelf *previous)
{
    struct error error;
    AUTO_CREDENTIAL *credential = load(chain, key, &error);
    const struct slot *earlier = index_find(&previous->files, chain);

    if (!credential)
        log_error("a file in gateway.certificates cannot be used", "error", error.message);
    if (credential || earlier)
        add_file(shelf, chain, credential ? credential : earlier->credential);
}

/* NAME.pem or NAME.crt, with its key in it or in NAME.key; or a folder as certbot keeps it. */
static void read_entry(struct shelf *shelf, const char *path, const struct shelf *previous)
{
    AUTO_FREE char *chain = xasprintf("%s/fullchain.pem", path);
    AUTO_FREE char *key = NULL;

    if (access(chain, F_OK) == 0) {
        key = xasprintf("%s/privkey.pem", path);
        read_pair(shelf, chain, key, previous);
    } else if (fnmatch("*.@(pem|crt)", path, FNM_EXTMATCH) == 0) {
        key = xasprintf("%.*s.key", (int)(strrchr(path, '.') - path), path);
        read_pair(shelf, path, access(key, F_OK) == 0 ? key : path, previous);
    }
}

static void keep_file(void *record, void *shelf)
{
    const struct slot *slot = record;

    add_file(shelf, slot->key, slot->credential);
}

void shelf_read_folder(struct shelf *shelf, const char *folder, const struct shelf *previous)
{
    struct error error;
    json_auto_t *names = folder_list(folder, &error);

    if (!names) {
        log_error("gateway.certificates cannot be read", "error", error.message);
        index_each(&previous->files, keep_file, shelf);
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s", folder, json_string_value(json_array_get(names, i)));

        read_entry(shelf, path, previous);
    }
}

static struct credential *valid_under(const struct shelf *shelf, const char *name)
{
    const struct slot *slot = index_find(&shelf->names, name);

    return slot && credential_is_valid(slot->credential) ? slot->credential : NULL;
}

struct credential *shelf_find(const struct shelf *shelf, const char *hostname)
{
    struct credential *exact = valid_under(shelf, hostname);
    char wildcard[HOSTNAME_SIZE + 1];

    if (exact)
        return exact;
    snprintf(wildcard, sizeof wildcard, "*%s", strchrnul(hostname, '.'));
    return valid_under(shelf, wildcard);
}

static void empty(struct index *index)
{
    for (struct slot *slot; (slot = index_any(index)); free(slot)) {
        index_remove(index, slot);
        credential_release(slot->credential);
        free((char *)slot->key);
    }
}

void shelf_free(struct shelf *shelf)
{
    empty(&shelf->names);
    empty(&shelf->files);
    shelf->stamp = 0;
}
