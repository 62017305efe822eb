#include "provider/values.h"

#include "client/forms.h"

#include <assert.h>

#define INVALID "Invalid value"

struct values values_new(const struct block *block)
{
    return (struct values){.block = block, .exists = true};
}

struct values values_clone(const struct values *values)
{
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
        json_incref(values->slots[i].plain);
    return *values;
}

void values_free(struct values *values)
{
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
        json_decref(values->slots[i].plain);
    *values = (struct values){.block = values->block};
}

/* -1 if the block has no such attribute. */
static int index_of(const struct block *block, struct str name)
{
    for (int i = 0; block->attributes[i].name; i++)
        if (name.len && *name.ptr == *block->attributes[i].name &&
            str_equal(name, str_of(block->attributes[i].name)))
            return i;
    return -1;
}

static struct slot *slot_of(const struct values *values, const char *name)
{
    int index = index_of(values->block, str_of(name));

    assert(index >= 0);
    return (struct slot *)&values->slots[index];
}

static void fill(struct slot *slot, json_t *value, struct str packed)
{
    json_t *old = slot->plain;

    *slot = (struct slot){json_is_null(value) ? NULL : json_incref(value), packed};
    json_decref(old);
}

static bool read_attribute(struct values *values, struct unpacker *in)
{
    struct str name;
    int index = unpack_text(in, &name) ? index_of(values->block, name) : -1;

    if (index < 0)
        return false;
    buf_truncate(&in->pointer, 0);
    json_pointer_add(&in->pointer, name);

    const char *start = in->rest.ptr;
    json_auto_t *value = unpack_value(in, attribute_type(&values->block->attributes[index]));

    if (!value)
        return false;
    if (json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value)) {
        in->fault = "must not hold a NUL character";
        return false;
    }
    fill(&values->slots[index], value, (struct str){start, (size_t)(in->rest.ptr - start)});
    return true;
}

int values_read(struct values *out, struct rpc *rpc, const struct block *block, const Value *wire)
{
    struct unpacker in = {.fault = "is not an attribute that this version knows"};
    size_t count = 0;

    if (wire)
        in.rest = (struct str){(const char *)wire->msgpack.data, wire->msgpack.len};
    *out = (struct values){.block = block, .exists = unpack_map(&in, &count)};
    while (count && read_attribute(out, &in))
        count--;

    AUTO_BUF pointer = in.pointer;
    const char *at = buf_str(&pointer).ptr;

    return count ? rpc_error(rpc, at, INVALID, "%s %s", at, in.fault) : 0;
}

static void write_attributes(struct buf *out, const struct values *values)
{
    const struct attribute *attributes = values->block->attributes;
    size_t count = 0;

    while (attributes[count].name)
        count++;
    pack_map(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct slot *slot = &values->slots[i];

        pack_text(out, str_of(attributes[i].name));
        if (attributes[i].flags & WRITE_ONLY)
            pack_value(out, NULL, NULL);
        else if (slot->packed.ptr)
            buf_put(out, slot->packed);
        else
            pack_value(out, attribute_type(&attributes[i]), slot->plain);
    }
}

Value *values_write(struct rpc *rpc, const struct values *values)
{
    Value *wire = RPC_NEW(rpc, Value, VALUE__INIT);
    AUTO_BUF out = {0};

    if (values->exists)
        write_attributes(&out, values);
    else
        pack_value(&out, NULL, NULL);
    wire->msgpack = (ProtobufCBinaryData){out.len, pool_copy(&rpc->pool, out.ptr, out.len)};
    return wire;
}

bool values_are_known(const struct values *values)
{
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
        if (!is_wholly_known(values->slots[i].plain))
            return false;
    return true;
}

json_t *values_get(const struct values *values, const char *name)
{
    return slot_of(values, name)->plain;
}

const char *values_text(const struct values *values, const char *name)
{
    const json_t *value = values_get(values, name);

    return is_unknown(value) ? NULL : json_string_value(value);
}

void values_set(struct values *values, const char *name, json_t *value)
{
    fill(slot_of(values, name), value, (struct str){0});
}

void values_set_text(struct values *values, const char *name, const char *text)
{
    json_auto_t *value = json_string(text);

    values_set(values, name, value);
}

void values_copy(struct values *values, const struct values *from, const char *name)
{
    const struct slot *source = slot_of(from, name);

    fill(slot_of(values, name), source->plain, source->packed);
}

int values_check_name(struct rpc *rpc, const struct values *values, const char *name)
{
    const char *text = values_text(values, name);

    if (!text || is_name(str_of(text)))
        return 0;

    AUTO_FREE char *pointer = xasprintf("/%s", name);
    return rpc_error(rpc, pointer, INVALID, "%s must be " NAME_RULE, name);
}

int values_form(char **out, struct rpc *rpc, const struct values *values)
{
    const char *text = values_text(values, "form");

    if (!text || (*out = form_expand(text)))
        return 0;
    return rpc_error(rpc, "/form", INVALID,
                     "form must be Kind@version for an Edge Form, or " FORM_URL_RULE);
}

int values_duration(int64_t *out, struct rpc *rpc, const struct values *values, const char *pointer)
{
    AUTO_BUF name = {0};
    const char *within = json_pointer_next(pointer, &name);
    const json_t *value = json_pointer_get(values_get(values, name.ptr), within);

    if (!json_is_string(value) || is_unknown(value) ||
        clock_parse_duration(out, json_string_value(value)))
        return 0;
    return rpc_error(rpc, pointer, INVALID, "a duration must be " DURATION_RULE);
}
