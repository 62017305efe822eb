/* How two versions of a Form differ, in all but their schemas. */
#include "base/schema_node.h"
#include "cli/form/contract.h"

#include <stdarg.h>

enum {
    BRIEF_BYTES = 72
};

const char *const change_names[] = {"none", "compatible", "breaking"};

void diff_add(struct diff *diff, enum change change, const char *pointer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    json_t *message = json_vsprintf(format, args);
    va_end(args);
    json_array_append_new(diff->reasons, json_pack("{ss ss so}", "change", change_names[change],
                                                   "pointer", pointer, "message", message));
    diff->change = change > diff->change ? change : diff->change;
}

void diff_free(struct diff *diff)
{
    json_decref(diff->reasons);
}

char *value_brief(const json_t *value)
{
    AUTO_BUF text = {0};

    json_write(&text, value ? value : json_null());
    if (text.len > BRIEF_BYTES) {
        buf_truncate(&text, utf8_fit(buf_str(&text), BRIEF_BYTES));
        buf_puts(&text, "...");
    }
    return buf_take(&text);
}

/* One member of both documents. */
struct pair {
    struct diff *diff;
    const char *at; /* its pointer */
    const json_t *old, *new;
    const struct schema *old_spec;
};

/* schema_has_place() takes `*` for the first item, which prefixItems sets apart from the rest. */
static bool may_hold(const struct schema *schema, const char *pointer)
{
    for (EACH_EDGE(edge, schema->nodes))
        if (edge->node->prefix_items.count && strstr(pointer, "/*"))
            return true;
    return schema_has_place(schema, pointer);
}

static void add_at_item(const struct pair *p, size_t index, enum change change, const char *what,
                        const json_t *item)
{
    AUTO_FREE char *pointer = xasprintf("%s/%zu", p->at, index);
    AUTO_FREE char *brief = value_brief(item);

    diff_add(p->diff, change, pointer, "%s %s", brief, what);
}

static bool is_under_any(const char *pointer, const json_t *parents)
{
    for (size_t i = 0; i < json_array_size(parents); i++) {
        const char *rest = after_prefix(pointer, json_string_value(json_array_get(parents, i)));

        if (rest && (!*rest || *rest == '/'))
            return true;
    }
    return false;
}

static void compare_immutable(const struct pair *p)
{
    json_t *item;
    size_t i;

    json_array_foreach(p->new, i, item) {
        if (is_under_any(json_string_value(item), p->old))
            continue;
        if (may_hold(p->old_spec, json_string_value(item)))
            add_at_item(p, i, CHANGE_BREAKING, "is newly immutable", item);
        else
            add_at_item(p, i, CHANGE_COMPATIBLE, "is immutable, but is itself new", item);
    }
    json_array_foreach(p->old, i, item)
        if (!is_under_any(json_string_value(item), p->new))
            add_at_item(p, i, CHANGE_COMPATIBLE, "is no longer immutable", item);
}

static const json_t *reference_at(const json_t *references, const json_t *path)
{
    for (size_t i = 0; i < json_array_size(references); i++)
        if (json_same(json_object_get(json_array_get(references, i), "path"), path))
            return json_array_get(references, i);
    return NULL;
}

static void compare_references(const struct pair *p)
{
    json_t *item;
    size_t i;

    json_array_foreach(p->new, i, item) {
        const json_t *path = json_object_get(item, "path"), *before = reference_at(p->old, path);

        if (before && !json_same(before, item))
            add_at_item(p, i, CHANGE_BREAKING, "refers to another Form than it did", path);
        else if (!before && may_hold(p->old_spec, json_string_value(path)))
            add_at_item(p, i, CHANGE_BREAKING, "has become a reference", path);
        else if (!before)
            add_at_item(p, i, CHANGE_COMPATIBLE, "is a reference in a new field", path);
    }
    json_array_foreach(p->old, i, item)
        if (!reference_at(p->new, json_object_get(item, "path")))
            add_at_item(p, i, CHANGE_BREAKING, "is no longer a reference",
                        json_object_get(item, "path"));
}

static bool is_flagged(const json_t *input, const char *flag)
{
    return json_is_true(json_object_get(input, flag));
}

static void compare_input(const struct pair *p, const char *name)
{
    const json_t *old = json_object_get(p->old, name), *new = json_object_get(p->new, name);
    AUTO_FREE char *pointer = xasprintf("%s/%s", p->at, name); /* a name needs no escapes */

    if (!new)
        diff_add(p->diff, CHANGE_BREAKING, pointer, "is no longer accepted");
    else if (is_flagged(new, "required") && !is_flagged(old, "required"))
        diff_add(p->diff, CHANGE_BREAKING, pointer, "is newly required");
    else if (!old)
        diff_add(p->diff, CHANGE_COMPATIBLE, pointer, "is a new optional private input");
    else if (is_flagged(old, "required") && !is_flagged(new, "required"))
        diff_add(p->diff, CHANGE_COMPATIBLE, pointer, "is no longer required");
    if (old && new &&is_flagged(old, "kept") != is_flagged(new, "kept"))
        diff_add(p->diff, CHANGE_BREAKING, pointer, "is %s kept between Operations",
                 is_flagged(new, "kept") ? "now" : "no longer");
}

static void compare_inputs(const struct pair *p)
{
    const char *name;
    json_t *input;

    json_object_foreach((json_t *)p->old, name, input)
        compare_input(p, name);
    json_object_foreach((json_t *)p->new, name, input)
        if (!json_object_get(p->old, name))
            compare_input(p, name);
}

/* What a Form offers may grow. */
static void compare_offers(const struct pair *p)
{
    json_t *item;
    size_t i;

    json_array_foreach(p->new, i, item)
        if (!json_has(p->old, item))
            add_at_item(p, i, CHANGE_COMPATIBLE, "is new", item);
    json_array_foreach(p->old, i, item)
        if (!json_has(p->new, item))
            add_at_item(p, i, CHANGE_BREAKING, "is gone", item);
}

/* What it demands may shrink; but these two kinds are promises of the Host's as well. */
static void compare_constraints(const struct pair *p)
{
    json_t *item;
    size_t i;

    json_array_foreach(p->new, i, item)
        if (!json_has(p->old, item))
            add_at_item(p, i, CHANGE_BREAKING, "is new", item);
    json_array_foreach(p->old, i, item) {
        bool promise = word_among(member_str(item, "kind"), "hostAssigned claim");

        if (!json_has(p->new, item))
            add_at_item(p, i, promise ? CHANGE_BREAKING : CHANGE_COMPATIBLE, "is gone", item);
    }
}

static void compare_prose(const struct pair *p)
{
    diff_add(p->diff, CHANGE_NONE, p->at, "differs, but is no part of the contract");
}

static void compare_unknown(const struct pair *p)
{
    AUTO_FREE char *was = value_brief(p->old);
    AUTO_FREE char *now = value_brief(p->new);

    if (p->old && p->new)
        diff_add(p->diff, CHANGE_BREAKING, p->at, "was %s, and is now %s", was, now);
    else if (p->new)
        diff_add(p->diff, CHANGE_BREAKING, p->at, "is new: %s", now);
    else
        diff_add(p->diff, CHANGE_BREAKING, p->at, "is gone");
}

/* A member that has no row must stay as it is. One without a function is compared elsewhere. */
static const struct {
    const char *names;
    void (*compare)(const struct pair *p);
} members[] = {
    {"url apiVersion kind definitionVersion schema desiredSchema observedSchema outputSchema",
     NULL},
    {"documentation title description status conformanceFixtures negativeConformanceFixtures",
     compare_prose},
    {"immutable immutableFields", compare_immutable},
    {"references", compare_references},
    {"privateInputs", compare_inputs},
    {"lifecycleCapabilities providedInterfaces acceptedBindings interfaces", compare_offers},
    {"constraints", compare_constraints},
};

static const struct schema *schema_of(const struct contract *contract, enum stage stage)
{
    if (contract->package)
        return contract->package->definition.schemas[stage];
    return stage == STAGE_DESIRED ? contract->descriptor->schema : NULL;
}

static void compare_member(struct diff *diff, const struct contract *old,
                           const struct contract *new, const char *name)
{
    void (*compare)(const struct pair *) = compare_unknown;
    AUTO_BUF at = {0};

    json_pointer_add(&at, str_of(name));
    struct pair pair = {diff, at.ptr, json_object_get(old->document, name),
                        json_object_get(new->document, name), schema_of(old, STAGE_DESIRED)};
    for (size_t i = 0; i < COUNT(members); i++)
        if (word_among(str_of(name), members[i].names))
            compare = members[i].compare;
    if (compare && !json_same(pair.old, pair.new))
        compare(&pair);
}

static void compare_stages(struct diff *diff, const struct contract *old,
                           const struct contract *new)
{
    const char *const pointers[STAGE_COUNT] = {new->package ? "/desiredSchema" : "/schema",
                                               "/observedSchema", "/outputSchema"};

    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct schema *was = schema_of(old, stage), *now = schema_of(new, stage);
        const char *name = pointers[stage] + 1;
        size_t before = json_array_size(diff->reasons);

        if (was && now)
            compare_schemas(diff, pointers[stage], was, now, stage != STAGE_DESIRED);
        else if (was || now)
            diff_add(diff, was ? CHANGE_BREAKING : CHANGE_COMPATIBLE, pointers[stage],
                     was ? "is gone" : "is new");
        if (json_array_size(diff->reasons) == before && was &&
            !json_same(json_object_get(old->document, name), json_object_get(new->document, name)))
            diff_add(diff, CHANGE_NONE, pointers[stage],
                     "is written differently, but accepts the same");
    }
}

static void compare_identity(struct diff *diff, const char *pointer, const char *what,
                             struct str old, struct str new)
{
    if (str_equal(old, new))
        return;
    diff->new_identity = true;
    diff_add(diff, CHANGE_BREAKING, pointer, "the %s was %.*s, and is now %.*s: a new identity",
             what, (int)old.len, old.ptr, (int)new.len, new.ptr);
}

struct diff contract_compare(const struct contract *old, const struct contract *new)
{
    json_auto_t *found = json_array();
    struct diff diff = {.reasons = found};
    const char *name;
    json_t *value;
    size_t i;

    /* A URL that ends in no version does not say what line it is in. */
    if (old->version.text.ptr && new->version.text.ptr)
        compare_identity(&diff, new->package ? "/apiVersion" : "/url",
                         new->package ? "group" : "line", old->group, new->group);
    compare_identity(&diff, "/kind", "kind", member_str(old->document, "kind"),
                     member_str(new->document, "kind"));
    compare_stages(&diff, old, new);
    json_object_foreach((json_t *)old->document, name, value)
        compare_member(&diff, old, new, name);
    json_object_foreach((json_t *)new->document, name, value)
        if (!json_object_get(old->document, name))
            compare_member(&diff, old, new, name);

    diff.reasons = json_array();
    for (int change = CHANGE_BREAKING; change >= CHANGE_NONE; change--)
        json_array_foreach(found, i, value)
            if (member_is(value, "change", change_names[change]))
                json_array_append(diff.reasons, value);
    return diff;
}
