/* A Resource's life: changes, refusals, references and partial failure. */
#include "cli/conform/subject.h"

/* After a change that succeeded. */
static void expect_settled(struct run *run, const struct subject *subject,
                           const struct reply *operation, const json_t *spec, int generation)
{
    struct reply *resource = read_resource(run, subject);
    json_t *offering = json_object_get(subject->create, "offering");

    expect_fields(run, RULE_READ, resource, "{ss sO ss sO* sO ss ss}", "uid", subject->uid, "form",
                  json_object_get(subject->create, "form"), "space", run->actor->space, "offering",
                  offering, "spec", spec, "phase", "idle", "lastOperation", field(operation, "id"));
    if (!offering)
        expect(run, RULE_READ, resource, !json_object_get(resource->json, "offering"),
               "no offering, since Offerings are off");
    require(
        run,
        expect_fields(run, RULE_GENERATION_STEP, operation, "{si}", "generation", generation) &&
            expect_fields(run, RULE_GENERATION_STEP, resource, "{si}", "generation", generation));
}

void check_lifecycle(struct run *run)
{
    struct subject *subject = draft(run);
    const struct reply *operation =
        succeed(run, RULE_CREATE, ask(run, create_call(run, subject->create)));

    expect_fields(run, RULE_CREATE, operation, "{ss}", "action", "create");
    adopt(run, subject, operation);
    expect_settled(run, subject, operation, spec_of(run, subject, "spec"), 1);
    read_operation(run, operation);

    for (int generation = 1; generation <= 2; generation++) {
        struct call update = update_call(run, subject, generation, NULL);
        const char *earlier = field(operation, "id");

        operation = succeed(run, RULE_UPDATE, ask(run, update));
        require(run, expect(run, RULE_UPDATE, operation, !streq(field(operation, "id"), earlier),
                            "a new Operation"));
        expect_fields(run, RULE_UPDATE, operation, "{ss ss}", "action", "update", "resourceUid",
                      subject->uid);
        expect_settled(run, subject, operation, json_object_get(update.body, "spec"),
                       generation + 1);
    }
}

void check_deletion(struct run *run)
{
    struct subject *subject = make(run);
    const struct reply *deleted =
        succeed(run, RULE_DELETE, ask(run, delete_call(run, subject->uid, 1)));

    expect_fields(run, RULE_DELETE, deleted, "{ss ss}", "action", "delete", "resourceUid",
                  subject->uid);
    expect_fields(run, RULE_GENERATION_STEP, deleted, "{si}", "generation", 2);
    read_operation(run, deleted);

    expect_problem(run, RULE_DELETED_GONE, get(run, "/resources/%s", subject->uid), NOT_THERE);
    refuse(run, RULE_DELETED_GONE, delete_call(run, subject->uid, 2), NOT_THERE);
    expect_listed(run, RULE_DELETED_GONE, subject->name, 0);

    struct reply *again = ask(run, create_call(run, namesake(run, subject)));
    expect(run, RULE_NAME_RELEASED, again,
           is_accepted(again) && !streq(field(again, "resourceUid"), subject->uid),
           "an Operation with a new resourceUid");
}

void check_refusals(struct run *run)
{
    struct subject *subject = make(run);
    json_t *invalid = spec_of(run, subject, "invalid");
    json_t *invalid_create = variant(run, subject, invalid);
    const struct reply *last = read_resource(run, subject);
    const char *operation = field(last, "lastOperation");
    int generation = 1;

    refuse(run, RULE_NAME_CONFLICT, create_call(run, namesake(run, subject)), "409 name_conflict");
    untested(run, RULE_INVALID_SPEC, "a fixture with `invalid`");
    if (invalid) {
        struct reply *reply = ask(run, create_call(run, invalid_create));

        if (expect_problem(run, RULE_INVALID_SPEC, reply, "422 invalid_spec"))
            expect_listed(run, RULE_REFUSAL_INERT, json_get_text(invalid_create, "name"), 0);
    }
    if (can_update(run)) {
        last = succeed(run, RULE_UPDATE, ask(run, update_call(run, subject, generation++, NULL)));
        operation = field(last, "id");
        if (invalid)
            refuse(run, RULE_INVALID_SPEC, update_call(run, subject, generation, invalid),
                   "422 invalid_spec");
        refuse(run, RULE_STALE_GENERATION, update_call(run, subject, generation - 1, NULL),
               "409 generation_conflict");
        refuse(run, RULE_STALE_GENERATION, delete_call(run, subject->uid, generation - 1),
               "409 generation_conflict");
    }
    refuse(run, RULE_STALE_GENERATION, delete_call(run, subject->uid, generation + 1),
           "409 generation_conflict");
    expect_fields(run, RULE_REFUSAL_INERT, get(run, "/resources/%s", subject->uid), "{si ss}",
                  "generation", generation, "lastOperation", operation);
}

void check_unknown(struct run *run)
{
    struct subject *subject = draft(run);

    subject->uid = unique(run);
    expect_problem(run, RULE_UNKNOWN_ID, get(run, "/operations/%s", subject->uid), NOT_THERE);
    refuse(run, RULE_UNKNOWN_ID, delete_call(run, subject->uid, 1), NOT_THERE);
    if (can_update(run))
        refuse(run, RULE_UNKNOWN_ID, update_call(run, subject, 1, NULL), NOT_THERE);
    expect_problem(run, RULE_UNKNOWN_ID, get(run, "/resources/%s", subject->uid), "404 not_found");
}

/* The Form says whether that is a refusal or a failure. */
static void check_dangling_reference(struct run *run, const struct subject *subject)
{
    struct subject dangling = *subject;
    const char *name;
    json_t *need;

    dangling.needs = value(run, json_deep_copy(subject->needs));
    json_object_foreach(dangling.needs, name, need)
        json_object_set_new(need, "uid", json_string(unique(run)));

    json_t *spec = spec_of(run, &dangling, "spec");
    if (json_same(spec, spec_of(run, subject, "spec")))
        return;

    struct reply *reply = ask(run, create_call(run, variant(run, subject, spec)));
    if (is_accepted(reply))
        expect_fields(run, RULE_REFERENCE_CHECKED, follow(run, reply), "{ss ss}", "status",
                      "failed", "effect", "none");
    else
        expect_problem(run, RULE_REFERENCE_CHECKED, reply, ANY_REFUSAL);
}

void check_references(struct run *run)
{
    const json_t *needs = json_object_get(run->fixture, "needs");
    json_t *need;
    size_t i;

    if (!json_array_size(needs))
        halt(run, "a fixture with `needs`");

    struct subject *subject = draft(run);

    check_dangling_reference(run, subject);
    json_array_foreach(needs, i, need) {
        json_t *made = json_object_get(subject->needs, json_get_text(need, "name"));
        json_t *body = with(run, subject->create, "name", json_copy(json_object_get(made, "name")));

        if (!json_same(json_object_get(need, "form"), json_object_get(run->fixture, "form")))
            refuse(run, RULE_NAME_ACROSS_FORMS, create_call(run, body), "409 name_conflict");
    }
    succeed(run, RULE_CREATE, ask(run, create_call(run, subject->create)));
    json_array_foreach(needs, i, need) {
        json_t *made = json_object_get(subject->needs, json_get_text(need, "name"));

        if (json_is_true(json_object_get(need, "blocked")))
            refuse(run, RULE_DEPENDENCY_CONFLICT, delete_call(run, json_get_text(made, "uid"), 1),
                   "409 dependency_conflict");
    }
    untested(run, RULE_REFERENCE_CHECKED, "a fixture whose `spec` refers to one of its `needs`");
    untested(run, RULE_NAME_ACROSS_FORMS, "a fixture that needs a Resource of another Form");
    untested(run, RULE_DEPENDENCY_CONFLICT, "a fixture with `blocked: true` in its `needs`");
}

static struct subject *fail_partially(struct run *run)
{
    struct subject *subject = draft(run);
    json_t *spec = spec_of(run, subject, "partial");
    struct reply *accepted =
        ask(run, create_call(run, with(run, subject->create, "spec", json_incref(spec))));

    require(run, expect_ok(run, RULE_PARTIAL_SHOWN, accepted));
    require(run, expect_fields(run, RULE_PARTIAL_SHOWN, follow(run, accepted), "{ss ss}", "status",
                               "failed", "effect", "partial"));
    require(run, expect_fields(run, RULE_PARTIAL_SHOWN,
                               get(run, "/resources/%s", field(accepted, "resourceUid")),
                               "{ss si si sO* ss}", "phase", "error", "generation", 1,
                               "observedGeneration", 0, "spec", spec, "lastOperation",
                               field(accepted, "id")));
    adopt(run, subject, accepted);
    return subject;
}

void check_partial(struct run *run)
{
    if (!json_object_get(run->fixture, "partial"))
        halt(run, "a fixture with `partial`");

    struct subject *subject = fail_partially(run);
    succeed(run, RULE_PARTIAL_CLEANED, ask(run, delete_call(run, subject->uid, 1)));

    if (!json_object_get(run->fixture, "repair"))
        halt(run, "a fixture with `repair`");
    subject = fail_partially(run);
    succeed(run, RULE_PARTIAL_REPAIRED,
            ask(run, update_call(run, subject, 1, spec_of(run, subject, "repair"))));
    expect_fields(run, RULE_PARTIAL_REPAIRED, read_resource(run, subject), "{ss si}", "phase",
                  "idle", "generation", 2);
}
