#include "engine/secrets.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/documents.h"

#include <sodium.h>

enum {
    TAG_BYTES = KEY_ID_LENGTH + MAC_BYTES
};

static struct str seal(const struct engine *engine, struct pool *pool, const char *purpose,
                       const char *owner, const json_t *value)
{
    AUTO_BUF text = {.secret = true};

    json_write(&text, value);
    return key_seal(&engine->seal_key, pool, purpose, owner, buf_str(&text));
}

static json_t *unseal(const struct engine *engine, const char *purpose, const char *owner,
                      struct str sealed)
{
    AUTO_BUF text = {.secret = true};
    struct error error;

    if (!key_unseal(&engine->seal_key, &text, purpose, owner, sealed))
        return NULL;
    return json_parse(buf_str(&text), 0, &error);
}

/* With the Operation's id in it, equal secrets have different tags. */
static void make_tag(char tag[TAG_BYTES], const struct engine *engine, const struct operation *op,
                     const json_t *inputs)
{
    AUTO_BUF text = {.secret = true};

    buf_puts(&text, op->id);
    json_write_canonical(&text, inputs);
    memcpy(tag, engine->compare_key.id, KEY_ID_LENGTH);
    key_mac(&engine->compare_key, (unsigned char *)tag + KEY_ID_LENGTH, "inputs", buf_str(&text));
}

void inputs_accept(struct work *work, const json_t *inputs)
{
    if (json_object_size(inputs) == 0)
        return;

    struct pool *pool = txn_pool(work->txn);
    json_auto_t *names = json_array();
    char tag[TAG_BYTES];
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)inputs, name, value)
        json_array_append_new(names, json_string(name));
    work->op.input_names = json_to_pool(pool, names);
    make_tag(tag, work->engine, &work->op, inputs);
    work->op.inputs_tag = (struct str){pool_copy(pool, tag, sizeof tag), sizeof tag};
    inputs_hold(work, inputs);
}

void inputs_hold(struct work *work, const json_t *inputs)
{
    work->op.inputs = seal(work->engine, txn_pool(work->txn), "copy", work->op.id, inputs);
    work->op.inputs_expire = clock_now() + work->engine->settings->private_input_seconds * 1000;
}

void inputs_drop(struct operation *op)
{
    op->inputs = (struct str){0};
    op->inputs_expire = 0;
}

bool inputs_are_comparable(const struct engine *engine, const struct operation *op)
{
    return !op->input_names.ptr ||
           (op->inputs_tag.len == TAG_BYTES &&
            memcmp(op->inputs_tag.ptr, engine->compare_key.id, KEY_ID_LENGTH) == 0);
}

int inputs_require_comparable(const struct engine *engine, const struct operation *op,
                              struct problem *problem)
{
    if (inputs_are_comparable(engine, op))
        return 0;
    refuse(problem, PRIVATE_INPUTS_UNVERIFIABLE,
           "the Host lost the key that compares private inputs; follow the original Operation");
    problem->operation_id = op->id;
    return -1;
}

bool inputs_match(const struct engine *engine, const struct operation *op, const json_t *inputs)
{
    char tag[TAG_BYTES];

    if (!op->input_names.ptr)
        return json_object_size(inputs) == 0;
    make_tag(tag, engine, op, inputs);
    return op->inputs_tag.len == TAG_BYTES &&
           sodium_memcmp(tag, op->inputs_tag.ptr, TAG_BYTES) == 0;
}

json_t *inputs_open_copy(const struct engine *engine, const struct operation *op)
{
    return unseal(engine, "copy", op->id, op->inputs);
}

json_t *inputs_open_sent(const struct engine *engine, const struct operation *op)
{
    return unseal(engine, "sent", op->id, op->kept);
}

json_t *inputs_open_kept(const struct engine *engine, const struct resource *resource)
{
    return unseal(engine, "kept", resource->uid, resource->kept);
}

void inputs_mark_sent(struct work *work, const struct descriptor *descriptor, const json_t *inputs)
{
    json_auto_t *kept = json_object();
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)inputs, name, value)
        if (descriptor_input_is(descriptor, name, "kept"))
            json_object_set(kept, name, value);
    if (json_object_size(kept) > 0)
        work->op.kept = seal(work->engine, txn_pool(work->txn), "sent", work->op.id, kept);
}

void inputs_retire(struct work *work)
{
    json_auto_t *sent = inputs_open_sent(work->engine, &work->op);

    inputs_drop(&work->op);
    work->op.kept = (struct str){0};
    if (!sent)
        return;

    json_auto_t *earlier = inputs_open_kept(work->engine, &work->resource);
    /* After a failure without effect, the target still has the earlier values. */
    if (work->op.effect == EFFECT_NONE)
        json_object_update(sent, earlier);
    else
        json_object_update_missing(sent, earlier);
    work->resource.kept = seal(work->engine, txn_pool(work->txn), "kept", work->resource.uid, sent);
}

struct str state_seal(const struct engine *engine, struct pool *pool,
                      const struct resource *resource, const json_t *state)
{
    return seal(engine, pool, "state", resource->uid, state);
}

void state_write(struct buf *out, const struct engine *engine, const struct resource *resource)
{
    if (key_unseal(&engine->seal_key, out, "state", resource->uid, resource->state))
        return;
    if (resource->state.ptr)
        log_warn("a target's state was sealed under a lost key", "resource", resource->uid);
    buf_puts(out, "null");
}
