/*
 * Making and dropping a database with its owner.
 *
 * 1. A role is the Resource's if its comment says so. One transaction creates and marks it, and
 *    the role has no right to change its own comment.
 * 2. A database is the Resource's if it has the name and that role owns it, which the statement
 *    that creates it sees to. So neither is ever there unmarked.
 * 3. An Operation's first change is one transaction on the role, which adds the Operation to the
 *    comment. So the comment tells whether it has had an effect, and its password is in place.
 * 4. Every later step is safe to repeat, and needs no private input.
 */
#include "driver.h"

#include <inttypes.h>

#define MARK "Tako Resource %s, Operation "

enum {
    NAME_MAX_BYTES = 63
};

/* A failure's context would quote the statement, so it is raised anew without one. */
static const char use_verifier[] =
    "DO $$ BEGIN EXECUTE (SELECT format('ALTER ROLE %I PASSWORD %L',"
    " current_setting('tako.owner'), verifier) FROM pg_temp.secret); "
    "EXCEPTION WHEN OTHERS OR query_canceled THEN"
    " RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM; END $$";

int pair_look(struct call *call)
{
    AUTO_FREE char *mark = xasprintf(MARK, call->uid);

    json_decref(call->found);
    call->found = sql_json(call, call->admin, "read its catalog", DRIVER_FILE("look.sql").ptr,
                           VALUES(call->database, call->owner, mark, call->operation));
    call->changed |= pair_has(call, "changed");
    return call->found ? 0 : -1;
}

static int check_wishes(struct call *call)
{
    const json_t *allowed = json_object_get(call->server, "extensions");
    json_t *extension;
    size_t i;

    if (strlen(call->database) > NAME_MAX_BYTES || strlen(call->owner) > NAME_MAX_BYTES)
        return call_fail(call, "invalid_name",
                         "/database and /owner must each be at most %d bytes in UTF-8",
                         NAME_MAX_BYTES);
    if (after_prefix(call->owner, "pg_") || streq(call->owner, "public") ||
        streq(call->owner, "none"))
        return call_fail(call, "invalid_name",
                         "PostgreSQL reserves the role names public, none and pg_*; set /owner");
    if (!call->password.len || strlen(call->password.ptr) != call->password.len)
        return call_fail(call, "invalid_password", "the password must not be empty or hold NUL");
    if (output_shows_password(call))
        return call_fail(call, "invalid_password",
                         "the password is too easy to guess, and would show in the output");
    json_array_foreach(call->extensions, i, extension) {
        AUTO_BUF list = {0};

        if (json_has(allowed, extension))
            continue;
        if (json_array_size(allowed))
            json_write(&list, allowed);
        return call_fail(call, "extension_not_allowed",
                         "/extensions/%zu is not allowed on this server, which allows %s", i,
                         list.ptr ? list.ptr : "none");
    }
    return 0;
}

/* The server never sees the password. It logs statements and their values, but not COPY's data. */
static int set_password(struct call *call)
{
    const char *step = "set the password";
    AUTO_FREE char *verifier =
        PQencryptPasswordConn(call->admin, call->password.ptr, call->owner, "scram-sha-256");

    if (!verifier)
        abort(); /* out of memory, or of randomness */
    if (sql_run(call, call->admin, step, "SELECT set_config('tako.owner', $1, true)",
                VALUES(call->owner)) < 0 ||
        sql_copy(call, step,
                 "CREATE TEMP TABLE secret (verifier text) ON COMMIT DROP;"
                 "COPY pg_temp.secret FROM STDIN",
                 verifier) < 0)
        return -1;
    return sql_run(call, call->admin, step, use_verifier, NULL);
}

/* Ends the transaction of rule 3. An admin that is no superuser acts as a member of the role. */
static int commit_role(struct call *call)
{
    AUTO_FREE char *mark = xasprintf(MARK "%s", call->uid, call->operation);
    AUTO_FREE char *mark_sql = PQescapeLiteral(call->admin, mark, strlen(mark));

    if (!streq(PQparameterStatus(call->admin, "is_superuser"), "on") &&
        sql_runf(call, "join the role", "GRANT %s TO CURRENT_USER", call->owner_sql) < 0)
        return -1;
    if (sql_runf(call, "mark the role", "COMMENT ON ROLE %s IS %s; COMMIT", call->owner_sql,
                 mark_sql) < 0)
        return -1;
    call->changed = true;
    return 0;
}

static int make_role(struct call *call)
{
    if (sql_runf(call, "set up the role",
                 "BEGIN; %s ROLE %s LOGIN VALID UNTIL 'infinity' CONNECTION LIMIT %" PRId64,
                 pair_has(call, "ownerExists") ? "ALTER" : "CREATE", call->owner_sql,
                 call->connection_limit) < 0 ||
        set_password(call) < 0)
        return -1;
    return commit_role(call);
}

static int drop_database(struct call *call)
{
    const char *step = "drop the database", *name = call->database_sql;

    if (pair_has(call, "template") &&
        sql_runf(call, step, "ALTER DATABASE %s IS_TEMPLATE false", name) < 0)
        return -1;
    if (sql_runf(call, step, "DROP DATABASE %s WITH (FORCE)", name) == 0)
        return 0;
    /* FORCE gives up if the admin may not signal autovacuum, which a plain drop stops anyway. */
    return call->uncertain ? -1 : sql_runf(call, step, "DROP DATABASE %s", name);
}

/* It is born closed, so that no other role gets in before PUBLIC has lost the right to. */
static int make_database(struct call *call)
{
    const char *name = call->database_sql;
    bool exists = pair_has(call, "databaseExists");

    if (pair_has(call, "databaseIsHalfDropped") && drop_database(call) < 0)
        return -1;
    if (!exists && sql_runf(call, "create the database",
                            "CREATE DATABASE %s OWNER %s TEMPLATE template0 ENCODING 'UTF8'"
                            " ALLOW_CONNECTIONS false",
                            name, call->owner_sql) < 0)
        return -1;
    if (!(exists && pair_has(call, "allowsConnections")) &&
        sql_runf(call, "set the database's search path",
                 "ALTER DATABASE %s SET search_path = \"$user\", public, tako_extensions",
                 name) < 0)
        return -1;
    return sql_runf(call, "open the database",
                    "REVOKE ALL ON DATABASE %s FROM PUBLIC; GRANT ALL ON DATABASE %s TO %s;"
                    "ALTER DATABASE %s ALLOW_CONNECTIONS true CONNECTION LIMIT -1"
                    " IS_TEMPLATE false",
                    name, name, call->owner_sql, name);
}

static int make_extensions(struct call *call)
{
    const char *step = "change the extensions";
    int opened = session_open_inside(call);
    AUTO_BUF wanted = {0};

    /* If the server has gone, this finds that out, and the Operation does not fail for it. */
    if (fence_check(call) < 0 || opened < 0)
        return -1;
    if (call->extensions)
        json_write(&wanted, call->extensions);
    if (sql_run(call, call->inside, step, "SELECT set_config('tako.extensions', $1, false)",
                VALUES(wanted.ptr ? wanted.ptr : "[]")) < 0)
        return -1;
    return sql_run(call, call->inside, step, DRIVER_FILE("extensions.sql").ptr, NULL);
}

int pair_make(struct call *call)
{
    if (pair_has(call, "databaseIsForeign"))
        return call_fail(call, "database_conflict",
                         "the server has a database of that name which is not this Resource's");
    if (pair_has(call, "ownerIsForeign"))
        return call_fail(call, "owner_conflict",
                         "the server has a role of the owner's name which is not this Resource's");
    if (!call->changed && (check_wishes(call) < 0 || make_role(call) < 0))
        return -1;
    return make_database(call) < 0 ? -1 : make_extensions(call);
}

int pair_drop(struct call *call)
{
    if (!pair_has(call, "ownerExists"))
        return 0;
    if (sql_runf(call, "lock the role out", "BEGIN; ALTER ROLE %s NOLOGIN", call->owner_sql) < 0 ||
        commit_role(call) < 0 ||
        sessions_end(call, "end the owner's sessions", "usename = $1", call->owner) < 0)
        return -1;
    if ((pair_has(call, "databaseExists") || pair_has(call, "databaseIsHalfDropped")) &&
        drop_database(call) < 0)
        return -1;
    /* Not DROP OWNED: whatever the role was given elsewhere is not the Resource's to drop. */
    return sql_runf(call, "drop the role, which may own or be granted something elsewhere",
                    "DROP ROLE %s", call->owner_sql);
}
