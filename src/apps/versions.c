/* The Versions that are in memory. One never changes, so it stays as long as it is held. */
#include "apps/assets.h"
#include "apps/binding.h"
#include "apps/nodes/nodes.h"
#include "apps/records.h"
#include "apps/sandbox.h"
#include "base/index.h"
#include "engine/documents.h"
#include "engine/secrets.h"

static struct index versions;

static void version_free(struct version *version)
{
    json_decref(version->spec);
    json_decref(version->bundle);
    json_decref(version->secrets);
    assets_free(version->assets);
    free(version->bindings);
    pool_free(&version->pool);
    free(version);
}

static void list_bindings(struct version *version)
{
    for (const struct binding_kind *const *kind = binding_kinds; *kind; kind++) {
        json_t *entry;
        size_t i;

        json_array_foreach(json_object_get(version->spec, (*kind)->field), i, entry) {
            version->bindings =
                array_grow(version->bindings, version->binding_count, sizeof(struct binding));
            version->bindings[version->binding_count++] = (struct binding){
                json_get_text(entry, "name"), *kind, referent_uid(entry, "/resource")};
        }
    }
}

static void load(struct txn *txn, void *context)
{
    struct version *version = context;
    struct resource resource;

    if (!resource_load(txn, version->uid, &resource) || !resource.name)
        return;
    version->name = pool_text(&version->pool, resource.name);
    version->space = pool_text(&version->pool, resource.space);
    version->spec = json_from_store(txn, resource.spec);
    version->worker = referent_uid(version->spec, "/worker");
    version->bundle = observed_of(txn, referent_uid(version->spec, "/bundle"));
    version->fetches = declares(version->spec, "fetch");
    version->secrets = resource.kept.ptr ? inputs_open_kept(apps.engine, &resource) : json_object();
    version->lacks_secrets =
        json_object_size(version->secrets) !=
        json_array_size(json_object_get(version->spec, "requiredSensitiveVars"));
    list_bindings(version);

    json_auto_t *files = observed_of(txn, referent_uid(version->spec, "/assets/bundle"));
    if (files)
        version->assets = assets_new(json_object_get(version->spec, "assets"), files);
}

static enum lookup read_version(const char *uid, struct version **out)
{
    struct version *version = xcalloc(1, sizeof *version);
    AUTO_POOL pool = {0};

    version->uid = pool_text(&version->pool, uid);
    enum store_result result = await_read(&pool, load, version);
    enum lookup lookup = result != STORE_OK ? UNAVAILABLE : version->spec ? FOUND : NOT_THERE;

    *out = index_find(&versions, uid); /* another fiber may have been quicker */
    if (*out || lookup != FOUND) {
        version_free(version);
        return *out ? FOUND : lookup;
    }
    /* One that is being created gets its secrets later, so this copy must not be found again. */
    if (!version->lacks_secrets)
        index_add(&versions, version);
    *out = version;
    return FOUND;
}

enum lookup version_get(const char *uid, struct version **out)
{
    *out = index_find(&versions, uid);

    enum lookup lookup = *out ? FOUND : read_version(uid, out);
    if (lookup == FOUND)
        version_hold(*out);
    return lookup;
}

struct version *version_hold(struct version *version)
{
    version->references++;
    return version;
}

void version_release(struct version *version)
{
    if (!version || --version->references > 0)
        return;
    if (!version->lacks_secrets)
        index_remove(&versions, version);
    version_free(version);
}

struct search {
    const char *uid;
    struct version *found;
};

static void note_if_running(void *record, void *context)
{
    struct version *version = record;
    struct search *search = context;

    if (version->sandboxes && !version->selected &&
        (streq(version->uid, search->uid) || streq(version->worker, search->uid)) &&
        (!search->found || strcmp(version->uid, search->found->uid) < 0))
        search->found = version;
}

static void versions_halt(const char *uid)
{
    for (;;) {
        struct search search = {.uid = uid};

        index_each(&versions, note_if_running, &search);
        if (!search.found || fiber_is_cancelled())
            return;
        version_halt(version_hold(search.found));
        version_release(search.found);
    }
}

static json_t *retire_here(const json_t *arguments)
{
    const char *worker = json_get_text(arguments, "worker"), *uid = json_get_text(arguments, "uid");

    catalog_hear(0); /* the question may have overtaken the database's word of the change */
    if (!worker_refresh(worker) || version_is_busy(uid))
        return json_false();
    versions_halt(uid);
    return json_boolean(!fiber_is_cancelled());
}

const struct question retire_question = {"retire", retire_here};

bool versions_retire(const char *worker, const char *uid)
{
    return nodes_confirm(&retire_question, json_pack("{ss ss}", "worker", worker, "uid", uid));
}
