/* Spaces, principals, tokens and stuck Operations, through Tako's extension routes. */
#include "cli/catalog.h"
#include "cli/input.h"
#include "cli/output.h"
#include "wire/v1.h"

enum {
    MAX_ATTEMPTS = 20 /* at changing a principal that others keep changing */
};

/* "COLLECTION/ARGUMENT", then "/PART" and any second argument; it lives as long as the session. */
static const char *path_of(struct session *session, const char *collection, const char *part)
{
    AUTO_BUF path = {0};

    buf_puts(&path, collection);
    for (size_t i = 0; i < session->arg_count; i++) {
        if (check_name("a name or id", session->args[i], &session->api) < 0) {
            api_failed(session);
            return NULL;
        }
        buf_printf(&path, "/%s", session->args[i]);
        if (i == 0 && part)
            buf_printf(&path, "/%s", part);
    }
    return session_keep(session, path.ptr);
}

/* Makes the call, and says `done` and the last argument. */
static int change(struct session *session, const char *method, const char *path, const json_t *body,
                  const char *done)
{
    json_auto_t *answer = extension_ask(session, method, path, body);

    if (!answer)
        return -1;
    report(session, answer, "%s %s.", done, session->args[session->arg_count - 1]);
    return 0;
}

static int run_spaces_list(struct session *session)
{
    json_auto_t *rows = extension_list(session, "/spaces", NULL);

    if (!rows)
        return -1;
    print_rows(session, rows, "SPACE", (const char *[]){"/name"}, "No Spaces.");
    return 0;
}

const struct command command_spaces_list = {
    .name = "admin spaces list",
    .summary = "List the Spaces where you have a grant",
    .examples = EXAMPLES({"An admin sees all", "tako admin spaces list"}),
    .run = run_spaces_list,
};

static int run_spaces_create(struct session *session)
{
    return change(session, "PUT", path_of(session, "/spaces", NULL), NULL, "There is now a Space");
}

const struct command command_spaces_create = {
    .name = "admin spaces create",
    .arguments = "SPACE",
    .summary = "Create a Space, unless it exists",
    .examples = EXAMPLES({"For one team", "tako admin spaces create shop"}),
    .run = run_spaces_create,
};

static int run_spaces_delete(struct session *session)
{
    if (confirm(session, "Delete the Space %s, with its grants and history?", session->args[0]) < 0)
        return -1;
    return change(session, "DELETE", path_of(session, "/spaces", NULL), NULL, "Deleted the Space");
}

const struct command command_spaces_delete = {
    .name = "admin spaces delete",
    .arguments = "SPACE",
    .summary = "Delete an empty Space",
    .examples = EXAMPLES({"Without the question", "tako admin spaces delete shop --yes"}),
    .run = run_spaces_delete,
};

static json_t *grants_as_text(json_t *grants)
{
    AUTO_BUF text = {0};
    const char *space;
    json_t *permissions, *permission;
    size_t i;

    json_object_foreach(grants, space, permissions) {
        buf_printf(&text, "%s%s", text.len ? " " : "", space);
        json_array_foreach(permissions, i, permission) {
            buf_putc(&text, i ? ',' : '=');
            buf_put(&text, json_str(permission));
        }
    }
    return json_stringn(buf_str(&text).ptr, text.len);
}

static int run_principals_list(struct session *session)
{
    json_auto_t *rows = extension_list(session, "/principals", NULL);
    json_t *row;
    size_t i;

    if (!rows)
        return -1;
    if (session->format == FORMAT_TABLE)
        json_array_foreach(rows, i, row)
            json_object_set_new(row, "grants", grants_as_text(json_object_get(row, "grants")));
    print_rows(session, rows, "PRINCIPAL,ADMIN,GRANTS",
               (const char *[]){"/name", "/admin", "/grants"}, "No principals.");
    return 0;
}

const struct command command_principals_list = {
    .name = "admin principals list",
    .summary = "List principals and their grants",
    .examples = EXAMPLES({"Who may do what", "tako admin principals list"}),
    .run = run_principals_list,
};

/* "SPACE=read,write" replaces that Space's grant, and "SPACE=" removes it. */
static int put_grant(struct session *session, json_t *grants, const char *text)
{
    static const char *const known[] = {"read", "write", "use"};
    struct str space = {text, strcspn(text, "=")};
    json_auto_t *permissions = json_array();
    bool valid = text[space.len] && is_name(space);

    for (const char *at = text + space.len; valid && at[0] && at[1]; at = strchrnul(at + 1, ',')) {
        int index = str_index((struct str){at + 1, strcspn(at + 1, ",")}, known, COUNT(known));

        valid = index >= 0 && json_array_append_new(permissions, json_string(known[index])) == 0;
    }
    if (!valid)
        return error_set(&session->error, "--grant takes SPACE= and any of read,write,use, not %s",
                         text);
    if (json_array_size(permissions))
        json_object_setn(grants, space.ptr, space.len, permissions);
    else
        json_object_deln(grants, space.ptr, space.len);
    return 0;
}

/* Applies the flags to the principal as it is now. The Host refuses if it changes meanwhile. */
static int set_principal(struct session *session, const char *path)
{
    json_auto_t *present = NULL, *grants = json_object();
    json_t *given;
    size_t i;

    int code =
        tako_call_run(&present, session->client,
                      &(tako_call){TAKO_INIT, .extension = true, .path = path}, &session->api);
    if (code < 0 && code != TAKO_ENOTFOUND)
        return extension_failed(session);
    json_object_update(grants, json_object_get(present, "grants"));
    json_array_foreach(flag_values(session, "grant"), i, given)
        if (put_grant(session, grants, json_string_value(given)) < 0)
            return -1;

    bool admin = flag_given(session, "admin") || (json_is_true(json_object_get(present, "admin")) &&
                                                  !flag_given(session, "no-admin"));
    json_auto_t *body = json_pack("{sb sO so}", "admin", admin, "grants", grants, "expected",
                                  present ? json_incref(present) : json_object());

    return change(session, "PUT", path, body,
                  present ? "Updated the principal" : "Created the principal");
}

static int run_principals_set(struct session *session)
{
    const char *path = path_of(session, "/principals", NULL);

    if (flag_given(session, "admin") && flag_given(session, "no-admin"))
        return error_set(&session->error, "give --admin or --no-admin, not both");
    if (!path || session_connect(session) < 0)
        return -1;
    for (int attempt = 1; set_principal(session, path) < 0; attempt++) {
        if (!streq(session->api.problem, "generation_conflict") || attempt == MAX_ATTEMPTS)
            return -1;
        session->api = (tako_error){0};
        session->hint = (struct error){0};
    }
    return 0;
}

const struct command command_principals_set = {
    .name = "admin principals set",
    .arguments = "PRINCIPAL",
    .summary = "Create a principal, or change its grants",
    .description = "What the flags do not name stays as it is. `SPACE=` alone takes away the grant "
                   "in that Space.",
    .flags = FLAGS({"grant", 0, "SPACE=read,write,use", "its permissions in a Space", true},
                   {"admin", 0, NULL, "let it do everything", false},
                   {"no-admin", 0, NULL, "leave it only its grants", false}),
    .examples =
        EXAMPLES({"A deploy job", "tako admin principals set ci --grant shop=read,write,use"},
                 {"Take a Space away", "tako admin principals set ci --grant shop="}),
    .run = run_principals_set,
};

static int run_principals_delete(struct session *session)
{
    if (confirm(session, "Delete the principal %s and its tokens?", session->args[0]) < 0)
        return -1;
    return change(session, "DELETE", path_of(session, "/principals", NULL), NULL,
                  "Deleted the principal");
}

const struct command command_principals_delete = {
    .name = "admin principals delete",
    .arguments = "PRINCIPAL",
    .summary = "Delete a principal and its tokens",
    .examples = EXAMPLES({"Its Resources stay", "tako admin principals delete ci"}),
    .run = run_principals_delete,
};

static int run_tokens_list(struct session *session)
{
    json_auto_t *rows = extension_list(session, path_of(session, "/principals", "tokens"), NULL);

    if (!rows)
        return -1;
    print_rows(session, rows, "ID,CREATED", (const char *[]){"/id", "/createdAt"}, "No tokens.");
    return 0;
}

const struct command command_tokens_list = {
    .name = "admin tokens list",
    .arguments = "PRINCIPAL",
    .summary = "List the ids of a principal's tokens",
    .examples = EXAMPLES({"Find one to revoke", "tako admin tokens list ci"}),
    .run = run_tokens_list,
};

static int run_tokens_create(struct session *session)
{
    json_auto_t *answer =
        extension_ask(session, "POST", path_of(session, "/principals", "tokens"), NULL);
    const char *id = json_get_text(answer, "id"), *token = json_get_text(answer, "token");

    if (!answer)
        return -1;
    if (!id || !token)
        return error_set(&session->error, "the Host's answer lacks `id` or `token`");
    report(session, answer, "%s", token);
    if (session->format == FORMAT_TABLE)
        note(STYLE_DIM, "That is the token %s. It is shown only this once.", id);
    return 0;
}

const struct command command_tokens_create = {
    .name = "admin tokens create",
    .arguments = "PRINCIPAL",
    .summary = "Make a token, and print it this once",
    .description =
        "Only the token goes to stdout. To rotate one, create the next before you revoke "
        "the last.",
    .examples =
        EXAMPLES({"Into a private file", "(umask 077; tako admin tokens create ci > ci.token)"}),
    .run = run_tokens_create,
};

static int run_tokens_revoke(struct session *session)
{
    return change(session, "DELETE", path_of(session, "/principals", "tokens"), NULL,
                  "Revoked the token");
}

const struct command command_tokens_revoke = {
    .name = "admin tokens revoke",
    .arguments = "PRINCIPAL ID",
    .summary = "Revoke a token at once",
    .examples = EXAMPLES({"By its id from `tokens list`", "tako admin tokens revoke ci \"$id\""}),
    .run = run_tokens_revoke,
};

static int run_resolve(struct session *session)
{
    static const char *const outcomes[] = {"failed", "succeeded", "retry"};
    static const char *const effects[] = {"none", "partial"};
    const char *outcome = flag_value(session, "outcome"), *effect = flag_value(session, "effect");
    int index = str_index(str_of(outcome), outcomes, COUNT(outcomes));

    if (index < 0)
        return error_set(&session->error, "--outcome must be succeeded, failed or retry");
    if (index == 0 && str_index(str_of(effect), effects, COUNT(effects)) < 0)
        return error_set(&session->error, "--outcome failed needs --effect none or partial");
    if (index > 0 && effect)
        return error_set(&session->error, "--effect goes only with --outcome failed");
    if (confirm(session, "Settle %s as `%s`? The Host takes your word for what the target did.",
                session->args[0], outcome) < 0)
        return -1;

    json_auto_t *body = json_pack("{ss ss*}", "outcome", outcome, "effect", effect);
    char *v1_id = (char *)after_prefix(session->args[0], V1_OPERATION_PREFIX);
    session->args[0] = v1_id ?: session->args[0];
    return change(session, "POST",
                  path_of(session, v1_id ? V1_EXTENSION "/operations" : "/operations", "resolve"),
                  body, "Resolved the Operation");
}

const struct command command_resolve = {
    .name = "admin resolve",
    .arguments = "OPERATION",
    .summary = "Settle an Operation whose effect the Host cannot find out",
    .description = "Look at the target first. `tako history -A --status reconciling` lists such "
                   "Operations. One that waits for input can be failed too.",
    .flags =
        FLAGS({"outcome", 0, "succeeded|failed|retry", "what happened, or to send it again", false},
              {"effect", 0, "none|partial", "what a failed one left at the target", false}),
    .examples = EXAMPLES(
        {"The target never acted", "tako admin resolve \"$id\" --outcome failed --effect none"}),
    .run = run_resolve,
};
