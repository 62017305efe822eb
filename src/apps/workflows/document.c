/* The rules for documents. Each is kept as the text that was sent, so its keys keep their order. */
#include "apps/items/items.h"
#include "apps/workflows/parts.h"

enum {
    QUICK_BYTES = 4096, /* a longer one is checked off the loop */
    ESCAPE_BYTES = 6
};

struct check {
    struct document *document;
    struct error error;
    int result;
};

/*
 * A key may hold a NUL, which Jansson refuses. So \u0000 and \u0001 each get a \u0001 before them,
 * and the first becomes \u0002; keys that differed still do. Returns how many bytes that added.
 */
static size_t put_without_nul(struct buf *out, struct str text)
{
    for (size_t at = 0; at < text.len;) {
        struct str escape = {text.ptr + at, text.len - at < ESCAPE_BYTES ? 0 : ESCAPE_BYTES};
        size_t len = text.ptr[at] == '\\' && at + 1 < text.len ? 2 : 1;

        if (len == 2 && (str_equal(escape, STR("\\u0000")) || str_equal(escape, STR("\\u0001")))) {
            buf_puts(out, escape.ptr[5] == '0' ? "\\u0001\\u0002" : "\\u0001\\u0001");
            len = ESCAPE_BYTES;
        } else {
            buf_add(out, text.ptr + at, len);
        }
        at += len;
    }
    return out->len - text.len;
}

static bool has_crowded_object(json_t *value)
{
    const char *key;
    json_t *child;
    size_t i;

    json_array_foreach(value, i, child)
        if (has_crowded_object(child))
            return true;
    json_object_foreach(value, key, child)
        if (has_crowded_object(child))
            return true;
    return json_object_size(value) > WORKFLOW_MAX_PROPERTIES;
}

static void check_document(void *argument)
{
    struct check *check = argument;
    AUTO_BUF text = {0};
    size_t added = put_without_nul(&text, check->document->text);
    json_auto_t *value = json_parse(buf_str(&text), JSON_ROUND_NUMBERS | JSON_DEEP, &check->error);

    if (!value) {
        check->result = error_prefix(&check->error, "the document is not valid");
    } else if (!json_is_object(value)) {
        check->result =
            error_set(&check->error, "a document must be an object, not %s", json_type_name(value));
    } else if (has_crowded_object(value)) {
        check->result = error_set(&check->error, "an object may have at most %d properties",
                                  WORKFLOW_MAX_PROPERTIES);
    } else {
        buf_truncate(&text, 0);
        json_write(&text, value); /* the canonical form has the same bytes, in another order */
        check->document->size = text.len - added;
    }
}

static int refuse_size(struct binding_call *call)
{
    call_fail(call, "document_too_large", "a document may have %d bytes as JSON",
              WORKFLOW_MAX_DOCUMENT_BYTES);
    return -1;
}

int document_take(struct binding_call *call, const char *invalid, struct document *out)
{
    AUTO_BUF text = {0};
    struct check check = {.document = out};
    int result = incoming_collect(&call->visit->request, &text, WORKFLOW_MAX_DOCUMENT_BYTES);

    *out = (struct document){0};
    if (result < 0) {
        call_fail(call, "backend_unavailable", "the document broke off");
        return -1;
    }
    if (result > 0)
        return refuse_size(call);
    if (text.len == 0)
        return 0;
    out->text = (struct str){pool_copy(&call->pool, text.ptr, text.len), text.len};
    if (text.len > QUICK_BYTES)
        offload(check_document, &check);
    else
        check_document(&check);
    if (check.result < 0) {
        call_fail(call, invalid, "%s", check.error.message);
        return -1;
    }
    return out->size > WORKFLOW_MAX_DOCUMENT_BYTES ? refuse_size(call) : 0;
}

void document_answer(struct binding_call *call, json_t *result, struct str document)
{
    if (document.ptr)
        outgoing_finish(call_answer_bytes(call, result, (int64_t)document.len), document);
    else
        call_answer(call, result);
}

int argument_name(struct binding_call *call, const char *key, struct str *out)
{
    struct text_rule rule = {key, 1, WORKFLOW_MAX_NAME_CHARACTERS, .in_characters = true,
                             .required = true};

    return argument_text(call, &rule, out);
}

int optional_name(struct binding_call *call, const char *key, struct str *out)
{
    return json_object_get(call->arguments, key) ? argument_name(call, key, out) : 0;
}
