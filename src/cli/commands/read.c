/* Commands that only look at Resources and Operations. */
#include "cli/catalog.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "cli/spec.h"
#include "cli/suggestion.h"

#include <inttypes.h>

enum {
    DEFAULT_HISTORY = 50
};

static void add_fact(struct table *table, const char *label, const json_t *value)
{
    if (!value || json_is_null(value))
        return;
    table_add(table, STYLE_BOLD, "%s:", label);
    table_add_json(table,
                   streq(label, "phase") && json_is_string(value)
                       ? style_of_state(json_string_value(value))
                       : STYLE_PLAIN,
                   value);
}

static void describe(struct session *session, const tako_resource *resource)
{
    static const char *const facts[] = {"name", "space", "form", "uid", "phase", "generation"};
    AUTO_TABLE table = {.columns = 2};
    AUTO_OPERATION last = NULL;
    json_auto_t *views = json_pack("{sO sO sO}", "spec", resource->spec, "observed",
                                   resource->observed, "output", resource->output);

    for (size_t i = 0; i < COUNT(facts); i++)
        add_fact(&table, facts[i], json_object_get(resource->json, facts[i]));
    if (resource->observed_generation != resource->generation)
        add_fact(&table, "confirmed", json_object_get(resource->json, "observedGeneration"));
    add_fact(&table, "offering", json_pointer_get(resource->json, "/offering/id"));
    /* Someone who may read the Resource but not its Operation still gets the rest. */
    if (resource->phase != TAKO_PHASE_IDLE &&
        tako_operation_get(&last, session->client, resource->last_operation, NULL) == 0) {
        add_fact(&table, "operation", json_object_get(last->json, "id"));
        add_fact(&table, "status", json_object_get(last->json, "status"));
        add_fact(&table, "error", json_pointer_get(last->json, "/error/message"));
    }
    table_print(&table);
    print_data(FORMAT_YAML, views);
}

static int print_field(struct session *session, const tako_resource *resource, const char *path)
{
    AUTO_BUF pointer = {0};

    path_to_pointer(&pointer, str_of(path));

    const json_t *value = json_pointer_get(resource->json, pointer.ptr);
    if (!value) {
        char *last = strrchr(pointer.ptr, '/');

        *last = '\0';
        error_set(&session->error, "%s has no field %s", resource->name, path);
        return hint_nearest(session, last + 1, json_pointer_get(resource->json, pointer.ptr), "");
    }
    if (json_is_string(value) && session->format == FORMAT_TABLE)
        print_text(json_str(value));
    else
        print_data(session->format, value);
    return 0;
}

static int run_get(struct session *session)
{
    AUTO_RESOURCE resource =
        session_connect(session) < 0 ? NULL : resource_lookup(session, session->args[0]);

    if (!resource)
        return -1;
    if (session->args[1])
        return print_field(session, resource, session->args[1]);
    if (session->format == FORMAT_TABLE)
        describe(session, resource);
    else
        print_data(session->format, resource->json);
    return 0;
}

const struct command command_get = {
    .name = "get",
    .arguments = "NAME [FIELD]",
    .summary = "Show a Resource, or one of its fields",
    .description =
        "A FIELD is names with dots between them, or a JSON Pointer. A string is printed "
        "bare, with control characters other than tabs and line breaks escaped.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"For people", "tako get greeting"},
                         {"For a script", "text=$(tako get greeting output.text)"}),
    .run = run_get,
};

static int run_list(struct session *session)
{
    static const char *const columns[] = {"/space", "/name",       "/form",
                                          "/phase", "/generation", "/uid"};
    json_auto_t *rows = session_connect(session) < 0 ? NULL : resources_fetch(session);
    bool one_space = space_filter(session) != NULL;
    json_t *row;
    size_t i;

    if (!rows)
        return -1;
    if (session->format == FORMAT_TABLE)
        json_array_foreach(rows, i, row)
            json_object_set_new(row, "form",
                                json_string(form_label(session, tako_json_text(row, "/form"))));

    AUTO_FREE char *none =
        xasprintf("No Resources in %s%s.", one_space ? "the Space " : "any Space",
                  one_space ? session->space : "");
    print_rows(session, rows,
               one_space ? "NAME,FORM,PHASE,GENERATION,UID"
                         : "SPACE,NAME,FORM,PHASE,GENERATION,UID",
               columns + one_space, none);
    return 0;
}

const struct command command_list = {
    .name = "list",
    .summary = "List Resources by name",
    .flags = FLAGS({"form", 0, "FORM", "only those of this Form", false}, FLAG_ALL_SPACES),
    .examples = EXAMPLES({"In this Space", "tako list"},
                         {"One Form, everywhere", "tako list -A --form KeyValueEntry -o json"}),
    .run = run_list,
};

struct history {
    json_t *operations;
    int64_t limit;
};

static int add_operation(json_t *operation, void *payload)
{
    struct history *history = payload;

    if ((int64_t)json_array_size(history->operations) == history->limit)
        return 1;
    return json_array_append(history->operations, operation);
}

/* The standard API leads to one Operation only. */
static int add_last_operation(struct session *session, const tako_resource *resource,
                              struct history *history)
{
    const char *status = flag_value(session, "status");
    AUTO_OPERATION last = NULL;

    if (tako_operation_get(&last, session->client, resource->last_operation, &session->api) < 0)
        return api_failed(session);
    note(STYLE_DIM, "This Host does not list Operations, so this is only the last.");
    if (status && !member_is(last->json, "status", status))
        return 0;
    return json_array_append(history->operations, last->json);
}

static int fetch_history(struct session *session, struct history *history)
{
    const char *name = session->args[0], *uid = flag_given(session, "uid") ? name : NULL;
    /* A UID is not looked up, so that it still works once its Resource is deleted. */
    AUTO_RESOURCE resource = name && !uid ? resource_lookup(session, name) : NULL;

    if (name && !uid && !resource)
        return -1;

    const char *query[] = {
        "resource", resource ? resource->uid : uid, "space", name ? NULL : space_filter(session),
        "status",   flag_value(session, "status"),  NULL};
    tako_call call = {TAKO_INIT, .extension = true, .path = "/operations", .query = query};
    int result = tako_call_list(session->client, &call, add_operation, history, &session->api);

    if (result > 0)
        note(STYLE_DIM, "These are the newest %" PRId64 "; --limit shows more.", history->limit);
    if (result >= 0)
        return 0;
    if (!name || !extension_missing(session))
        return extension_failed(session);
    if (!resource && !(resource = resource_lookup(session, name)))
        return -1;
    return add_last_operation(session, resource, history);
}

static void show_name(json_t *resource, __attribute__((unused)) const tako_error *error, void *row)
{
    const char *space = json_get_text(resource, "space"), *name = json_get_text(resource, "name");

    if (space && name)
        json_object_set_new(row, "resourceUid", json_sprintf("%s/%s", space, name));
}

/* People know Resources by name. One that is deleted keeps its UID. */
static void show_names(struct session *session, const json_t *operations)
{
    json_t *row;
    size_t i;

    json_array_foreach(operations, i, row) {
        struct str uid = member_str(row, "resourceUid");
        AUTO_FREE char *path = is_name(uid) ? xasprintf("/resources/%s", uid.ptr) : NULL;

        if (path)
            tako_call_start(session->client, &(tako_call){TAKO_INIT, .path = path}, show_name, row,
                            NULL);
    }
    tako_client_run(session->client);
}

static int run_history(struct session *session)
{
    static const char *const columns[] = {"/resourceUid", "/createdAt",    "/action",
                                          "/generation",  "/status",       "/principal",
                                          "/id",          "/error/message"};
    json_auto_t *operations = json_array();
    struct history history = {operations, DEFAULT_HISTORY};
    bool named = session->args[0] != NULL;

    if (flag_count(&history.limit, session, "limit") < 0 || session_connect(session) < 0 ||
        fetch_history(session, &history) < 0)
        return -1;
    if (!named && session->format == FORMAT_TABLE)
        show_names(session, operations);
    print_rows(session, operations,
               named ? "TIME,ACTION,GENERATION,STATUS,BY,OPERATION,ERROR"
                     : "RESOURCE,TIME,ACTION,GENERATION,STATUS,BY,OPERATION,ERROR",
               columns + named, "No Operations.");
    return 0;
}

const struct command command_history = {
    .name = "history",
    .arguments = "[NAME]",
    .summary = "List the Operations of a Resource or a Space, newest first",
    .description = "A Host keeps a finished Operation for its replay window. Without Tako's "
                   "extension routes, only a Resource's last Operation can be shown.",
    .flags =
        FLAGS({"status", 0, "queued|running|waiting_input|reconciling|succeeded|failed",
               "only these", false},
              {"limit", 0, "COUNT", "at most this many; 50", false}, FLAG_UID, FLAG_ALL_SPACES),
    .examples = EXAMPLES({"Who changed it, and when", "tako history greeting"},
                         {"What needs an operator", "tako history -A --status reconciling"}),
    .run = run_history,
};
