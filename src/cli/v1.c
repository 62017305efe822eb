#include "cli/v1.h"

#include "base/clock.h"
#include "cli/catalog.h"
#include "cli/input.h"
#include "cli/output.h"
#include "wire/v1.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_MILLISECONDS = 1000
};

static json_t *fetch(struct session *session, const char *name)
{
    if (session_connect(session) < 0)
        return NULL;
    return extension_list(session, V1_EXTENSION "/resources",
                          (const char *[]){"space", session->space, "name", name, NULL});
}

/* Whether GROUP/KIND/NAME ends in `text`, in whole parts. */
static bool is_called(const json_t *item, const char *text)
{
    AUTO_FREE char *whole = xasprintf("/%s/%s/%s", text_or_empty(item, "/resource/apiVersion"),
                                      text_or_empty(item, "/resource/kind"),
                                      text_or_empty(item, "/resource/metadata/name"));
    size_t len = strlen(text), all = strlen(whole);

    return len < all && whole[all - len - 1] == '/' && streq(whole + all - len, text);
}

json_t *v1_lookup(struct session *session, const char *text)
{
    const char *slash = strrchr(text, '/');
    json_auto_t *items = fetch(session, slash ? slash + 1 : text);
    json_t *item, *found = NULL;
    size_t i, count = 0;

    json_array_foreach(items, i, item)
        if (is_called(item, text) && count++ == 0)
            found = item;
    if (count > 1)
        error_set(&session->error,
                  "several v1 Resources are named %s; write KIND/NAME or GROUP/KIND/NAME", text);
    else if (items && !found)
        error_set(&session->error, "the Space %s has no v1 Resource %s", session->space, text);
    return count == 1 ? json_incref(found) : NULL;
}

static int run_list(struct session *session)
{
    json_auto_t *rows = fetch(session, NULL);

    if (!rows || (json_array_size(rows) == 0 && space_check(session, session->space) < 0))
        return -1;
    print_rows(session, rows, "NAME,KIND,VERSION,GENERATION,READY,PHASE,OPERATION",
               (const char *[]){"/resource/metadata/name", "/resource/kind",
                                "/resource/form/formRef/definitionVersion",
                                "/resource/metadata/generation",
                                "/resource/status/conditions/0/status", "/phase", "/lastOperation"},
               "No v1 Resources.");
    return 0;
}

const struct command command_v1_list = {
    .name = "v1 list",
    .summary = "List a Space's Resources of Host API v1",
    .description = "They are apart from those of v2, so no other command shows them.",
    .examples = EXAMPLES({"In one Space", "tako v1 list --space shop"}),
    .run = run_list,
};

static int run_get(struct session *session)
{
    json_auto_t *item = v1_lookup(session, session->args[0]);

    if (!item)
        return -1;
    print_data(session->format, json_object_get(item, "resource"));
    return 0;
}

const struct command command_v1_get = {
    .name = "v1 get",
    .arguments = "NAME",
    .summary = "Show a Resource of Host API v1",
    .description = "If several kinds have the name, write KIND/NAME.",
    .examples = EXAMPLES({"As a v1 client sees it", "tako v1 get SQLiteDatabase/orders -o json"}),
    .run = run_get,
};

static bool has_status(const json_t *op, enum op_status status)
{
    return streq(text_or_empty(op, "/status"), op_status_names[status]);
}

/* Takes over the Operation, and returns it once it has ended; NULL with the error set otherwise. */
static json_t *await_end(struct session *session, json_t *accepted, int64_t deadline)
{
    json_auto_t *op = accepted;

    for (int pause = 10; op && !has_status(op, OP_SUCCEEDED) && !has_status(op, OP_FAILED);
         pause = MIN(pause * 2, LONGEST_PAUSE_MILLISECONDS)) {
        AUTO_FREE char *path = xasprintf(V1_EXTENSION "/operations/%s", text_or_empty(op, "/id"));

        if (clock_steady() >= deadline || session_interrupted()) {
            session->failure_status = EXIT_UNFINISHED;
            error_set(&session->error, V1_OPERATION_PREFIX "%s is still %s, and goes on",
                      text_or_empty(op, "/id"), text_or_empty(op, "/status"));
            return NULL;
        }
        usleep(pause * 1000);
        json_decref(op);
        op = extension_ask(session, "GET", path, NULL);
    }
    return TAKE(op);
}

static int run_delete(struct session *session)
{
    const char *name = session->args[0];
    int64_t patience = NEVER / 2;

    if (flag_duration(&patience, session, "timeout") < 0)
        return -1;

    json_auto_t *item = v1_lookup(session, name);
    if (!item ||
        confirm(session, "Delete the v1 %s %s?", text_or_empty(item, "/resource/kind"), name) < 0)
        return -1;

    AUTO_FREE char *path =
        xasprintf(V1_EXTENSION "/resources/%s", text_or_empty(item, "/resource/metadata/uid"));
    json_auto_t *op =
        await_end(session, extension_ask(session, "DELETE", path, NULL), clock_steady() + patience);
    if (!op)
        return -1;
    if (has_status(op, OP_FAILED))
        return error_set(&session->error, "%s: %s", name, text_or_empty(op, "/error/message"));
    report(session, op, "Deleted %s.", name);
    return 0;
}

const struct command command_v1_delete = {
    .name = "v1 delete",
    .arguments = "NAME",
    .summary = "Delete a Resource of Host API v1",
    .description = "If several kinds have the name, write KIND/NAME.",
    .flags = FLAGS(FLAG_TIMEOUT),
    .examples = EXAMPLES({"After its move to v2", "tako v1 delete orders --yes"}),
    .run = run_delete,
};
