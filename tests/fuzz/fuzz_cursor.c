/*
 * Cursors. An input is a key, a newline and an edit. The key comes back from its cursor, and no
 * other spelling of that cursor is taken.
 */
#include "api/page.h"
#include "fuzz.h"

static const struct settings settings = {.max_page_size = 1, .cursor_seconds = 3600};
static struct engine engine = {.settings = &settings};
static struct caller caller;
static const struct route route = {.parameters = {"cursor"}};
static struct http_request request = {.path = {"/", 1}};

void fuzz_start(void)
{
    seed(STR("a-key\n\x05"
             "A"));
    seed(STR("k\n\x21="));
    /* These end in the digit `_`, which libsodium also sees in any byte past ASCII. */
    seed(STR("ab\xff\n\x23\xc3"));
    seed(STR("ab\xff\n\x23\xff"));
}

static void exchange_free(struct exchange *exchange)
{
    buf_free(&exchange->out);
    pool_free(&exchange->task.pool);
}

#define AUTO_EXCHANGE(name, cursor)                                                                \
    CLEANUP(exchange_free)                                                                         \
    struct exchange name = {.task = {.engine = &engine, .caller = &caller},                        \
                            .request = &request,                                                   \
                            .route = &route,                                                       \
                            .parameters = {cursor}}

static void issue(struct buf *out, const char *key)
{
    AUTO_EXCHANGE(exchange, NULL);
    AUTO_PAGE page = {0};

    page_open(&page, &exchange);
    page_add(&page, str_of(key));
    page_add(&page, STR("next"));
    page_close(&page);
    json_auto_t *answer = json_parse(buf_str(&exchange.out), 0, &(struct error){0});
    buf_puts(out, json_get_text(answer, "nextCursor"));
}

static bool is_taken(const char *cursor, const char *key)
{
    AUTO_EXCHANGE(exchange, cursor);
    AUTO_PAGE page = {0};
    bool taken = page_open(&page, &exchange) == 0;

    assert(taken ? streq(page.span.after, key) : exchange.task.problem.code == INVALID_REQUEST);
    return taken;
}

void fuzz_one(struct str input)
{
    static unsigned inputs;
    AUTO_FREE char *principal = xasprintf("%u", inputs++);
    struct str line = take_until(&input, '\n');
    AUTO_FREE char *key = xstrndup(line.ptr, line.len);
    AUTO_BUF cursor = {0};
    AUTO_BUF edited = {0};

    /* libFuzzer learns real cursors from comparisons, so no two inputs share a principal. */
    caller.principal.name = principal;
    assert(!is_taken(key, ""));
    if (!*key || input.len == 0)
        return;
    issue(&cursor, key);
    assert(is_taken(cursor.ptr, key));

    /* The edit is a place, and what overwrites the cursor from there. */
    buf_add(&edited, cursor.ptr, (unsigned char)input.ptr[0] % (cursor.len + 1));
    buf_add(&edited, input.ptr + 1, input.len - 1);
    if (edited.len < cursor.len)
        buf_puts(&edited, cursor.ptr + edited.len);
    assert(is_taken(edited.ptr, key) == streq(edited.ptr, cursor.ptr));
}
