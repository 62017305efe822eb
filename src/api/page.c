#include "api/page.h"

#include "base/clock.h"
#include "base/id.h"
#include "engine/documents.h"
#include "engine/operations.h"

#include <endian.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

enum {
    GUESS_BYTES = 1 << 20,
    FULL_PAGE_BYTES = 32 << 20, /* a page of large items ends early, with a cursor */
};

/* A cursor's bytes are the MAC, the time and the key. */
enum {
    TIME_BYTES = sizeof(uint64_t),
    KEY_AT = MAC_BYTES + TIME_BYTES
};

static void sign(unsigned char mac[MAC_BYTES], const struct exchange *exchange, struct str content)
{
    const struct route *route = exchange->route;
    AUTO_BUF text = {0};

    buf_puts(&text, exchange->task.caller->principal.name);
    buf_putc(&text, '\n');
    buf_put(&text, exchange->request->path);
    for (size_t i = 0; i < MAX_PARAMETERS && route->parameters[i]; i++) {
        buf_putc(&text, '\n');
        if (exchange->parameters[i] && !streq(route->parameters[i], "limit") &&
            !streq(route->parameters[i], "cursor"))
            buf_puts(&text, exchange->parameters[i]);
    }
    buf_putc(&text, '\n');
    buf_put(&text, content);
    key_mac(&exchange->task.engine->compare_key, mac, "cursor", buf_str(&text));
}

static int read_cursor(struct page *page, const char *cursor)
{
    struct task *task = &page->exchange->task;
    AUTO_BUF decoded = {0};
    bool whole = buf_decode_base64url(&decoded, str_of(cursor)) && decoded.len > KEY_AT;
    const char *bytes = decoded.ptr;
    size_t len = decoded.len;
    unsigned char mac[MAC_BYTES];
    uint64_t expires;

    if (whole)
        sign(mac, page->exchange, (struct str){bytes + MAC_BYTES, len - MAC_BYTES});
    if (!whole || sodium_memcmp(mac, bytes, MAC_BYTES) != 0)
        return refuse(&task->problem, INVALID_REQUEST,
                      "cursor must be the nextCursor of this list, with the same filters and "
                      "principal");
    memcpy(&expires, bytes + MAC_BYTES, TIME_BYTES);
    if ((int64_t)be64toh(expires) < clock_now())
        return refuse(&task->problem, CURSOR_EXPIRED,
                      "the cursor is older than limits.cursorSeconds; start from the first page");
    page->span.after = pool_copy(&task->pool, bytes + KEY_AT, len - KEY_AT);
    return 0;
}

static void write_cursor(struct page *page)
{
    struct exchange *exchange = page->exchange;
    int64_t lifetime = exchange->task.engine->settings->cursor_seconds * 1000;
    uint64_t expires = htobe64((uint64_t)(clock_now() + lifetime));
    AUTO_BUF bytes = {0};

    buf_add(&bytes, (char[MAC_BYTES]){0}, MAC_BYTES);
    buf_add(&bytes, &expires, TIME_BYTES);
    buf_put(&bytes, buf_str(&page->last));
    sign((unsigned char *)bytes.ptr, exchange,
         (struct str){bytes.ptr + MAC_BYTES, bytes.len - MAC_BYTES});
    buf_putc(&exchange->out, '"');
    buf_put_base64url(&exchange->out, bytes.ptr, bytes.len);
    buf_putc(&exchange->out, '"');
}

int page_open(struct page *page, struct exchange *exchange)
{
    const char *limit = query_get(exchange, "limit"), *cursor = query_get(exchange, "cursor");
    int64_t most = exchange->task.engine->settings->max_page_size;

    *page = (struct page){.exchange = exchange, .span.after = "", .limit = most};
    if (limit && (!str_to_uint(str_of(limit), most, &page->limit) || page->limit == 0))
        return refuse(&exchange->task.problem, INVALID_REQUEST,
                      "the query parameter limit must be a whole number from 1 to %" PRId64, most);
    if (cursor && read_cursor(page, cursor) < 0)
        return -1;
    page->span.limit = page->limit + 1;
    buf_puts(&exchange->out, "{\"items\":[");
    return 0;
}

bool page_add(struct page *page, struct str key)
{
    struct buf *out = &page->exchange->out;

    page->more = page->count == page->limit || out->len > FULL_PAGE_BYTES;
    if (page->more)
        return false;
    /* Growing by doubling would copy the page several times. */
    if (page->count == 1)
        buf_reserve(out, MIN(out->len * (size_t)page->limit, GUESS_BYTES));
    if (page->count++ > 0)
        buf_putc(out, ',');
    buf_truncate(&page->last, 0);
    buf_put(&page->last, key);
    return true;
}

int page_close(struct page *page)
{
    struct buf *out = &page->exchange->out;

    buf_puts(out, "],\"nextCursor\":");
    if (page->more)
        write_cursor(page);
    else
        buf_puts(out, "null");
    buf_putc(out, '}');
    return 0;
}

void page_free(struct page *page)
{
    buf_free(&page->last);
}

bool page_add_resource(const struct resource_view *view, void *context)
{
    struct page *page = context;

    if (!page_add(page, view->uid))
        return false;
    resource_write(&page->exchange->out, page->exchange->task.engine, view);
    return true;
}

int page_of_operations(struct exchange *exchange, const char *space, operation_visitor *add)
{
    const char *status = query_get(exchange, "status");
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0)
        return -1;
    struct operation_filter filter = {
        .space = space,
        .statuses =
            status ? 1U << str_index(str_of(status), op_status_names, OP_STATUS_COUNT) : ~0U,
        .before = *page.span.after ? id_seq(page.span.after) : INT64_MAX,
        .limit = page.span.limit,
    };
    operations_list(&exchange->task, filter, query_get(exchange, "resource"), add, &page);
    return page_close(&page);
}

void page_add_sorted(struct page *page, const json_t *items, const char *key)
{
    const char *after = page->span.after;

    /* These lists are short, and a page is shorter. */
    for (const json_t *next;; after = json_get_text(next, key)) {
        next = NULL;
        for (size_t i = 0; i < json_array_size(items); i++) {
            const json_t *item = json_array_get(items, i);
            const char *name = json_get_text(item, key);

            if (strcmp(name, after) > 0 && (!next || strcmp(name, json_get_text(next, key)) < 0))
                next = item;
        }
        if (!next || !page_add(page, str_of(json_get_text(next, key))))
            return;
        json_write(&page->exchange->out, next);
    }
}
