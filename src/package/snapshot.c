#include "package/snapshot.h"

#include "base/file.h"
#include "package/package.h"

#include <stdarg.h>

#define LANE "forms.takoform.com/v1"

struct compiler {
    const char *folder;
    json_t *diagnostics;
    json_t *contracts; /* by identity without the digest, {ref, document, ...} */
};

static PRINTF(5, 6) void diagnose(struct compiler *c, const char *subject, const char *pointer,
                                  const char *code, const char *format, ...)
{
    AUTO_FREE char *message = NULL;
    va_list args;

    va_start(args, format);
    message = xvasprintf(format, args);
    va_end(args);
    json_array_append_new(c->diagnostics,
                          json_pack("{ss ss ss so}", "subject", subject, "pointer", pointer, "code",
                                    code, "message", json_string_nocheck(message)));
}

/* GROUP/KIND@VERSION for a FormRef, and the like for an InterfaceRef or a BindingRef. */
static char *identity_of(const json_t *ref)
{
    return xasprintf("%s/%s@%s", member_str(ref, "apiVersion").ptr,
                     json_get_text(ref, "kind") ?: json_get_text(ref, "name"),
                     json_get_text(ref, "definitionVersion") ?: json_get_text(ref, "version"));
}

/* The Definition that `ref` names exactly. If there is none, that is diagnosed. */
static const json_t *resolve(struct compiler *c, const char *subject, const char *pointer,
                             const json_t *ref)
{
    AUTO_FREE char *identity = identity_of(ref);
    const json_t *contract = json_object_get(c->contracts, identity);

    if (json_same(json_object_get(contract, "ref"), ref))
        return json_object_get(contract, "document");
    diagnose(c, subject, pointer, "unresolved_reference", "%s with %s is not in the set", identity,
             json_get_text(ref, "schemaDigest"));
    return NULL;
}

/* {ref, document, digest, nodes}, or NULL. */
static json_t *load_package(const char *path, struct error *error)
{
    AUTO_PACKAGE *p = package_load(path, error);

    if (!p)
        return NULL;
    if (!streq(p->profile, PACKAGE_PROFILE)) {
        error_set(error, "its profile is %s, and a Host takes only " PACKAGE_PROFILE, p->profile);
        return NULL;
    }
    return json_pack("{sO sO ss sO}", "ref", p->form_ref, "document", p->definition.document,
                     "digest", p->digest.text, "nodes", p->definition.desired_nodes);
}

static json_t *load_contract(const char *shape, const char *path, struct error *error)
{
    AUTO_BUF text = {0};
    json_auto_t *d = file_read(&text, path, 4 * MIB, error) < 0
                         ? NULL
                         : document_parse_as(shape, buf_str(&text), error);

    if (!d)
        return NULL;

    struct digest digest = digest_json(d);
    return json_pack("{s{sO sO sO ss} sO ss}", "ref", "apiVersion",
                     json_object_get(d, "apiVersion"), "name", json_object_get(d, "name"),
                     "version", json_object_get(d, "version"), "schemaDigest", digest.text,
                     "document", d, "digest", digest.text);
}

static void add_artifact(struct compiler *c, const char *list, const json_t *item)
{
    const char *given = json_get_text(item, "path");
    AUTO_FREE char *path = path_from(c->folder, given);
    struct error error;
    json_auto_t *contract =
        streq(list, "packages") ? load_package(path, &error) : load_contract(list, path, &error);

    if (!contract) {
        diagnose(c, given, "", "invalid_artifact", "%s", error.message);
        return;
    }

    AUTO_FREE char *identity = identity_of(json_object_get(contract, "ref"));
    if (!member_is(contract, "digest", json_get_text(item, "digest")))
        diagnose(c, given, "", "digest_mismatch", "its digest is %s",
                 json_get_text(contract, "digest"));
    else if (json_object_get(c->contracts, identity))
        diagnose(c, identity, "", "duplicate_identity", "it is in the set more than once");
    else
        json_object_set(c->contracts, identity, contract);
    json_object_set_new(contract, "list", json_string(list));
}

static void resolve_each(struct compiler *c, const char *subject, const char *at,
                         const json_t *holder, const char *member)
{
    const json_t *refs = json_object_get(holder, member);
    AUTO_FREE char *pointer = xasprintf("%s/%s", at, member);
    json_t *ref;
    size_t i;

    if (json_is_object(refs))
        resolve(c, subject, pointer, refs);
    json_array_foreach(refs, i, ref) {
        const json_t *role = json_object_get(resolve(c, subject, pointer, ref), "sourceRole");

        if (role && !json_same(role, json_object_get(holder, "role")))
            diagnose(c, subject, pointer, "invalid_artifact",
                     "only a Form with the role %s may hold %s", json_string_value(role),
                     json_get_text(ref, "name"));
    }
}

static void close_form(struct compiler *c, const char *subject, const json_t *contract)
{
    const json_t *document = json_object_get(contract, "document");
    const char *at;
    json_t *node;

    resolve_each(c, subject, "", document, "providedInterfaces");
    resolve_each(c, subject, "", document, "acceptedBindings");
    json_object_foreach(json_object_get(contract, "nodes"), at, node) {
        AUTO_FREE char *pointer = xasprintf("/desiredSchema%s", at);

        resolve_each(c, subject, pointer, node, "x-takoform-target-formrefs");
        resolve_each(c, subject, pointer, node, "x-takoform-required-interface");
    }
}

static void close_binding(struct compiler *c, const char *subject, const json_t *document)
{
    const json_t *interface =
        resolve(c, subject, "/targetInterface", json_object_get(document, "targetInterface"));
    const json_t *projected =
        interface ? json_pointer_get(document, "/runtimeProjection/operations") : NULL;
    json_auto_t *offered = json_object();
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(interface, "operations"), i, item)
        set_add(offered, member_str(item, "name"));
    json_array_foreach(projected, i, item)
        if (!json_object_getn(offered, json_string_value(item), json_string_length(item)))
            diagnose(c, subject, "/runtimeProjection/operations", "unresolved_reference",
                     "the Interface has no operation %s", json_string_value(item));
}

static void check_defaults(struct compiler *c, const json_t *defaults)
{
    json_auto_t *lines = json_object();
    const char *identity;
    json_t *item;
    size_t i;

    json_array_foreach(defaults, i, item) {
        AUTO_FREE char *line = identity_of(item);

        *strrchr(line, '@') = '\0';
        resolve(c, line, "/defaults", item);
        if (!set_add(lines, str_of(line)))
            diagnose(c, line, "/defaults", "ambiguous_default", "it has more than one default");
    }
    json_object_foreach(c->contracts, identity, item) {
        AUTO_FREE char *line = xstrndup(identity, strcspn(identity, "@"));

        if (member_is(item, "list", "packages") && set_add(lines, str_of(line)))
            diagnose(c, line, "/defaults", "missing_default", "it has no default");
    }
}

static int by_members(const void *a, const void *b)
{
    static const char *const order[] = {"subject",    "pointer", "code",  "message",
                                        "apiVersion", "kind",    "name",  "definitionVersion",
                                        "version",    "path",    "digest"};
    const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    int difference = 0;

    x = json_object_get(x, "formRef") ?: x;
    y = json_object_get(y, "formRef") ?: y;
    for (size_t i = 0; i < COUNT(order) && !difference; i++)
        difference = strcmp(member_str(x, order[i]).ptr ?: "", member_str(y, order[i]).ptr ?: "");
    return difference;
}

/* A new array of the same inputs, references or diagnostics, in their one order. */
static json_t *sorted(const json_t *array)
{
    size_t count = json_array_size(array);
    AUTO_FREE json_t **items = xcalloc(count + 1, sizeof(json_t *));
    json_t *result = json_array();

    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(array, i);
    qsort(items, count, sizeof(json_t *), by_members);
    for (size_t i = 0; i < count; i++)
        json_array_append(result, items[i]);
    return result;
}

static json_t *view(const struct compiler *c, const char *list)
{
    json_auto_t *items = json_array();
    const char *identity;
    json_t *contract;

    json_object_foreach(c->contracts, identity, contract) {
        json_t *ref = json_object_get(contract, "ref");

        if (member_is(contract, "list", list))
            json_array_append_new(items, streq(list, "packages")
                                             ? json_pack("{sO sO}", "formRef", ref, "packageDigest",
                                                         json_object_get(contract, "digest"))
                                             : json_incref(ref));
    }
    return sorted(items);
}

static void compile(struct compiler *c, const json_t *input)
{
    static const char *const lists[] = {"packages", "interfaces", "bindings"};
    const char *identity;
    json_t *item;
    size_t i;

    if (!member_is(input, "lane", LANE))
        diagnose(c, "input", "/lane", "unsupported_host_api", "the lane must be " LANE);
    for (const char *const *list = lists; list < lists + COUNT(lists); list++) {
        json_auto_t *items = sorted(json_object_get(input, *list));

        json_array_foreach(items, i, item)
            add_artifact(c, *list, item);
    }
    json_object_foreach(c->contracts, identity, item) {
        if (member_is(item, "list", "packages"))
            close_form(c, identity, item);
        else if (member_is(item, "list", "bindings"))
            close_binding(c, identity, json_object_get(item, "document"));
    }
    check_defaults(c, json_object_get(input, "defaults"));
}

json_t *snapshot_compile(const json_t *input, const char *folder)
{
    json_auto_t *diagnostics = json_array(), *contracts = json_object();
    struct compiler c = {folder, diagnostics, contracts};
    struct error error;

    if (shape_check("snapshot", input, &error) < 0)
        diagnose(&c, "input", "", "invalid_input", "%s", error.message);
    else
        compile(&c, input);
    if (json_array_size(diagnostics))
        return json_pack("{so}", "diagnostics", sorted(diagnostics));
    return json_pack("{ss so so so so}", "lane", LANE, "forms", view(&c, "packages"), "interfaces",
                     view(&c, "interfaces"), "bindings", view(&c, "bindings"), "defaults",
                     sorted(json_object_get(input, "defaults")));
}
