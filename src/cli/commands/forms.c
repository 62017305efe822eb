/* What a Host can make: Forms, their fields, and their Offerings. */
#include "cli/catalog.h"
#include "cli/output.h"
#include "cli/spec.h"
#include "cli/suggestion.h"

enum {
    MAX_FIELD_DEPTH = 8
};

static int show_support(struct session *session)
{
    const char *url = form_resolve(session, session->args[0]);
    tako_support support;

    if (!url)
        return -1;
    if (tako_form_support(&support, session->client, url, &session->api) < 0)
        return api_failed(session);

    json_auto_t *result = json_pack("{ss sb sb}", "form", url, "supported", support.supported,
                                    "privateInputs", support.private_inputs);

    report(session, result, "%s is %ssupported%s.", url, support.supported ? "" : "not ",
           support.private_inputs ? ", with private inputs" : "");
    return support.supported ? 0 : EXIT_FAILURE;
}

static int note_form(const tako_resource *resource, void *forms)
{
    return json_object_set_new(forms, resource->form, json_pack("{ss}", "url", resource->form));
}

static int run_forms(struct session *session)
{
    json_auto_t *forms = NULL;
    json_auto_t *rows = json_array();
    const char *url;
    json_t *form;

    if (session_connect(session) < 0)
        return -1;
    if (session->args[0])
        return show_support(session);
    if (descriptors_fetch(&forms, session) < 0)
        return -1;

    bool listed = forms != NULL;
    if (!listed) {
        forms = json_object();
        if (tako_resource_list(session->client, &(tako_filter){TAKO_INIT, .space = session->space},
                               note_form, forms, &session->api) < 0)
            return api_failed(session);
        note(STYLE_DIM,
             "This Host does not list its Forms, so these are the ones in use in %s. "
             "`tako forms URL` asks about any other.",
             session->space);
    }
    json_object_foreach(forms, url, form)
        json_array_append(rows, form);
    print_rows(session, rows, listed ? "KIND,URL" : "URL",
               (const char *[]){listed ? "/kind" : "/url", "/url"}, "No Forms.");
    return 0;
}

const struct command command_forms = {
    .name = "forms",
    .arguments = "[FORM]",
    .summary = "List the Host's Forms, or ask whether it supports one",
    .description = "A FORM is an exact URL, Kind@version for an Edge Form, or a kind that names "
                   "one Form in this list. With a FORM, the exit status is 1 if the Host does not "
                   "support it.",
    .examples = EXAMPLES({"All of them", "tako forms"},
                         {"On any Host", "tako forms EdgeKVNamespace@0.2.0"}),
    .run = run_forms,
};

/* The schema that `schema` refers to, or else itself. */
static const json_t *follow(const json_t *descriptor, const json_t *schema)
{
    const char *target = json_get_text(schema, "$ref");
    const json_t *found = target && *target == '#'
                              ? json_pointer_get(json_object_get(descriptor, "schema"), target + 1)
                              : NULL;

    return found ? found : schema;
}

static void put_rule(struct buf *rules, const char *words, const json_t *value)
{
    buf_printf(rules, "%s%s", rules->len ? ", " : "", words);
    if (json_is_string(value) && !*words)
        buf_put(rules, json_str(value));
    else if (value)
        json_write(rules, value);
}

static void put_rules(struct buf *rules, const json_t *descriptor, const json_t *schema,
                      const char *pointer)
{
    static const char *const keywords[][2] = {
        {"enum", "one of "},         {"const", "always "},          {"minimum", "from "},
        {"maximum", "up to "},       {"minLength", "length from "}, {"maxLength", "length up to "},
        {"minItems", "items from "}, {"maxItems", "items up to "},  {"pattern", "matching "},
        {"default", "default "},
    };
    json_t *reference;
    size_t i;

    if (json_has_text(json_object_get(descriptor, "immutable"), pointer))
        put_rule(rules, "immutable", NULL);
    json_array_foreach(json_object_get(descriptor, "references"), i, reference)
        if (member_is(reference, "path", pointer))
            put_rule(rules, "refers to ", json_object_get(reference, "form"));
    for (i = 0; i < COUNT(keywords); i++)
        if (json_object_get(schema, keywords[i][0]))
            put_rule(rules, keywords[i][1], json_object_get(schema, keywords[i][0]));
}

/* The schemas of the fields that a field is in, the nearest first. */
struct ancestor {
    const json_t *schema;
    const struct ancestor *above;
};

static bool is_among(const json_t *schema, const struct ancestor *above)
{
    return above && (above->schema == schema || is_among(schema, above->above));
}

/* `pointer` has "*" for the elements of an array, as a descriptor's references do. */
static void say_field(const json_t *descriptor, const json_t *given, const char *name,
                      bool required, struct buf *pointer, int depth, const struct ancestor *above)
{
    const json_t *schema = follow(descriptor, given);
    const char *description = json_get_text(given, "description");
    const struct ancestor self = {schema, above};
    size_t mark = pointer->len;
    AUTO_BUF rules = {0};
    AUTO_BUF line = {0};
    json_t *field;

    if (json_object_get(schema, "type"))
        put_rule(&rules, "", json_object_get(schema, "type"));
    if (required)
        put_rule(&rules, "required", NULL);
    put_rules(&rules, descriptor, schema, buf_str(pointer).ptr);
    if (is_among(schema, above))
        put_rule(&rules, "nested as above", NULL);
    text_put(&line, stdout, STYLE_BOLD, "%*s%s", 2 * depth, "", name);
    text_put(&line, stdout, STYLE_DIM, "  %s", rules.len ? rules.ptr : "any value");
    buf_putc(&line, '\n');
    emit(stdout, &line);
    if (description || (description = json_get_text(schema, "description")))
        say_wrapped(2 * depth + 4, description);
    if (depth == MAX_FIELD_DEPTH || is_among(schema, above))
        return;
    json_object_foreach(json_object_get(schema, "properties"), name, field) {
        json_pointer_add(pointer, str_of(name));
        say_field(descriptor, field, name, json_has_text(json_object_get(schema, "required"), name),
                  pointer, depth + 1, &self);
        buf_truncate(pointer, mark);
    }
    if (json_is_object(json_object_get(schema, "items"))) {
        buf_puts(pointer, "/*");
        say_field(descriptor, json_object_get(schema, "items"), "[]", false, pointer, depth + 1,
                  &self);
        buf_truncate(pointer, mark);
    }
}

/* Walks from the spec's schema to that of the field at `path`, and extends `pointer` to match. */
static const json_t *find_field(struct session *session, const json_t *descriptor, const char *path,
                                struct buf *pointer, bool *required)
{
    const json_t *schema = json_object_get(descriptor, "schema");
    AUTO_BUF wanted = {0};
    AUTO_BUF name = {0};

    path_to_pointer(&wanted, str_of(path));
    for (const char *rest = wanted.ptr; (rest = json_pointer_next(rest, &name));) {
        schema = follow(descriptor, schema);
        if (json_object_get(schema, "items")) {
            buf_puts(pointer, "/*");
            schema = follow(descriptor, json_object_get(schema, "items"));
        }

        const json_t *fields = json_object_get(schema, "properties");
        *required = json_has_text(json_object_get(schema, "required"), name.ptr);
        if (!(schema = json_object_get(fields, name.ptr))) {
            error_set(&session->error, "this Form has no field %s", path);
            hint_nearest(session, name.ptr, fields, "");
            return NULL;
        }
        json_pointer_add(pointer, buf_str(&name));
    }
    return schema;
}

static void say_form(const json_t *descriptor)
{
    const char *documentation = json_get_text(descriptor, "documentation"), *name;
    json_t *inputs = json_object_get(descriptor, "privateInputs"), *input;
    AUTO_BUF pointer = {0};

    say(STYLE_BOLD, "%s", json_get_text(descriptor, "kind"));
    say(STYLE_DIM, "%s", json_get_text(descriptor, "url"));
    if (documentation)
        say_wrapped(0, documentation);
    say(STYLE_PLAIN, "%s", "");
    say_field(descriptor, json_object_get(descriptor, "schema"), "spec", false, &pointer, 0, NULL);
    if (json_object_size(inputs))
        say(STYLE_BOLD, "privateInputs");
    json_object_foreach(inputs, name, input)
        say(STYLE_PLAIN, "  %s  %s%s", name,
            json_is_true(json_object_get(input, "required")) ? "required" : "optional",
            json_is_true(json_object_get(input, "kept")) ? ", kept across updates" : "");
}

static int run_explain(struct session *session)
{
    const char *url = session_connect(session) < 0 ? NULL : form_resolve(session, session->args[0]);
    const char *path = session->args[1];
    json_auto_t *descriptors = NULL;
    AUTO_BUF pointer = {0};
    bool required = false;

    if (!url || descriptors_fetch(&descriptors, session) < 0)
        return -1;

    const json_t *descriptor = json_object_get(descriptors, url);
    if (!descriptor) {
        error_set(&session->error,
                  descriptors ? "this Host does not support %s"
                              : "this Host has no description of %s",
                  url);
        return hint(session, "a Form's specification is published at its URL");
    }

    const json_t *shown =
        path ? find_field(session, descriptor, path, &pointer, &required) : descriptor;
    if (!shown)
        return -1;
    if (session->format != FORMAT_TABLE)
        print_data(session->format, shown);
    else if (path)
        say_field(descriptor, shown, path, required, &pointer, 0, NULL);
    else
        say_form(descriptor);
    return 0;
}

const struct command command_explain = {
    .name = "explain",
    .arguments = "FORM [FIELD]",
    .summary = "Describe a Form's fields and private inputs",
    .description = "This needs Tako's extension routes. With -o json it prints the Form's "
                   "descriptor, or the field's JSON Schema.",
    .examples = EXAMPLES({"A whole Form", "tako explain RenderedGreeting"},
                         {"One field", "tako explain RenderedGreeting source.resourceUid"}),
    .run = run_explain,
};

static int run_offerings(struct session *session)
{
    const char *url = session_connect(session) < 0 ? NULL : form_resolve(session, session->args[0]);
    const char *query[] = {"form", url, "space", session->space, NULL};

    if (!url)
        return -1;

    const tako_discovery *discovery = tako_client_discover(session->client, &session->api);
    if (!discovery)
        return api_failed(session);

    tako_call call = {TAKO_INIT, .path = "/offerings", .query = query};
    json_auto_t *rows = discovery->offerings ? items_fetch(session, &call) : json_array();
    if (!rows)
        return api_failed(session);
    print_rows(session, rows, "OFFERING,LABEL,DESCRIPTION,TERMS",
               (const char *[]){"/id", "/label", "/description", "/termsUrl"},
               discovery->offerings ? "No Offerings of this Form in this Space."
                                    : "This Host has no Offerings, so a create needs none.");
    return 0;
}

const struct command command_offerings = {
    .name = "offerings",
    .arguments = "FORM",
    .summary = "List the Offerings that a new Resource of a Form can have",
    .examples = EXAMPLES({"Then name one with `tako create --offering`", "tako offerings Widget"}),
    .run = run_offerings,
};
