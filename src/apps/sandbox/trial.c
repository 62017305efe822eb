/* Trying a Version's code before it may be selected. */
#include "apps/logs.h"
#include "apps/sandbox/parts.h"

#define WRONG_EXPORTS "invalid_exports"

enum {
    MAX_REPORT_BYTES = 1 << 20,
    PATIENCE_MILLISECONDS = 120000
};

/* What runtime/events/inspect.js says, or NULL. */
static json_t *ask(struct stream *stream)
{
    struct outgoing request;
    AUTO_INCOMING response = {0};
    AUTO_BUF body = {0};
    struct error error;

    stream->patience = PATIENCE_MILLISECONDS;
    event_request(&request, stream, STR("/inspect"), 0);
    if (outgoing_finish(&request, STR("")) < 0 ||
        incoming_read_response(&response, stream, "POST") != 0 || response.status != 200 ||
        incoming_collect(&response, &body, MAX_REPORT_BYTES) != 0)
        return NULL;
    return json_parse(buf_str(&body), 0, &error);
}

static int check_default(const struct version *version, const json_t *report, struct fault *fault)
{
    static const char *const handlers[] = {"fetch", "scheduled", "queue"};
    const json_t *exported = json_object_get(report, "handlers");
    const json_t *declared = json_object_get(version->spec, "handlers");

    if (!report)
        return fault_set(fault, WRONG_EXPORTS, "its exports cannot be inspected");
    if (!json_is_true(json_object_get(report, "hasDefault")))
        return fault_set(fault, WRONG_EXPORTS,
                         "there is no default export; write `export default { fetch() {...} }`");
    if (!json_is_array(exported))
        return fault_set(fault, WRONG_EXPORTS,
                         "the default export must be a plain object; for a framework's app, write "
                         "`export default { fetch: app.fetch }`");
    for (size_t i = 0; i < COUNT(handlers); i++) {
        if (json_has_text(declared, handlers[i]) && !json_has_text(exported, handlers[i]))
            return fault_set(fault, WRONG_EXPORTS,
                             "the Version declares the handler %s, but the default export has no "
                             "such function",
                             handlers[i]);
        if (json_has_text(exported, handlers[i]) && !json_has_text(declared, handlers[i]))
            return fault_set(fault, WRONG_EXPORTS,
                             "the default export has the function %s, which the Version does not "
                             "declare as a handler",
                             handlers[i]);
    }
    return 0;
}

/* The code may have tampered with the report, so only its strings are taken. */
static json_t *names_of(const json_t *list)
{
    json_t *names = json_array(), *name;
    size_t i;

    json_array_foreach(list, i, name)
        if (json_is_string(name) && strlen(json_string_value(name)) == json_string_length(name))
            json_array_append(names, name);
    return names;
}

/* As in wire/classes.h. */
static json_t *classes_of(const json_t *report)
{
    json_t *methods = json_object(), *list;
    const char *name;

    json_object_foreach(json_object_get(report, "methods"), name, list)
        json_object_set_new(methods, name, names_of(list));
    return json_pack("{so so so}", "actors", names_of(json_pointer_get(report, "/classes/actors")),
                     "workflows", names_of(json_pointer_get(report, "/classes/workflows")),
                     "methods", methods);
}

static int try_code(struct version *version, json_t **classes, struct fault *fault)
{
    struct invocation invocation;

    if (invocation_enter(&invocation, sandbox_new(version, ROLE_HANDLERS, true), ENTRANCE_EVENT,
                         fault) < 0)
        return -1;

    json_auto_t *report = ask(invocation.stream);
    invocation_end(&invocation, false);
    if (check_default(version, report, fault) < 0) {
        error_prefix(&fault->error, "%s", json_get_text(version->bundle, "entrypoint"));
        worker_alert(version, fault->error.message);
        return -1;
    }
    *classes = classes_of(report);
    return 0;
}

int version_try(struct version *version, json_t **classes, const char **code, struct error *error)
{
    struct fault fault;

    if (try_code(version, classes, &fault) == 0)
        return 0;

    AUTO_BUF clean = {0};
    put_redacted(&clean, version, str_of(fault.error.message), false);
    *code = fault.code;
    return error_set(error, "%s", clean.ptr);
}
