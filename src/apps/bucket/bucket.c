#include "apps/bucket/bucket.h"

#include <inttypes.h>
#include <sys/param.h>

#define UNMET "the object is not as the condition requires"

/* At most one of the two is there. */
struct condition {
    struct str if_match, if_none_match;
};

struct put {
    struct edit edit;
    struct condition condition;
};

static int argument_short_text(struct binding_call *call, const char *name, struct str *out)
{
    return argument_text(call, &(struct text_rule){name, 1, 256, .in_characters = true}, out);
}

int argument_object(struct binding_call *call, struct item *item)
{
    if (argument_key(call, BUCKET_MAX_KEY_BYTES, item) < 0)
        return -1;
    return argument_short_text(call, "contentType", &item->label);
}

static int argument_condition(struct binding_call *call, struct condition *condition)
{
    if (argument_short_text(call, "ifMatch", &condition->if_match) < 0 ||
        argument_short_text(call, "ifNoneMatch", &condition->if_none_match) < 0)
        return -1;
    if (!condition->if_match.ptr || !condition->if_none_match.ptr)
        return 0;
    call_fail(call, TYPE_ERROR, "give ifMatch or ifNoneMatch, not both");
    return -1;
}

/* `etag` is NULL if there is no object. */
static bool matches(struct str wanted, const char *etag)
{
    return etag && (str_equal(wanted, STR("*")) || str_equal(wanted, str_of(etag)));
}

static bool is_met(const struct condition *condition, const char *etag)
{
    if (condition->if_match.ptr)
        return matches(condition->if_match, etag);
    return !condition->if_none_match.ptr || !matches(condition->if_none_match, etag);
}

static json_t *describe(const struct item *object)
{
    json_t *result = json_pack("{ss sI}", "etag", object->etag, "size", (json_int_t)object->size);

    if (object->label.ptr)
        json_object_set_new(result, "contentType",
                            json_stringn(object->label.ptr, object->label.len));
    return result;
}

static json_t *describe_with_time(const struct item *object)
{
    json_t *result = describe(object);

    json_object_set_new(result, "uploadedAtMillis", json_integer(object->written_at));
    return result;
}

static void head(struct binding_call *call)
{
    struct reading reading = {0};

    if (arguments_among(call, "key") == 0 &&
        argument_key(call, BUCKET_MAX_KEY_BYTES, &reading.item) == 0 &&
        item_read(call, &reading) == 0)
        call_answer(call, describe_with_time(&reading.item));
}

static void deliver(struct binding_call *call, const struct reading *reading, int64_t offset,
                    int64_t length)
{
    json_t *result = describe(&reading->item);
    bool has_range = offset >= 0;

    offset = MAX(offset, 0);
    length = MIN(length, reading->item.size - offset);
    json_object_set_new(result, "partial", json_boolean(length < reading->item.size));
    if (has_range)
        json_object_set_new(
            result, "range",
            json_pack("{sI sI}", "offset", (json_int_t)offset, "length", (json_int_t)length));
    item_deliver(call, reading, result, offset, length);
}

static void get(struct binding_call *call)
{
    struct reading reading = {.with_bytes = true};
    struct condition condition = {0};
    int64_t offset = -1, length = BUCKET_MAX_OBJECT_BYTES;

    if (arguments_among(call, "key", "ifMatch", "ifNoneMatch", "offset", "length") < 0 ||
        argument_key(call, BUCKET_MAX_KEY_BYTES, &reading.item) < 0 ||
        argument_condition(call, &condition) < 0 ||
        argument_number(call, "offset", 0, BUCKET_MAX_OBJECT_BYTES, &offset) < 0 ||
        argument_number(call, "length", 1, BUCKET_MAX_OBJECT_BYTES, &length) < 0 ||
        item_read(call, &reading) < 0)
        return;
    if (!is_met(&condition, reading.item.etag))
        call_fail(call, "precondition_failed", UNMET);
    else if (offset >= reading.item.size)
        call_fail(call, "range_not_satisfiable", "the object has %" PRId64 " bytes",
                  reading.item.size);
    else
        deliver(call, &reading, offset, length);
}

void answer_written(struct binding_call *call, const struct item *object)
{
    call_answer(call, describe(&(struct item){.size = object->size, .etag = object->etag}));
}

static void publish(struct txn *txn, struct edit *edit)
{
    struct item present = edit_present(txn, edit);

    if (is_met(&CONTAINER(edit, struct put, edit)->condition, present.etag))
        edit_replace(txn, edit, &present);
    else
        edit_refuse(edit, "precondition_failed", UNMET);
}

static void put(struct binding_call *call)
{
    struct put put = {0};
    struct item *object = &put.edit.item;

    if (arguments_among(call, "key", "contentType", "ifMatch", "ifNoneMatch") < 0 ||
        argument_object(call, object) < 0 || argument_condition(call, &put.condition) < 0)
        return;
    if (put.condition.if_none_match.ptr && !str_equal(put.condition.if_none_match, STR("*"))) {
        call_fail(call, TYPE_ERROR, "on a put, ifNoneMatch can only be \"*\"");
        return;
    }
    if (payload_length(call, BUCKET_MAX_OBJECT_BYTES, "invalid_body", &object->size) == 0 &&
        payload_length(call, BUCKET_MAX_PUT_BYTES, "value_too_large", &object->size) == 0 &&
        intake(call, &put.edit, WITH_ETAG) == 0 && edit_commit(call, &put.edit, publish) == 0)
        answer_written(call, object);
    edit_free(&put.edit);
}

static void delete_object(struct binding_call *call)
{
    item_delete(call, BUCKET_MAX_KEY_BYTES);
}

static json_t *describe_with_key(const struct item *object)
{
    json_t *result = json_pack("{ss%}", "key", object->key.ptr, object->key.len);

    json_object_update_new(result, describe_with_time(object));
    return result;
}

static void list(struct binding_call *call)
{
    static const struct text_rule delimiter = {"delimiter", 1, 16, .in_characters = true};
    AUTO_LISTING listing = {BUCKET_MAX_KEY_BYTES, .describe = describe_with_key};

    if (arguments_among(call, "prefix", "delimiter", "limit", "cursor") < 0 ||
        argument_text(call, &delimiter, &listing.delimiter) < 0 || listing_read(call, &listing) < 0)
        return;
    call_answer(call, json_pack("{sO sO* sb sO*}", "objects", listing.items, "prefixes",
                                listing.delimiter.len ? listing.prefixes : NULL, "truncated",
                                listing.cursor != NULL, "cursor", listing.cursor));
}

static const struct method methods[] = {
    {"get", get, FOR_WORKERS | FOR_API},
    {"head", head, FOR_WORKERS | FOR_API},
    {"put", put, FOR_WORKERS | FOR_API},
    {"delete", delete_object, FOR_WORKERS | FOR_API},
    {"list", list, FOR_WORKERS | FOR_API},
    {"createMultipartUpload", upload_create, FOR_WORKERS | FOR_API},
    {"uploadPart", upload_part, FOR_WORKERS | FOR_API},
    {"completeMultipartUpload", upload_complete, FOR_WORKERS | FOR_API},
    {"abortMultipartUpload", upload_abort, FOR_WORKERS | FOR_API},
    {0},
};

const struct binding_kind bucket_kind = {
    .name = "bucket",
    .field = "bucketBindings",
    .form = EDGE_FORM("ObjectBucket", "0.2.0"),
    .methods = methods,
};
