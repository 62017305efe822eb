#include "client/intent.h"

#include "client/fields.h"

#include <sodium.h>

#define AT(member) offsetof(tako_intent, member)

enum {
    KEY_RANDOM_BYTES = 16
};

static const struct field intent_fields[] = {
    {"/key", FIELD_TEXT, AT(change.key), false},
    {"/form", FIELD_TEXT, AT(change.form), true},
    {"/space", FIELD_TEXT, AT(change.space), true},
    {"/name", FIELD_TEXT, AT(change.name), true},
    {"/offeringId", FIELD_TEXT, AT(change.offering_id), true},
    {"/offeringRevision", FIELD_TEXT, AT(change.offering_revision), true},
    {"/uid", FIELD_NAME, AT(change.uid), true},
    {"/generation", FIELD_COUNT, AT(change.generation), false},
    {"/spec", FIELD_OBJECT, AT(change.spec), true},
    {"/firstSent", FIELD_COUNT, AT(change.first_sent), false},
    {"/keep", FIELD_BOOL, AT(change.keep), false},
    {"/private", FIELD_BOOL, AT(had_private_inputs), false},
    {"/operation", FIELD_NAME, AT(operation_id), true},
    {"/resourceUid", FIELD_NAME, AT(resource_uid), true},
    {"/ended", FIELD_BOOL, AT(ended), true},
    {0},
};

int check_private_inputs(const json_t *private_inputs, tako_error *error)
{
    const char *name;
    json_t *value;

    if (private_inputs && !json_is_object(private_inputs))
        return fail(error, TAKO_EINVALID, "private inputs must be a map of strings");
    json_object_foreach((json_t *)private_inputs, name, value)
        if (!json_is_string(value))
            return fail(error, TAKO_EINVALID, "the private input %s must be a string", name);
    return 0;
}

static int check_create(const tako_change *change, tako_error *error)
{
    if (!change->form || !is_form_url(str_of(change->form)))
        return fail(error, TAKO_EINVALID, "a Form must be " FORM_URL_RULE);
    if (!change->offering_id != !change->offering_revision)
        return fail(error, TAKO_EINVALID, "an Offering needs both its id and its revision");
    if (check_name("a Space", change->space, error) < 0)
        return TAKO_EINVALID;
    return check_name("a name", change->name, error);
}

int intent_check(const tako_change *change, tako_error *error)
{
    if (check_version(change->version, error) < 0 ||
        check_private_inputs(change->private_inputs, error) < 0)
        return TAKO_EINVALID;
    if ((unsigned)change->action >= TAKO_ACTION_UNKNOWN)
        return fail(error, TAKO_EINVALID, "the action must be create, update or delete");
    if (change->key && !is_idempotency_key(str_of(change->key)))
        return fail(error, TAKO_EINVALID, "a key must be " KEY_RULE);
    if (change->first_sent && !change->key)
        return fail(error, TAKO_EINVALID, "a change that was sent before needs its key");
    if (change->action != TAKO_DELETE && !json_is_object(change->spec))
        return fail(error, TAKO_EINVALID, "a spec must be an object, not %s",
                    json_type_name(change->spec));
    if (change->action == TAKO_CREATE)
        return check_create(change, error);
    return check_name("a UID", change->uid, error);
}

/* The time comes first, so that a Host's index of keys grows at its end. */
void intent_write_new_key(struct buf *key)
{
    unsigned char random[KEY_RANDOM_BYTES];

    randombytes_buf(random, sizeof random);
    buf_put_int(key, clock_now());
    buf_putc(key, '-');
    buf_put_hex(key, random, sizeof random);
}

json_t *intent_encode(const tako_change *change, tako_error *error)
{
    AUTO_BUF key = {0};
    tako_intent check;

    if (intent_check(change, error) < 0)
        return NULL;
    if (change->key)
        buf_puts(&key, change->key);
    else
        intent_write_new_key(&key);

    bool deletes = change->action == TAKO_DELETE;
    json_auto_t *record = json_pack(
        "{ss ss ss* ss* ss* ss* ss* ss* sI so* sI so* sb sb}", "key", key.ptr, "action",
        action_names[change->action], "form", change->form, "space", change->space, "name",
        change->name, "offeringId", change->offering_id, "offeringRevision",
        change->offering_revision, "uid", change->uid, "generation", (json_int_t)change->generation,
        "spec", deletes ? NULL : json_deep_copy(change->spec), "firstSent",
        (json_int_t)change->first_sent, "note", json_deep_copy(change->note), "keep", change->keep,
        "private", change->private_inputs && !deletes);

    if (!intent_decode(&check, record)) {
        fail(error, TAKO_EINVALID, "a change's texts must be UTF-8, and its numbers not negative");
        return NULL;
    }
    return TAKE(record);
}

bool intent_decode(tako_intent *out, const json_t *record)
{
    int action = str_index(member_str(record, "action"), action_names, ACTION_COUNT);
    tako_intent intent = {
        .change = {TAKO_INIT, .action = action, .note = json_object_get(record, "note")}};

    if (fields_read(&intent, intent_fields, record, "an intent", NULL) < 0 ||
        intent_check(&intent.change, NULL) < 0)
        return false;
    *out = intent;
    return true;
}

json_t *intent_body(const tako_change *change, const json_t *private_inputs)
{
    if (change->action == TAKO_DELETE)
        return NULL;
    if (change->action == TAKO_UPDATE)
        return json_pack("{sO sO*}", "spec", change->spec, "privateInputs", private_inputs);

    json_t *offering = change->offering_id ? json_pack("{ss ss}", "id", change->offering_id,
                                                       "revision", change->offering_revision)
                                           : NULL;
    return json_pack("{ss ss ss so* sO sO*}", "form", change->form, "space", change->space, "name",
                     change->name, "offering", offering, "spec", change->spec, "privateInputs",
                     private_inputs);
}
