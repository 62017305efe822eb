#include "base/js_tokens.h"
#include "json_check.h"

/* S, D or W for each kind, then its literal, then a space. */
static char *imports_of(struct str source)
{
    size_t count;
    AUTO_FREE struct js_import *imports = js_imports(source, &count);
    AUTO_BUF text = {0};

    buf_puts(&text, "");
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || imports[i].keyword >= imports[i - 1].keyword + strlen("import"));
        assert_memory_equal(imports[i].keyword + 2, "port", 4);
        buf_putc(&text, "SDW"[imports[i].kind]);
        buf_put(&text, imports[i].literal);
        buf_putc(&text, ' ');
    }
    return buf_take(&text);
}

/* Whole statements that need no guess, so that they can be joined in any order. */
static const char *const statements[][2] = {
    {"import 'a';", "S'a' "},
    {"import from, {b as c, 'd' as e} from/**/\n'f';", "S'f' "},
    {"import * as from from 'g';", "S'g' "},
    {"export * from 'h'; export * as 'i' from 'j'; export {from} from 'k';", "S'h' S'j' S'k' "},
    {"export {a, b}\nimport 'l'; export default from;", "S'l' "},
    {"import('m'); import('n' + x); import(import('o', {}));", "D'm' D D D'o' "},
    {"[...import /**/ (`p`)]; `${ {a: import('q')} } import('no') ${`\\``}`;", "D D'q' "},
    {"a.import('no'); a?.import('no'); import.meta.url; x = {import: 'no'};", ""},
    {"imports('no'); $import('no'); a.#import('no'); éimport('no');", ""},
    {"// import 'no'\r/* import 'no' */ '\\'import(1)'; \"\\\r\nimport(1)\";", ""},
    {"if (a) /[/']import(1)/.test(b); for await (a of b) /'/;", ""},
    {"(a) / import('r') / 1; a.return / import('s') / a[0] / 1;", "D'r' D's' "},
    {"x = typeof /'/g / 2.5 / import('t');", "D't' "},
    {"x = {import(a) {}}; import.source('u');", "W W "},
};

TEST(imports_are_found_in_any_order_of_statements)
{
    unsigned seed = 1;

    for (int round = 0; round < 500; round++) {
        AUTO_BUF source = {0};
        AUTO_BUF expected = {0};

        for (int i = 0; i <= round % 8; i++) {
            const char *const *statement = statements[(size_t)rand_r(&seed) % COUNT(statements)];

            buf_puts(&source, statement[0]);
            buf_puts(&expected, statement[1]);
        }
        AUTO_FREE char *found = imports_of(buf_str(&source));
        assert_string_equal(found, expected.ptr);
    }
}

TEST(after_a_guess_every_such_word_is_listed)
{
    AUTO_FREE char *found =
        imports_of(STR("'import'; {} /import('a')/; 'export important'; export let b; import 'c'"));

    assert_string_equal(found, "W W S'c' ");
}

TEST(any_bytes_are_read_within_their_bounds)
{
    static const char *const pieces[] = {
        "import", "export", "from", " ", "\n", "'",    "\"", "`",    "${",   "{",    "}",  "(", ")",
        "/",      "*",      "\\",   ".", "1",  "\\u{", "[",  "\xe2", "\x80", "\xa8", "#!", "as"};
    unsigned seed = 2;

    for (int round = 0; round < 20000; round++) {
        AUTO_BUF text = {0};
        AUTO_BUF value = {0};

        for (int i = 0; i <= round % 24; i++)
            buf_puts(&text, pieces[(size_t)rand_r(&seed) % COUNT(pieces)]);
        AUTO_FREE char *exact = memcpy(xmalloc(text.len), text.ptr, text.len);
        free(imports_of((struct str){exact, text.len}));
        js_string_value(&value, (struct str){exact, text.len});
    }
}

TEST(a_string_has_its_escapes_read)
{
    AUTO_BUF value = {0};

    js_string_value(&value, STR("'\\x41\\u00e9\\u{1F600}\\ud83d\\ude00\\0\\t\\'\\q\\\r\n.'"));
    assert_true(str_equal(buf_str(&value), STR("Aé😀😀\0\t'q.")));
}

TEST(a_position_counts_as_editors_of_javascript_do)
{
    struct str source = STR("a\r\nb\u2028é😀x");
    AUTO_BUF position = {0};

    js_position(&position, source, strchr(source.ptr, 'x'));
    assert_string_equal(position.ptr, "3:4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(imports_are_found_in_any_order_of_statements),
        cmocka_unit_test(after_a_guess_every_such_word_is_listed),
        cmocka_unit_test(any_bytes_are_read_within_their_bounds),
        cmocka_unit_test(a_string_has_its_escapes_read),
        cmocka_unit_test(a_position_counts_as_editors_of_javascript_do),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
