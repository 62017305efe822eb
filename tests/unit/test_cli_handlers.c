#include "cli/app/code.h"
#include "json_check.h"

/* `expected` has the first letter of each handler, and then '?' if there may be more. */
static void expect_handlers(const char *source, const char *expected)
{
    struct default_export found = default_export_read(str_of(source));
    AUTO_BUF got = {0};

    for (size_t i = 0; i < HANDLER_COUNT; i++)
        if (found.has[i])
            buf_putc(&got, handler_names[i][0]);
    buf_puts(&got, found.is_known ? "" : "?");
    if (!streq(got.ptr, expected))
        fail_msg("\"%s\" instead of \"%s\" for: %s", got.ptr, expected, source);
}

static void each_way_to_export_is_read(__attribute__((unused)) void **state)
{
    static const char *const cases[][2] = {
        {"export default {}", ""},
        {"export default ({ fetch })", "f"},
        {"const app = { queue() {} }\nexport default app\nconsole.log(1)", "q"},
        {"var a=1,b={fetch:c.fetch,scheduled:d};export{a as A,b as default};", "fs"},
        {"export { w as default }; let w = { scheduled };", "s"},
        {"function f() { const w = { queue }; } const w = { fetch }; export default w;", "f"},
        {"const w = { fetch }; w.queue = q; other.w.scheduled = s; export default w;", "fq"},
        {"const w = { queue }; Object.assign(w, more); export default w;", "q?"},
        {"export default { ...base, scheduled() {} }", "s?"},
        {"const h = { fetch() {}, scheduled() {} }; export default { ...h }", "fs"},
        {"const a = { fetch }, b = { ...a }; export default { ...b, queue }", "fq"},
        {"const a = { fetch }; export default { ...a.b, ...a, ...(c), queue }", "fq?"},
        {"const a = { ...a, ...a, queue }; export default a", "q?"},
        {"export default { [name]: f }", "?"},
        {"const app = new Hono(); export default app;", "?"},
        {"const wrap = { fetch }; export default wrap.around({ queue });", "?"},
        {"const w = { queue }; export { w as default } from './other.js';", "?"},
        {"export default class { fetch() {} }", "?"},
        {"export default { fetch(", "f"},
        {"", "?"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        expect_handlers(cases[i][0], cases[i][1]);
}

static void only_an_objects_own_keys_count(__attribute__((unused)) void **state)
{
    static const char *const around[][2] = {
        {"", ""},
        {"async ", "(a, { fetch }) { queue(); }"},
        {"'", "': f"},
        {"", ": (a, b) => {}"},
        {"/* , fetch: */ ", ": c ? scheduled : queue"},
    };
    static const char *const decoys[] = {
        "",
        "a: { fetch, queue() {} },",
        "b: `, queue: ${{ fetch }} }`,",
        "c: /[},]queue:/,",
        "d: [1, scheduled], e: 'export default { queue }',",
        "get prefetch() { return fetch; },",
    };
    unsigned seed = 1;

    for (int round = 0; round < 500; round++) {
        AUTO_BUF source = {0};
        AUTO_BUF expected = {0};

        buf_puts(&source, "// export default { queue }\nexport default {");
        for (size_t i = 0; i < HANDLER_COUNT; i++) {
            const char *const *style = around[(size_t)rand_r(&seed) % COUNT(around)];

            buf_puts(&source, decoys[(size_t)rand_r(&seed) % COUNT(decoys)]);
            if (rand_r(&seed) % 2)
                continue;
            buf_printf(&source, "%s%s%s,", style[0], handler_names[i], style[1]);
            buf_putc(&expected, handler_names[i][0]);
        }
        buf_puts(&source, "}; const later = { fetch, scheduled, queue };");
        expect_handlers(source.ptr, buf_str(&expected).ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_to_export_is_read),
        cmocka_unit_test(only_an_objects_own_keys_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
