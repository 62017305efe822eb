#include "takod/revocations.h"

#include "base/file.h"
#include "base/uri.h"
#include "engine/access.h"
#include "store/maintenance.h"

#include <sys/stat.h>
#include <unistd.h>

#define SOURCE "backed up from"
#define FOREBEARS "earlier hosts"
#define EVERY ((struct span){.after = "", .limit = INT32_MAX})

struct revocation {
    enum {
        OF_PRINCIPAL,
        OF_RIGHTS,
        OF_TOKEN
    } kind;
    struct principal principal; /* with the rights that are left */
    const char *token;
};

struct comparison {
    struct revocations *found;
    struct txn *archive, *later;
    const struct principal *principal;
    json_t *later_tokens; /* that principal's, as keys */
};

/* Encoded, since a path need not be UTF-8, and the store's text must. */
void revocations_note_source(struct txn *archive, const struct config *config)
{
    AUTO_FREE char *folder = realpath(config->data_folder, NULL);
    AUTO_BUF encoded = {0};

    if (config->settings.store_url)
        uri_encode(&encoded, str_of(store_url_without_secrets(txn_pool(archive),
                                                              config->settings.store_url)));
    else if (folder)
        uri_encode(&encoded, str_of(folder));
    store_put_meta(archive, SOURCE, buf_str(&encoded).ptr);
}

static void add(struct revocations *found, struct revocation revocation)
{
    static const char *const words[] = {[OF_PRINCIPAL] = "the principal",
                                        [OF_RIGHTS] = "some rights of",
                                        [OF_TOKEN] = "a token of"};

    buf_add(&found->changes, &revocation, sizeof revocation);
    buf_printf(&found->report, "  %s %s%s%s\n", words[revocation.kind], revocation.principal.name,
               revocation.token ? ", " : "", revocation.token ?: "");
}

static bool note_token(const struct token *token, void *ids)
{
    set_add(ids, str_of(token->id));
    return true;
}

static bool compare_token(const struct token *token, void *context)
{
    const struct comparison *c = context;

    if (!json_object_get(c->later_tokens, token->id))
        add(c->found, (struct revocation){OF_TOKEN, *c->principal, token->id});
    return true;
}

static void compare_rights(const struct comparison *c, const struct principal *now)
{
    const struct principal *then = c->principal;
    /* An admin had every right, so one that was demoted keeps all that it has now. */
    const struct principal *listed = then->admin ? now : then;
    struct grant *grants =
        pool_copy(&c->found->pool, listed->grants, listed->grant_count * sizeof *grants);
    struct principal left = {then->name, .grants = grants};
    bool is_less = then->admin;

    if (now->admin)
        return;
    for (size_t i = 0; i < listed->grant_count; i++) {
        struct grant grant = listed->grants[i];

        grant.permissions &= principal_permissions(now, grant.space);
        is_less |= grant.permissions != listed->grants[i].permissions;
        if (grant.permissions && store_space_load(c->archive, grant.space) >= 0)
            grants[left.grant_count++] = grant;
    }
    if (is_less)
        add(c->found, (struct revocation){OF_RIGHTS, .principal = left});
}

static bool compare_principal(const struct principal *then, void *context)
{
    struct comparison *c = context;
    json_auto_t *tokens = json_object();
    struct principal now;

    if (!store_get_principal(c->later, then->name, &now)) {
        add(c->found, (struct revocation){OF_PRINCIPAL, .principal = *then});
        return true;
    }
    c->principal = then;
    c->later_tokens = tokens;
    compare_rights(c, &now);
    store_list_tokens(c->later, then->name, EVERY, note_token, tokens);
    store_list_tokens(c->archive, then->name, EVERY, compare_token, c);
    return true;
}

/* The ids that the Host has had across its restores, oldest first, each with a space after it. */
static const char *ids_of(struct txn *txn)
{
    return pool_printf(txn_pool(txn), "%s%s ", store_get_meta(txn, FOREBEARS) ?: "",
                       store_get_meta(txn, "host") ?: "");
}

/* Why the store cannot tell what was revoked after the backup, or NULL. */
static const char *why_useless(struct txn *later, struct txn *archive)
{
    const char *now = ids_of(later), *then = ids_of(archive);

    if (strncmp(now, then, strcspn(then, " ") + 1) != 0)
        return "it is the store of another Host";
    if (streq(now, then) ? store_access_epoch(later) < store_access_epoch(archive)
                         : after_prefix(then, now) != NULL)
        return "it is older than the backup";
    return NULL;
}

/* `source` is a folder or a URL. */
static int compare(struct revocations *found, struct txn *archive, const char *source,
                   struct error *error)
{
    struct store_options options = {source, .url = store_url_is_sound(source) ? source : NULL};
    struct txn *later = store_inspect(&options, &found->pool, error);

    if (!later)
        return -1;

    const char *fault = why_useless(later, archive);
    if (fault)
        txn_break(later, fault);
    buf_printf(&found->report, "Revoked since then in %s, and still so:\n",
               options.url ? "that database" : source);
    store_list_principals(archive, EVERY, compare_principal,
                          &(struct comparison){found, archive, .later = later});
    if (!found->changes.len)
        buf_puts(&found->report, "  nothing\n");
    else if (!streq(ids_of(later), ids_of(archive)))
        buf_puts(&found->report, "That store was restored too, so it may never have had these.\n");
    return store_let_go(later, error);
}

/* Whether it has the store that was backed up, or one that was restored from that. */
static bool continues(const char *folder, struct txn *archive, struct pool *pool)
{
    struct error ignored;
    struct stat status;

    /* A reader makes files beside the store, which another user's Host could not use. */
    if (stat(folder, &status) < 0 || status.st_uid != geteuid())
        return false;

    struct txn *txn = store_inspect(&(struct store_options){.folder = folder}, pool, &ignored);
    bool is_heir = txn && after_prefix(ids_of(txn), ids_of(archive)) && !why_useless(txn, archive);
    return txn && store_let_go(txn, &ignored) == 0 && is_heir;
}

/* A folder that has lost its store may have been moved aside, as from tako to tako.old. */
static const char *follow(const char *folder, struct txn *archive, struct pool *pool,
                          struct error *error)
{
    AUTO_FREE char *parent = folder_of(folder), *store = xasprintf("%s/" STORE_FILE, folder);
    json_auto_t *names = path_exists(store) ? NULL : folder_list(parent, &(struct error){0});
    const char *found = NULL;
    const json_t *name;
    size_t i;

    json_array_foreach(names, i, name) {
        const char *ending = after_prefix(json_string_value(name), basename(folder));
        const char *moved = ending ? pool_printf(pool, "%s%s", folder, ending) : NULL;

        if (!moved || !continues(moved, archive, pool))
            continue;
        if (found) {
            error_set(error,
                      "both %s and %s have this Host's store; name the one that served last with "
                      "--revocations-from",
                      found, moved);
            return NULL;
        }
        found = moved;
    }
    return found ?: folder;
}

/* Where the store is that was backed up; "" if the backup does not say. */
static const char *noted_source(struct txn *archive, struct pool *pool, struct error *error)
{
    AUTO_BUF noted = {0};

    uri_decode(&noted, str_of(store_get_meta(archive, SOURCE) ?: ""));
    if (!noted.len)
        return "";
    if (store_url_is_sound(noted.ptr))
        return store_url_take_password(pool, noted.ptr);
    return follow(pool_text(pool, noted.ptr), archive, pool, error);
}

int revocations_find(struct revocations *out, struct txn *archive, const struct config *config,
                     struct error *error)
{
    struct error cause = {"the backup does not say where that is"};
    const char *source = config->revocations_from ?: noted_source(archive, &out->pool, error);

    if (!source)
        return -1;
    out->forebears = ids_of(archive);
    if (*source && compare(out, archive, source, &cause) == 0) {
        if (!config->revocations_from)
            buf_puts(&out->report, "If the Host has since served from elsewhere, restore again "
                                   "with --revocations-from.\n");
        return 0;
    }
    if (config->revocations_from)
        return error_set(error, "--revocations-from: %s", cause.message);
    buf_truncate(&out->changes, 0);
    buf_truncate(&out->report, 0);
    buf_printf(&out->report,
               "Only the old Host's store can tell which tokens and grants were revoked since: %s."
               "\nIf you have it, empty this folder and restore again, with --revocations-from or "
               "the PGPASSWORD that it needs. If not, revoke them again.\n",
               cause.message);
    return 0;
}

void revocations_apply(const struct revocations *revocations, struct txn *txn)
{
    const struct revocation *each = (const struct revocation *)revocations->changes.ptr;

    store_put_meta(txn, FOREBEARS, revocations->forebears);
    for (size_t left = revocations->changes.len / sizeof *each; left > 0; left--, each++)
        if (each->kind == OF_PRINCIPAL)
            store_delete_principal(txn, each->principal.name);
        else if (each->kind == OF_RIGHTS)
            store_put_principal(txn, &each->principal);
        else
            store_delete_token(txn, each->principal.name, each->token);
}

void revocations_free(struct revocations *revocations)
{
    buf_free(&revocations->changes);
    buf_free(&revocations->report);
    pool_free(&revocations->pool);
}
