#include "engine/drift.h"

#include "engine/documents.h"
#include "store/survey.h"

static bool tells_of_health(const char *key)
{
    const char *suffix = strstr(key, "Exists");

    return streq(key, "ready") || streq(key, "exists") || (suffix && streq(suffix, "Exists"));
}

/* Lists and objects are not compared: what is observed may rightly hold more than was asked for. */
static bool contradicts(const char *key, const json_t *seen, const json_t *wanted)
{
    if (!wanted)
        return json_is_false(seen) && tells_of_health(key);
    return !json_is_array(seen) && !json_is_object(seen) && !json_same(seen, wanted);
}

void drift_note(struct txn *txn, const struct resource *resource)
{
    json_auto_t *spec = json_from_store(txn, resource->spec);
    json_auto_t *observed = json_from_store(txn, resource->observed);
    bool drifted = false;
    const char *key;
    json_t *seen;

    json_object_foreach(observed, key, seen)
        drifted |= contradicts(key, seen, json_object_get(spec, key));
    store_mark_drift(txn, resource->uid, drifted ? resource->generation : 0);
}
