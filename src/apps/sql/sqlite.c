#include "apps/sql/sqlite.h"

static const char *const error_names[DB_FAULT_COUNT] = {
    [DB_BAD_SHAPE] = "TypeError",
    [DB_BAD_SQL] = "sql_error",
    [DB_CONSTRAINT] = "sql_error",
    [DB_RANGE] = "numeric_out_of_range",
    [DB_TOO_LARGE] = "sql_error",
    [DB_EXHAUSTED] = "sql_error",
    [DB_FULL] = "backend_unavailable",
    [DB_BUSY] = "busy",
    [DB_HISTORY] = "migration_history_conflict",
    [DB_ARTIFACT] = "artifact_invalid",
    [DB_UNAVAILABLE] = "backend_unavailable",
    [DB_UNCERTAIN] = "backend_unavailable",
};

const char *sqlite_folder(struct binding_call *call)
{
    return pool_printf(&call->pool, "%s/" DB_FOLDER, apps.folder);
}

const char *sqlite_path(struct binding_call *call)
{
    return pool_printf(&call->pool, "%s/" DB_FOLDER "/%s" DB_SUFFIX, apps.folder, call->uid);
}

int sqlite_refuse_workers(struct binding_call *call)
{
    if (!call->version)
        return 0;
    call_fail(call, "TypeError", "a Worker has execute, query and transaction only");
    return -1;
}

void sqlite_conclude(struct binding_call *call, json_t *result, const struct db_failure *failure)
{
    if (failure->fault == DB_OK) {
        call_answer(call, result);
        return;
    }
    json_decref(result);
    call_fail(call, error_names[failure->fault], "%s", failure->error.message);
}

static void execute(struct binding_call *call)
{
    door_serve(call, sqlite_path(call), DB_EXECUTE, 0, error_names);
}

static void query(struct binding_call *call)
{
    door_serve(call, sqlite_path(call), DB_QUERY, 0, error_names);
}

static void transact(struct binding_call *call)
{
    door_serve(call, sqlite_path(call), DB_TRANSACTION, 0, error_names);
}

/* A query for people, who may read the catalog, and should hear of a write that would be undone. */
static void inspect(struct binding_call *call)
{
    if (sqlite_refuse_workers(call) == 0)
        door_serve(call, sqlite_path(call), DB_QUERY, DB_INTROSPECT | DB_READ_ONLY, error_names);
}

static const struct method methods[] = {
    {"execute", execute, MAY_WRITE},
    {"query", query, MAY_READ},
    {"transaction", transact, MAY_WRITE},
    {"inspect", inspect, MAY_READ},
    {"ledger", sqlite_ledger, MAY_READ},
    {"export", sqlite_export, MAY_READ},
    {"download", sqlite_download, MAY_READ},
    {"upload", sqlite_upload, MAY_WRITE},
    {"run", sqlite_run, MAY_WRITE},
    {"load", sqlite_load, MAY_WRITE},
    {"exists", sqlite_exists, 0},
    {"create", sqlite_create, 0},
    {"remove", sqlite_remove, 0},
    {"migrate", sqlite_migrate_files, 0},
    {0},
};

const struct binding_kind sqlite_kind = {
    .name = "sqlite",
    .field = "sqliteBindings",
    .form = SQLITE_DATABASE,
    .methods = methods,
    .has_home = true,
};
