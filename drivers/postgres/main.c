/*
 * The verbs, and what each outcome may claim.
 *
 * The state is {"settled": FENCE, "untouched": BOOL}: the last call that ended an Operation, and
 * whether no call up to it could have changed anything. The call whose fence comes right after
 * that one is its Operation's first, so it alone may fail without having reached the server.
 */
#include "driver.h"

#include "base/file.h"

#include <unistd.h>

enum {
    INPUT_MAX_BYTES = 512 << 20
};

enum verb {
    DESCRIBE,
    APPLY,
    RECONCILE,
    OBSERVE
};

static const char *const verb_names[] = {"describe", "apply", "reconcile", "observe"};

static const char usage[] = "usage: tako-driver-postgres CONFIG describe|apply|reconcile|observe\n"
                            "A driver that takod runs to serve the Form PostgresDatabase.\n"
                            "A Host has the manual at /docs/postgres-driver.\n";

static json_t *describe(const json_t *config, struct error *error)
{
    json_t *descriptor = json_parse(DRIVER_FILE("descriptor.json"), 0, error);

    json_object_set(descriptor, "url", json_object_get(config, "form"));
    json_object_set_new(descriptor, "documentation",
                        json_string(DRIVER_FILE("specification.md").ptr));
    return json_pack("{s[o]}", "forms", descriptor);
}

static const char *text_at(const json_t *input, const char *pointer, const char *otherwise)
{
    const char *text = json_string_value(json_pointer_get(input, pointer));

    return text ? text : otherwise;
}

static int64_t integer_at(const json_t *input, const char *pointer, int64_t otherwise)
{
    const json_t *value = json_pointer_get(input, pointer);

    return value ? json_int(value) : otherwise;
}

static struct call call_of(const json_t *input)
{
    const char *database = text_at(input, "/resource/spec/database", NULL);

    return (struct call){
        .uid = text_at(input, "/resource/uid", NULL),
        .database = database,
        .owner = text_at(input, "/resource/spec/owner", database),
        .operation = text_at(input, "/operation/id", ""),
        .fence = integer_at(input, "/operation/fence", 0),
        .connection_limit = integer_at(input, "/resource/spec/connectionLimit", -1),
        .extensions = json_pointer_get(input, "/resource/spec/extensions"),
        .password = json_str(json_pointer_get(input, "/privateInputs/password")),
    };
}

/* A mistyped parameter must not put a database on the default server. */
static int reach_server(struct call *call, const json_t *config, const json_t *input)
{
    const json_t *parameters = json_object_get(input, "parameters");
    const char *name =
        json_object_size(parameters) == 0 ? "default" : json_get_text(parameters, "server");

    if (!name || json_object_size(parameters) > 1)
        return call_fail(call, "server_misconfigured",
                         "the Offering's parameters must be {server: NAME} and nothing else");
    if (!(call->server = json_object_get(json_object_get(config, "servers"), name)))
        return call_fail(call, "server_misconfigured",
                         "the driver's configuration has no server named %s", name);
    return session_open_admin(call);
}

static json_t *settle(const struct call *call, const char *outcome, bool untouched)
{
    return json_pack("{ss s{sI sb}}", "outcome", outcome, "state", "settled",
                     (json_int_t)call->fence, "untouched", untouched);
}

static json_t *explain(json_t *answer, const struct call *call)
{
    json_object_set_new(answer, "error",
                        json_pack("{ss so}", "code", call->code, "message",
                                  json_stringn(call->error.message,
                                               utf8_valid_length(str_of(call->error.message)))));
    return answer;
}

static json_t *failure(struct call *call, bool first, bool untouched)
{
    if (call->uncertain || !(call->fenced || first))
        return explain(json_pack("{ss}", "outcome", "unknown"), call);

    json_t *answer = explain(settle(call, "failed", untouched && !call->changed), call);
    json_object_set_new(answer, "effect", json_string(call->changed ? "partial" : "none"));
    if (call->fenced)
        observe(call, answer); /* the failure stands even if this cannot look */
    return answer;
}

static json_t *change(struct call *call, const json_t *config, const json_t *input, enum verb verb)
{
    bool deleting = streq(text_at(input, "/operation/action", ""), "delete");
    bool first = verb == APPLY && call->fence == integer_at(input, "/state/settled", 0) + 1;
    bool untouched =
        first && (call->fence == 1 || json_is_true(json_pointer_get(input, "/state/untouched")));

    if (deleting && untouched)
        return settle(call, "succeeded", true);
    if (reach_server(call, config, input) < 0 || fence_raise(call) < 0 || pair_look(call) < 0)
        return failure(call, first, untouched);
    call->fenced = true;
    /* Past the role, nothing needs the password, which the Host may no longer have. */
    if (verb == RECONCILE && !call->changed && !deleting)
        return json_pack("{ss}", "outcome", "retry");

    json_auto_t *answer = settle(call, "succeeded", false);
    if ((deleting ? pair_drop(call) : pair_make(call)) < 0 || observe(call, answer) < 0)
        return failure(call, first, untouched);
    return TAKE(answer);
}

static json_t *answer_call(const json_t *config, enum verb verb, struct error *error)
{
    AUTO_BUF text = {.secret = true};

    if (file_read_fd(&text, STDIN_FILENO, "stdin", INPUT_MAX_BYTES, error) < 0)
        return NULL;

    json_auto_t *input = json_parse(buf_str(&text), JSON_WRAPPED, error);
    struct call call = call_of(input);
    if (!call.uid || !call.database || (verb != OBSERVE && (!*call.operation || call.fence < 1))) {
        error_set(error, "stdin must hold a Host's call about a PostgresDatabase");
        return NULL;
    }

    json_t *answer = verb == OBSERVE ? json_object() : change(&call, config, input, verb);
    if (verb == OBSERVE && (reach_server(&call, config, input) < 0 || observe(&call, answer) < 0)) {
        json_decref(TAKE(answer));
        *error = call.error;
    }
    sessions_close(&call);
    json_decref(call.found);
    return answer;
}

static int run(const char *path, enum verb verb, struct error *error)
{
    json_auto_t *config = config_read(path, error);
    AUTO_BUF out = {0};

    if (!config)
        return -1;

    json_auto_t *answer =
        verb == DESCRIBE ? describe(config, error) : answer_call(config, verb, error);
    if (!answer)
        return -1;
    json_write(&out, answer);
    buf_putc(&out, '\n');
    return file_write_fd(STDOUT_FILENO, buf_str(&out)) < 0 ? error_errno(error, "stdout") : 0;
}

int main(int argc, char **argv)
{
    int verb = argc == 3 ? str_index(str_of(argv[2]), verb_names, COUNT(verb_names)) : -1;
    bool help = argc == 2 && streq(argv[1], "--help");
    struct error error;

    if (verb < 0) {
        fputs(usage, help ? stdout : stderr);
        return help ? 0 : 2;
    }
    json_wipe_on_free();
    if (run(argv[1], verb, &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
