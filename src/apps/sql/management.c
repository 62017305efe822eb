/* The methods behind the Operations of SQLiteDatabase and SQLiteMigrationApplication. */
#include "apps/artifacts/artifacts.h"
#include "apps/sql/sqlite.h"

struct presence {
    const char *path;
    bool exists;
    struct db_failure failure;
};

static void look_for_file(void *argument)
{
    struct presence *presence = argument;
    struct error cause;
    int found = db_exists(presence->path, &cause);

    presence->exists = found == 1;
    if (found < 0)
        db_unavailable(&presence->failure, &cause);
}

static void answer_presence(struct binding_call *call, struct presence *presence)
{
    sqlite_conclude(call, json_pack("{sb}", "exists", presence->exists), &presence->failure);
}

void sqlite_exists(struct binding_call *call)
{
    struct presence presence = {.path = sqlite_path(call)};

    offload(look_for_file, &presence);
    answer_presence(call, &presence);
}

static void create(struct database *database, void *context, struct db_failure *failure)
{
    (void)context;
    db_create(database, DB_WITH_LEDGER, failure);
}

static void remove_database(struct database *database, void *context, struct db_failure *failure)
{
    (void)context;
    db_remove(database, failure);
}

static void change_presence(struct binding_call *call, door_work *work, bool exists)
{
    struct presence presence = {.exists = exists};

    door_look(sqlite_path(call), work, NULL, &presence.failure);
    answer_presence(call, &presence);
}

void sqlite_create(struct binding_call *call)
{
    change_presence(call, create, true);
}

void sqlite_remove(struct binding_call *call)
{
    change_presence(call, remove_database, false);
}

static void read_ledger(struct database *database, void *result, struct db_failure *failure)
{
    json_object_set_new(result, "entries", db_ledger(database, failure));
}

void sqlite_ledger(struct binding_call *call)
{
    json_t *result = json_object();
    struct db_failure failure;

    door_look(sqlite_path(call), read_ledger, result, &failure);
    sqlite_conclude(call, result, &failure);
}

struct migration {
    struct db_migration request;
    json_t *entries;
};

static int read_file(const char *digest, struct buf *out, struct error *error)
{
    return artifact_read(apps.blobs, digest, out, error);
}

static void migrate(struct database *database, void *context, struct db_failure *failure)
{
    struct migration *migration = context;
    struct db_failure ignored;

    db_migrate(database, &migration->request, failure);
    migration->entries = db_ledger(database, &ignored);
}

static const char *operation_code(enum db_fault fault)
{
    switch (fault) {
    case DB_ARTIFACT:
        return "artifact_invalid";
    case DB_HISTORY:
        return "migration_history_conflict";
    case DB_BUSY:
        return "database_busy";
    case DB_FULL:
    case DB_UNAVAILABLE:
        return "backend_unavailable";
    default:
        return "migration_sql_error";
    }
}

/* The ledger also knows what the same Operation did before a crash. */
static bool has_changed(const struct migration *migration)
{
    const json_t *entry;
    size_t i;

    json_array_foreach(migration->entries, i, entry)
        if (streq(json_get_text(entry, "appliedBy"), migration->request.author))
            return true;
    return migration->request.applied > 0;
}

static void migrate_as_asked(struct binding_call *call, const json_t *asked)
{
    struct migration migration = {
        .request.read = read_file,
        .request.files = json_object_get(asked, "files"),
        .request.rights = (unsigned)json_number_value(json_object_get(asked, "rights")),
        .request.author = json_get_text(asked, "author"),
    };
    struct db_failure failure;

    door_run(sqlite_path(call), migrate, &migration, &failure);

    bool changed = has_changed(&migration);
    json_t *result = json_pack("{sb so*}", "changed", changed, "entries", migration.entries);
    if (failure.fault != DB_OK && failure.fault != DB_UNCERTAIN) {
        const char *message = failure.error.message;

        json_object_set_new(result, "error",
                            json_pack("{ss ss%}", "code", operation_code(failure.fault), "message",
                                      message, utf8_valid_length(str_of(message))));
        failure.fault = DB_OK;
    }
    sqlite_conclude(call, result, &failure);
}

void sqlite_migrate_files(struct binding_call *call)
{
    AUTO_BUF payload = {0};
    struct error error;

    incoming_collect(&call->visit->request, &payload, DB_MAX_RESULT_BYTES);

    json_auto_t *asked = json_parse(buf_str(&payload), 0, &error);
    if (asked)
        migrate_as_asked(call, asked);
    else
        call_fail(call, "backend_unavailable", "the call was cut short");
}

json_t *sqlite_manage(const char *uid, const char *method, json_t *payload, struct error *error)
{
    return call_from_thread(&sqlite_kind, uid, method, payload, error);
}
