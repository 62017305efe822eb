/* Spaces, principals, their grants and their tokens. */
#include "base/buf.h"
#include "base/id.h"
#include "store/artifacts.h"
#include "store/backend.h"
#include "wire/v1.h"

static const char epoch[] = "SELECT value FROM meta WHERE name = 'access'";
static const char space_load[] = "SELECT unfinished FROM spaces WHERE name = ?";

void store_foresee_access(struct txn *txn)
{
    if (!txn->access_epoch)
        sql_foresee(txn, STATEMENT(epoch));
}

int64_t store_access_epoch(struct txn *txn)
{
    if (!txn->access_epoch) {
        AUTO_ROWS rows = sql_query(txn, epoch);

        txn->access_epoch = rows_next(&rows) ? id_seq(row_text(&rows)) : -1;
    }
    return txn->access_epoch;
}

/* Not a count, or a transaction that rolled back would have used the same value as a later one. */
static void change_access(struct txn *txn)
{
    const char *id = id_new(txn->pool, 'a');

    store_put_meta(txn, "access", id);
    txn->access_epoch = id_seq(id);
}

void store_foresee_space(struct txn *txn, const char *space)
{
    sql_foresee(txn, STATEMENT(space_load, V(space)));
}

int64_t store_space_load(struct txn *txn, const char *space)
{
    return sql_int(-1, txn, space_load, V(space));
}

void store_add_space_load(struct txn *txn, const char *space, int change)
{
    sql_forget(txn, STATEMENT(space_load, V(space)));
    sql_exec(txn, "UPDATE spaces SET unfinished = unfinished + ? WHERE name = ?", V(change),
             V(space));
}

void store_put_space(struct txn *txn, const char *space)
{
    sql_forget(txn, STATEMENT(space_load, V(space)));
    sql_exec(txn, "INSERT INTO spaces VALUES (?, 0) ON CONFLICT DO NOTHING", V(space));
}

void store_delete_space(struct txn *txn, const char *space)
{
    store_drop_uploads(txn, space);
    sql_forget(txn, NULL);
    change_access(txn);
    sql_exec(txn, "DELETE FROM grants WHERE space = ?", V(space));
    sql_exec(txn, "DELETE FROM spaces WHERE name = ?", V(space));
}

void store_list_spaces(struct txn *txn, const struct principal *viewer, struct span span,
                       bool (*visit)(const char *, void *), void *context)
{
    AUTO_ROWS rows =
        viewer->admin
            ? sql_query(txn,
                        "SELECT name FROM spaces WHERE name > ? AND name < '" V1_MARK
                        "' ORDER BY name LIMIT ?",
                        V(span.after), V(span.limit))
            : sql_query(txn,
                        "SELECT space FROM grants WHERE principal = ? AND space > ? ORDER BY space "
                        "LIMIT ?",
                        V(viewer->name), V(span.after), V(span.limit));

    while (rows_next(&rows) && visit(row_text(&rows), context))
        ;
}

static bool read_principal(struct rows *rows, struct principal *principal)
{
    if (!rows_next(rows))
        return false;
    principal->name = row_text(rows);
    principal->admin = row_int(rows);

    AUTO_BUF grants = {0};
    AUTO_ROWS found = sql_query(
        rows->txn, "SELECT space, permissions FROM grants WHERE principal = ? ORDER BY space",
        V(principal->name));
    while (rows_next(&found)) {
        struct grant grant = {.space = row_text(&found)};

        grant.permissions = (unsigned)row_int(&found);
        buf_add(&grants, &grant, sizeof grant);
    }
    principal->grants = pool_copy(txn_pool(rows->txn), grants.ptr, grants.len);
    principal->grant_count = grants.len / sizeof(struct grant);
    return true;
}

bool store_get_principal(struct txn *txn, const char *name, struct principal *principal)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT name, admin FROM principals WHERE name = ?", V(name));

    return read_principal(&rows, principal);
}

void store_list_principals(struct txn *txn, struct span span,
                           bool (*visit)(const struct principal *, void *), void *context)
{
    AUTO_ROWS rows =
        sql_query(txn, "SELECT name, admin FROM principals WHERE name > ? ORDER BY name LIMIT ?",
                  V(span.after), V(span.limit));

    for (struct principal each; read_principal(&rows, &each) && visit(&each, context);)
        ;
}

static void delete_grants(struct txn *txn, const char *principal)
{
    change_access(txn);
    sql_exec(txn, "DELETE FROM grants WHERE principal = ?", V(principal));
}

void store_put_principal(struct txn *txn, const struct principal *principal)
{
    sql_exec(txn,
             "INSERT INTO principals VALUES (?, ?)"
             " ON CONFLICT (name) DO UPDATE SET admin = excluded.admin",
             V(principal->name), V(principal->admin));
    delete_grants(txn, principal->name);
    for (size_t i = 0; i < principal->grant_count; i++)
        sql_exec(txn, "INSERT INTO grants VALUES (?, ?, ?)", V(principal->name),
                 V(principal->grants[i].space), V(principal->grants[i].permissions));
}

void store_delete_principal(struct txn *txn, const char *name)
{
    delete_grants(txn, name);
    sql_exec(txn, "DELETE FROM tokens WHERE principal = ?", V(name));
    sql_exec(txn, "DELETE FROM principals WHERE name = ?", V(name));
}

const char *store_token_holder(struct txn *txn, struct str hash)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT principal FROM tokens WHERE hash = ?", V(hash));

    return rows_next(&rows) ? row_text(&rows) : NULL;
}

void store_add_token(struct txn *txn, const char *principal, const struct token *token,
                     struct str hash)
{
    sql_exec(txn, "INSERT INTO tokens VALUES (?, ?, ?, ?)", V(principal), V(token->id), V(hash),
             V(token->created_at));
}

bool store_delete_token(struct txn *txn, const char *principal, const char *id)
{
    if (!sql_count(txn, "DELETE FROM tokens WHERE principal = ? AND id = ?", V(principal), V(id)))
        return false;
    change_access(txn);
    return true;
}

void store_list_tokens(struct txn *txn, const char *principal, struct span span,
                       bool (*visit)(const struct token *, void *), void *context)
{
    AUTO_ROWS rows = sql_query(
        txn, "SELECT id, created_at FROM tokens WHERE principal = ? AND id > ? ORDER BY id LIMIT ?",
        V(principal), V(span.after), V(span.limit));

    while (rows_next(&rows)) {
        struct token token = {.id = row_text(&rows)};

        token.created_at = row_int(&rows);
        if (!visit(&token, context))
            break;
    }
}

bool store_has_other_admin_token(struct txn *txn, const char *principal, const char *id)
{
    return sql_int(0, txn,
                   "SELECT 1 FROM principals WHERE admin = 1 AND (SELECT 1 FROM tokens"
                   " WHERE principal = name AND (name <> ? OR id <> ?) LIMIT 1) = 1 LIMIT 1",
                   V(principal), V(id));
}
