#include "cli/conform/subject.h"

#include "cli/references.h"

#include <sodium.h>

#define PLACEHOLDER "${unique}"

enum {
    FIRST_POLL_MS = 2,
    LAST_POLL_MS = 2000,
    SHORT_PATIENCE_MS = 5000,
};

const char *unique(struct run *run)
{
    return text(run, "%s-%s-%u", run->tag, run->group->name, ++run->serial);
}

json_t *with(struct run *run, json_t *object, const char *name, json_t *member)
{
    json_t *copy = value(run, json_copy(object));

    if (member)
        json_object_set_new(copy, name, member);
    else
        json_object_del(copy, name);
    return copy;
}

/* In place, in every string. */
static void fill_unique(json_t *json, const char *word)
{
    struct str rest = json_str(json);
    AUTO_BUF filled = {.secret = true};
    const char *key, *at;
    json_t *child;
    size_t i;

    json_object_foreach(json, key, child)
        fill_unique(child, word);
    json_array_foreach(json, i, child)
        fill_unique(child, word);
    if (!rest.ptr)
        return;
    while ((at = memmem(rest.ptr, rest.len, PLACEHOLDER, strlen(PLACEHOLDER)))) {
        size_t before = (size_t)(at - rest.ptr), used = before + strlen(PLACEHOLDER);

        buf_add(&filled, rest.ptr, before);
        buf_puts(&filled, word);
        rest = (struct str){rest.ptr + used, rest.len - used};
    }
    buf_put(&filled, rest);
    json_string_setn(json, filled.ptr, filled.len);
}

static int fill_reference(json_t *reference, const char *name, void *needs)
{
    json_t *uid = json_object_get(json_object_get(needs, name), "uid");

    json_object_clear(reference);
    json_object_set(reference, "resourceUid", uid);
    return 0;
}

static json_t *filled_spec(struct run *run, const struct subject *subject, const json_t *template)
{
    json_t *spec = value(run, json_deep_copy(template));

    references_each(NULL, spec, "resourceName", fill_reference, subject->needs);
    fill_unique(spec, subject->unique);
    return spec;
}

json_t *spec_of(struct run *run, const struct subject *subject, const char *name)
{
    return filled_spec(run, subject, json_object_get(run->fixture, name));
}

/* Short enough for most fields, and nothing that a name or key gives away. */
static const char *random_word(struct run *run)
{
    char word[17] = {0};

    for (size_t i = 0; i + 1 < sizeof word; i++)
        word[i] = (char)('a' + randombytes_uniform(26));
    return text(run, "%s", word);
}

static json_t *filled_inputs(struct run *run, const json_t *template)
{
    json_t *inputs = value(run, json_deep_copy(template)), *input;
    const char *name;

    json_object_foreach(inputs, name, input) {
        if (json_is_array(input))
            json_object_set(inputs, name, json_array_get(input, 0));
        else
            fill_unique(input, random_word(run));
        secret_add(run, RULE_PRIVATE_SECRECY, member_str(inputs, name));
    }
    return inputs;
}

/* Resources may cost money, so this chooses only where there is nothing to decide. */
static json_t *choose_offering(struct run *run, const char *form)
{
    const json_t *wanted = flag_values(run->session, "offering");
    const char *path =
        text(run, "/offerings?form=%s&space=%s", encoded(run, form), run->actor->space);
    json_t *offerings = walk(run, RULE_OFFERINGS_ROUTE, path, MAX_PAGES).items, *offering;
    size_t i;

    json_array_foreach(offerings, i, offering) {
        bool is_plain = json_array_size(offerings) == 1 && !json_object_get(offering, "termsUrl");

        if (is_plain || json_has(wanted, json_object_get(offering, "id")))
            return value(run, json_pack("{sO* sO*}", "id", json_object_get(offering, "id"),
                                        "revision", json_object_get(offering, "revision")));
    }
    stop(run, "choose an Offering for %s with --offering; `tako offerings` lists those of Space %s",
         form, run->actor->space);
    return NULL;
}

/* For the fixture, or for one of its needs. */
static json_t *create_body(struct run *run, const struct subject *subject, const json_t *resource)
{
    const char *form = json_get_text(resource, "form");

    return value(
        run,
        json_pack("{ss ss ss sO sO* sO*}", "form", form, "space", run->actor->space, "name",
                  unique(run), "spec", filled_spec(run, subject, json_object_get(resource, "spec")),
                  "offering", run->discovery->offerings ? choose_offering(run, form) : NULL,
                  "privateInputs", filled_inputs(run, json_object_get(resource, "privateInputs"))));
}

static void create(struct run *run, struct subject *subject)
{
    struct reply *accepted = ask(run, create_call(run, subject->create));

    adopt(run, subject, succeed(run, RULE_CREATE, accepted));
}

struct subject *draft(struct run *run)
{
    struct subject subject = {
        .uid = "", .unique = random_word(run), .needs = value(run, json_object())};
    json_t *need;
    size_t i;

    json_array_foreach(json_object_get(run->fixture, "needs"), i, need) {
        struct subject needed = {.uid = "", .create = create_body(run, &subject, need)};

        needed.name = json_get_text(needed.create, "name");
        create(run, &needed);
        json_object_set_new(subject.needs, json_get_text(need, "name"),
                            json_pack("{ss ss}", "uid", needed.uid, "name", needed.name));
    }
    subject.create = create_body(run, &subject, run->fixture);
    subject.name = json_get_text(subject.create, "name");
    return pool_copy(&run->strings, &subject, sizeof subject);
}

struct subject *make(struct run *run)
{
    struct subject *subject = draft(run);

    create(run, subject);
    return subject;
}

json_t *variant(struct run *run, const struct subject *subject, json_t *spec)
{
    json_t *body = with(run, subject->create, "name", json_string(unique(run)));

    if (spec)
        json_object_set(body, "spec", spec);
    return body;
}

json_t *namesake(struct run *run, const struct subject *subject)
{
    return with(run, draft(run)->create, "name", json_string(subject->name));
}

struct call create_call(struct run *run, json_t *body)
{
    return (struct call){"POST", "/resources", unique(run), .body = body};
}

bool can_update(const struct run *run)
{
    return !json_is_false(json_object_get(run->fixture, "update"));
}

struct call update_call(struct run *run, const struct subject *subject, int generation,
                        json_t *spec)
{
    struct call call = delete_call(run, subject->uid, generation);

    if (!can_update(run))
        halt(run, "a fixture whose Form can be updated");
    if (!spec)
        spec = spec_of(run, subject, json_object_get(run->fixture, "update") ? "update" : "spec");
    call.method = "PUT";
    call.body = value(run, json_pack("{sO}", "spec", spec));
    return call;
}

struct call delete_call(struct run *run, const char *uid, int generation)
{
    return (struct call){"DELETE", text(run, "/resources/%s", uid), unique(run),
                         .generation = text(run, "%d", generation)};
}

struct call first_call(struct run *run, struct subject *subject, enum action action)
{
    if (action == ACTION_CREATE)
        return create_call(run, subject->create);
    create(run, subject);
    return action == ACTION_UPDATE ? update_call(run, subject, 1, NULL)
                                   : delete_call(run, subject->uid, 1);
}

struct call replenish_call(struct run *run, const struct reply *operation, json_t *inputs)
{
    return (struct call){"PUT", text(run, "/operations/%s/private-inputs", field(operation, "id")),
                         .body = value(run, json_pack("{sO*}", "privateInputs", inputs))};
}

void adopt(struct run *run, struct subject *subject, const struct reply *accepted)
{
    subject->uid = field(accepted, "resourceUid");

    struct reply *resource = read_resource(run, subject);
    require(run, expect(run, RULE_READ, resource, streq(field(resource, "name"), subject->name),
                        text(run, "the Resource named %s", subject->name)));
}

struct reply *read_resource(struct run *run, const struct subject *subject)
{
    struct reply *resource = get(run, "/resources/%s", subject->uid);

    require(run, expect_ok(run, RULE_READ, resource));
    return resource;
}

struct reply *read_operation(struct run *run, const struct reply *operation)
{
    struct reply *now = get(run, "/operations/%s", field(operation, "id"));

    require(run,
            expect_fields(run, RULE_OPERATION_READ, now, "{ss}", "id", field(operation, "id")));
    return now;
}

static void replenish_if_asked(struct run *run, const struct reply *operation)
{
    json_t *inputs = json_object_get(run->inputs, field(operation, "id"));

    if (!inputs || !streq(field(operation, "status"), "waiting_input"))
        return;

    struct reply *reply = ask(run, replenish_call(run, operation, inputs));
    if (!is_problem(run, reply, "409 operation_terminal"))
        require(run, expect_ok(run, RULE_REPLENISH_SAME, reply));
}

const struct reply *follow(struct run *run, const struct reply *operation)
{
    int64_t started = clock_steady();

    while (!run->halted && !is_finished(operation->json)) {
        int64_t ms = FIRST_POLL_MS + (clock_steady() - started) / 4;

        replenish_if_asked(run, operation);
        if (pause_until(run, ms < LAST_POLL_MS ? ms : LAST_POLL_MS, started + run->timeout_ms)) {
            operation = read_operation(run, operation);
        } else if (!run->halted) {
            /* The specification sets no time, so this fails no rule. */
            stop(run, "Operation %s is still %s; --timeout says how long to wait",
                 field(operation, "id"), field(operation, "status"));
            if (run->timeout_ms > SHORT_PATIENCE_MS)
                run->timeout_ms = SHORT_PATIENCE_MS;
        }
    }
    return operation;
}

const struct reply *succeed(struct run *run, enum rule rule, const struct reply *accepted)
{
    if (accepted->status == 403 && streq(accepted->call.method, "POST"))
        stop(run, "the token may not create Resources in Space %s; --%sspace chooses another",
             run->actor->space, run->actor == &run->other ? "other-" : "");
    if (!is_success(accepted))
        require(run, expect_ok(run, rule, accepted));

    const struct reply *end = follow(run, accepted);
    require(run, judge(run, rule, accepted, streq(field(end, "status"), "succeeded"),
                       "an Operation that succeeds", json_text(run, end->json)));
    return end;
}

void refuse(struct run *run, enum rule rule, struct call call, const char *problems)
{
    struct reply *reply = ask(run, call);

    /* A Host may look at grants first, and nothing has shown yet that this token has them. */
    if (reply->status == 403 && call.key && !run->verdicts[RULE_CREATE].passes)
        untested(run, rule, "a token that may create Resources in the Space");
    else if (!expect_problem(run, rule, reply, problems) && is_accepted(reply))
        require(run, streq(call.method, "POST"));
}

void require_remembered(struct run *run, const struct reply *first)
{
    if ((clock_steady() - first->first_sent) / 1000 >= run->discovery->replay_window_seconds)
        halt(run, "a replay window that is longer than these changes take");
}

bool expect_replayed(struct run *run, enum rule rule, const struct reply *reply,
                     const struct reply *first)
{
    if (!streq(field(reply, "id"), field(first, "id")))
        require_remembered(run, first);
    return require(run, expect_fields(run, rule, reply, "{ss}", "id", field(first, "id")));
}
