/* Discovery, authentication, Form support, and other principals. */
#include "cli/conform/subject.h"

#include <ctype.h>

void check_discovery(struct run *run)
{
    struct reply *reply = ask(run, (struct call){.path = DISCOVERY_PATH, .credential = ""});
    tako_error error = {0};

    if (!require(run, expect_ok(run, RULE_DISCOVERY_OPEN, reply)))
        return;
    run->discovery = tako_client_discover(run->main.client, &error);
    if (error.code == TAKO_EUNAVAILABLE)
        stop(run, "%s", error.message);
    judge(run, RULE_DISCOVERY_VALID, reply, run->discovery, "a valid document", error.message);
}

void check_authentication(struct run *run)
{
    const json_t *schemes = json_pointer_get(run->discovery->json, "/authentication/schemes");
    const char *path = list_path(run, text(run, "&name=%s", unique(run)));
    const char *made_up = NULL;

    for (size_t i = 0; i < json_array_size(schemes); i++) {
        const char *scheme = json_string_value(json_array_get(schemes, i));

        if (strcasecmp(scheme, "None") == 0)
            halt(run, "a Host that does not declare the scheme None");
        if (strcasecmp(scheme, "Bearer") == 0)
            made_up = text(run, "Bearer %s", unique(run));
    }
    refuse(run, RULE_AUTHENTICATION, (struct call){.path = path, .credential = ""},
           "401 unauthenticated");
    refuse(run, RULE_AUTHENTICATION,
           (struct call){.path = text(run, "/operations/%s", unique(run)), .credential = ""},
           "401 unauthenticated");
    if (made_up)
        refuse(run, RULE_AUTHENTICATION, (struct call){.path = path, .credential = made_up},
               "401 unauthenticated");
}

static struct reply *ask_support(struct run *run, const char *form)
{
    struct reply *reply = get(run, "/support?form=%s", encoded(run, form));

    if (reply->status == 401) {
        stop(run, "the Host does not accept the token");
        hint(run->session, "log in with `tako login ORIGIN --token-file FILE`, or set TAKO_TOKEN");
    }
    return reply;
}

/* Requires support for the fixture, or for one of its needs. A built-in one is only passed over. */
static struct reply *require_support(struct run *run, const json_t *resource)
{
    const char *form = json_get_text(resource, "form");
    struct reply *reply = ask_support(run, form);

    require(run, expect_ok(run, RULE_SUPPORT_ANSWER, reply));
    expect_fields(run, RULE_SUPPORT_ANSWER, reply, "{ss}", "form", form);
    if (json_is_false(json_object_get(reply->json, "supported"))) {
        if (flag_given(run->session, "fixture"))
            stop(run, "the Host does not support %s", form);
        halt(run, "a Host that supports the Form");
    }
    if (json_object_get(resource, "privateInputs") &&
        !(run->discovery->private_inputs &&
          json_is_true(json_object_get(reply->json, "privateInputs"))))
        halt(run, "a Host that takes its private inputs");
    return reply;
}

/* Sets `run->support` if the fixture can be used. */
void check_support(struct run *run)
{
    struct reply *reply = require_support(run, run->fixture);
    const json_t *operations = json_object_get(reply->json, "operations");
    json_t *operation, *need;
    size_t i, updates = 0;

    json_array_foreach(operations, i, operation)
        updates += str_equal(json_str(operation), STR("update"));
    if (!reply->flaw)
        expect(run, RULE_SUPPORT_ANSWER, reply,
               updates == can_update(run) && json_array_size(operations) == 3 + updates,
               can_update(run) ? "create, read, update and delete" : "create, read and delete");
    json_array_foreach(json_object_get(run->fixture, "needs"), i, need)
        require_support(run, need);
    if (!run->halted)
        run->support = json_incref(reply->json);
}

void check_unsupported(struct run *run)
{
    const char *form = json_get_text(run->fixture, "form");
    char *shouted = pool_text(&run->strings, form);

    for (char *c = shouted + strlen("https://"); *c; c++)
        *c = (char)(isupper(*c) ? tolower(*c) : toupper(*c));

    /* On the Host's own origin, so that a Host which wrongly fetches it troubles nobody else. */
    const char *others[] = {text(run, "%s/%s", tako_client_origin(run->main.client), unique(run)),
                            text(run, "%s/", form), shouted};
    struct subject *subject = draft(run);

    for (size_t i = 0; i < COUNT(others); i++)
        if (!streq(others[i], form))
            expect_fields(run, RULE_SUPPORT_EXACT, ask_support(run, others[i]), "{ss sb s[] sb}",
                          "form", others[i], "supported", false, "operations", "privateInputs",
                          false);
    /* Its Offering and private inputs would be wrong too, and either may be found first. */
    json_t *body = with(run, subject->create, "privateInputs", NULL);
    refuse(run, RULE_UNSUPPORTED_FORM,
           create_call(run, with(run, body, "form", json_string(others[0]))),
           run->discovery->offerings ? ANY_REFUSAL : "422 unsupported_form");
}

static void check_isolation(struct run *run, const struct subject *subject,
                            const struct reply *created)
{
    struct reply *resource = get(run, "/resources/%s", subject->uid);
    const char *by_name = text(run, "/resources?name=%s", subject->name);

    if (is_success(resource)) {
        untested(run, RULE_ISOLATION, "another principal that may not read this Space");
        return;
    }
    expect_problem(run, RULE_ISOLATION, resource, DENIED);
    expect_problem(run, RULE_ISOLATION, get(run, "/operations/%s", field(created, "id")), DENIED);
    for (int filtered = 0; filtered < 2; filtered++) {
        struct reply *list =
            get(run, "%s%s%s", by_name, filtered ? "&space=" : "", filtered ? run->main.space : "");

        expect(run, RULE_ISOLATION, list,
               !count_with(json_object_get(list->json, "items"), "uid", subject->uid),
               "a list without it, or a refusal");
    }
}

static void check_key_scope(struct run *run, const struct reply *created)
{
    struct reply *copy = ask(run, created->call);

    require(run, expect(run, RULE_KEY_PER_PRINCIPAL, copy,
                        !strstr(json_text(run, copy->json), field(created, "id")) ||
                            streq(field(copy, "code"), "name_conflict"),
                        "anything but the first principal's Operation"));
    /* Only a principal that may make Resources can show that the key is still free for it. */
    if (copy->status != 409 && !flag_given(run->session, "other-space"))
        return;

    struct call own = create_call(run, draft(run)->create);
    own.key = created->call.key;
    succeed(run, RULE_KEY_PER_PRINCIPAL, ask(run, own));
}

void check_principals(struct run *run)
{
    if (!run->other.client)
        halt(run, "a second principal's token: --other-token-file");

    struct subject *subject = draft(run);
    struct reply *created = ask(run, create_call(run, subject->create));

    adopt(run, subject, succeed(run, RULE_CREATE, created));
    make(run);

    const char *path = list_path(run, "&limit=1");
    const char *cursor = encoded(run, field(get(run, "%s", path), "nextCursor"));

    run->actor = &run->other;
    check_isolation(run, subject, created);
    untested(run, RULE_CURSOR_PER_PRINCIPAL, "a list that gives a cursor");
    if (*cursor)
        expect_problem(run, RULE_CURSOR_PER_PRINCIPAL, get(run, "%s&cursor=%s", path, cursor),
                       INVALID_REQUEST " or 409 cursor_expired or " DENIED);
    check_key_scope(run, created);
}

void check_rotation(struct run *run)
{
    if (!run->rotated.client)
        halt(run, "another token of the same principal: --rotated-token-file");

    struct reply *first = ask(run, create_call(run, draft(run)->create));

    succeed(run, RULE_CREATE, first);
    run->actor = &run->rotated;
    expect_replayed(run, RULE_KEY_AFTER_ROTATION, ask(run, first->call), first);
}
