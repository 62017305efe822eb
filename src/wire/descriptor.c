#include "wire/descriptor.h"

#include "base/uri.h"
#include "wire/v1.h"

#define CLOSED_OBJECT "\"type\":\"object\",\"additionalProperties\":false,"

/* The private input that stands for each name in an array of the spec. */
#define ANY_INPUT "*"

/* The shape of a descriptor. What a schema cannot say is checked below. */
static const char shape[] =
    "{" CLOSED_OBJECT "\"required\":[\"url\",\"kind\",\"schema\"],\"properties\":{"
    "\"url\":{\"type\":\"string\"},"
    "\"kind\":{\"type\":\"string\"},"
    "\"schema\":{\"type\":[\"object\",\"boolean\"]},"
    "\"immutable\":{\"type\":\"array\",\"uniqueItems\":true,\"items\":{\"type\":\"string\"}},"
    "\"unordered\":{\"type\":\"array\",\"uniqueItems\":true,\"items\":{\"type\":\"string\"}},"
    "\"dnsNames\":{\"type\":\"array\",\"uniqueItems\":true,\"items\":{\"type\":\"string\"}},"
    "\"references\":{\"type\":\"array\",\"items\":{" CLOSED_OBJECT
    "\"required\":[\"path\",\"form\"],"
    "\"properties\":{\"path\":{\"type\":\"string\"},\"form\":{\"type\":\"string\"}}}},"
    "\"privateInputs\":{\"type\":\"object\",\"additionalProperties\":{" CLOSED_OBJECT
    "\"properties\":{\"required\":{\"type\":\"boolean\"},\"kept\":{\"type\":\"boolean\"},"
    "\"names\":{\"type\":\"string\"}}}},"
    "\"documentation\":{\"type\":\"string\"}}}";

static const json_t *part(const struct descriptor *descriptor, const char *name)
{
    return json_object_get(descriptor->document, name);
}

/* The lists of immutable fields that are not compared as plain JSON. */
static const char *const comparisons[] = {"unordered", "dnsNames"};

static json_t *comparison_of(const struct descriptor *descriptor, const char *pointer)
{
    for (size_t i = 0; i < COUNT(comparisons); i++)
        if (json_has_text(part(descriptor, comparisons[i]), pointer))
            return json_string(comparisons[i]);
    return json_true();
}

static int check_shape(const json_t *document, struct error *error)
{
    CLEANUP(schema_free_pointer) struct schema *schema = schema_built_in(str_of(shape));
    struct violation violation;

    if (schema_validate(schema, document, &violation))
        return 0;
    return error_set(error, "%s %s", *violation.pointer ? violation.pointer : "the descriptor",
                     violation.message);
}

/* What is wrong with a pointer into the spec, or NULL. */
static const char *pointer_fault(const struct schema *schema, struct str pointer, bool stars)
{
    AUTO_BUF token = {0};
    const char *rest = pointer.ptr;

    while (rest && *rest) {
        rest = json_pointer_next(rest, &token);
        if (rest && !stars && streq(token.ptr, "*"))
            return "may not hold '*': name the whole array or object, or one item by its index";
    }
    if (rest != pointer.ptr + pointer.len)
        return "must be a JSON Pointer such as /a/b, with ~0 for a '~' and ~1 for a '/' in a name";
    return schema_has_place(schema, pointer.ptr) ? NULL : "names a field that the schema rules out";
}

static int check_immutable(const struct descriptor *descriptor, struct error *error)
{
    size_t i;
    json_t *pointer;

    json_array_foreach(part(descriptor, "immutable"), i, pointer) {
        const char *fault = pointer_fault(descriptor->schema, json_str(pointer), false);

        if (fault)
            return error_set(error, "/immutable/%zu %s", i, fault);
    }
    for (size_t k = 0; k < COUNT(comparisons); k++)
        json_array_foreach(part(descriptor, comparisons[k]), i, pointer)
            if (!json_has_text(part(descriptor, "immutable"), json_string_value(pointer)))
                return error_set(error, "/%s/%zu must be in /immutable too", comparisons[k], i);
    return 0;
}

static bool names_form(const json_t *value)
{
    return is_form_url(json_str(value)) || is_v1_target(json_string_value(value));
}

static int check_references(const struct descriptor *descriptor, struct error *error)
{
    json_auto_t *paths = json_object();
    size_t i;
    json_t *reference;

    json_array_foreach(part(descriptor, "references"), i, reference) {
        struct str path = member_str(reference, "path");
        const char *fault = pointer_fault(descriptor->schema, path, true);

        if (!fault && json_object_get(paths, path.ptr))
            fault = "is the path of an earlier reference";
        if (fault)
            return error_set(error, "/references/%zu/path %s", i, fault);
        if (!names_form(json_object_get(reference, "form")))
            return error_set(error, "/references/%zu/form must be " FORM_URL_RULE, i);
        json_object_set_new(paths, path.ptr, json_null());
    }
    return 0;
}

static int check_names(const struct descriptor *descriptor, struct error *error)
{
    const char *name;
    json_t *flags;

    if (!names_form(part(descriptor, "url")))
        return error_set(error, "/url must be " FORM_URL_RULE);
    if (!is_name(json_str(part(descriptor, "kind"))))
        return error_set(error, "/kind must be " NAME_RULE);
    json_object_foreach((json_t *)descriptor->private_inputs, name, flags) {
        AUTO_BUF pointer = {0};
        struct str names = member_str(flags, "names");

        if (streq(name, ANY_INPUT) != (names.ptr != NULL))
            return error_set(error,
                             "/privateInputs has \"names\" in \"" ANY_INPUT "\", and nowhere else");
        if (names.ptr && pointer_fault(descriptor->schema, names, false))
            return error_set(error, "/privateInputs/" ANY_INPUT "/names %s",
                             pointer_fault(descriptor->schema, names, false));
        if (names.ptr || is_name(str_of(name)))
            continue;
        json_pointer_add(&pointer, str_of(name));
        return error_set(error, "/privateInputs%s must have a name of " NAME_RULE, pointer.ptr);
    }
    return 0;
}

struct descriptor *descriptor_new(json_t *document, struct error *error)
{
    CLEANUP(descriptor_free_pointer) struct descriptor *descriptor = NULL;
    const json_t *inputs = json_object_get(document, "privateInputs");
    struct error cause;

    if (check_shape(document, error) < 0)
        return NULL;
    descriptor = xmalloc(sizeof *descriptor);
    *descriptor = (struct descriptor){
        .document = json_incref(document),
        .url = json_get_text(document, "url"),
        .kind = json_get_text(document, "kind"),
        .schema = schema_compile(json_object_get(document, "schema"), &cause),
        .private_inputs = json_object_size(inputs) ? inputs : NULL,
    };
    if (!descriptor->schema) {
        error_set(error, "%s%s", cause.message[0] == '/' ? "/schema" : "", cause.message);
        return NULL;
    }
    if (check_names(descriptor, error) < 0 || check_immutable(descriptor, error) < 0 ||
        check_references(descriptor, error) < 0)
        return NULL;
    return TAKE(descriptor);
}

void descriptor_free(struct descriptor *descriptor)
{
    if (!descriptor)
        return;
    schema_free(descriptor->schema);
    json_decref(descriptor->document);
    free(descriptor);
}

/* The lists become objects, which the canonical form sorts: their order means nothing. */
void descriptor_write_contract(struct buf *out, const struct descriptor *descriptor)
{
    json_t *immutable = json_object(), *references = json_object(), *inputs = json_object(), *item;
    const char *name;
    size_t i;

    json_array_foreach(part(descriptor, "immutable"), i, item)
        json_object_set_new(immutable, json_string_value(item),
                            comparison_of(descriptor, json_string_value(item)));
    json_array_foreach(part(descriptor, "references"), i, item)
        json_object_set(references, json_get_text(item, "path"), json_object_get(item, "form"));
    json_object_foreach((json_t *)descriptor->private_inputs, name, item)
        json_object_set_new(inputs, name,
                            json_pack("{sO* sb sb}", "names", json_object_get(item, "names"),
                                      "required", descriptor_input_is(descriptor, name, "required"),
                                      "kept", descriptor_input_is(descriptor, name, "kept")));

    json_auto_t *contract =
        json_pack("{ss ss so so so so}", "url", descriptor->url, "kind", descriptor->kind, "schema",
                  schema_without_prose(descriptor->schema), "immutable", immutable, "references",
                  references, "privateInputs", inputs);
    json_write_canonical(out, contract);
}

static bool is_same_at(const struct descriptor *descriptor, const char *pointer, const json_t *a,
                       const json_t *b)
{
    char names[2][HOSTNAME_SIZE];

    if (json_has_text(part(descriptor, "dnsNames"), pointer) &&
        hostname_normalize(names[0], json_str(json_pointer_get(a, pointer))) &&
        hostname_normalize(names[1], json_str(json_pointer_get(b, pointer))))
        return streq(names[0], names[1]);
    if (!json_has_text(part(descriptor, "unordered"), pointer))
        return schema_same_at(descriptor->schema, pointer, a, b);
    a = json_pointer_get(a, pointer);
    b = json_pointer_get(b, pointer);
    return json_has_all(a, b) && json_has_all(b, a);
}

const char *descriptor_changed_immutable(const struct descriptor *descriptor, const json_t *before,
                                         const json_t *after)
{
    size_t i;
    json_t *pointer;

    json_array_foreach(part(descriptor, "immutable"), i, pointer)
        if (!is_same_at(descriptor, json_string_value(pointer), before, after))
            return json_string_value(pointer);
    return NULL;
}

struct walk {
    struct buf pointer; /* to where the walk stands */
    const char *form;
    int (*visit)(const struct reference *reference, void *context);
    void *context;
};

static int walk_path(struct walk *walk, json_t *value, const char *path);

static int walk_child(struct walk *walk, const json_t *parent, struct str token, const char *path)
{
    size_t len = walk->pointer.len;
    json_t *child = json_child(parent, token);

    if (!child)
        return 0;
    json_pointer_add(&walk->pointer, token);
    int result = walk_path(walk, child, path);
    buf_truncate(&walk->pointer, len);
    return result;
}

static int walk_path(struct walk *walk, json_t *value, const char *path)
{
    AUTO_BUF token = {0};
    int result = 0;

    path = json_pointer_next(path, &token);
    if (!path)
        return walk->visit(&(struct reference){buf_str(&walk->pointer).ptr, walk->form, value},
                           walk->context);
    if (!streq(token.ptr, "*"))
        return walk_child(walk, value, buf_str(&token), path);
    for (size_t i = 0; i < json_array_size(value) && result == 0; i++) {
        buf_truncate(&token, 0);
        buf_put_int(&token, (int64_t)i);
        result = walk_child(walk, value, buf_str(&token), path);
    }
    for (void *at = json_object_iter(value); at && result == 0;
         at = json_object_iter_next(value, at))
        result = walk_child(walk, value, str_of(json_object_iter_key(at)), path);
    return result;
}

int references_each_at(const json_t *places, const json_t *spec,
                       int (*visit)(const struct reference *reference, void *context),
                       void *context)
{
    struct walk walk = {.visit = visit, .context = context};
    int result = 0;

    for (size_t i = 0; i < json_array_size(places) && result == 0; i++) {
        const char *path = json_get_text(json_array_get(places, i), "path");

        walk.form = json_get_text(json_array_get(places, i), "form");
        result = path ? walk_path(&walk, (json_t *)spec, path) : 0;
    }
    buf_free(&walk.pointer);
    return result;
}

int descriptor_each_reference(const struct descriptor *descriptor, const json_t *spec,
                              int (*visit)(const struct reference *reference, void *context),
                              void *context)
{
    return references_each_at(part(descriptor, "references"), spec, visit, context);
}

static int is_named_by(const struct reference *reference, void *field)
{
    const char *rest = after_prefix(field, reference->pointer);

    return rest && strchr("/ :", *rest);
}

bool refusal_spares_references(const struct descriptor *descriptor, const json_t *spec,
                               const char *message)
{
    const char *field = after_prefix(message, "/spec");

    if (field && *field == '/')
        return !descriptor_each_reference(descriptor, spec, is_named_by, (void *)field);
    return after_prefix(message, "/privateInputs");
}

bool descriptor_input_is(const struct descriptor *descriptor, const char *name, const char *flag)
{
    const json_t *flags = json_object_get(descriptor->private_inputs, name);

    if (!flags)
        flags = json_object_get(descriptor->private_inputs, ANY_INPUT);
    return json_is_true(json_object_get(flags, flag));
}

const char *descriptor_input_names(const struct descriptor *descriptor)
{
    return json_get_text(json_object_get(descriptor->private_inputs, ANY_INPUT), "names");
}

json_t *descriptor_inputs(const struct descriptor *descriptor, const json_t *spec)
{
    json_t *inputs = json_object(), *flags = json_object_get(descriptor->private_inputs, ANY_INPUT),
           *name;
    const json_t *names = flags ? json_pointer_get(spec, descriptor_input_names(descriptor)) : NULL;
    size_t i;

    json_array_foreach(names, i, name)
        json_object_set(inputs, json_string_value(name), flags);
    json_object_update(inputs, (json_t *)descriptor->private_inputs);
    json_object_del(inputs, ANY_INPUT);
    return inputs;
}
