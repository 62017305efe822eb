/* KeyValueEntry: one row in the Host's own store. */
#include "forms/examples.h"

static void foresee(struct txn *txn, const char *space, const json_t *spec)
{
    store_foresee_entry(txn, &(struct entry){space, .key = json_str(json_object_get(spec, "key"))});
}

static void apply(struct txn *txn, const struct form_change *change, struct outcome *outcome)
{
    json_t *key = json_object_get(change->spec, "key");
    json_t *value = json_object_get(change->spec, "value");
    struct entry entry = {change->space, change->uid, json_str(key), json_str(value)};

    outcome->verdict = VERDICT_SUCCEEDED;
    if (change->action == ACTION_DELETE) {
        store_delete_entry(txn, &entry);
    } else if (change->action == ACTION_CREATE && !store_add_entry(txn, &entry)) {
        outcome_explain(outcome, VERDICT_FAILED, "key_conflict",
                        "another Resource in this Space owns the key");
    } else if (change->action == ACTION_UPDATE && !store_replace_entry(txn, &entry)) {
        outcome_explain(outcome, VERDICT_FAILED, "entry_not_found",
                        "this Resource has no entry; delete it and create another");
        outcome->observed = json_pack("{sb}", "entryExists", false);
    } else {
        outcome->observed =
            json_pack("{sb sO sO}", "entryExists", true, "key", key, "value", value);
    }
}

const struct behaviour key_value_entry = {.apply = apply, .foresee = foresee};
