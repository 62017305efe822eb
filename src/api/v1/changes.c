/* validate, prepare, apply, import and delete. */
#include "api/v1/lane.h"
#include "base/id.h"
#include "store/records.h"

static int materialize(struct subject *subject)
{
    const struct schema *schema = subject->form.definition->schemas[STAGE_DESIRED];
    struct violation violation;

    subject->spec = schema_with_defaults(schema, json_object_get(subject->exchange->body, "spec"));
    if (!schema_validate(schema, subject->spec, &violation))
        return refuse(&subject->task->problem, INVALID_SPEC, "/spec%s %s", violation.pointer,
                      violation.message);
    return constraints_check(subject, NEEDS_SPEC);
}

static int diagnose(struct subject *subject)
{
    if (materialize(subject) < 0)
        return -1;
    if (!constraints_need_pins(&subject->form))
        return 0;
    return relations_pin(subject) < 0 ? -1 : constraints_check(subject, NEEDS_PINS);
}

static int validate(struct exchange *exchange)
{
    struct problem *problem = &exchange->task.problem;
    AUTO_SUBJECT subject = {0};

    if (subject_open(&subject, exchange, "v1Core", MAY_WRITE) < 0 || subject_find(&subject) < 0)
        return -1;
    if (diagnose(&subject) == 0) {
        buf_puts(&exchange->out, "{\"valid\":true,\"diagnostics\":[]}");
        return 0;
    }
    if (problem->code == FORBIDDEN)
        return -1;
    buf_puts(&exchange->out,
             "{\"valid\":false,\"diagnostics\":[{\"severity\":\"error\",\"message\":");
    json_write_string(&exchange->out, str_of(problem->detail.message));
    buf_puts(&exchange->out, "}]}");
    problem->code = NO_PROBLEM;
    return 0;
}

static json_t *present_spec(const struct subject *subject)
{
    json_auto_t *document = json_from_store(subject->task->txn, subject->record.document);

    return json_incref(json_object_get(document, "spec"));
}

static int check_update(struct subject *subject)
{
    const struct v1_form *form = &subject->form;
    struct problem *problem = &subject->task->problem;
    json_auto_t *before = present_spec(subject);
    json_t *field;
    size_t i;

    if (form->package.revoked)
        return subject_require_offer(subject, "update");
    if (member_is(form->definition->document, "role", "revision"))
        return refuse(problem, INVALID_SPEC, "a revision never changes; create another Resource");
    if (json_same(before, subject->spec))
        return 0;
    if (!v1_form_offers(form, "update"))
        return refuse(problem, INVALID_SPEC, "this Form has no update; create another Resource");
    json_array_foreach(v1_form_member(form, "immutableFields"), i, field)
        if (!json_same(json_pointer_get(before, json_string_value(field)),
                       json_pointer_get(subject->spec, json_string_value(field))))
            return refuse(problem, INVALID_SPEC,
                          "/spec%s is immutable; keep its value, or create another Resource",
                          json_string_value(field));
    return 0;
}

/* All that a prepare and an apply both decide, after their fences. */
static int review(struct subject *subject)
{
    if (materialize(subject) < 0 ||
        (subject->exists ? check_update(subject) : subject_require_offer(subject, "create")) < 0 ||
        v1_form_require_target(subject->task, &subject->form) < 0 ||
        relations_check_capabilities(subject) < 0 || relations_pin(subject) < 0)
        return -1;
    return constraints_check(subject, NEEDS_PINS | NEEDS_CLAIMS);
}

/* It is computed again at the apply, so it outlasts restarts and holds on any node. */
static struct digest prepare_digest(const struct subject *subject)
{
    json_auto_t *bound =
        json_pack("[OOsssI]", subject->spec, subject->form.ref, subject->space, subject->name,
                  subject->exists ? subject->record.uid : "", (json_int_t)subject->generation);

    return digest_json(bound);
}

static int prepare(struct exchange *exchange)
{
    AUTO_SUBJECT subject = {0};

    if (subject_open(&subject, exchange, "v1Core", MAY_WRITE) < 0 || subject_find(&subject) < 0 ||
        ((subject.exists || subject.generation) && subject_check_fences(&subject) < 0) ||
        review(&subject) < 0)
        return -1;
    json_object_set(exchange->body, "spec", subject.spec);
    return exchange_answer(exchange,
                           json_pack("{sO s{ss ss}}", "resource", exchange->body, "review",
                                     "prepareDigest", prepare_digest(&subject).text, "specDigest",
                                     digest_json(subject.spec).text));
}

static int check_vacancy(struct subject *subject)
{
    struct problem *problem = &subject->task->problem;

    if (subject->record.uid && !subject->record.generation)
        return refuse(problem, RESOURCE_BUSY, "a create of this name is unfinished; wait for it");
    if (subject->record.uid)
        return refuse(problem, NAME_CONFLICT, "the Space %s already has a %s of this kind",
                      plain_space(subject->space), subject->name);
    if (subject->uid)
        return refuse(problem, UID_MISMATCH, "no Resource of this name has /expectedUid");
    return 0;
}

static int check_review(struct subject *subject)
{
    if (member_is(json_object_get(subject->exchange->body, "review"), "prepareDigest",
                  prepare_digest(subject).text))
        return 0;
    return refuse(&subject->task->problem, INVALID_REQUEST,
                  "/review/prepareDigest is for another spec, name or generation; prepare again");
}

/* The lane has its own keys, so the engine gets one that is never repeated. */
static int submit(struct task *task, struct change *change, struct v1_resource *record,
                  struct operation *op)
{
    struct resource resource;

    if (change->uid && store_get_resource(task->txn, change->uid, &resource))
        change->expected_generation = resource.generation;
    change_prepare(task, change, V1_API_NAME, str_of(id_new(&task->pool, 'k')));
    /* Empty, a twin is seen by nobody, so a refusal need not undo this. */
    store_put_space(task->txn, record->space);
    if (change_submit(task, change, op) < 0)
        return -1;
    record_accept(task, record, op);
    return 0;
}

static void answer(struct subject *subject, const struct operation *op, struct v1_replay *replay)
{
    struct exchange *exchange = subject->exchange;

    if (op->status != OP_SUCCEEDED) {
        exchange->status = 202;
        exchange_answer(exchange, json_pack("{so}", "operation", v1_operation_document(op, NULL)));
    } else if (op->action == ACTION_DELETE) {
        exchange->status = 204;
    } else {
        exchange->status = op->action == ACTION_CREATE ? 201 : 200;
        record_answer(exchange, &subject->record);
    }
    replay->uid = op->resource_uid;
    replay->operation = op->id;
    if (op->status != OP_FAILED)
        replay_end(exchange, subject->task->txn, replay);
}

static struct v1_resource new_record(const struct subject *subject)
{
    const json_t *ref = subject->form.ref;
    json_auto_t *document = json_pack(
        "{ss ss so s{ss ss} sO s{}}", "apiVersion", json_get_text(ref, "apiVersion"), "kind",
        json_get_text(ref, "kind"), "form", v1_form_identity(&subject->form), "metadata", "name",
        subject->name, "space", plain_space(subject->space), "spec", subject->spec, "status");

    return (struct v1_resource){.space = subject->space,
                                .address = subject->address,
                                .form = subject->package_name,
                                .document = json_to_pool(&subject->task->pool, document)};
}

/* The same spec goes to the target again only if that may mend a failure or a drift. */
static bool is_settled(const struct subject *subject)
{
    json_auto_t *document = json_from_store(subject->task->txn, subject->record.document);
    const json_t *ready = json_pointer_get(document, "/status/conditions/0");
    struct resource resource;

    return json_same(json_object_get(document, "spec"), subject->spec) &&
           store_get_resource(subject->task->txn, subject->record.uid, &resource) &&
           resource.phase == PHASE_IDLE &&
           (member_is(ready, "status", "True") || !v1_form_offers(&subject->form, "update"));
}

static int apply_reviewed(struct subject *subject, struct operation *op)
{
    struct task *task = subject->task;
    struct change change = {.spec = subject->pinned, .pins = subject->pins};
    json_auto_t *wanted = json_pack("{sO sO sO}", "spec", subject->spec, "pins", subject->pins,
                                    "claims", subject->claims);

    if (!subject->exists) {
        change.action = ACTION_CREATE;
        change.form_url = subject->form.package.target;
        change.space = subject->space;
        change.name = subject->address;
        subject->record = new_record(subject);
    } else if (is_settled(subject)) {
        *op = (struct operation){
            .resource_uid = subject->record.uid, .action = ACTION_UPDATE, .status = OP_SUCCEEDED};
        return 0;
    } else {
        change.action = ACTION_UPDATE;
        change.uid = subject->record.uid;
    }
    subject->record.wanted = json_to_pool(&task->pool, wanted);
    return submit(task, &change, &subject->record, op);
}

static int apply(struct exchange *exchange)
{
    AUTO_SUBJECT subject = {0};
    struct v1_replay replay;
    struct operation op;

    if (subject_open(&subject, exchange, "v1Apply", MAY_WRITE) < 0 ||
        replay_begin(exchange, subject.space, &replay) != 0)
        return exchange->task.problem.code ? -1 : 0;
    if (subject_find(&subject) < 0 ||
        (subject.absence ? check_vacancy(&subject) : subject_check_fences(&subject)) < 0 ||
        review(&subject) < 0 || check_review(&subject) < 0 || apply_reviewed(&subject, &op) < 0)
        return -1;
    answer(&subject, &op, &replay);
    return 0;
}

static int import(struct exchange *exchange)
{
    AUTO_SUBJECT subject = {0};

    if (subject_open(&subject, exchange, "v1Import", MAY_WRITE) < 0 || subject_find(&subject) < 0)
        return -1;
    return subject_require_offer(&subject, "import");
}

static int submit_delete(struct task *task, struct v1_resource *record, struct operation *op)
{
    return submit(task, &(struct change){.action = ACTION_DELETE, .uid = record->uid}, record, op);
}

static int delete_by_name(struct exchange *exchange)
{
    AUTO_SUBJECT subject = {0};
    struct v1_replay replay;
    struct operation op;

    if (subject_open(&subject, exchange, NULL, MAY_WRITE) < 0 ||
        replay_begin(exchange, subject.space, &replay) != 0)
        return exchange->task.problem.code ? -1 : 0;
    if (subject_find(&subject) < 0 || subject_check_fences(&subject) < 0 ||
        subject_require_offer(&subject, "delete") < 0 ||
        v1_form_require_target(subject.task, &subject.form) < 0 ||
        submit_delete(subject.task, &subject.record, &op) < 0)
        return -1;
    answer(&subject, &op, &replay);
    return 0;
}

/* For `tako`. A UID names one incarnation, so it needs no fence and no key. */
static int delete_by_uid(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    struct v1_resource record;
    struct operation op;
    bool found = store_v1_get_resource(task->txn, exchange->segments[0], &record);

    if (task_require_on_resource(task, found ? record.space : NULL, MAY_WRITE) < 0 ||
        submit_delete(task, &record, &op) < 0)
        return -1;
    operation_write(&exchange->out, &op, true);
    return 0;
}

const struct route v1_change_routes[] = {
    {"POST", V1_ROOT "/resources/validate", V1_WIRE | BODY | LONG_READ, .read = validate},
    {"POST", V1_ROOT "/resources/prepare", V1_WIRE | BODY | LONG_READ, .read = prepare},
    {"PUT", RESOURCE_PATH, V1_WIRE | BODY, .write = apply},
    {"POST", RESOURCE_PATH "/import", V1_WIRE | BODY | LONG_READ, .read = import},
    {"DELETE", RESOURCE_PATH, V1_WIRE, EXACT_QUERY, .write = delete_by_name},
    {"DELETE", EXTENSION_ROOT V1_EXTENSION "/resources/*", IN_V1, .write = delete_by_uid},
    {0},
};
