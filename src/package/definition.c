#include "package/definition.h"

#include "package/closure.h"
#include "package/names.h"

static const char *const stages[] = {"desired", "observed", "output"};
static const char *const schema_members[] = {"desiredSchema", "observedSchema", "outputSchema"};
static const char *const path_members[] = {"desiredPath", "observedPath", "outputPath"};

static const json_t *property(const json_t *node, const char *name)
{
    return name ? json_object_get(json_object_get(node, "properties"), name) : NULL;
}

static const json_t *required_property(const json_t *node, const char *name)
{
    return name && json_names(json_object_get(node, "required"), name) ? property(node, name)
                                                                       : NULL;
}

/* The subschema for the value at `pointer`, found by `step` at each token, or NULL. */
static const json_t *descend(const json_t *node, const char *pointer,
                             const json_t *(*step)(const json_t *, const char *))
{
    AUTO_BUF token = {0};

    while (node && pointer && *pointer) {
        pointer = json_pointer_next(pointer, &token);
        node = step(node, token.ptr);
    }
    return pointer ? node : NULL;
}

static bool is_relation(const json_t *node, const char *pointer)
{
    AUTO_BUF token = {0};
    json_t *branch;
    size_t i;

    if (!node || !pointer || strnlen(pointer, CLOSURE_MAX_POINTER + 1) > CLOSURE_MAX_POINTER)
        return false;
    json_array_foreach(json_object_get(node, "oneOf"), i, branch)
        if (is_relation(branch, pointer))
            return true;
    if (!*pointer)
        return json_object_get(node, "x-takoform-target-formrefs") ||
               json_object_get(node, "x-takoform-required-interface");
    pointer = json_pointer_next(pointer, &token);
    return is_relation(streq(token.ptr, "*") ? json_object_get(node, "items")
                                             : property(node, token.ptr),
                       pointer);
}

/* What keeps a constraint from holding against the desired schema, or NULL. */
static const char *constraint_fault(const json_t *constraint, const json_t *schema)
{
    const json_t *pair = json_object_get(constraint, "references");
    const char *ends[] = {json_string_value(json_array_get(pair, 0)),
                          json_string_value(json_array_get(pair, 1))};

    if (member_is(constraint, "kind", "orderedPair")) {
        for (size_t i = 0; i < COUNT(ends); i++)
            if (!word_among(member_str(descend(schema, ends[i], required_property), "type"),
                            "integer number"))
                return "must name two numbers that are required at every step";
        return NULL;
    }
    if (member_is(constraint, "kind", "uniqueBy")) {
        const json_t *list = descend(schema, json_get_text(constraint, "list"), property);
        const json_t *item = json_object_get(list, "items");
        const json_t *member = required_property(item, json_get_text(constraint, "member"));

        if (member_is(list, "type", "array") && member_is(item, "type", "object") &&
            word_among(member_str(member, "type"), "string integer number boolean"))
            return NULL;
        return "must name an array of objects and a required string, number or boolean in them";
    }
    if (member_is(constraint, "kind", "acyclic")) {
        ends[0] = ends[1] = json_get_text(constraint, "reference");
    } else if (member_is(constraint, "kind", "sameResolvedTarget")) {
        ends[0] = json_get_text(constraint, "anchor");
        ends[1] = json_get_text(constraint, "members");
    } else if (!pair) {
        return NULL;
    }
    return is_relation(schema, ends[0]) && is_relation(schema, ends[1])
               ? NULL
               : "names a place that desiredSchema does not declare as a relation";
}

static int check_annotations(const json_t *document, const json_t *node, struct error *error)
{
    const json_t *binding = json_object_get(node, "x-takoform-binding");
    json_t *accepted;
    size_t i;

    if (shape_check("annotations", node, error) < 0)
        return -1;
    json_array_foreach(json_object_get(document, "acceptedBindings"), i, accepted)
        if (json_same(json_object_get(accepted, "name"), binding))
            return 0;
    return binding ? error_set(error, "/x-takoform-binding must name one of acceptedBindings") : 0;
}

static int compile_stage(struct definition *d, enum stage stage, struct error *error)
{
    const json_t *source = json_object_get(d->document, schema_members[stage]);
    json_auto_t *nodes = json_object();
    const char *at;
    json_t *node;

    if (source && !(d->schemas[stage] = closure_compile(source, nodes, error)))
        return -1;
    if (stage == STAGE_DESIRED)
        d->desired_nodes = json_incref(nodes);
    /* Only the profiles with a role know the annotations. */
    json_object_foreach(nodes, at, node)
        if (json_object_get(d->document, "role") && check_annotations(d->document, node, error) < 0)
            return error_prefix(error, "%.500s", *at ? at : "the schema");
    return 0;
}

static int validate(const struct schema *schema, const json_t *source, const json_t *value,
                    bool valid, struct error *error)
{
    struct violation violation;

    if (closure_check_work(source, value, error) < 0)
        return -1;
    if (schema_validate(schema, value, &violation))
        return valid ? 0 : error_set(error, "its schema accepts it, but it is listed as negative");
    /* A check that gave up does not show that the value is invalid. */
    if (!valid && !violation.gave_up)
        return 0;
    return error_set(error, "%s %s", *violation.pointer ? violation.pointer : "it",
                     violation.message);
}

static int check_legacy_interface(const json_t *interface, json_t *seen, struct error *error)
{
    const json_t *source = json_object_get(interface, "documentSchema");
    const json_t *document = json_object_get(interface, "document");
    const json_t *uri_input = json_object_get(interface, "resourceUriInput");
    AUTO_FREE char *identity =
        xasprintf("%s@%s", json_get_text(interface, "name"), json_get_text(interface, "version"));
    json_auto_t *names = json_object(), *empty = json_object();
    bool uri_found = false;
    json_t *input;
    size_t i;

    if (!set_add(seen, str_of(identity)))
        return error_set(error, "%s is declared twice", identity);
    json_array_foreach(json_object_get(interface, "inputs"), i, input) {
        bool is_uri = member_is(input, "source", "resource_uri");

        if (!set_add(names, member_str(input, "name")))
            return error_set(error, "two inputs are named %s", json_get_text(input, "name"));
        if (is_uri && !json_same(uri_input, json_object_get(input, "name")))
            return error_set(error,
                             "a resource_uri input must be the one that resourceUriInput names");
        uri_found |= is_uri;
    }
    if (uri_input && !uri_found)
        return error_set(error, "resourceUriInput must name a resource_uri input");
    if (!source)
        return 0;

    CLEANUP(schema_free_pointer) struct schema *schema = closure_compile(source, NULL, error);
    if (!schema || validate(schema, source, document ? document : empty, true, error) < 0)
        return error_prefix(error, "documentSchema");
    return 0;
}

static int list_fixtures(struct definition *d, const char *member, json_t *names,
                         struct error *error)
{
    json_t *entry;
    size_t i;

    json_array_foreach(json_object_get(d->document, member), i, entry) {
        const char *name = json_get_text(entry, "name");

        if (!set_add(names, str_of(name)))
            return error_set(error, "two fixtures are named %s", name);
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
            bool negative = member_is(entry, "stage", stages[stage]);
            struct str path = member_str(entry, negative ? "inputPath" : path_members[stage]);

            if (path.ptr && !d->schemas[stage])
                return error_set(error, "the fixture %s needs an %s", name, schema_members[stage]);
            if (path.ptr)
                d->fixtures[d->fixture_count++] = (struct fixture){name, path, stage, !negative};
        }
    }
    return 0;
}

int definition_check(struct definition *out, const char *profile, struct error *error)
{
    const json_t *document = out->document;
    json_auto_t *interfaces = json_object(), *names = json_object();
    json_t *item;
    size_t i;

    if (shape_check(profile, document, error) < 0)
        return -1;
    if (member_is(document, "role", "revision") &&
        json_names(json_object_get(document, "lifecycleCapabilities"), "update"))
        return error_set(error,
                         "/lifecycleCapabilities may not hold update: a revision never changes");
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (compile_stage(out, stage, error) < 0)
            return error_prefix(error, "%s", schema_members[stage]);
    json_array_foreach(json_object_get(document, "constraints"), i, item) {
        const char *fault = constraint_fault(item, json_object_get(document, "desiredSchema"));

        if (fault)
            return error_set(error, "/constraints/%zu %s", i, fault);
    }
    json_array_foreach(json_object_get(document, "interfaces"), i, item)
        if (check_legacy_interface(item, interfaces, error) < 0)
            return error_prefix(error, "/interfaces/%zu", i);
    if (list_fixtures(out, "conformanceFixtures", names, error) < 0 ||
        list_fixtures(out, "negativeConformanceFixtures", names, error) < 0)
        return -1;
    return names_check_definition(document, error);
}

int definition_check_payload(const struct definition *definition, const char *path,
                             const json_t *payload, struct error *error)
{
    unsigned uses = 0;

    for (size_t i = 0; i < definition->fixture_count; i++) {
        const struct fixture *f = &definition->fixtures[i];
        const json_t *source = json_object_get(definition->document, schema_members[f->stage]);

        if (!str_equal(f->path, str_of(path)))
            continue;
        uses |= 1U << f->stage;
        if (validate(definition->schemas[f->stage], source, payload, f->valid, error) < 0)
            return error_prefix(error, "the %s fixture %s", stages[f->stage], f->name);
    }
    return names_check_payload(
        payload,
        uses == 1U << STAGE_DESIRED ? json_object_get(definition->document, "desiredSchema") : NULL,
        error);
}

void definition_free(struct definition *definition)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        schema_free(definition->schemas[stage]);
    json_decref(definition->desired_nodes);
    json_decref(definition->document);
}
