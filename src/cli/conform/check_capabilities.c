/* The three optional capabilities, advertised or not. */
#include "cli/conform/subject.h"

#define UNAVAILABLE "404 capability_unavailable"

void check_offerings(struct run *run)
{
    const char *form = json_get_text(run->fixture, "form");
    const char *without_space = text(run, "/offerings?form=%s", encoded(run, form));
    const char *path = text(run, "%s&space=%s", without_space, run->actor->space);
    struct subject *subject = draft(run);
    json_t *body = variant(run, subject, NULL), *offering = json_object_get(body, "offering");

    if (!run->discovery->offerings) {
        expect_problem(run, RULE_OFFERINGS_ROUTE, get(run, "%s", path), UNAVAILABLE);
        json_object_set_new(body, "offering", json_pack("{ss ss}", "id", "a", "revision", "1"));
        refuse(run, RULE_OFFERING_EXPLICIT, create_call(run, body), ANY_REFUSAL);
        halt(run, "a Host that advertises Offerings");
        return;
    }

    struct walk list = walk(run, RULE_OFFERINGS_ROUTE, path, MAX_PAGES);
    expect(run, RULE_OFFERINGS_ROUTE, list.last,
           count_with(list.items, "form", form) == json_array_size(list.items),
           "only Offerings of that Form");
    expect_ascending(run, RULE_OFFERINGS_ROUTE, &list, "id");
    expect_problem(run, RULE_STRICT_QUERY, get(run, "%s", without_space), INVALID_REQUEST);

    refuse(run, RULE_OFFERING_EXPLICIT, create_call(run, with(run, body, "offering", NULL)),
           ANY_REFUSAL);
    offering = with(run, offering, "revision", json_string(unique(run)));
    body = with(run, variant(run, subject, NULL), "offering", json_incref(offering));
    refuse(run, RULE_OFFERING_CHANGED, create_call(run, body), "409 offering_changed");
}

/* Takes over `request`. */
static struct reply *ask_preview(struct run *run, json_t *request)
{
    return ask(run, (struct call){"POST", "/previews", .body = value(run, request)});
}

static struct reply *preview_create(struct run *run, json_t *body)
{
    return ask_preview(run, json_pack("{ss sO}", "action", "create", "input", body));
}

/* An update, or without a body a delete. */
static struct reply *preview_change(struct run *run, const struct subject *subject, json_t *body)
{
    return ask_preview(run, json_pack("{ss ss si sO*}", "action", body ? "update" : "delete", "uid",
                                      subject->uid, "expectedGeneration", 1, "input", body));
}

static void expect_valid(struct run *run, const struct reply *preview, bool valid)
{
    expect_fields(run, RULE_PREVIEW_VERDICT, preview, "{sb}", "valid", valid);
}

void check_previews(struct run *run)
{
    struct subject *subject = draft(run);
    struct reply *preview = preview_create(run, subject->create);
    json_t *invalid = spec_of(run, subject, "invalid");

    if (!run->discovery->previews) {
        expect_problem(run, RULE_PREVIEWS_ROUTE, preview, UNAVAILABLE);
        halt(run, "a Host that advertises previews");
    }
    require(run, expect_ok(run, RULE_PREVIEWS_ROUTE, preview));
    expect_valid(run, preview, true);
    if (invalid)
        expect_valid(run, preview_create(run, variant(run, subject, invalid)), false);

    require(run, expect_listed(run, RULE_PREVIEW_INERT, subject->name, 0));
    struct reply *created = ask(run, create_call(run, subject->create));
    require(run, expect(run, RULE_PREVIEW_INERT, created, created->status != 409,
                        "a name that is still free"));
    adopt(run, subject, succeed(run, RULE_CREATE, created));

    if (can_update(run))
        expect_valid(run, preview_change(run, subject, update_call(run, subject, 1, NULL).body),
                     true);
    expect_valid(run, preview_change(run, subject, NULL), true);
    expect_fields(run, RULE_PREVIEW_INERT, get(run, "/resources/%s", subject->uid), "{si ss}",
                  "generation", 1, "lastOperation", field(created, "id"));
}

/* The subject's private inputs, with `first` (taken over) in place of the first one's value. */
static json_t *inputs_with(struct run *run, const struct subject *subject, json_t *first)
{
    json_t *inputs = json_object_get(subject->create, "privateInputs");

    value(run, first);
    return inputs ? with(run, inputs, json_object_iter_key(json_object_iter(inputs)),
                         json_incref(first))
                  : NULL;
}

static struct call create_with_inputs(struct run *run, json_t *body, json_t *inputs)
{
    return create_call(run, with(run, body, "privateInputs", json_incref(inputs)));
}

static void require_inputs(struct run *run)
{
    if (!json_object_get(run->fixture, "privateInputs"))
        halt(run, "a fixture with `privateInputs`, on a Host that takes them");
}

static void check_without_private_inputs(struct run *run)
{
    struct subject *subject = draft(run);
    json_t *empty = value(run, json_object());

    refuse(run, RULE_PRIVATE_CAPABILITY,
           create_with_inputs(run, variant(run, subject, NULL), empty), "422 capability_required");
    if (run->discovery->private_inputs)
        return;

    const struct reply *operation =
        succeed(run, RULE_CREATE, ask(run, create_call(run, draft(run)->create)));
    refuse(run, RULE_PRIVATE_CAPABILITY, replenish_call(run, operation, empty), UNAVAILABLE);
}

/* Secrecy is watched on every response; these give the Host more chances to slip. */
void check_private(struct run *run)
{
    untested(run, RULE_PRIVATE_CAPABILITY, "a fixture whose Form takes no private inputs");
    if (!run->discovery->private_inputs ||
        !json_is_true(json_object_get(run->support, "privateInputs")))
        check_without_private_inputs(run);
    require_inputs(run);

    struct subject *subject = draft(run);
    json_t *inputs = json_object_get(subject->create, "privateInputs");

    refuse(run, RULE_PRIVATE_STRICT,
           create_with_inputs(run, variant(run, subject, NULL),
                              with(run, inputs, "unknownInput", json_string(unique(run)))),
           "422 invalid_spec");
    refuse(run, RULE_PRIVATE_STRICT,
           create_with_inputs(run, variant(run, subject, NULL),
                              inputs_with(run, subject, json_integer(12345678))),
           INVALID_REQUEST " or 422 invalid_spec");

    struct reply *created = ask(run, create_call(run, subject->create));
    struct call changed = create_with_inputs(run, subject->create,
                                             inputs_with(run, subject, json_string(unique(run))));

    adopt(run, subject, succeed(run, RULE_CREATE, created));
    expect_listed(run, RULE_LIST_FILTERS, subject->name, 1);
    require_passed(run, RULE_REPLAY_SAME);
    require_passed(run, RULE_KEY_CONFLICT);
    require_remembered(run, created);
    /* The Form may have no use for the made-up value, and the Host may see that first. */
    changed.key = created->call.key;
    refuse(run, RULE_PRIVATE_MATCHING, changed, "409 idempotency_conflict or 422 invalid_spec");
}

/* False if the Operation ended too soon, and another try might do better. */
static bool replenish_throughout(struct run *run)
{
    struct subject *subject = draft(run);
    json_t *inputs = json_object_get(subject->create, "privateInputs");
    json_t *others = inputs_with(run, subject, json_string(unique(run)));
    struct reply *created = ask(run, create_call(run, subject->create));
    bool too_late = false;

    if (is_accepted(created) && !is_finished(created->json)) {
        struct reply *changed = ask(run, replenish_call(run, created, others));
        struct reply *same = ask(run, replenish_call(run, created, inputs));

        too_late = !is_success(same) && is_finished(read_operation(run, created)->json);
        if (!too_late) {
            expect_problem(run, RULE_REPLENISH_SAME, changed, "409 private_inputs_conflict");
            expect_fields(run, RULE_REPLENISH_SAME, same, "{ss}", "id", field(created, "id"));
        }
    }
    succeed(run, RULE_CREATE, created);
    refuse(run, RULE_REPLENISH_TERMINAL, replenish_call(run, created, inputs),
           "409 operation_terminal");
    return !too_late;
}

void check_replenishment(struct run *run)
{
    require_inputs(run);
    if (!replenish_throughout(run))
        replenish_throughout(run);
    halt(run, SLOW_FIXTURE);
}
