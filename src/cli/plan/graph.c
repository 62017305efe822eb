/* References between steps, and the order that they impose. */
#include "base/suggest.h"
#include "cli/plan/plan.h"
#include "cli/references.h"

enum {
    MAX_CYCLE_SHOWN = 12,
    MAX_SUGGESTIONS = 20, /* each looks at every name */
};

/* Appends the pointer from `value` down to `wanted`, if that is inside it. */
static bool put_pointer_to(struct buf *pointer, json_t *value, const json_t *wanted)
{
    size_t mark = pointer->len, i;
    const char *key;
    json_t *child;

    json_object_foreach(value, key, child) {
        json_pointer_add(pointer, str_of(key));
        if (put_pointer_to(pointer, child, wanted))
            return true;
        buf_truncate(pointer, mark);
    }
    json_array_foreach(value, i, child) {
        buf_printf(pointer, "/%zu", i);
        if (put_pointer_to(pointer, child, wanted))
            return true;
        buf_truncate(pointer, mark);
    }
    return value == wanted;
}

/* This searches the whole spec, so a step reports only its first faulty reference. */
static int link_fault(struct step *step, const json_t *slot, const struct error *cause)
{
    AUTO_BUF pointer = {0};

    buf_puts(&pointer, "/spec");
    put_pointer_to(&pointer, step->document->spec, slot);
    return step_fault(step, pointer.ptr, "%s %s", pointer.ptr, cause->message);
}

struct visit {
    int (*visit)(const struct reference *reference, void *context);
    void *context;
};

static int visit_shape(json_t *slot, __attribute__((unused)) const char *target, void *payload)
{
    const struct visit *visit = payload;

    return visit->visit(&(struct reference){.value = slot}, visit->context);
}

/* Visits what the descriptor says are references, or without one what has the shape of one. */
static void each_reference(const struct step *step, json_t *spec,
                           int (*visit)(const struct reference *reference, void *context),
                           void *context)
{
    if (step->form->descriptor) {
        descriptor_each_reference(step->form->descriptor, spec, visit, context);
        return;
    }
    references_each(NULL, spec, "resourceUid", visit_shape, &(struct visit){visit, context});
    references_each(NULL, spec, "resourceName", visit_shape, &(struct visit){visit, context});
}

static int collect_link(const struct reference *reference, void *context)
{
    struct step *step = context;
    json_t *slot = reference->value;
    const json_t *name = json_object_get(slot, "resourceName");

    if (name ? json_object_size(slot) != 1 || !is_name(json_str(name))
             : !json_get_text(slot, "resourceUid"))
        return link_fault(step, slot,
                          &(struct error){"must be {resourceName: NAME} or {resourceUid: UID}, "
                                          "where a NAME is " NAME_RULE});

    struct link *link = xmalloc(sizeof *link);

    *link = (struct link){.slot = slot, .form = reference->form, .by_name = name != NULL};
    if (name)
        link->target = plan_step(step->plan, step->space, json_string_value(name));
    SLIST_INSERT_HEAD(&step->links, link, next);
    return 0;
}

void step_collect_links(struct step *step)
{
    each_reference(step, step->document->spec, collect_link, step);
}

void step_fill_links(const struct step *step)
{
    const struct link *link;

    SLIST_FOREACH(link, &step->links, next) {
        if (!link->by_name || !link->target)
            continue;
        json_object_clear(link->slot);
        json_object_set_new(link->slot, "resourceUid", json_string(link->target->uid));
    }
}

static struct step *target_of(const struct plan *plan, const struct reference *reference)
{
    return plan_step_with_uid(plan, json_get_text(reference->value, "resourceUid"));
}

static int put_name(const struct reference *reference, void *context)
{
    const struct step *step = context, *target = target_of(step->plan, reference);

    if (!target || !streq(target->space, step->space) || json_object_size(reference->value) != 1)
        return 0;
    json_object_clear(reference->value);
    return json_object_set_new(reference->value, "resourceName", json_string(target->name));
}

json_t *spec_with_names(const struct step *step, const json_t *spec)
{
    json_t *copy = json_deep_copy(spec);

    each_reference(step, copy, put_name, (void *)step);
    return copy;
}

static int note_reference(__attribute__((unused)) const struct reference *reference, void *found)
{
    return *(bool *)found = true;
}

bool spec_has_references(const struct step *step, json_t *spec)
{
    bool found = false;

    each_reference(step, spec, note_reference, &found);
    return found;
}

static int refuse_missing(const struct step *target, struct error *cause)
{
    const struct manifest *manifest = &target->plan->manifest;
    struct suggestion near = {.typed = str_of(target->name)};

    for (size_t i = 0; i < manifest->count && manifest->fault_count < MAX_SUGGESTIONS; i++)
        if (streq(manifest->documents[i].space, target->space))
            suggestion_offer(&near, manifest->documents[i].name);
    return error_set(cause,
                     "refers to %s, which is neither in the manifest nor in the Space %s%s%s%s",
                     target->name, target->space, near.best ? "; did you mean " : "",
                     near.best ? near.best : "", near.best ? "?" : "");
}

static int check_target(const struct link *link, struct error *cause)
{
    const struct step *target = link->target;

    if (!target->document && !target->current)
        return refuse_missing(target, cause);
    if (target->is_doomed)
        return error_set(cause, "refers to %s, which --prune would delete", target->name);
    if (!target->document && target->current->phase == TAKO_PHASE_DELETING)
        return error_set(cause, "refers to %s, which is being deleted", target->name);
    if (link->form && !streq(link->form, target->form->url))
        return error_set(cause, "must refer to a %s, and %s is a %s", link->form, target->name,
                         target->form->url);
    return 0;
}

/* A referrer makes do with such a target as it is. */
static bool is_changed_later(const struct step *target, const struct step *referrer)
{
    return target->current && target->document &&
           target->document->stage > referrer->document->stage;
}

static void bind_links(struct step *step)
{
    struct error cause;
    struct link *link;

    /* If the Host holds these very words, then what looked like references is plain data. */
    bool is_data = !step->form->descriptor && step->current &&
                   json_same(step->current->spec, step->document->spec);

    SLIST_FOREACH(link, &step->links, next) {
        if (is_data && link->by_name)
            link->target = NULL;
        else if (!link->by_name)
            link->target = target_of(step->plan, &(struct reference){.value = link->slot});
        if (!link->target || step->is_faulty)
            continue;
        if (check_target(link, &cause) < 0)
            link_fault(step, link->slot, &cause);
        else if (!is_changed_later(link->target, step))
            steps_add(&step->needs, link->target);
    }
    step_fill_links(step);
}

static int hold_target(const struct reference *reference, void *context)
{
    struct step *referrer = context, *target = target_of(referrer->plan, reference);

    if (target && target->is_doomed)
        steps_add(&target->needs, referrer);
    return 0;
}

static void report_cycle(const struct steps *path, struct step *first)
{
    AUTO_BUF names = {0};
    size_t from = first->depth - 1, length = path->count - from;

    for (size_t i = 0; i < length && i < MAX_CYCLE_SHOWN; i++)
        buf_printf(&names, "%s -> ", path->at[from + i]->name);
    if (length > MAX_CYCLE_SHOWN)
        buf_printf(&names, "(%zu more) -> ", length - MAX_CYCLE_SHOWN);
    step_fault(first, "/spec", "its references form a cycle: %s%s", names.ptr, first->name);
}

/*
 * Depth first, with a stack of its own, since a chain may be as long as the manifest. Among deletes
 * a cycle is only broken: whether it matters is the Host's to say.
 */
static void order_from(struct plan *plan, struct step *root)
{
    AUTO_STEPS path = {0};

    steps_add(&path, root);
    root->depth = 1;
    while (path.count) {
        struct step *step = path.at[path.count - 1];

        if (step->needs_ordered == step->needs.count) {
            step->is_ordered = true;
            steps_add(&plan->order, step);
            path.count--;
            continue;
        }

        struct step *need = step->needs.at[step->needs_ordered];

        if (need->is_ordered) {
            step->needs_ordered++;
        } else if (!need->depth) {
            steps_add(&path, need);
            need->depth = path.count;
        } else {
            if (!need->is_doomed && !need->is_faulty)
                report_cycle(&path, need);
            step->is_unsettled = true;
            step->needs.at[step->needs_ordered] = step->needs.at[--step->needs.count];
        }
    }
}

void plan_order(struct plan *plan)
{
    bool deletes = false;

    for (EACH_STEP(step, plan->steps))
        deletes |= step->is_doomed;
    for (EACH_STEP(step, plan->steps)) {
        if (step->document && !step->is_doomed)
            bind_links(step);
        if (deletes && step->current && (step->document || step->is_doomed))
            each_reference(step, step->current->spec, hold_target, step);
    }
    for (int doomed = 0; doomed <= 1; doomed++)
        for (EACH_STEP(step, plan->steps))
            if (step->is_doomed == doomed && !step->is_ordered)
                order_from(plan, step);
}
