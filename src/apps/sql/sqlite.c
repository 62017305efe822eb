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
    door_serve(call, sqlite_path(call), DB_QUERY, DB_INTROSPECT | DB_READ_ONLY | DB_EVERY_COLUMN,
               error_names);
}

static const struct method methods[] = {
    {"execute", execute, FOR_WORKERS | FOR_API},
    {"query", query, FOR_WORKERS | FOR_API},
    {"transaction", transact, FOR_WORKERS | FOR_API},
    {"inspect", inspect, FOR_API},
    {"ledger", sqlite_ledger, FOR_API},
    {"export", sqlite_export, FOR_API},
    {"download", sqlite_download, FOR_API},
    {"upload", sqlite_upload, FOR_API},
    {"run", sqlite_run, FOR_API},
    {"load", sqlite_load, FOR_API},
    {"exists", sqlite_exists, FOR_HOST_ONLY},
    {"create", sqlite_create, FOR_HOST_ONLY},
    {"remove", sqlite_remove, FOR_HOST_ONLY},
    {"migrate", sqlite_migrate_files, FOR_HOST_ONLY},
    {0},
};

const struct binding_kind sqlite_kind = {
    .name = "sqlite",
    .field = "sqliteBindings",
    .form = SQLITE_DATABASE,
    .methods = methods,
    .has_home = true,
};
