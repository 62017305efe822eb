/* Malformed requests, and lists. */
#include "cli/conform/subject.h"

#define MARK "@mark@"
#define INVALID_ANYWHERE INVALID_REQUEST " or 422 invalid_spec"

enum {
    MAX_OVERSIZE_BYTES = 64 << 20,
    LISTED = 3,
    SHORT_WALK_PAGES = 10,
};

/* A valid create of its own, but that the first `old` in its text has become `new`. */
static struct call edited(struct run *run, json_t *body, const char *old, const char *new)
{
    struct call call = create_call(run, body);
    const char *json = json_text(run, body), *at = strstr(json, old);

    call.raw = text(run, "%.*s%s%s", (int)(at - json), json, new, at + strlen(old));
    return call;
}

/* A create with MARK in a string of its spec, where a lax Host would let anything through. */
static json_t *marked(struct run *run, const struct subject *subject)
{
    json_t *spec = spec_of(run, subject, "spec"), *body = variant(run, subject, spec), *member;
    const char *key;

    json_object_foreach(spec, key, member)
        if (json_is_string(member) &&
            json_string_set(member, text(run, "%s" MARK, json_string_value(member))) == 0)
            return body;
    json_object_set_new(spec, MARK, json_true());
    return body;
}

static void check_json(struct run *run, const struct subject *subject)
{
    static const char *const edits[][2] = {
        {"{", "{,"},
        {"{", "{/**/"},
        {"{", "{\"spec\":{},"},
        {"\"spec\":{", "\"spec\":NaN,\"x\":{"},
    };
    struct call cut = create_call(run, variant(run, subject, NULL));
    const char *whole = json_text(run, cut.body);

    cut.raw = text(run, "%.*s", (int)strlen(whole) - 1, whole);
    refuse(run, RULE_STRICT_JSON, cut, INVALID_REQUEST);
    for (size_t i = 0; i < COUNT(edits); i++)
        refuse(run, RULE_STRICT_JSON,
               edited(run, variant(run, subject, NULL), edits[i][0], edits[i][1]), INVALID_REQUEST);
    refuse(run, RULE_STRICT_JSON, edited(run, marked(run, subject), MARK, "\xff"),
           INVALID_ANYWHERE);
    refuse(run, RULE_STRICT_JSON, edited(run, marked(run, subject), MARK, "\\ud800"),
           INVALID_ANYWHERE);
}

/* Takes over `member`. */
static void refuse_with(struct run *run, enum rule rule, const struct subject *subject,
                        const char *name, json_t *member, const char *problems)
{
    refuse(run, rule, create_call(run, with(run, variant(run, subject, NULL), name, member)),
           problems);
}

static void check_fields(struct run *run, const struct subject *subject)
{
    const char *names[] = {text(run, "-%s", unique(run)), text(run, "%s a", unique(run)),
                           text(run, "%s/a", unique(run)),
                           text(run, "%.129s", text(run, "%s-%0129d", unique(run), 0))};

    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "unknownField", json_true(), INVALID_REQUEST);
    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "space", NULL, INVALID_REQUEST);
    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "form", json_integer(1), INVALID_REQUEST);
    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "spec", NULL, INVALID_ANYWHERE);
    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "spec", json_array(), INVALID_ANYWHERE);
    refuse_with(run, RULE_STRICT_ENVELOPE, subject, "privateInputs", json_null(),
                INVALID_ANYWHERE " or 422 capability_required");
    for (size_t i = 0; i < COUNT(names); i++)
        refuse_with(run, RULE_NAME_GRAMMAR, subject, "name", json_string(names[i]),
                    INVALID_REQUEST);
}

static void check_size(struct run *run, const struct subject *subject)
{
    struct call call = create_call(run, variant(run, subject, NULL));
    int64_t size = run->discovery->max_request_bytes + 1;

    if (size > MAX_OVERSIZE_BYTES + 1) {
        untested(run, RULE_SIZE_LIMIT, "a maxRequestBytes of at most 64 MiB");
        return;
    }
    call.raw = text(run, "%-*s", (int)size, json_text(run, call.body));

    /* HTTP lets a server close the connection on a body that it will not read. */
    struct reply *reply = ask(run, call);
    untested(run, RULE_SIZE_LIMIT, "a Host that answers before it closes the connection");
    if (reply->status)
        expect_problem(run, RULE_SIZE_LIMIT, reply, "413 request_too_large");
}

static void check_change_headers(struct run *run, struct call valid)
{
    struct call call = valid;

    call.key = NULL;
    refuse(run, RULE_KEY_REQUIRED, call, INVALID_REQUEST);
    call.key = unique(run);
    call.generation = NULL;
    refuse(run, RULE_GENERATION_REQUIRED, call, "428 expected_generation_required");
    call.key = unique(run);
    call.generation = "one";
    refuse(run, RULE_GENERATION_REQUIRED, call, INVALID_REQUEST);
}

void check_envelopes(struct run *run)
{
    const char *keys[] = {NULL, text(run, "%.15s", run->tag), text(run, "%s!", unique(run)),
                          text(run, "%.129s", text(run, "%s-%0129d", unique(run), 0))};
    struct subject *subject = draft(run);
    struct call call;

    check_json(run, subject);
    check_fields(run, subject);
    for (size_t i = 0; i < COUNT(keys); i++) {
        call = create_call(run, variant(run, subject, NULL));
        call.key = keys[i];
        refuse(run, RULE_KEY_REQUIRED, call, INVALID_REQUEST);
    }
    call = create_call(run, variant(run, subject, NULL));
    call.content_type = "text/plain";
    refuse(run, RULE_MEDIA_TYPE, call, "415 unsupported_media_type");
    check_size(run, subject);

    subject = make(run);
    if (can_update(run)) {
        check_change_headers(run, update_call(run, subject, 1, NULL));
        call = update_call(run, subject, 1, NULL);
        json_object_set_new(call.body, "unknownField", json_true());
        refuse(run, RULE_STRICT_ENVELOPE, call, INVALID_REQUEST);
    }
    check_change_headers(run, delete_call(run, subject->uid, 1));
}

void check_queries(struct run *run)
{
    const char *form = encoded(run, json_get_text(run->fixture, "form"));
    const char *paths[] = {
        "/support",
        "/support?form=not-a-url",
        text(run, "/support?form=%s%%23fragment", form),
        text(run, "/support?form=%s&form=%s", form, form),
        text(run, "/support?form=%s&unknown=1", form),
        list_path(run, "&unknown=1"),
        list_path(run, "&name=a&name=a"),
    };
    const char *limits[] = {"0", "-1", "many",
                            text(run, "%lld", (long long)run->discovery->max_page_size + 1)};

    for (size_t i = 0; i < COUNT(paths); i++)
        expect_problem(run, RULE_STRICT_QUERY, get(run, "%s", paths[i]), INVALID_REQUEST);
    for (size_t i = 0; i < COUNT(limits); i++)
        expect_problem(run, RULE_PAGE_LIMIT, get(run, "%s&limit=%s", list_path(run, ""), limits[i]),
                       INVALID_REQUEST);
    refuse(run, RULE_WRONG_METHOD,
           (struct call){"DELETE", .path = text(run, "/support?form=%s", form)},
           "405 method_not_allowed or 404 not_found");
}

static void expect_filtered(struct run *run, const char *filters, const char *uid)
{
    struct walk list = walk(run, RULE_LIST_FILTERS, list_path(run, filters), SHORT_WALK_PAGES);
    size_t wanted = uid != NULL;

    if (list.whole || json_array_size(list.items))
        expect(run, RULE_LIST_FILTERS, list.last,
               json_array_size(list.items) == wanted &&
                   count_with(list.items, "uid", uid) == wanted,
               uid ? text(run, "only %s", uid) : "no items");
}

/* Others may be at work in the Space, so only our own Resources are sure to be in it. */
static void check_walk(struct run *run, struct subject **subjects, const char *path, int pages)
{
    struct walk list = walk(run, RULE_PAGE_WALK, path, pages);

    expect(run, RULE_LIST_FILTERS, list.last,
           count_with(list.items, "space", run->actor->space) == json_array_size(list.items) &&
               count_with(list.items, "form", json_get_text(run->fixture, "form")) ==
                   json_array_size(list.items),
           "only Resources of that Space and Form, on each page");
    require(run, expect_ascending(run, RULE_PAGE_WALK, &list, "uid"));
    for (size_t i = 0; i < LISTED && list.whole; i++)
        require(run, expect(run, RULE_PAGE_WALK, list.last,
                            count_with(list.items, "uid", subjects[i]->uid),
                            text(run, "%s on one of the pages", subjects[i]->uid)));
}

void check_lists(struct run *run)
{
    const char *form = encoded(run, json_get_text(run->fixture, "form"));
    const char *by_form = list_path(run, text(run, "&form=%s", form));
    struct subject *subjects[LISTED];

    for (size_t i = 0; i < LISTED; i++)
        subjects[i] = make(run);

    const char *name = subjects[0]->name;
    expect_filtered(run, text(run, "&name=%s", name), subjects[0]->uid);
    expect_filtered(run, text(run, "&name=%s&form=%s", name, form), subjects[0]->uid);
    expect_filtered(run, text(run, "&name=%s&form=%s%%2F", name, form), NULL);
    expect_filtered(run, text(run, "&name=%s", run->tag), NULL);
    expect_filtered(run, text(run, "&name=C%s", name + 1), NULL);

    check_walk(run, subjects, text(run, "%s&limit=1", by_form), SHORT_WALK_PAGES);
    check_walk(run, subjects, by_form, MAX_PAGES);

    const char *cursor = encoded(run, field(get(run, "%s&limit=1", by_form), "nextCursor"));
    untested(run, RULE_CURSOR_BOUND, "a list that gives a cursor");
    if (*cursor)
        expect_problem(run, RULE_CURSOR_BOUND,
                       get(run, "%s&limit=1&name=%s&cursor=%s", by_form, name, cursor),
                       INVALID_REQUEST " or 409 cursor_expired");
}
