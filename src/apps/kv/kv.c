/* The binding of an EdgeKVNamespace. Metadata is [[name, value]], since a name may hold a NUL. */
#include "apps/items/items.h"
#include "wire/data.h"

static json_t *describe_entry(const struct item *item)
{
    json_t *result = json_object();
    struct error ignored;

    if (item->label.ptr)
        json_object_set_new(result, "metadata", json_parse(item->label, 0, &ignored));
    if (item->expires)
        json_object_set_new(result, "expiresAtMillis", json_integer(item->expires));
    return result;
}

static void read_entry(struct binding_call *call, bool described)
{
    struct reading reading = {.with_bytes = true};

    if (arguments_among(call, "key") == 0 &&
        argument_key(call, KV_MAX_KEY_BYTES, &reading.item) == 0 && item_read(call, &reading) == 0)
        item_deliver(call, &reading, described ? describe_entry(&reading.item) : NULL, 0,
                     reading.item.size);
}

static void get(struct binding_call *call)
{
    read_entry(call, false);
}

static void get_with_metadata(struct binding_call *call)
{
    read_entry(call, true);
}

static int take_metadata(struct binding_call *call, struct str *out)
{
    const json_t *pairs = json_object_get(call->arguments, "metadata"), *pair;
    bool well_formed = json_is_array(pairs),
         fits = json_array_size(pairs) <= KV_MAX_METADATA_ENTRIES;
    AUTO_BUF text = {0};
    size_t i;

    if (!pairs)
        return 0;
    json_array_foreach(pairs, i, pair) {
        struct str name = json_str(json_array_get(pair, 0));

        well_formed &=
            json_array_size(pair) == 2 && name.ptr && json_is_string(json_array_get(pair, 1));
        fits &= name.len <= KV_MAX_METADATA_NAME_BYTES;
    }
    if (!well_formed) {
        call_fail(call, TYPE_ERROR, "metadata must be an array of [name, value] strings");
        return -1;
    }
    /* As an object it would lack each pair's two brackets, and be the same otherwise. */
    json_write_canonical(&text, pairs);
    if (!fits || text.len - 2 * json_array_size(pairs) > KV_MAX_METADATA_BYTES) {
        call_fail(call, "metadata_too_large",
                  "metadata may have %d entries, names of %d bytes, and %d bytes as JSON",
                  KV_MAX_METADATA_ENTRIES, KV_MAX_METADATA_NAME_BYTES, KV_MAX_METADATA_BYTES);
        return -1;
    }
    *out = (struct str){pool_copy(&call->pool, text.ptr, text.len), text.len};
    return 0;
}

static void replace(struct txn *txn, struct edit *edit)
{
    struct item present = edit_present(txn, edit);

    edit_replace(txn, edit, &present);
}

static void put(struct binding_call *call)
{
    AUTO_EDIT edit = {0};
    int64_t ttl = 0;

    if (arguments_among(call, "key", "metadata", "expirationTtlSeconds") < 0 ||
        argument_key(call, KV_MAX_KEY_BYTES, &edit.item) < 0 ||
        payload_length(call, KV_MAX_VALUE_BYTES, "value_too_large", &edit.item.size) < 0 ||
        take_metadata(call, &edit.item.label) < 0 ||
        argument_number(call, "expirationTtlSeconds", KV_MIN_TTL_SECONDS, KV_MAX_TTL_SECONDS,
                        &ttl) < 0 ||
        intake(call, &edit, 0) < 0)
        return;
    edit.item.expires = ttl ? clock_now() + ttl * 1000 : 0;
    if (edit_commit(call, &edit, replace) == 0)
        call_answer_text(call, STR("null"));
}

static void delete_entry(struct binding_call *call)
{
    item_delete(call, KV_MAX_KEY_BYTES);
}

static json_t *describe_key(const struct item *item)
{
    return json_pack("{ss%}", "name", item->key.ptr, item->key.len);
}

static void list(struct binding_call *call)
{
    AUTO_LISTING listing = {KV_MAX_KEY_BYTES, .describe = describe_key};

    if (arguments_among(call, "prefix", "limit", "cursor") == 0 &&
        listing_read(call, &listing) == 0)
        call_answer(call, json_pack("{sO sb sO*}", "keys", listing.items, "listComplete",
                                    !listing.cursor, "cursor", listing.cursor));
}

static const struct method methods[] = {
    {"get", get, FOR_WORKERS | FOR_API},
    {"getWithMetadata", get_with_metadata, FOR_WORKERS | FOR_API},
    {"put", put, FOR_WORKERS | FOR_API},
    {"delete", delete_entry, FOR_WORKERS | FOR_API},
    {"list", list, FOR_WORKERS | FOR_API},
    {0},
};

const struct binding_kind kv_kind = {
    .name = "kv",
    .field = "kvBindings",
    .form = EDGE_FORM("EdgeKVNamespace", "0.2.0"),
    .methods = methods,
};
