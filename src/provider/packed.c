#include "provider/packed.h"

#include <inttypes.h>
#include <msgpack.h>

#define UNKNOWN_TEXT "\xff"
#define MALFORMED "is not encoded as its type says"

/*
 * How a size is written: in the low bits of the first byte, or after it in 1, 2 or 4 bytes.
 * msgpack-c stops at 32 levels, half of what a spec may have, and allocates 8 KiB for each string,
 * so it reads neither containers nor strings.
 */
static const struct size_format {
    int fixed, low_bits, longer[3];
} map_size = {0x80, 0x0f, {-1, 0xde, 0xdf}}, array_size = {0x90, 0x0f, {-1, 0xdc, 0xdd}},
  text_size = {0xa0, 0x1f, {0xd9, 0xda, 0xdb}};

json_t *unknown_value(void)
{
    static json_t *unknown;

    if (!unknown)
        unknown = json_string_nocheck(UNKNOWN_TEXT); /* no real string holds what is not UTF-8 */
    return unknown;
}

bool is_unknown(const json_t *value)
{
    return json_same(value, unknown_value());
}

bool is_wholly_known(const json_t *value)
{
    return !json_holds(value, unknown_value());
}

bool is_known_at(const json_t *value, const char *pointer)
{
    AUTO_BUF token = {0};

    while (!is_unknown(value) && (pointer = json_pointer_next(pointer, &token)))
        value = json_child(value, buf_str(&token));
    return is_wholly_known(value);
}

static bool is_kind(const json_t *type, const char *kind)
{
    return str_equal(json_str(json_is_array(type) ? json_array_get(type, 0) : type), str_of(kind));
}

static const json_t *type_of_item(const json_t *type, size_t index)
{
    const json_t *inner = json_array_get(type, 1);

    return is_kind(type, "tuple") ? json_array_get(inner, index) : inner;
}

static const json_t *type_of_member(const json_t *type, struct str key)
{
    const json_t *inner = json_array_get(type, 1);

    return is_kind(type, "object") ? json_object_getn(inner, key.ptr, key.len) : inner;
}

static json_t *refuse(struct unpacker *in, const char *fault)
{
    in->fault = fault;
    return NULL;
}

static void skip(struct unpacker *in, size_t len)
{
    in->rest = (struct str){in->rest.ptr + len, in->rest.len - len};
}

static bool unpack_size(struct unpacker *in, const struct size_format *format, size_t *size)
{
    const unsigned char *bytes = (const unsigned char *)in->rest.ptr;
    int first = in->rest.len ? bytes[0] : 0;
    size_t width = 0;

    for (size_t i = 0; i < COUNT(format->longer); i++)
        if (first == format->longer[i])
            width = (size_t)1 << i;
    if (width ? in->rest.len <= width : (first & ~format->low_bits) != format->fixed)
        return false;
    *size = width ? 0 : (size_t)(first & format->low_bits);
    for (size_t i = 1; i <= width; i++)
        *size = *size << 8 | bytes[i];
    skip(in, width + 1);
    return true;
}

bool unpack_map(struct unpacker *in, size_t *count)
{
    return unpack_size(in, &map_size, count);
}

bool unpack_text(struct unpacker *in, struct str *out)
{
    struct unpacker after = {.rest = in->rest};
    size_t len;

    if (!unpack_size(&after, &text_size, &len) || len > after.rest.len)
        return false;
    *out = (struct str){after.rest.ptr, len};
    in->rest = after.rest;
    skip(in, len);
    return true;
}

/* Its bytes point into the input. For a container, msgpack-c allocates all that it claims. */
static bool unpack_scalar(struct unpacker *in, msgpack_object *out)
{
    msgpack_unpacked unpacked;
    size_t used = 0;

    if (unpack_map(in, &used) || unpack_size(in, &array_size, &used))
        return false;
    msgpack_unpacked_init(&unpacked);

    bool read =
        msgpack_unpack_next(&unpacked, in->rest.ptr, in->rest.len, &used) == MSGPACK_UNPACK_SUCCESS;

    *out = unpacked.data;
    msgpack_unpacked_destroy(&unpacked);
    if (read)
        skip(in, used);
    return read;
}

static json_t *number_from_text(struct unpacker *in, struct str text)
{
    struct error ignored;
    json_auto_t *number = json_parse(text, 0, &ignored);

    return json_is_number(number)
               ? TAKE(number)
               : refuse(in, "has more digits than a Host keeps; round it, or make it a string");
}

static json_t *number_from(struct unpacker *in, const msgpack_object *number)
{
    AUTO_BUF text = {0};

    if (number->type == MSGPACK_OBJECT_FLOAT32 || number->type == MSGPACK_OBJECT_FLOAT64)
        return json_real(number->via.f64) ?: refuse(in, "must be finite");
    if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        buf_printf(&text, "%" PRIu64, number->via.u64);
    else if (number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        buf_put_int(&text, number->via.i64);
    else
        return refuse(in, MALFORMED);
    return number_from_text(in, buf_str(&text));
}

static json_t *unpack_leaf(struct unpacker *in, const json_t *type)
{
    msgpack_object leaf;
    struct str text;

    if (is_kind(type, "string") && unpack_text(in, &text))
        return json_stringn(text.ptr, text.len) ?: refuse(in, "is not UTF-8");
    if (is_kind(type, "number") && unpack_text(in, &text))
        return number_from_text(in, text);
    if (!unpack_scalar(in, &leaf))
        return refuse(in, MALFORMED);
    if (leaf.type == MSGPACK_OBJECT_NIL)
        return json_null();
    if (leaf.type == MSGPACK_OBJECT_EXT)
        return json_incref(unknown_value());
    if (is_kind(type, "bool") && leaf.type == MSGPACK_OBJECT_BOOLEAN)
        return json_boolean(leaf.via.boolean);
    return is_kind(type, "number") ? number_from(in, &leaf) : refuse(in, MALFORMED);
}

static json_t *unpack_child(struct unpacker *in, struct str token, const json_t *type)
{
    size_t len = in->pointer.len;

    json_pointer_add(&in->pointer, token);

    json_t *child = type ? unpack_value(in, type) : refuse(in, MALFORMED);
    if (child)
        buf_truncate(&in->pointer, len);
    return child;
}

static json_t *unpack_items(struct unpacker *in, const json_t *type, size_t count)
{
    json_auto_t *array = json_array();
    AUTO_BUF index = {0};

    for (size_t i = 0; i < count; i++) {
        buf_truncate(&index, 0);
        buf_put_int(&index, (int64_t)i);
        if (json_array_append_new(array, unpack_child(in, buf_str(&index), type_of_item(type, i))))
            return NULL;
    }
    return TAKE(array);
}

static json_t *unpack_members(struct unpacker *in, const json_t *type, size_t count)
{
    json_auto_t *object = json_object();

    for (struct str key; count--;) {
        if (!unpack_text(in, &key) || !is_utf8(key))
            return refuse(in, MALFORMED);
        if (memchr(key.ptr, '\0', key.len))
            return refuse(in, "has a key with a NUL character");
        if (json_object_setn_new_nocheck(object, key.ptr, key.len,
                                         unpack_child(in, key, type_of_member(type, key))))
            return NULL;
    }
    return TAKE(object);
}

/* A pair of the type, as JSON text, and the value. */
static json_t *unpack_dynamic(struct unpacker *in)
{
    struct error ignored;
    msgpack_object text;

    if (!unpack_scalar(in, &text) || text.type != MSGPACK_OBJECT_BIN)
        return refuse(in, MALFORMED);

    json_auto_t *type =
        json_parse((struct str){text.via.bin.ptr, text.via.bin.size}, JSON_DEEP, &ignored);
    return type ? unpack_value(in, type)
                : refuse(in, "is nested too deeply, or has a key with a NUL character");
}

json_t *unpack_value(struct unpacker *in, const json_t *type)
{
    size_t count;

    if (unpack_map(in, &count))
        return unpack_members(in, type, count);
    if (!unpack_size(in, &array_size, &count))
        return unpack_leaf(in, type);
    return is_kind(type, "dynamic") ? unpack_dynamic(in) : unpack_items(in, type, count);
}

static int append(void *out, const char *bytes, size_t len)
{
    buf_add(out, bytes, len);
    return 0;
}

#define PACKER(out) (&(msgpack_packer){(out), append})

void pack_map(struct buf *out, size_t count)
{
    msgpack_pack_map(PACKER(out), count);
}

void pack_text(struct buf *out, struct str text)
{
    msgpack_pack_str_with_body(PACKER(out), text.ptr, text.len);
}

static json_t *literal_type(const json_t *value)
{
    json_t *inner, *child;
    const char *key;
    size_t i;

    if (json_is_object(value)) {
        inner = json_object();
        json_object_foreach((json_t *)value, key, child)
            json_object_set_new(inner, key, literal_type(child));
        return json_pack("[so]", "object", inner);
    }
    if (json_is_array(value)) {
        inner = json_array();
        json_array_foreach(value, i, child)
            json_array_append_new(inner, literal_type(child));
        return json_pack("[so]", "tuple", inner);
    }
    return json_string(json_is_string(value)    ? "string"
                       : json_is_number(value)  ? "number"
                       : json_is_boolean(value) ? "bool"
                                                : "dynamic");
}

static void pack_dynamic(struct buf *out, const json_t *value)
{
    json_auto_t *type = literal_type(value);
    AUTO_BUF text = {0};

    json_write(&text, type);
    msgpack_pack_array(PACKER(out), 2);
    msgpack_pack_bin_with_body(PACKER(out), text.ptr, text.len);
    pack_value(out, type, value);
}

/* As text, so that 0.1 is the number that HCL reads, and not the double nearest to it. */
static void pack_number(struct buf *out, double number)
{
    AUTO_BUF text = {0};

    json_write_number(&text, number);
    pack_text(out, buf_str(&text));
}

void pack_value(struct buf *out, const json_t *type, const json_t *value)
{
    const char *key;
    json_t *child;
    size_t i;

    if (!value || json_is_null(value)) {
        msgpack_pack_nil(PACKER(out));
    } else if (is_unknown(value)) {
        msgpack_pack_ext_with_body(PACKER(out), "", 1, 0);
    } else if (is_kind(type, "dynamic")) {
        pack_dynamic(out, value);
    } else if (json_is_object(value)) {
        pack_map(out, json_object_size(value));
        json_object_foreach((json_t *)value, key, child) {
            pack_text(out, str_of(key));
            pack_value(out, type_of_member(type, str_of(key)), child);
        }
    } else if (json_is_array(value)) {
        msgpack_pack_array(PACKER(out), json_array_size(value));
        json_array_foreach(value, i, child)
            pack_value(out, type_of_item(type, i), child);
    } else if (json_is_string(value)) {
        pack_text(out, json_str(value));
    } else if (json_is_number(value)) {
        pack_number(out, json_number_value(value));
    } else {
        (json_is_true(value) ? msgpack_pack_true : msgpack_pack_false)(PACKER(out));
    }
}
