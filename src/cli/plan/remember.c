/* What a run leaves in the manifest's record. */
#include "cli/plan/plan.h"

static void remember(struct record *record, const struct step *step)
{
    struct resource_key key = resource_key(step->space, step->name);
    const char *recorded = record_get(record, "created", key.text);
    bool is_gone = step->is_doomed ? step->outcome == OUTCOME_SUCCEEDED : !step->current;

    if (step->was_created)
        record_set(record, "created", key.text, step->uid);
    else if (recorded && (is_gone || !streq(recorded, step->current->uid)))
        record_set(record, "created", key.text, NULL);

    if (step->generation && verb_sends_spec(step->verb) && !step->form->is_described) {
        AUTO_FREE char *digest = step_digest(step, step->generation);

        record_set(record, "sent", key.text, digest);
    } else if (is_gone) {
        record_set(record, "sent", key.text, NULL);
    }
}

/* After remember(), which settles what it has created. */
static void remember_adopted(struct plan *plan)
{
    struct record *record = &plan->record;
    json_auto_t *stale = json_copy(json_object_get(record->content, "adopted"));
    const char *name;
    json_t *uid;

    for (EACH_STEP(step, plan->steps)) {
        struct resource_key key = resource_key(step->space, step->name);

        if (!step->document || step->is_doomed || !step->current ||
            record_get(record, "created", key.text))
            continue;
        record_set(record, "adopted", key.text, step->current->uid);
        json_object_del(stale, key.text);
    }
    json_object_foreach(stale, name, uid)
        record_set(record, "adopted", name, NULL);
}

int plan_remember(struct plan *plan)
{
    for (EACH_STEP(step, plan->steps))
        remember(&plan->record, step);
    remember_adopted(plan);
    if (record_save(&plan->record) < 0)
        return -1;
    tako_journal_forget_ended(plan->session->client);
    return 0;
}
