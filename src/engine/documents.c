#include "engine/documents.h"

#include "base/clock.h"
#include "engine/forms.h"
#include "engine/offerings.h"

#define OBSERVED ",\"observed\":"
#define OUTPUT ",\"output\":"

struct str json_to_pool(struct pool *pool, const json_t *value)
{
    AUTO_BUF text = {0};

    json_write(&text, value);
    return (struct str){pool_copy(pool, text.ptr, text.len), text.len};
}

json_t *json_from_store(struct txn *txn, struct str text)
{
    struct error error;
    json_t *value = json_parse(text, JSON_WRAPPED, &error);

    if (!value)
        txn_break(txn, "a stored document is not JSON");
    return value;
}

/* For ids, names, Form URLs and the API's own words, whose grammars need no escapes. */
static void put_word(struct buf *out, const char *prefix, const char *word)
{
    buf_puts(out, prefix);
    buf_putc(out, '"');
    buf_puts(out, word);
    buf_putc(out, '"');
}

static void put_number(struct buf *out, const char *prefix, int64_t number)
{
    buf_puts(out, prefix);
    buf_put_int(out, number);
}

static void put_json(struct buf *out, const char *prefix, struct str json)
{
    buf_puts(out, prefix);
    buf_put(out, json);
}

static void put_time(struct buf *out, const char *prefix, int64_t time)
{
    buf_puts(out, prefix);
    if (!time) {
        buf_puts(out, "null");
        return;
    }
    buf_putc(out, '"');
    clock_format(out, time);
    buf_putc(out, '"');
}

/* Steps `end` back over `after` and a slice of `len` bytes. */
static struct str slice_before(const char **end, const char *after, int64_t len)
{
    *end -= strlen(after) + (size_t)len;
    return (struct str){*end, (size_t)len};
}

bool resource_slice(struct resource *resource)
{
    int64_t room = (int64_t)resource->document.len - (int64_t)sizeof(OBSERVED OUTPUT);
    const int64_t lengths[] = {resource->spec_len, resource->observed_len, resource->output_len};

    for (size_t i = 0; i < COUNT(lengths); room -= lengths[i++])
        if (lengths[i] < 0 || lengths[i] > room)
            return false;

    const char *end = resource->document.ptr + resource->document.len;
    resource->output = slice_before(&end, "}", resource->output_len);
    resource->observed = slice_before(&end, OUTPUT, resource->observed_len);
    resource->spec = slice_before(&end, OBSERVED, resource->spec_len);
    return true;
}

bool resource_load(struct txn *txn, const char *uid, struct resource *resource)
{
    if (!store_get_resource(txn, uid, resource))
        return false;
    if (!resource->name || resource_slice(resource))
        return true;
    txn_break(txn, "a stored Resource is cut short");
    return false;
}

void resource_render(struct buf *out, const struct resource *resource, const char *form_url)
{
    put_word(out, "{\"uid\":", resource->uid);
    put_word(out, ",\"form\":", form_url);
    put_word(out, ",\"space\":", resource->space);
    put_word(out, ",\"name\":", resource->name);
    put_number(out, ",\"generation\":", resource->generation);
    put_number(out, ",\"observedGeneration\":", resource->observed_generation);
    put_time(out, ",\"observedAt\":", resource->observed_at);
    put_word(out, ",\"phase\":", phase_names[resource->phase]);
    put_word(out, ",\"lastOperation\":", resource->last_operation);
    put_json(out, ",\"spec\":", resource->spec);
    put_json(out, OBSERVED, resource->observed);
    put_json(out, OUTPUT, resource->output);
    buf_putc(out, '}');
}

void resource_save(const struct engine *engine, struct txn *txn, struct resource *resource)
{
    const char *form_url = form_url_of(engine, txn, resource->form);
    AUTO_BUF text = {0};

    if (!form_url) {
        txn_break(txn, "a stored Resource has no Form");
        return;
    }
    resource->document = (struct str){0};
    if (resource->name) {
        resource_render(&text, resource, form_url);
        resource->document = (struct str){pool_copy(txn_pool(txn), text.ptr, text.len), text.len};
        resource->spec_len = (int64_t)resource->spec.len;
        resource->observed_len = (int64_t)resource->observed.len;
        resource->output_len = (int64_t)resource->output.len;
    }
    store_put_resource(txn, resource);
}

void resource_write(struct buf *out, const struct engine *engine, const struct resource_view *view)
{
    buf_put(out, view->document);
    if (offerings_are_on(engine)) {
        buf_truncate(out, out->len - 1);
        put_json(out, ",\"offering\":", offering_selection(view->offering));
        buf_putc(out, '}');
    }
}

void operation_write(struct buf *out, const struct operation *op, bool extended)
{
    put_word(out, "{\"id\":", op->id);
    put_word(out, ",\"resourceUid\":", op->resource_uid);
    put_word(out, ",\"action\":", action_names[op->action]);
    put_number(out, ",\"generation\":", op->generation);
    put_word(out, ",\"status\":", op_status_names[op->status]);
    put_word(out, ",\"effect\":", effect_names[op->effect]);
    put_time(out, ",\"createdAt\":", op->created_at);
    put_time(out, ",\"updatedAt\":", op->updated_at);
    put_time(out, ",\"retainUntil\":", op->retain_until);
    if (op->status == OP_WAITING_INPUT) {
        put_json(out, ",\"inputRequired\":{\"names\":", op->input_names);
        put_word(out, ",\"reason\":", op->reason);
        buf_putc(out, '}');
    } else if (op->reason) {
        buf_puts(out, ",\"error\":{\"code\":");
        json_write_string(out, str_of(op->reason));
        buf_puts(out, ",\"message\":");
        json_write_string(out, str_of(op->message));
        buf_putc(out, '}');
    }
    if (extended) {
        put_word(out, ",\"space\":", op->space);
        put_word(out, ",\"principal\":", op->principal);
        if (op->resolved_by)
            put_word(out, ",\"resolvedBy\":", op->resolved_by);
    }
    buf_putc(out, '}');
}
