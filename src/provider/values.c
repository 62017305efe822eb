#include "provider/values.h"

#include "client/forms.h"

#define INVALID "Invalid value"

struct values values_new(const struct block *block)
{
    return (struct values){block, json_object(), json_object()};
}

void values_free(struct values *values)
{
    json_decref(values->plain);
    json_decref(values->packed);
    *values = (struct values){0};
}

static bool read_attribute(struct values *values, struct unpacker *in)
{
    const struct attribute *attribute = values->block->attributes;
    json_auto_t *key = unpack_key(in);

    while (key && attribute->name && !streq(attribute->name, json_string_value(key)))
        attribute++;
    if (!key || !attribute->name)
        return false;
    buf_truncate(&in->pointer, 0);
    json_pointer_add(&in->pointer, json_str(key));

    const char *start = in->rest.ptr;
    json_auto_t *value = unpack_value(in, attribute_type(attribute));

    if (!value)
        return false;
    if (json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value)) {
        in->fault = "must not hold a NUL character";
        return false;
    }
    values_set(values, attribute->name, value);
    json_object_set_new(values->packed, attribute->name,
                        json_stringn_nocheck(start, (size_t)(in->rest.ptr - start)));
    return true;
}

int values_read(struct values *out, struct rpc *rpc, const struct block *block, const Value *wire)
{
    struct unpacker in = {.fault = "is not an attribute that this version knows"};
    size_t count;

    *out = (struct values){.block = block};
    if (wire)
        in.rest = (struct str){(const char *)wire->msgpack.data, wire->msgpack.len};
    if (!unpack_map(&in, &count))
        return 0;
    *out = values_new(block);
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
    for (const struct attribute *attribute = attributes; attribute->name; attribute++) {
        const json_t *packed = json_object_get(values->packed, attribute->name);

        pack_text(out, str_of(attribute->name));
        if (attribute->flags & WRITE_ONLY)
            pack_value(out, NULL, NULL);
        else if (packed)
            buf_put(out, json_str(packed));
        else
            pack_value(out, attribute_type(attribute), values_get(values, attribute->name));
    }
}

Value *values_write(struct rpc *rpc, const struct values *values)
{
    Value *wire = RPC_NEW(rpc, Value, VALUE__INIT);
    AUTO_BUF out = {0};

    if (values->plain)
        write_attributes(&out, values);
    else
        pack_value(&out, NULL, NULL);
    wire->msgpack = (ProtobufCBinaryData){out.len, pool_copy(&rpc->pool, out.ptr, out.len)};
    return wire;
}

json_t *values_get(const struct values *values, const char *name)
{
    return json_object_get(values->plain, name);
}

const char *values_text(const struct values *values, const char *name)
{
    const json_t *value = values_get(values, name);

    return is_unknown(value) ? NULL : json_string_value(value);
}

void values_set(struct values *values, const char *name, json_t *value)
{
    if (value && !json_is_null(value))
        json_object_set(values->plain, name, value);
    else
        json_object_del(values->plain, name);
    json_object_del(values->packed, name);
}

void values_set_text(struct values *values, const char *name, const char *text)
{
    json_auto_t *value = json_string(text);

    values_set(values, name, value);
}

void values_copy(struct values *values, const struct values *from, const char *name)
{
    values_set(values, name, values_get(from, name));
    json_object_set(values->packed, name, json_object_get(from->packed, name));
}

int values_check_name(struct rpc *rpc, const struct values *values, const char *name)
{
    const char *text = values_text(values, name);
    AUTO_FREE char *pointer = xasprintf("/%s", name);

    if (!text || is_name(str_of(text)))
        return 0;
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
    const json_t *value = json_pointer_get(values->plain, pointer);

    if (!json_is_string(value) || is_unknown(value) ||
        clock_parse_duration(out, json_string_value(value)))
        return 0;
    return rpc_error(rpc, pointer, INVALID, "a duration must be " DURATION_RULE);
}
