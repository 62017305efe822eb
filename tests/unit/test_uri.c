#include "base/uri.h"
#include "json_check.h"
#include "wire/api.h"

/* The seven parts with '|' after each, and '-' for one that is absent. */
static void expect_parts(const char *text, const char *expected)
{
    struct uri uri;
    AUTO_BUF got = {0};

    assert_true(uri_parse(&uri, str_of(text)));
    const struct str parts[] = {uri.scheme, uri.userinfo, uri.host,    uri.port,
                                uri.path,   uri.query,    uri.fragment};
    for (size_t i = 0; i < COUNT(parts); i++) {
        buf_put(&got, parts[i].ptr ? parts[i] : STR("-"));
        buf_putc(&got, '|');
    }
    assert_string_equal(got.ptr, expected);
}

TEST(a_uri_is_split_into_its_parts)
{
    expect_parts("https://u:p@a.example:8443/b/c?d=/?#e?",
                 "https|u:p|a.example|8443|/b/c|d=/?|e?|");
    expect_parts("https://a.example", "https|-|a.example|-||-|-|");
    expect_parts("https://@a:?#", "https||a|||||");
    expect_parts("https://a/b@c:d", "https|-|a|-|/b@c:d|-|-|");
    expect_parts("http://[::ffff:192.0.2.1]:80/", "http|-|[::ffff:192.0.2.1]|80|/|-|-|");
    expect_parts("http://[v1f.a:b]/", "http|-|[v1f.a:b]|-|/|-|-|");
    expect_parts("file:///a%20b", "file|-||-|/a%20b|-|-|");
    expect_parts("urn:a:b", "urn|-|-|-|a:b|-|-|");
}

TEST(what_breaks_the_grammar_is_refused)
{
    static const char *const broken[] = {
        "",          "a",         "//a/b",      "/a:b",     ":a",         "1a:b",
        "a:b c",     "a:é",       "a:%",        "a:%2",     "a:%zz",      "a:b#c#d",
        "a:\\b",     "a://b:c",   "a://b@c@d",  "a://[::1", "a://[::1]b", "a://[1.2.3.4]",
        "a://[v.a]", "a://[v1.]", "a://[vg.a]", "a://[]",   "a://b/[c]",  "a:b\n",
    };
    struct uri uri;

    for (size_t i = 0; i < COUNT(broken); i++)
        if (uri_parse(&uri, str_of(broken[i])))
            fail_msg("%s was accepted", broken[i]);
    assert_false(uri_parse(&uri, STR("a://b\0c")));
    assert_false(uri_parse(&uri, (struct str){0}));
}

TEST(a_form_url_is_plain_https)
{
    static const char *const others[] = {"http://a",   "https:a",    "https:///a", "https://:1",
                                         "https://@a", "https://a?", "https://a#"};

    assert_true(is_form_url(STR("https://a")));
    assert_true(is_form_url(STR("HTTPS://A.example:8443/b/1.0.0/")));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(is_form_url(str_of(others[i])));
}

TEST(any_bytes_come_back_from_their_escapes)
{
    uint64_t seed = 3986;

    for (int i = 0; i < 2000; i++) {
        uint64_t bytes = random_next(&seed);
        struct str text = {(const char *)&bytes, (size_t)i % sizeof bytes};
        AUTO_BUF url = {0}, decoded = {0};
        struct uri uri;

        buf_puts(&url, "a:?");
        uri_encode(&url, text);
        assert_true(uri_parse(&uri, buf_str(&url)));
        assert_true(uri_decode(&decoded, uri.query));
        assert_true(str_equal(buf_str(&decoded), text));
    }
}

TEST(decoding_keeps_plus_and_refuses_a_cut_escape)
{
    AUTO_BUF out = {0};

    assert_true(uri_decode(&out, STR("a+%2f%2525")));
    assert_string_equal(out.ptr, "a+/%25");
    assert_false(uri_decode(&out, (struct str){"%41", 2}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_uri_is_split_into_its_parts),
        cmocka_unit_test(what_breaks_the_grammar_is_refused),
        cmocka_unit_test(a_form_url_is_plain_https),
        cmocka_unit_test(any_bytes_come_back_from_their_escapes),
        cmocka_unit_test(decoding_keeps_plus_and_refuses_a_cut_escape),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
