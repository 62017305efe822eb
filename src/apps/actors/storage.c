/* Each Actor's SQLite file, which is made at its first use. */
#include "apps/actors/parts.h"
#include "apps/sql/door.h"
#include "base/file.h"
#include "base/log.h"
#include "base/sha256.h"

#include <errno.h>
#include <unistd.h>

static const char *const error_names[DB_FAULT_COUNT] = {
    [DB_BAD_SHAPE] = "TypeError",
    [DB_BAD_SQL] = "invalid_sql",
    [DB_CONSTRAINT] = "constraint_violation",
    [DB_RANGE] = "numeric_out_of_range",
    [DB_TOO_LARGE] = "result_too_large",
    [DB_EXHAUSTED] = "invalid_sql",
    [DB_FULL] = "storage_full",
    [DB_BUSY] = "busy",
    [DB_UNAVAILABLE] = "backend_unavailable",
    [DB_UNCERTAIN] = "backend_unavailable",
};

static char *path_of(const char *namespace, const char *name)
{
    return xasprintf("%s/" ACTORS_FOLDER "/%s/%s", apps.folder, namespace, name);
}

int stores_make(const char *namespace, struct error *error)
{
    AUTO_FREE char *path = path_of(namespace, NAMESPACE_MARK);
    struct db_limits limits = door_limits();
    CLEANUP(db_free_pointer) struct database *mark = db_new(path, &limits);
    struct db_failure failure;

    return db_create(mark, DB_BARE, &failure) < 0 ? error_set(error, "%s", failure.error.message)
                                                  : 0;
}

int stores_are_there(const char *namespace, struct error *error)
{
    AUTO_FREE char *path = path_of(namespace, NAMESPACE_MARK);

    return db_exists(path, error);
}

struct removal {
    char *folder;
    json_t *names;
    struct error *error;
    int result;
};

static void list_files(void *argument)
{
    struct removal *removal = argument;

    removal->names = folder_list(removal->folder, removal->error);
}

static void remove_files(void *argument)
{
    struct removal *removal = argument;
    AUTO_FREE char *parent = xasprintf("%s/" ACTORS_FOLDER, apps.folder);
    const json_t *name;
    size_t i;

    json_array_foreach(removal->names, i, name) {
        AUTO_FREE char *path = xasprintf("%s%s", removal->folder, json_string_value(name));

        unlink(path); /* rmdir() finds what is left */
    }
    if (rmdir(removal->folder) == 0)
        removal->result = folder_sync(parent, removal->error);
    else if (errno != ENOENT)
        removal->result = error_errno(removal->error, "cannot remove %s", removal->folder);
}

int stores_remove(const char *namespace, struct error *error)
{
    AUTO_FREE char *folder = path_of(namespace, "");
    struct removal removal = {folder, .error = error};

    door_close_under(folder);
    offload(list_files, &removal);
    if (!removal.names)
        return -1;
    offload(remove_files, &removal);
    json_decref(removal.names);
    return removal.result;
}

struct opening {
    const char *namespace, *path;
};

static bool is_new(const struct opening *opening, struct error *why_not)
{
    if (stores_are_there(opening->namespace, why_not) != 1)
        return false;

    int was_made = database_was_made(opening->path, why_not);
    if (was_made == 1)
        error_set(why_not,
                  "%s is lost; put it back, or remove the " STORE_WITNESS "* file of the "
                  "same digest to let the Actor start empty",
                  opening->path);
    return was_made == 0;
}

static void create_if_new(struct database *database, void *context, struct db_failure *failure)
{
    const struct opening *opening = context;
    struct error cause;
    bool exists = db_exists(opening->path, &cause) == 1;

    if (!exists && !is_new(opening, &cause))
        db_unavailable(failure, &cause);
    else if ((exists || db_create(database, DB_BARE, failure) == 0) &&
             database_witness(opening->path, &cause) < 0)
        log_warn("cannot note an Actor's store", "error", cause.message);
}

static char *store_path(const struct actor *actor)
{
    AUTO_FREE char *name = xasprintf("%s" DB_SUFFIX, sha256_text(str_of(actor->id)).text);

    return path_of(actor->namespace, name);
}

static void serve(struct binding_call *call, struct actor *actor, enum db_method method)
{
    if (!actor->store) {
        AUTO_FREE char *path = store_path(actor);
        struct db_failure failure;

        door_look(path, create_if_new, &(struct opening){actor->namespace, path}, &failure);
        if (failure.fault != DB_OK) {
            call_fail(call, error_names[failure.fault], "%s", failure.error.message);
            return;
        }
        if (!actor->store)
            actor->store = TAKE(path);
    }
    door_serve(call, actor->store, method, DB_SCHEMA | DB_INTROSPECT | DB_CHARACTERS, error_names);
}

void storage_execute(struct binding_call *call, struct event *event)
{
    serve(call, event->actor, DB_EXECUTE);
}

void storage_query(struct binding_call *call, struct event *event)
{
    serve(call, event->actor, DB_QUERY);
}

void storage_transact(struct binding_call *call, struct event *event)
{
    serve(call, event->actor, DB_TRANSACTION);
}
