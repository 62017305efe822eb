/*
 * Multipart uploads. One is an item that expires, and its id names its content. Completing it hands
 * that content to the object, so no byte moves.
 */
#include "apps/bucket/bucket.h"

enum {
    MAX_LIST_BYTES = 1 << 20, /* more than BUCKET_MAX_PARTS take with true ETags */
};

struct upload {
    struct edit edit;
    struct item record; /* the upload's own item */
    json_t *listed;     /* for a completion: [{partNumber, etag}] */
};

#define AUTO_UPLOAD CLEANUP(upload_free) struct upload

static void upload_free(struct upload *upload)
{
    edit_free(&upload->edit);
    json_decref(upload->listed);
}

static struct upload *upload_of(struct edit *edit)
{
    return CONTAINER(edit, struct upload, edit);
}

static struct str record_key(struct pool *pool, struct str key, struct str id)
{
    AUTO_BUF text = {0};

    buf_puts(&text, PAST_KEYS);
    buf_put(&text, key);
    buf_puts(&text, PAST_KEYS);
    buf_put(&text, id);
    return (struct str){pool_copy(pool, text.ptr, text.len), text.len};
}

static int64_t expiry(void)
{
    return clock_now() + apps_number("/data/uploadSeconds") * 1000;
}

static void add_record(struct txn *txn, struct edit *edit)
{
    store_put_item(txn, &edit->item);
}

void upload_create(struct binding_call *call)
{
    const char *id = id_new(&call->pool, 'u');
    AUTO_EDIT edit = {.item = {.expires = expiry(), .content = id}};

    if (arguments_among(call, "key", "contentType") < 0 || argument_object(call, &edit.item) < 0)
        return;
    edit.item.key = record_key(&call->pool, edit.item.key, str_of(id));
    if (edit_commit(call, &edit, add_record) == 0)
        call_answer(call, json_pack("{ss}", "uploadId", id));
}

static int argument_upload(struct binding_call *call, struct upload *upload)
{
    static const struct text_rule rule = {"uploadId", ID_LENGTH, ID_LENGTH, .required = true,
                                          .error = "upload_not_found"};
    struct str id;

    if (argument_key(call, BUCKET_MAX_KEY_BYTES, &upload->edit.item) < 0 ||
        argument_text(call, &rule, &id) < 0)
        return -1;
    upload->record.collection = call->uid;
    upload->record.key = record_key(&call->pool, upload->edit.item.key, id);
    return 0;
}

static bool find_record(struct txn *txn, struct upload *upload)
{
    if (store_get_item(txn, &upload->record, false) && upload->record.expires > clock_now())
        return true;
    edit_refuse(&upload->edit, "upload_not_found",
                "this key has no such upload; it may have been completed, aborted or abandoned");
    return false;
}

static void add_part(struct txn *txn, struct edit *edit)
{
    struct upload *upload = upload_of(edit);

    if (!find_record(txn, upload) || !edit_adopt(txn, edit, upload->record.content))
        return;
    upload->record.expires = expiry();
    store_put_item(txn, &upload->record);
}

void upload_part(struct binding_call *call)
{
    AUTO_UPLOAD upload = {0};
    struct edit *edit = &upload.edit;

    if (arguments_among(call, "key", "uploadId", "partNumber") < 0 ||
        argument_upload(call, &upload) < 0 ||
        argument_number(call, "partNumber", 1, BUCKET_MAX_PARTS, &edit->part.number) < 0)
        return;
    if (!edit->part.number) {
        call_fail(call, TYPE_ERROR, "partNumber is required");
        return;
    }
    if (payload_length(call, BUCKET_MAX_OBJECT_BYTES, "invalid_body", &edit->item.size) == 0 &&
        intake(call, edit, WITH_ETAG | AS_PART) == 0 && edit_commit(call, edit, add_part) == 0)
        call_answer(call, json_pack("{ss sI}", "etag", edit->part.etag, "partNumber",
                                    (json_int_t)edit->part.number));
}

/* 0 unless the list has a well-formed entry there. */
static int64_t listed_number(const json_t *listed, size_t index)
{
    const json_t *entry = json_array_get(listed, index);
    int64_t number;

    return json_object_size(entry) == 2 && json_is_string(json_object_get(entry, "etag")) &&
                   json_to_uint(json_object_get(entry, "partNumber"), &number) &&
                   number <= BUCKET_MAX_PARTS
               ? number
               : 0;
}

static bool is_part_list(const json_t *listed)
{
    int64_t previous = 0;

    for (size_t i = 0; i < json_array_size(listed); i++) {
        if (listed_number(listed, i) <= previous)
            return false;
        previous = listed_number(listed, i);
    }
    return previous > 0;
}

static int take_list(struct binding_call *call, struct upload *upload)
{
    AUTO_BUF text = {0};
    struct error ignored;

    if (incoming_collect(&call->visit->request, &text, MAX_LIST_BYTES) != 0) {
        call_fail(call, "invalid_part", "the list is too long for its ETags to be those of parts");
        return -1;
    }
    upload->listed = json_parse(buf_str(&text), JSON_ROUND_NUMBERS, &ignored);
    if (is_part_list(upload->listed))
        return 0;
    call_fail(call, TYPE_ERROR,
              "parts must have one or more {partNumber, etag}, with numbers rising from 1 to %d",
              BUCKET_MAX_PARTS);
    return -1;
}

/* Moves the listed parts to the front, in order. Returns what is wrong with the list, or NULL. */
static const char *choose_parts(struct parts parts, const json_t *listed)
{
    size_t count = json_array_size(listed), chosen = 0;

    for (size_t i = 0; i < parts.count; i++) {
        struct part part = parts.at[i];
        const json_t *etag = json_object_get(json_array_get(listed, chosen), "etag");

        if (part.number != listed_number(listed, chosen))
            continue;
        if (!str_equal(str_of(part.etag), json_str(etag)))
            return "a part has another ETag than the one listed";
        parts.at[i] = parts.at[chosen];
        parts.at[chosen++] = part;
    }
    if (chosen < count)
        return "a listed part has not been uploaded";
    for (size_t i = 0; i + 1 < count; i++)
        if (parts.at[i].size < BUCKET_MIN_PART_BYTES || parts.at[i].size != parts.at[0].size)
            return "all parts but the last must have one length, of at least 5242880 bytes";
    return NULL;
}

static void join_parts(struct txn *txn, struct item *object, struct parts chosen)
{
    AUTO_BUF etags = {0};

    for (size_t i = 0; i < chosen.count; i++) {
        object->size += chosen.at[i].size;
        buf_puts(&etags, chosen.at[i].etag);
    }
    /* The count keeps it from being the ETag of an object whose bytes are those ETags. */
    object->etag =
        pool_printf(txn_pool(txn), "%s-%zu", etag_of(txn_pool(txn), buf_str(&etags)), chosen.count);
}

static void complete(struct txn *txn, struct edit *edit)
{
    struct upload *upload = upload_of(edit);

    if (!find_record(txn, upload))
        return;

    struct parts parts = store_get_parts(txn, upload->record.content);
    size_t count = json_array_size(upload->listed);
    const char *fault = choose_parts(parts, upload->listed);
    if (fault) {
        edit_refuse(edit, "invalid_part", fault);
        return;
    }
    join_parts(txn, &edit->item, (struct parts){parts.at, count});
    if (edit->item.size > BUCKET_MAX_OBJECT_BYTES) {
        edit_refuse(edit, "value_too_large", "an object may have at most 5368709120 bytes");
        return;
    }

    struct item present = edit_present(txn, edit);
    for (size_t i = count; i < parts.count; i++)
        store_loosen_part(txn, parts.at[i].id, edit->due);
    edit->loosened = count < parts.count;
    edit->item.label = upload->record.label;
    edit->item.content = upload->record.content;
    store_delete_item(txn, &upload->record);
    edit_replace(txn, edit, &present);
}

void upload_complete(struct binding_call *call)
{
    AUTO_UPLOAD upload = {0};

    if (arguments_among(call, "key", "uploadId") == 0 && take_list(call, &upload) == 0 &&
        argument_upload(call, &upload) == 0 && edit_commit(call, &upload.edit, complete) == 0)
        answer_written(call, &upload.edit.item);
}

static void discard(struct txn *txn, struct edit *edit)
{
    struct upload *upload = upload_of(edit);

    if (find_record(txn, upload))
        edit_remove(txn, edit, &upload->record);
}

void upload_abort(struct binding_call *call)
{
    AUTO_UPLOAD upload = {0};

    if (arguments_among(call, "key", "uploadId") == 0 && argument_upload(call, &upload) == 0 &&
        edit_commit(call, &upload.edit, discard) == 0)
        call_answer(call, json_null());
}
