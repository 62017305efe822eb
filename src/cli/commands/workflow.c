/* The instances of a DurableWorkflow. */
#include "wire/workflow.h"

#include "cli/data/data.h"
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/output.h"

#define KIND "DurableWorkflow"

#define FLAG_FILE(what)                                                                            \
    {                                                                                              \
        "file", 'f', "FILE", "take the " what " from a file, or from stdin for -", false           \
    }

enum {
    MAX_FILE_BYTES = 16 * WORKFLOW_MAX_DOCUMENT_BYTES /* with its indentation and comments */
};

/* Calls a method on the instance `id`, with one more argument unless `value` is NULL. */
static int call_on(struct remote *remote, const char *method, const char *id, const char *key,
                   const char *value, struct str document, struct reply *reply)
{
    struct session *session = remote->session;
    json_auto_t *arguments = json_object();

    if (set_typed(session, arguments, "id", id) < 0 ||
        set_typed(session, arguments, key, value) < 0)
        return -1;
    if (remote_call(remote, method, TAKE(arguments), document, reply) == 0)
        return 0;
    if (streq(remote->failure, "unknown_instance"))
        error_set(&session->error, "%s has no instance %s", remote->name, id);
    return -1;
}

static int ask(struct remote *remote, const char *method, struct reply *reply)
{
    return call_on(remote, method, remote->session->args[1], NULL, NULL, (struct str){0}, reply);
}

static int collect_instances(struct remote *remote, const json_t *page, void *rows)
{
    (void)remote;
    json_array_extend(rows, json_object_get(page, "instances"));
    return 0;
}

static int run_list(struct session *session)
{
    static const char *const pointers[] = {"/id", "/status", "/error/reason", "/latestStep",
                                           "/createdAt"};

    return list_run(session, KIND, collect_instances, "ID,STATUS,REASON,STEP,CREATED", pointers,
                    "No instances.");
}

const struct command command_workflow_list = {
    .name = "workflow list",
    .arguments = "NAME",
    .summary = "List a Workflow's instances, by ID",
    .description = "NAME is the Resource's. For the binding ORDER of the app shop, `tako deploy` "
                   "names it shop-order.",
    .flags = FLAGS({"status", 0, "queued|running|sleeping|waiting|complete|errored|terminated",
                    "only these", false},
                   FLAG_LIMIT, FLAG_UID),
    .examples = EXAMPLES({"Those that failed", "tako workflow list shop-order --status errored"}),
    .run = run_list,
};

/* One with a NUL in a key cannot be held as a value, and is shown as its text. */
static void set_document(json_t *object, const char *key, const struct reply *reply)
{
    struct str text = buf_str(&reply->bytes);
    struct error ignored;

    if (reply->has_bytes)
        json_object_set_new(object, key,
                            json_parse(text, JSON_ROUND_NUMBERS | JSON_DEEP, &ignored)
                                ?: json_stringn(text.ptr, text.len));
}

static void print_instance(const struct session *session, json_t *instance)
{
    static const char *const of_step[] = {"/name", "/kind",  "/state",   "/attempts",
                                          "/type", "/dueAt", "/endedAt", "/lastError"};
    static const char *const of_event[] = {"/type", "/acceptedAt", "/bytes"};
    json_auto_t *head = json_copy(instance);

    json_object_del(head, "steps");
    json_object_del(head, "events");
    print_data(FORMAT_TABLE, head);
    print_text(STR(""));
    print_rows(session, json_object_get(instance, "steps"),
               "STEP,KIND,STATE,ATTEMPTS,EVENT,DUE,ENDED,LAST ERROR", of_step, "No steps.");
    print_text(STR(""));
    print_rows(session, json_object_get(instance, "events"), "UNMATCHED EVENT,ACCEPTED,BYTES",
               of_event, "No unmatched events.");
}

static int run_inspect(struct session *session)
{
    AUTO_REPLY history = {0};
    AUTO_REPLY params = {0};
    AUTO_REPLY status = {0};
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        ask(&remote, "inspect", &history) < 0 || ask(&remote, "document", &params) < 0 ||
        ask(&remote, "status", &status) < 0)
        return -1;
    set_document(history.result, "params", &params);
    if (json_same(json_object_get(history.result, "status"),
                  json_object_get(status.result, "status")))
        set_document(history.result, "output", &status);
    if (session->format == FORMAT_TABLE)
        print_instance(session, history.result);
    else
        print_data(session->format, history.result);
    return 0;
}

const struct command command_workflow_inspect = {
    .name = "workflow inspect",
    .arguments = "NAME ID",
    .summary = "Show an instance, with its steps and unmatched events",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Where it stands", "tako workflow inspect shop-order 1042"}),
    .run = run_inspect,
};

static int run_result(struct session *session)
{
    json_auto_t *holder = json_object();
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        call_on(&remote, "document", session->args[1], "step", session->args[2], (struct str){0},
                &reply) < 0)
        return -1;
    if (!reply.has_bytes)
        return error_set(&session->error, "the step %s has recorded no result", session->args[2]);
    set_document(holder, "result", &reply);
    print_data(session->format, json_object_get(holder, "result"));
    return 0;
}

const struct command command_workflow_result = {
    .name = "workflow result",
    .arguments = "NAME ID STEP",
    .summary = "Print what a step recorded",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"As JSON", "tako workflow result shop-order 1042 charge -o json"}),
    .run = run_result,
};

/* Leaves `out` empty if none is given. */
static int read_document(struct session *session, const char *typed, struct buf *out)
{
    const char *path = flag_value(session, "file");
    AUTO_BUF text = {0};

    if (!path && !typed)
        return 0;
    if (typed_or_file(session, &text, "the document", typed, MAX_FILE_BYTES) < 0)
        return -1;

    json_auto_t *document = object_parse(buf_str(&text), path ?: "the argument", &session->error);

    if (!document)
        return -1;
    json_write(out, document);
    return 0;
}

static int run_create(struct session *session)
{
    AUTO_BUF params = {0};
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (read_document(session, session->args[1], &params) < 0 ||
        remote_open(&remote, session, session->args[0], KIND) < 0 ||
        call_on(&remote, "create", flag_value(session, "id"), NULL, NULL, buf_str(&params),
                &reply) < 0)
        return -1;
    report(session, reply.result, "Created the instance %s of %s.",
           json_string_value(json_object_get(reply.result, "id")), remote.name);
    return 0;
}

const struct command command_workflow_create = {
    .name = "workflow create",
    .arguments = "NAME [PARAMS]",
    .summary = "Start an instance",
    .description = "PARAMS is an object, in JSON or YAML. With --id, running the command again "
                   "cannot start a second instance.",
    .flags = FLAGS({"id", 0, "ID", "its ID, in place of one that the Host makes up", false},
                   FLAG_FILE("params"), FLAG_UID),
    .examples =
        EXAMPLES({"With params", "tako workflow create shop-order --id 1042 '{\"cents\": 1900}'"}),
    .run = run_create,
};

static int run_send(struct session *session)
{
    char **args = session->args;
    AUTO_BUF payload = {0};
    struct remote remote;

    if (read_document(session, args[3], &payload) < 0 ||
        remote_open(&remote, session, args[0], KIND) < 0 ||
        call_on(&remote, "sendEvent", args[1], "type", args[2], buf_str(&payload), NULL) < 0)
        return -1;

    json_auto_t *sent = json_pack("{ss ss}", "id", args[1], "type", args[2]);
    report(session, sent, "Sent %s to the instance %s.", args[2], args[1]);
    return 0;
}

const struct command command_workflow_send = {
    .name = "workflow send",
    .arguments = "NAME ID TYPE [PAYLOAD]",
    .summary = "Send an event to an instance",
    .description = "PAYLOAD is an object, in JSON or YAML. The event is kept until a step waits "
                   "for its TYPE.",
    .flags = FLAGS(FLAG_FILE("payload"), FLAG_UID),
    .examples =
        EXAMPLES({"An approval", "tako workflow send shop-order 1042 approved '{by: ops}'"}),
    .run = run_send,
};

static int run_terminate(struct session *session)
{
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        ask(&remote, "terminate", NULL) < 0 || ask(&remote, "status", &reply) < 0)
        return -1;
    report(session, reply.result, "The instance %s is %s.", session->args[1],
           json_get_text(reply.result, "status"));
    return 0;
}

const struct command command_workflow_terminate = {
    .name = "workflow terminate",
    .arguments = "NAME ID",
    .summary = "End an instance, and wait until its code has stopped",
    .description = "Its history stays. One that has ended already is left as it is.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"One instance", "tako workflow terminate shop-order 1042"}),
    .run = run_terminate,
};
