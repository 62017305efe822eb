#include "engine/admit.h"

#include "engine/documents.h"
#include "engine/offerings.h"
#include "engine/secrets.h"

#include <inttypes.h>

enum {
    MAX_REFERENT_MIB = 16 /* each call to the target carries them all */
};

int admission_authorize(struct admission *admission)
{
    struct task *task = admission->task;
    const struct change *change = admission->change;
    struct resource *resource = &admission->resource;

    if (change->action != ACTION_CREATE) {
        bool found = resource_load(task->txn, change->uid, resource);

        return task_require_on_resource(task, found ? resource->space : NULL, MAY_WRITE);
    }
    if (task_require_space(task, change->space) < 0)
        return -1;
    *resource = (struct resource){
        .space = change->space, .name = change->name, .observed = STR("{}"), .output = STR("{}")};
    return 0;
}

static int check_form(struct admission *admission, struct problem *problem)
{
    const struct change *change = admission->change;
    struct engine *engine = admission->task->engine;
    bool create = change->action == ACTION_CREATE;

    if (!admission->resource.name)
        return refuse(problem, GONE, "this Resource was deleted");

    const struct form *form = create ? form_by_url(engine, change->form_url)
                                     : form_by_id(engine, admission->resource.form);
    if (form) {
        admission->form = form;
        admission->resource.form = form->id;
        return 0;
    }
    if (create &&
        !(engine->absent_drivers > 0 && form_id_of(engine, admission->task->txn, change->form_url)))
        return refuse(problem, UNSUPPORTED_FORM,
                      "/form is not a Form that this Host supports; GET " EXTENSION_ROOT
                      "/forms lists those that it does");
    return refuse(
        problem, TEMPORARILY_UNAVAILABLE,
        "this Form is not served now: its driver is missing or broken; see the Host's log");
}

static int check_capability(struct admission *admission, struct problem *problem)
{
    if (!admission->change->private_inputs || admission->form->descriptor->private_inputs)
        return 0;
    return refuse(problem, CAPABILITY_REQUIRED,
                  "this Form has no private inputs; leave out /privateInputs");
}

static int check_offering(struct admission *admission, struct problem *problem)
{
    (void)problem;
    if (admission->task->in_v1)
        return 0;
    return offering_select(admission->task, admission->form->url, admission->change->offering,
                           &admission->resource);
}

static int check_turn(struct admission *admission, struct problem *problem)
{
    const struct resource *resource = &admission->resource;

    if (resource->phase == PHASE_PENDING || resource->phase == PHASE_DELETING) {
        refuse(problem, RESOURCE_BUSY, "an Operation on this Resource is unfinished; wait for it");
        if (caller_permissions(admission->task->caller, resource->space) & MAY_READ)
            problem->operation_id = resource->last_operation;
        return -1;
    }
    if (resource->generation != admission->change->expected_generation)
        return refuse(problem, GENERATION_CONFLICT,
                      "the Resource is at generation %" PRId64 ", not %" PRId64 "; read it again",
                      resource->generation, admission->change->expected_generation);
    admission->old_spec = json_from_store(admission->task->txn, resource->spec);
    return admission->old_spec ? 0 : check_store(STORE_BROKEN, problem);
}

static int check_spec(struct admission *admission, struct problem *problem)
{
    const struct descriptor *descriptor = admission->form->descriptor;
    const struct change *change = admission->change;
    struct violation violation;

    if (!change->spec_is_valid && !schema_validate(descriptor->schema, change->spec, &violation))
        return refuse(problem, INVALID_SPEC, "/spec%s %s", violation.pointer, violation.message);
    if (!admission->old_spec)
        return 0;

    const char *field = descriptor_changed_immutable(descriptor, admission->old_spec, change->spec);
    if (field)
        return refuse(problem, INVALID_SPEC,
                      "/spec%s is immutable; keep its value, or create another Resource", field);
    return 0;
}

static int refuse_input(struct problem *problem, const char *name, const char *rule)
{
    AUTO_BUF pointer = {0};

    json_pointer_add(&pointer, str_of(name));
    return refuse(problem, INVALID_SPEC, "/privateInputs%.200s %s", pointer.ptr, rule);
}

static int check_inputs(struct admission *admission, struct problem *problem)
{
    const struct descriptor *descriptor = admission->form->descriptor;
    const struct change *change = admission->change;
    json_auto_t *inputs =
        descriptor->private_inputs ? descriptor_inputs(descriptor, change->spec) : NULL;
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)change->private_inputs, name, value)
        if (!json_object_get(inputs, name))
            return refuse_input(problem, name, "is not a private input of this Form");
    if (change->action != ACTION_CREATE)
        return 0;
    json_object_foreach(inputs, name, value)
        if (descriptor_input_is(descriptor, name, "required") &&
            !json_object_get(change->private_inputs, name))
            return refuse_input(problem, name, "is required");
    return 0;
}

struct form_change admission_view(const struct admission *admission)
{
    const struct change *change = admission->change;

    return (struct form_change){
        .action = change->action,
        .uid = change->uid,
        .space = admission->resource.space,
        .name = admission->resource.name,
        .principal = admission->task->caller->principal.name,
        .spec = change->spec ? change->spec : admission->old_spec,
        .old_spec = admission->old_spec,
        .private_inputs = change->private_inputs,
    };
}

static int check_behaviour(struct admission *admission, struct problem *problem)
{
    if (!admission->form->behaviour->admit)
        return 0;
    struct form_change change = admission_view(admission);
    json_auto_t *kept = inputs_open_kept(admission->task->engine, &admission->resource);

    change.kept_inputs = kept;
    return admission->form->behaviour->admit(&change, problem);
}

static int check_finding(struct admission *admission, struct problem *problem)
{
    struct change *change = admission->change;

    if (!admission->form->behaviour->inquire)
        return 0;
    if (!change->finding) {
        change->inquirer = admission->form->behaviour;
        return refuse(problem, TEMPORARILY_UNAVAILABLE, "the Form has yet to make its inquiry");
    }
    *problem = *change->finding;
    return problem->code ? -1 : 0;
}

static int check_relations(struct admission *admission, struct problem *problem)
{
    if (!admission->form->behaviour->relate)
        return 0;
    struct form_change change = admission_view(admission);

    return admission->form->behaviour->relate(admission->task->txn, &change, problem);
}

static void note_dependent(struct str uid, void *dependents)
{
    json_object_setn_new(dependents, uid.ptr, uid.len, json_true());
}

/* Only an update's new reference can. One walk of the referrers serves all those that lead far. */
static bool closes_cycle(struct admission *admission, const char *target)
{
    const char *uid = admission->change->uid;
    struct txn *txn = admission->task->txn;

    if (!uid || store_has_link(txn, uid, target))
        return false;
    if (!admission->dependents) {
        int reaches = store_reaches(txn, target, uid);

        if (reaches >= 0)
            return reaches;
        admission->dependents = json_object();
        store_list_dependents(txn, uid, note_dependent, admission->dependents);
    }
    return json_object_get(admission->dependents, target) != NULL;
}

static bool is_repeated(struct admission *admission, const char *uid, const char *form)
{
    const char *seen_as = json_get_text(admission->referents, uid);

    if (seen_as && streq(seen_as, form))
        return true;
    if (!admission->referents)
        admission->referents = json_object();
    json_object_set_new(admission->referents, uid, json_string(form));
    return false;
}

static int check_reference(const struct reference *reference, void *context)
{
    struct admission *admission = context;
    struct task *task = admission->task;
    const char *uid = json_get_text(reference->value, "resourceUid");
    const char *space = admission->resource.space;
    struct resource target;

    if (!uid)
        return refuse(&task->problem, INVALID_SPEC, "/spec%s must be {\"resourceUid\": UID}",
                      reference->pointer);
    if (task_require(task, space, MAY_USE) < 0)
        return -1;
    if (is_repeated(admission, uid, reference->form))
        return 0;
    if (!store_get_resource(task->txn, uid, &target) || !target.name ||
        !streq(target.space, space) ||
        target.form != form_id_of(task->engine, task->txn, reference->form))
        return refuse(&task->problem, INVALID_SPEC,
                      "/spec%s/resourceUid must be the UID of a %s in the Space %s",
                      reference->pointer, reference->form, space);
    if (target.phase == PHASE_DELETING)
        return refuse(&task->problem, DEPENDENCY_CONFLICT,
                      "/spec%s refers to a Resource that is being deleted", reference->pointer);
    if (closes_cycle(admission, uid))
        return refuse(&task->problem, INVALID_SPEC,
                      "/spec%s would close a cycle of references, none of which could be deleted",
                      reference->pointer);
    admission->referent_bytes += target.document.len;
    if (admission->referent_bytes > MAX_REFERENT_MIB << 20)
        return refuse(&task->problem, INVALID_SPEC,
                      "/spec%s takes the Resources referred to past the limit of %d MiB in all",
                      reference->pointer, MAX_REFERENT_MIB);
    return 0;
}

static int check_references(struct admission *admission, struct problem *problem)
{
    (void)problem;
    return descriptor_each_reference(admission->form->descriptor, admission->change->spec,
                                     check_reference, admission);
}

static int check_referrers(struct admission *admission, struct problem *problem)
{
    const char *uid = admission->resource.uid;

    if (!store_is_linked_to(admission->task->txn, uid))
        return 0;
    if (admission->task->in_v1)
        return refuse(problem, DEPENDENCY_CONFLICT, "other Resources refer to this one");
    return refuse(problem, DEPENDENCY_CONFLICT,
                  "other Resources refer to this one; GET " EXTENSION_ROOT
                  "/resources/%s/referrers lists them",
                  uid);
}

static int check_name(struct admission *admission, struct problem *problem)
{
    const struct change *change = admission->change;

    if (!store_has_name(admission->task->txn, change->space, change->name))
        return 0;
    return refuse(problem, NAME_CONFLICT, "/name: the Space %s already has a Resource named %s",
                  change->space, change->name);
}

static int check_load(struct admission *admission, struct problem *problem)
{
    const char *space = admission->resource.space;
    int64_t limit = admission->task->engine->settings->max_unfinished_operations;

    if (!admission->form->lane || store_space_load(admission->task->txn, space) < limit)
        return 0;
    return refuse(problem, RATE_LIMITED,
                  "the Space %s has %" PRId64
                  " unfinished Operations, the most that limits.maxUnfinishedOperations allows",
                  plain_space(space), limit);
}

enum {
    CREATE = 1 << ACTION_CREATE,
    UPDATE = 1 << ACTION_UPDATE,
    DELETE = 1 << ACTION_DELETE
};

static const struct {
    int (*check)(struct admission *admission, struct problem *problem);
    unsigned actions;
} checks[] = {
    {check_form, CREATE | UPDATE | DELETE},
    {check_capability, CREATE | UPDATE},
    {check_offering, CREATE},
    {check_turn, UPDATE | DELETE},
    {check_spec, CREATE | UPDATE},
    {check_inputs, CREATE | UPDATE},
    {check_behaviour, CREATE | UPDATE},
    {check_references, CREATE | UPDATE},
    {check_referrers, DELETE},
    {check_name, CREATE},
    {check_finding, CREATE},
    {check_relations, CREATE | UPDATE | DELETE},
    {check_load, CREATE | UPDATE | DELETE},
};

int admission_check(struct admission *admission)
{
    for (size_t i = 0; i < COUNT(checks); i++)
        if ((checks[i].actions & 1U << admission->change->action) &&
            checks[i].check(admission, &admission->task->problem) < 0)
            return -1;
    return 0;
}

void admission_free(struct admission *admission)
{
    json_decref(admission->old_spec);
    json_decref(admission->referents);
    json_decref(admission->dependents);
}
