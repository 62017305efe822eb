/* `tako logs`. */
#include "cli/app/app.h"
#include "cli/output.h"

#include <inttypes.h>
#include <poll.h>

enum {
    FOLLOW_PAUSE_MS = 250
};

static enum style style_of_level(const char *level)
{
    if (streq(level, "error"))
        return STYLE_RED;
    return streq(level, "warn") ? STYLE_YELLOW : STYLE_DIM;
}

static void add_labels(json_t *labels, const struct app *app)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (version_number(resource))
            json_object_set_new(labels, json_get_text(resource, "uid"),
                                json_string(strchr(name, '.') + 1));
}

/* "v3" for a Version's UID. One that is new to `labels` may have been deployed since. */
static const char *label_of(json_t *labels, struct app *app, const char *uid)
{
    if (!json_object_get(labels, uid)) {
        json_object_set_new(labels, uid, json_string("deleted"));
        if (app_survey(app) == 0)
            add_labels(labels, app);
    }
    return json_get_text(labels, uid);
}

static void print_entry(const json_t *entry, const char *version)
{
    const char *level = text_or_empty(entry, "/level");
    AUTO_BUF line = {0};
    AUTO_BUF message = {0};

    text_put(&line, stdout, STYLE_DIM, "%s %s ", text_or_empty(entry, "/time"), version);
    text_put(&line, stdout, style_of_level(level), "%-5s ", level);
    /* Further lines are indented, so that none can pass for an entry of its own. */
    buf_put_escaped(&message, json_str(json_object_get(entry, "message")), true);
    for (size_t i = 0; i < message.len; i++)
        buf_put(&line, message.ptr[i] == '\n' ? STR("\n    ") : (struct str){message.ptr + i, 1});
    buf_putc(&line, '\n');
    emit(stdout, &line);
}

static void print_entries(struct app *app, json_t *labels, json_t *entries)
{
    json_t *entry;
    size_t i;

    json_array_foreach(entries, i, entry) {
        AUTO_BUF line = {0};

        if (app->session->format == FORMAT_TABLE) {
            print_entry(entry, label_of(labels, app, text_or_empty(entry, "/version")));
        } else {
            json_write(&line, entry);
            print_text(buf_str(&line));
        }
    }
}

/* Appends the entries after `*after`, and moves that on. Returns how many, or -1. */
static int fetch_entries(json_t *entries, struct session *session, const char *uid, int64_t *after)
{
    AUTO_FREE char *path = xasprintf("/resources/%s/logs?after=%" PRId64, uid, *after);
    json_auto_t *page = NULL;

    if (tako_call_run(&page, session->client,
                      &(tako_call){TAKO_INIT, .extension = true, .path = path}, &session->api) < 0)
        return api_failed(session);
    if (!json_to_uint(json_object_get(page, "next"), after) ||
        json_array_extend(entries, json_object_get(page, "items")) < 0)
        return error_set(&session->error, "the Host's answer lacks `items` or `next`");
    return (int)json_array_size(json_object_get(page, "items"));
}

static int follow(struct app *app, json_t *labels, const char *uid)
{
    for (int64_t after = 0; !session_interrupted() && fflush(stdout) == 0;) {
        json_auto_t *entries = json_array();
        int count = fetch_entries(entries, app->session, uid, &after);

        if (count < 0)
            return session_interrupted() ? 0 : -1;
        print_entries(app, labels, entries);
        if (count == 0)
            poll(NULL, 0, FOLLOW_PAUSE_MS);
    }
    return 0;
}

static int run_logs(struct session *session)
{
    AUTO_APP app = {0};
    json_auto_t *entries = json_array(), *labels = json_object();
    int64_t after = 0;

    if (app_open(&app, session) < 0)
        return -1;

    const char *uid = json_get_text(json_object_get(app.resources, app.name), "uid");

    if (!uid)
        return error_set(&session->error, "%s is not deployed; only its data is left", app.name);
    add_labels(labels, &app);
    if (flag_given(session, "follow"))
        return follow(&app, labels, uid);
    if (fetch_entries(entries, session, uid, &after) < 0)
        return -1;
    if (session->format != FORMAT_TABLE)
        print_data(session->format, entries);
    else if (json_array_size(entries))
        print_entries(&app, labels, entries);
    else
        note(STYLE_DIM, "%s has logged nothing since the Host started.", app.name);
    return 0;
}

const struct command command_logs = {
    .name = "logs",
    .arguments = "[APP]",
    .summary = "Show what an app has printed, and its uncaught errors",
    .description = "With --follow and -o json, each entry is one line of JSON.\n\n" APP_ARGUMENT,
    .flags = FLAGS({"follow", 'f', NULL, "go on showing new entries until interrupted", false}),
    .examples =
        EXAMPLES({"The latest entries", "tako logs shop"}, {"As they come", "tako logs shop -f"}),
    .run = run_logs,
};
