/* The provider's values. An input is a type, a NUL and MessagePack; JSON alone is a value. */
#include "fuzz.h"
#include "provider/packed.h"

void fuzz_start(void)
{
    seed(STR("{\"a\":[1,0.1,\"\\u00e9\",null,true,{}],\"\":-1e300}"));
    seed(STR("[\"map\",[\"list\",\"number\"]]\0\x81\xa1k\x94\x01\xa3"
             "0.1\xd4\0\0\xcb\x40\x09\x21\xfb\x54\x44\x2d\x18"));
    seed(STR("[\"object\",{\"a\":\"dynamic\",\"b\":[\"set\",\"bool\"]}]\0\xde\0\x02\xa1"
             "a\x92\xc4\x08\"string\"\xa1x\xa1"
             "b\xdc\0\x02\xc3\xc0"));
    /* Where a key or a type belongs, a container that claims billions of items. */
    seed(STR("[\"map\",\"bool\"]\0\x81\xdf\xff\xff\xff\xff"));
    seed(STR("\"dynamic\"\0\x92\xdd\xff\xff\xff\xff"));
}

static json_t *unpack(struct str *bytes, const json_t *type)
{
    struct unpacker in = {.rest = *bytes};
    json_t *value = unpack_value(&in, type);

    assert(value || in.fault);
    buf_free(&in.pointer);
    *bytes = in.rest;
    return value;
}

static void check_round_trip(const json_t *value)
{
    json_auto_t *dynamic = json_string("dynamic");
    AUTO_BUF packed = {0};

    pack_value(&packed, dynamic, value);
    struct str rest = buf_str(&packed);
    json_auto_t *again = unpack(&rest, dynamic);
    assert(json_same(again, value) && rest.len == 0);
}

void fuzz_one(struct str input)
{
    json_auto_t *first = json_parse(take_until(&input, '\0'), 0, &(struct error){0});

    if (!first)
        return;
    check_round_trip(first);

    json_auto_t *value = unpack(&input, first);
    AUTO_BUF text = {0};
    if (!value)
        return;
    assert(is_known_at(value, "") == is_wholly_known(value));
    json_write(&text, value);
    json_auto_t *shallow = json_parse(buf_str(&text), 0, &(struct error){0});
    if (shallow) /* a Host takes nothing deeper */
        check_round_trip(value);
}
