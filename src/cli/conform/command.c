/* `tako conform`: its flags, and the order of a run. */
#include "base/file.h"
#include "cli/conform/run.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/suggestion.h"

#include <fcntl.h>
#include <sodium.h>

enum {
    DEFAULT_TIMEOUT_MS = 300000,
    TAG_RANDOM_BYTES = 6,
};

bool is_chosen(const struct run *run, const struct rule_row *group)
{
    const json_t *names = flag_values(run->session, "only");

    return !names || group->check == check_discovery || group->check == check_support ||
           json_has_text(names, group->name);
}

static int check_group_names(struct session *session)
{
    json_auto_t *groups = json_object();
    json_t *given;
    size_t i;

    for (const struct rule_row *row = rule_table; row->name; row++)
        if (row->check)
            json_object_set(groups, row->name, json_null());
    json_array_foreach(flag_values(session, "only"), i, given) {
        if (!json_object_get(groups, json_string_value(given))) {
            error_set(&session->error, "no group of rules is named %s", json_string_value(given));
            hint(session, "`tako conform --list` shows the groups");
            return hint_nearest(session, json_string_value(given), groups, "");
        }
    }
    return 0;
}

/* Each actor has a client of its own: Ctrl-C ends the session's, and we have yet to clean up. */
static int open_actor(struct run *run, struct actor *actor, const char *token, const char *space)
{
    struct session *session = run->session;
    tako_client_options options = session->options;

    options.token = token;
    actor->space = space;
    if (check_name("a Space", space, &session->api) < 0 ||
        tako_client_new(&actor->client, &options, &session->api) < 0)
        return api_failed(session);
    if (token)
        secret_add(run, RULE_CREDENTIAL_SECRECY,
                   str_of(strchr(token, ' ') ? strchr(token, ' ') + 1 : token));
    return 0;
}

static int open_further_actor(struct run *run, struct actor *actor, const char *flag,
                              const char *variable, const char *space)
{
    struct session *session = run->session;
    const char *path = flag_value(session, flag), *given = getenv(variable);
    AUTO_BUF token = {.secret = true};

    if (path && token_read(&token, path, &session->error) < 0)
        return -1;
    if (!path && given)
        token_put(&token, given);
    if (!token.len)
        return 0;
    if (str_equal(buf_str(&token), buf_str(&session->token)))
        return error_set(&session->error, "%s holds the main token, which would test nothing",
                         path ? path : variable);
    return open_actor(run, actor, token.ptr, space);
}

static int open_run(struct run *run)
{
    struct session *session = run->session;
    const char *other_space = flag_value(session, "other-space");
    const char *junit = flag_value(session, "junit");
    unsigned char random[TAG_RANDOM_BYTES];
    AUTO_BUF tag = {0};

    if (flag_duration(&run->timeout_ms, session, "timeout") < 0 || session_connect(session) < 0 ||
        open_actor(run, &run->main, session->options.token, session->space) < 0 ||
        open_further_actor(run, &run->other, "other-token-file", "TAKO_OTHER_TOKEN",
                           other_space ? other_space : session->space) < 0 ||
        open_further_actor(run, &run->rotated, "rotated-token-file", "TAKO_ROTATED_TOKEN",
                           session->space) < 0)
        return -1;
    /* Now, so that a long run is not lost to a wrong path. */
    if (junit && (run->junit = open(junit, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return error_errno(&session->error, "cannot write %s", junit);
    randombytes_buf(random, sizeof random);
    buf_puts(&tag, "conform-");
    buf_put_hex(&tag, random, sizeof random);
    run->tag = session_keep(session, tag.ptr);
    return 0;
}

static void run_group(struct run *run, const struct rule_row *group)
{
    if (run->stopped || !is_chosen(run, group))
        return;
    run->group = group;
    run->halted = false;
    if (!run->discovery && group->check != check_discovery)
        halt(run, "a valid discovery document");
    require_passed(run, RULE_CREATE);
    for (size_t i = 0; i < COUNT(group->after); i++)
        require_passed(run, group->after[i]);
    if (!run->halted)
        group->check(run);
    clean_up(run);
    replies_release(run);
}

static void run_groups(struct run *run, const json_t *fixtures)
{
    bool first = true;

    for (const struct rule_row *row = rule_table; row->name; row++)
        if (row->check && row->scope == SCOPE_HOST)
            run_group(run, row);
    for (size_t i = 0; i < json_array_size(fixtures); i++) {
        run->fixture = json_array_get(fixtures, i);
        for (const struct rule_row *row = rule_table; row->name; row++)
            if (row->check == check_support ||
                (row->check && (run->support || !run->discovery) &&
                 (row->scope == SCOPE_EACH_FORM || (row->scope == SCOPE_FIRST_FORM && first))))
                run_group(run, row);
        if (!run->support && run->discovery && !run->stopped)
            note(STYLE_DIM, "Passed over a fixture for %s, which needs %s.",
                 json_get_text(run->fixture, "form"), run->why);
        first &= !run->support;
        json_decref(TAKE(run->support));
    }
}

static void close_run(struct run *run)
{
    replies_release(run);
    tako_client_free(run->main.client);
    tako_client_free(run->other.client);
    tako_client_free(run->rotated.client);
    schema_free(run->schemas);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        json_decref(run->verdicts[i].forms);
        json_decref(run->verdicts[i].failure);
        free(run->verdicts[i].needs);
    }
    json_decref(run->operations);
    json_decref(run->inputs);
    json_decref(run->secrets);
    json_decref(run->left);
    json_decref(run->values);
    close_pointer(&run->junit);
}

static int run_conform(struct session *session)
{
    CLEANUP(close_run)
    struct run run = {
        .session = session,
        .actor = &run.main,
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .junit = -1,
        .schemas = schemas_compile(),
        .operations = json_object(),
        .inputs = json_object(),
        .secrets = json_object(),
        .left = json_array(),
        .values = json_array(),
    };

    if (flag_given(session, "list")) {
        report_rules(&run);
        return 0;
    }

    json_auto_t *fixtures = fixtures_load(&run);
    if (!fixtures || check_group_names(session) < 0 || open_run(&run) < 0)
        return -1;
    for (size_t i = 0; i < RULE_COUNT; i++)
        run.verdicts[i].forms = json_object();
    run_groups(&run, fixtures);
    return report_verdicts(&run);
}

const struct command command_conform = {
    .name = "conform",
    .summary = "Check a Host against the specification",
    .description =
        "Checks any Host of Takoform Host API v2 from outside, and gives each rule a verdict: "
        "pass, fail, or not tested, with what would make it testable. It makes Resources named "
        "conform-..., touches no others, and deletes them again, also after Ctrl-C.\n\n"
        "A fixture tells it how to make Resources of one Form. Without one it uses the "
        "specification's two example Forms.\n\n"
        "The two further tokens may also be in TAKO_OTHER_TOKEN and TAKO_ROTATED_TOKEN.",
    .flags =
        FLAGS({"fixture", 'f', "FILE", "fixtures in YAML or JSON, or from stdin for -", true},
              {"other-token-file", 0, "FILE", "a token of another principal", false},
              {"other-space", 0, "SPACE", "where that principal may make Resources", false},
              {"rotated-token-file", 0, "FILE", "another token of the same principal", false},
              {"restart", 0, "COMMAND", "a shell command that kills the Host and starts it", false},
              {"offering", 0, "ID", "an Offering to create with, where there is a choice", true},
              {"only", 0, "GROUP", "check only this group of rules", true},
              {"junit", 0, "FILE", "also write the verdicts as JUnit XML", false},
              {"strict", 0, NULL, "exit with 1 if a rule was not tested", false},
              {"list", 0, NULL, "show the rules, and check nothing", false},
              {"timeout", 0, "DURATION", "how long to wait for one Operation; 5m", false}),
    .examples =
        EXAMPLES({"A Host that has the example Forms", "tako conform"},
                 {"Your own Form, in CI", "tako conform -f bucket.yaml --junit conform.xml"},
                 {"With a restart", "tako conform --restart 'systemctl restart my-host'"}),
    .run = run_conform,
};
