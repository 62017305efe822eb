/* Replay and acceptance. admit.c decides whether a new change may be accepted. */
#include "engine/change.h"

#include "base/clock.h"
#include "base/id.h"
#include "engine/admit.h"
#include "engine/documents.h"
#include "engine/secrets.h"

#include <sodium.h>

/* Past this, validating on the writer costs more than a read to learn the Form beforehand. */
enum {
    LARGE_SPEC_BYTES = 2048
};

static void hash(char out[CHANGE_HASH_BYTES], struct buf *text)
{
    crypto_generichash((unsigned char *)out, CHANGE_HASH_BYTES, (const unsigned char *)text->ptr,
                       text->len, NULL, 0);
    buf_truncate(text, 0);
}

static void add_line(struct buf *text, const char *line)
{
    buf_puts(text, line ? line : "");
    buf_putc(text, '\n');
}

/* Stored hashes depend on these bytes. The values of private inputs are compared apart. */
static void describe_request(struct buf *text, const struct change *change)
{
    add_line(text, action_names[change->action]);
    add_line(text, change->uid);
    add_line(text, change->form_url);
    add_line(text, change->space);
    add_line(text, change->name);
    add_line(text, change->private_inputs ? "private" : "");
    buf_put_int(text, change->expected_generation);
    json_write_canonical(text, change->offering);
    json_write_canonical(text, change->spec);
}

/*
 * A Resource never changes its Form, so what is read here still holds in the write. This is the
 * connection's thread, which must never wait for a server. v1 calls from the writer's.
 */
static const struct form *form_ahead(struct task *task, const struct change *change)
{
    struct store *store = task->engine->store;
    struct resource resource;

    if (change->action == ACTION_CREATE)
        return form_by_url(task->engine, change->form_url);
    if (change->spec_text.len < LARGE_SPEC_BYTES || store_is_shared(store) || task->in_v1)
        return NULL;
    struct txn *txn = store_read_begin(store, &task->pool);
    bool found = store_get_resource(txn, change->uid, &resource);
    store_read_end(store, txn);
    return found ? form_by_id(task->engine, resource.form) : NULL;
}

void change_prepare(struct task *task, struct change *change, const char *api, struct str key)
{
    AUTO_BUF text = {0};
    struct violation violation;

    add_line(&text, api);
    add_line(&text, task->caller->principal.name);
    buf_put(&text, key);
    hash(change->replay_key, &text);
    describe_request(&text, change);
    hash(change->fingerprint, &text);
    if (!change->spec)
        return;

    change->spec_text = json_to_pool(&task->pool, change->spec);
    const struct form *form = form_ahead(task, change);
    change->spec_is_valid =
        form && schema_validate(form->descriptor->schema, change->spec, &violation);
}

void change_foresee(struct task *task, const struct change *change)
{
    struct txn *txn = task->txn;

    store_foresee_replay(txn, (struct str){change->replay_key, CHANGE_HASH_BYTES});
    if (change->action != ACTION_CREATE) {
        store_foresee_resource(txn, change->uid);
        return;
    }
    store_foresee_space(txn, change->space);
    store_foresee_name(txn, change->space, change->name);

    const struct form *form = form_by_url(task->engine, change->form_url);
    if (change->spec_is_valid && form->behaviour->foresee)
        form->behaviour->foresee(txn, change->space, change->spec);
}

static int replay(struct task *task, const struct change *change, const struct operation *original)
{
    if (str_equal(original->fingerprint, (struct str){change->fingerprint, CHANGE_HASH_BYTES})) {
        if (inputs_require_comparable(task->engine, original, &task->problem) < 0)
            return -1;
        if (inputs_match(task->engine, original, change->private_inputs))
            return 0;
    }
    return refuse(&task->problem, IDEMPOTENCY_CONFLICT,
                  "this Idempotency-Key was used for a different request; a new intent needs a "
                  "new key");
}

/* Opens the Resource's next generation, with a queued Operation. */
static void begin(struct work *work, struct task *task, const struct change *change)
{
    struct resource *resource = &work->resource;
    int64_t now = clock_now();

    if (change->action == ACTION_CREATE)
        resource->uid = id_new(&task->pool, 'r');
    work->op = (struct operation){
        .id = id_new(&task->pool, 'o'),
        .resource_uid = resource->uid,
        .previous = resource->last_operation ? id_seq(resource->last_operation) : 0,
        .form = resource->form,
        .space = resource->space,
        .principal = task->caller->principal.name,
        .action = change->action,
        .generation = ++resource->generation,
        .created_at = now,
        .replay_key = {change->replay_key, CHANGE_HASH_BYTES},
        .fingerprint = {change->fingerprint, CHANGE_HASH_BYTES},
        .status = OP_QUEUED,
        .effect = EFFECT_NONE,
        .updated_at = now,
        .due = now,
    };
    resource->last_operation = work->op.id;
    resource->phase = change->action == ACTION_DELETE ? PHASE_DELETING : PHASE_PENDING;
    if (change->spec)
        resource->spec = change->spec_text;
    inputs_accept(work, change->private_inputs);
    work_retain(work);
}

static int add_link(const struct reference *reference, void *context)
{
    struct work *work = context;

    store_put_link(work->txn, work->resource.uid, json_get_text(reference->value, "resourceUid"),
                   work->resource.generation);
    return 0;
}

static void add_pins(struct work *work, const json_t *pins)
{
    const char *pointer;
    json_t *uid;

    json_object_foreach((json_t *)pins, pointer, uid)
        if (!streq(json_string_value(uid), work->resource.uid))
            store_put_link(work->txn, work->resource.uid, json_string_value(uid),
                           work->resource.generation);
}

/* Returns whether that has ended the Operation. */
static bool apply_in_store(struct work *work, const struct admission *admission)
{
    CLEANUP(outcome_free) struct outcome outcome = {0};
    struct form_change change = admission_view(admission);

    change.uid = work->resource.uid;
    admission->form->behaviour->apply(work->txn, &change, &outcome);
    if (outcome.verdict == VERDICT_UNKNOWN) {
        resource_show(work->txn, &work->resource, &outcome);
        return false;
    }
    work_run(work);
    work_finish(work, &outcome);
    return true;
}

static void accept_change(const struct admission *admission, struct operation *out)
{
    struct task *task = admission->task;
    const struct change *change = admission->change;
    struct work work = {.engine = task->engine, .txn = task->txn, .resource = admission->resource};

    begin(&work, task, change);
    if (change->pins)
        add_pins(&work, change->pins);
    else if (change->spec)
        descriptor_each_reference(admission->form->descriptor, change->spec, add_link, &work);
    if (!admission->form->behaviour->apply || !apply_in_store(&work, admission))
        store_add_space_load(task->txn, work.op.space, 1);
    if (admission->form->lane)
        task_wake(task, work.op.form);
    work_save(&work);
    *out = work.op;
}

int change_submit(struct task *task, struct change *change, struct operation *out)
{
    CLEANUP(admission_free) struct admission admission = {.task = task, .change = change};

    if (admission_authorize(&admission) < 0)
        return -1;
    if (store_get_replay(task->txn, (struct str){change->replay_key, CHANGE_HASH_BYTES}, out))
        return replay(task, change, out);
    if (admission_check(&admission) < 0)
        return -1;
    accept_change(&admission, out);
    return 0;
}

int change_preview(struct task *task, struct change *change)
{
    CLEANUP(admission_free) struct admission admission = {.task = task, .change = change};

    return admission_authorize(&admission) < 0 ? -1 : admission_check(&admission);
}

void change_inquire(struct task *task, struct change *change)
{
    struct problem finding = {0};
    struct form_change view = {.action = change->action,
                               .space = change->space,
                               .name = change->name,
                               .principal = task->caller->principal.name,
                               .spec = change->spec};

    TAKE(change->inquirer)->inquire(&view, &finding);
    change->finding = pool_copy(&task->pool, &finding, sizeof finding);
    task->problem = (struct problem){0};
}
