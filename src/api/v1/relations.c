/* Relations and service slots, which are found by walking a valid spec beside its schema. */
#include "api/v1/lane.h"
#include "base/uri.h"

struct walk {
    struct subject *subject;
    const json_t *root;
    struct buf pointer;
    int (*visit)(struct walk *walk, const json_t *node, json_t *value);
};

static int walk_node(struct walk *walk, const json_t *node, json_t *value);

static int walk_child(struct walk *walk, const json_t *node, const char *token, json_t *value)
{
    size_t len = walk->pointer.len;

    json_pointer_add(&walk->pointer, str_of(token));
    int result = walk_node(walk, node, value);
    buf_truncate(&walk->pointer, len);
    return result;
}

static int walk_children(struct walk *walk, const json_t *node, json_t *value)
{
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach(value, key, child) {
        const json_t *declared = json_object_get(json_object_get(node, "properties"), key);

        if (walk_child(walk, declared ?: json_object_get(node, "additionalProperties"), key,
                       child) < 0)
            return -1;
    }
    json_array_foreach(value, i, child) {
        const json_t *declared = json_array_get(json_object_get(node, "prefixItems"), i);
        AUTO_FREE char *index = xasprintf("%zu", i);

        if (walk_child(walk, declared ?: json_object_get(node, "items"), index, child) < 0)
            return -1;
    }
    return 0;
}

static const json_t *referred_to(const struct walk *walk, const json_t *node)
{
    struct str ref = member_str(node, "$ref");
    AUTO_BUF pointer = {0};

    return ref.ptr && uri_decode(&pointer, ref) ? json_pointer_get(walk->root, pointer.ptr + 1)
                                                : NULL;
}

/* The branches of a union differ in a constant: a tag, or a reference's kind. */
static bool is_taken(const struct walk *walk, const json_t *branch, const json_t *value)
{
    const json_t *further = referred_to(walk, branch);
    const char *key;
    json_t *property;

    json_object_foreach(json_object_get(branch, "properties"), key, property) {
        const json_t *constant = json_object_get(property, "const");
        const json_t *member = json_object_get(value, key);

        if (constant && member && !json_same(constant, member))
            return false;
    }
    return !further || is_taken(walk, further, value);
}

static int walk_node(struct walk *walk, const json_t *node, json_t *value)
{
    static const char *const lists[] = {"allOf", "anyOf", "oneOf"};
    json_t *branch;
    size_t i;

    if (!json_is_object(node) || !(json_is_object(value) || json_is_array(value)))
        return 0;
    if (walk->visit(walk, node, value) < 0 || walk_node(walk, referred_to(walk, node), value) < 0)
        return -1;
    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(node, lists[list]), i, branch)
            if (is_taken(walk, branch, value) && walk_node(walk, branch, value) < 0)
                return -1;
    return walk_children(walk, node, value);
}

static int walk_spec(struct subject *subject, int (*visit)(struct walk *, const json_t *, json_t *))
{
    const json_t *root = v1_form_member(&subject->form, "desiredSchema");
    struct walk walk = {subject, root, .visit = visit};
    int result = walk_node(&walk, root, subject->spec);

    buf_free(&walk.pointer);
    return result;
}

static int refuse_here(struct walk *walk, enum problem_code code, const char *why)
{
    return refuse(&walk->subject->task->problem, code, "/spec%.500s %s",
                  buf_str(&walk->pointer).ptr, why);
}

static bool meets_contract(const struct v1_form *target, const json_t *node)
{
    const json_t *interface = json_object_get(node, "x-takoform-required-interface");

    if (interface)
        return json_holds(v1_form_member(target, "providedInterfaces") ?: json_null(), interface);
    return json_holds(json_object_get(node, "x-takoform-target-formrefs"), target->ref);
}

static int pin(struct walk *walk, const json_t *node, json_t *value)
{
    struct subject *subject = walk->subject;
    struct task *task = subject->task;
    const char *group = json_get_text(value, "apiVersion"), *kind = json_get_text(value, "kind");
    const char *name = json_get_text(value, "name"), *pointer = buf_str(&walk->pointer).ptr;
    struct v1_resource target;
    struct resource resource;
    struct v1_form form;

    if (!json_object_get(node, "x-takoform-required-interface") &&
        !json_object_get(node, "x-takoform-target-formrefs"))
        return 0;
    if (!group || !kind || !name || strchr(name, '.') || strchr(kind, '.'))
        return refuse_here(walk, INVALID_SPEC,
                           "must be the apiVersion, kind and name of a Resource");
    if (task_require(task, subject->space, MAY_USE) < 0)
        return -1;
    if (!store_v1_find_resource(task->txn, subject->space, v1_address(task, group, kind, name),
                                &target) ||
        !target.generation || !store_get_resource(task->txn, target.uid, &resource))
        return refuse_here(walk, NOT_FOUND, "names a Resource that is not in this Space");
    if (!v1_form_get(task->txn, target.form, NULL, &form) || !meets_contract(&form, node))
        return refuse_here(
            walk, INVALID_SPEC,
            "names a Resource that lacks the FormRef or the Interface required there");
    if (resource.phase == PHASE_DELETING)
        return refuse_here(walk, RESOURCE_BUSY, "names a Resource that is being deleted");
    json_object_set_new(subject->pins, pointer, json_string(target.uid));
    json_object_set_new(json_pointer_get(subject->pinned, pointer), "resourceUid",
                        json_string(target.uid));
    return 0;
}

int relations_pin(struct subject *subject)
{
    subject->pins = json_object();
    subject->pinned = json_deep_copy(subject->spec);
    return walk_spec(subject, pin);
}

static int check_capability(struct walk *walk, const json_t *node, json_t *value)
{
    json_t *slot;
    size_t i;

    if (json_object_get(node, "x-takoform-binding") && json_array_size(value) > 0)
        return refuse_here(walk, CAPABILITY_REQUIRED, "needs a Binding, and this lane has none");
    if (json_object_get(node, "x-takoform-required-entrypoint"))
        return refuse_here(walk, CAPABILITY_REQUIRED, "needs a runtime, and this lane has none");
    json_array_foreach(json_object_get(node, "x-takoform-standard-services") ? value : NULL, i,
                       slot)
        if (!json_is_false(json_object_get(slot, "required")))
            return refuse_here(walk, CAPABILITY_REQUIRED,
                               "requires a standard service, and this Host has none");
    return 0;
}

int relations_check_capabilities(struct subject *subject)
{
    return walk_spec(subject, check_capability);
}
