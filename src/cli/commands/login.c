/* Logging in, and the contexts that it saves. */
#include "cli/catalog.h"
#include "cli/contexts.h"
#include "cli/input.h"
#include "cli/output.h"

#include <unistd.h>

static const char *flag_or_variable(const struct session *session, const char *flag,
                                    const char *variable)
{
    const char *value = flag_given(session, flag) ? flag_value(session, flag) : getenv(variable);

    return value && *value ? value : NULL;
}

static int read_token(struct session *session)
{
    const char *path = flag_value(session, "token-file");

    if (path)
        return token_read(&session->token, path, &session->error);

    const char *token = getenv("TAKO_TOKEN");
    if (!(token && *token) && isatty(STDIN_FILENO))
        return token_ask(&session->token, &session->error);
    token_put(&session->token, token ? token : "");
    return 0;
}

static const char *login_name(const struct session *session)
{
    const char *name = flag_value(session, "context");

    return name ? name : after_prefix(tako_client_origin(session->client), "https://");
}

static int save_login(struct session *session, json_t *saved)
{
    const char *name = login_name(session);
    json_t *context = json_pack("{ss ss* ss* ss}", "host", tako_client_origin(session->client),
                                "token", session->token.len ? session->token.ptr : NULL, "ca",
                                session->options.ca_file, "space", session->space);

    if (json_object_set_new(json_object_get(saved, "contexts"), name, context) < 0)
        return error_set(&session->error, "the context's name and the CA's path must be UTF-8");
    return json_object_set_new(saved, "current", json_string(name));
}

/* Someone who may not use the Space `default` starts in one that they may. */
static void choose_space(struct session *session, const json_t *caller)
{
    json_t *grants = json_object_get(caller, "grants");
    const char *first = json_object_iter_key(json_object_iter(grants));

    if (!flag_given(session, "space") && !json_is_true(json_object_get(caller, "admin")) &&
        !json_object_get(grants, session->space) && first && is_name(str_of(first)))
        session->space = session_keep(session, first);
}

static int check_login(json_t **caller, struct session *session)
{
    const char *query[] = {"limit", "1", NULL};
    tako_call call = {TAKO_INIT, .path = "/resources", .query = query};
    json_auto_t *page = NULL;

    /* A 403 shows that the Host knows the caller, who may only lack the right to list. */
    if (tako_call_run(&page, session->client, &call, &session->api) < 0 &&
        !streq(session->api.problem, "forbidden")) {
        api_failed(session);
        if (session->api.status == 401)
            hint(session, session->token.len ? "the token may be revoked, or another Host's"
                                             : "give a token with --token-file FILE");
        return -1;
    }
    tako_whoami(caller, session->client, NULL);
    return 0;
}

static void warn_of_overrides(const struct session *session)
{
    const char *host = getenv("TAKO_HOST"), *token = getenv("TAKO_TOKEN");
    AUTO_FREE char *origin = host ? origin_of(host) : NULL;

    if (host && *host && !(origin && streq(origin, tako_client_origin(session->client))))
        note(STYLE_YELLOW, "TAKO_HOST names another Host, and comes before this login.");
    else if (token && *token && flag_given(session, "token-file"))
        note(STYLE_YELLOW, "TAKO_TOKEN is set, and comes before this login.");
}

static int run_login(struct session *session)
{
    const char *given = session->args[0], *ca = flag_or_variable(session, "ca", "TAKO_CA");
    AUTO_FREE char *host = xasprintf("%s%s", strstr(given, "://") ? "" : "https://", given);
    AUTO_FREE char *ca_path = ca ? realpath(ca, NULL) : NULL;
    json_auto_t *caller = NULL;

    if (ca && !ca_path)
        return error_errno(&session->error, "cannot read the CA file %s", ca);
    if (read_token(session) < 0)
        return -1;
    session->options = (tako_client_options){TAKO_INIT, .host = session_keep(session, host),
                                             .ca_file = session_keep(session, ca_path),
                                             .token = session->token.ptr};
    session->space = flag_given(session, "space") ? flag_value(session, "space") : "default";
    if (session_open(session) < 0 || check_login(&caller, session) < 0)
        return -1;
    choose_space(session, caller);
    if (contexts_edit(session, save_login) < 0)
        return -1;

    const char *origin = tako_client_origin(session->client), *who = json_get_text(caller, "name");
    json_auto_t *result = json_pack("{ss ss ss ss*}", "context", login_name(session), "host",
                                    origin, "space", session->space, "principal", who);

    report(session, result, "Logged in to %s%s%s, in the Space %s.", origin, who ? " as " : "",
           who ? who : "", session->space);
    warn_of_overrides(session);
    return 0;
}

const struct command command_login = {
    .name = "login",
    .arguments = "ORIGIN",
    .summary = "Check a Host and a token, and save them as the current context",
    .description = "The token comes from --token-file, or else from TAKO_TOKEN, or else from a "
                   "prompt; never from an argument. The context is named after the Host, or by "
                   "--context, and is saved in a file that only you can read.\n\n"
                   "TAKO_HOST, TAKO_TOKEN, TAKO_CA and TAKO_SPACE come before the current context. "
                   "A saved token is only ever sent to the origin that it was saved for.",
    .flags =
        FLAGS({"token-file", 0, "FILE", "read the token from here, or from stdin for -", false},
              {"ca", 0, "FILE", "trust these certificates instead of the system's", false}),
    .examples = EXAMPLES(
        {"Next to a new takod",
         "tako login https://localhost:8443 --ca data/ca.pem --token-file data/admin.token"},
        {"Under a name, with a prompt for the token",
         "tako login tako.example.com --context work --space shop"}),
    .run = run_login,
};

/* The context that the argument or --context names, or else the current one. */
static const char *chosen_name(struct session *session, const json_t *saved)
{
    const char *name = session->args[0] ? session->args[0] : flag_value(session, "context");

    if (!name && !(name = json_get_text(saved, "current"))) {
        error_set(&session->error, "there is no current context");
        return NULL;
    }
    return context_named(session, saved, name) ? session_keep(session, name) : NULL;
}

static int forget_context(struct session *session, json_t *saved)
{
    const char *name = chosen_name(session, saved);

    if (!name)
        return -1;
    json_object_del(json_object_get(saved, "contexts"), name);
    if (member_is(saved, "current", name))
        json_object_del(saved, "current");
    return 0;
}

static int run_logout(struct session *session)
{
    json_auto_t *result = json_object();

    if (contexts_edit(session, forget_context) < 0)
        return -1;
    report(session, result, "Logged out. The token still works until it is revoked.");
    return 0;
}

const struct command command_logout = {
    .name = "logout",
    .arguments = "[CONTEXT]",
    .summary = "Delete a saved context and its copy of the token",
    .examples = EXAMPLES({"The current one", "tako logout"}),
    .run = run_logout,
};

static int use_context(struct session *session, json_t *saved)
{
    const char *name = chosen_name(session, saved), *space = flag_value(session, "space");

    if (!name)
        return -1;
    if (space && check_name("a Space", space, &session->api) < 0)
        return api_failed(session);

    json_t *context = context_choose(saved, name, NULL);
    if (space)
        json_object_set_new(context, "space", json_string(space));
    return json_object_set_new(saved, "current", json_string(name));
}

static int run_context_list(struct session *session)
{
    json_auto_t *saved = contexts_load(&session->error);
    json_auto_t *rows = json_array();
    const char *name;
    json_t *context;

    if (!saved)
        return -1;
    json_object_foreach(json_object_get(saved, "contexts"), name, context)
        json_array_append_new(rows, json_pack("{ss sb sO* sO* sO*}", "name", name, "current",
                                              context == context_choose(saved, NULL, NULL), "host",
                                              json_object_get(context, "host"), "space",
                                              json_object_get(context, "space"), "ca",
                                              json_object_get(context, "ca")));
    print_rows(session, rows, "CONTEXT,HOST,SPACE,CURRENT",
               (const char *[]){"/name", "/host", "/space", "/current"},
               "No contexts yet: `tako login` saves one.");
    return 0;
}

const struct command command_context_list = {
    .name = "context list",
    .summary = "List the saved contexts",
    .examples = EXAMPLES({"See which is current", "tako context list"}),
    .run = run_context_list,
};

static int run_context_use(struct session *session)
{
    return contexts_edit(session, use_context) < 0 ? -1 : run_context_list(session);
}

const struct command command_context_use = {
    .name = "context use",
    .arguments = "[CONTEXT]",
    .summary = "Make a context current, or change its Space",
    .examples = EXAMPLES({"Switch Hosts", "tako context use work"},
                         {"Stay on this Host, in another Space", "tako context use --space shop"}),
    .run = run_context_use,
};

static int run_whoami(struct session *session)
{
    json_auto_t *caller = NULL;

    if (session_connect(session) < 0 || check_login(&caller, session) < 0)
        return -1;

    json_auto_t *result =
        json_pack("{ss ss sO* sO* sO*}", "host", tako_client_origin(session->client), "space",
                  session->space, "principal", json_object_get(caller, "name"), "admin",
                  json_object_get(caller, "admin"), "grants", json_object_get(caller, "grants"));

    print_data(session->format, result);
    return 0;
}

const struct command command_whoami = {
    .name = "whoami",
    .summary = "Show the Host, the Space, and who you are there",
    .description = "The principal and its grants need Tako's extension routes.",
    .examples = EXAMPLES({"Check that the token works", "tako whoami"}),
    .run = run_whoami,
};
