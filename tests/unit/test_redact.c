#include "targets/needles.h"
#include "targets/redact.h"

#include <setjmp.h>
#include <sodium.h>
#include <stdarg.h>

#include <cmocka.h>

/* Its encodings below come from Python's json, urllib, base64 and hashlib. */
#define SECRET "p\"\\ss/w+rd é😀?>~"

static json_t *parse(const char *text)
{
    struct error error;
    json_t *value = json_parse(str_of(text), 0, &error);

    assert_non_null(value);
    return value;
}

static void check_text(const char *secret, const char *text, bool cut_short, const char *expected)
{
    json_auto_t *secrets = json_pack("[s]", secret);
    AUTO_BUF out = {0};

    redact_text(&out, str_of(text), secrets, cut_short);
    assert_string_equal(buf_str(&out).ptr, expected);
}

static const char *const spellings[] = {
    SECRET,
    "p\\\"\\\\ss/w+rd \\u00e9\\ud83d\\ude00?>~",
    "p\\\"\\\\ss/w+rd é😀?>~",
    "p\\\"\\\\ss\\/w+rd \\u00E9\\uD83D\\uDE00?\\u003E~",
    "p\\\\\\\"\\\\\\\\ss/w+rd \\\\u00e9\\\\ud83d\\\\ude00?>~",
    "p\"\\\\ss/w+rd \\xc3\\xa9\\xf0\\x9f\\x98\\x80?>~",
    "p%22%5Css/w%2Brd%20%C3%A9%F0%9F%98%80%3F%3E~",
    "p%22%5Css%2Fw%2Brd+%C3%A9%F0%9F%98%80%3F%3E~",
    "p%22%5css%2fw+rd%20%c3%a9%f0%9f%98%80%3f%3e~",
    "70225c73732f772b726420c3a9f09f98803f3e7e",
    "70:22:5C:73:73:2F:77:2B:72:64:20:C3:A9:F0:9F:98:80:3F:3E:7E",
    "cCJcc3MvdytyZCDDqfCfmIA/Pn4=",
    "cCJcc3MvdytyZCDDqfCfmIA_Pn4",
    "cCJcc3Mvdy\r\ntyZCDDqfCfmIA/Pn4=",
    "cCJcc3MvdytyZCDDqfCfmIA%2FPn4%3D",
    "be9af59e1abb801b97d819d9c3dd3878c2884ba1757fc988d939f4f57726d7fc",
    "BE9AF59E1ABB801B97D819D9C3DD3878C2884BA1757FC988D939F4F57726D7FC",
    "vpr1nhq7gBuX2BnZw904eMKIS6F1f8mI2Tn09Xcm1/w=",
    "vpr1nhq7gBuX2BnZw904eMKIS6F1f8mI2Tn09Xcm1_w",
};

static void every_spelling_goes_and_its_neighbours_stay(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_FREE char *text = xasprintf("key=%s, more", spellings[i]);

        check_text(SECRET, spellings[i], false, "[redacted]");
        check_text(SECRET, text, false, "key=[redacted], more");
        check_text("another secret", text, false, text);
    }
}

static void a_spelling_cut_at_any_byte_goes(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        /* Two digits are the least that spell a byte. */
        for (int len = 2; spellings[i][len]; len++) {
            AUTO_FREE char *text = xasprintf("key %.*s", len, spellings[i]);

            check_text(SECRET, text, true, "key [redacted]");
        }
    }
    check_text("password", "a pass", false, "a pass");
    check_text("password", "a pass.", true, "a pass.");
}

static void base64_goes_wherever_the_secret_lies_in_it(void **state)
{
    (void)state;
    for (int before = 0; before < 6; before++) {
        for (int after = 0; after < 4; after++) {
            json_auto_t *secrets = json_pack("[s]", SECRET);
            AUTO_FREE char *plain = xasprintf("%.*s%s%.*s", before, "admin:", SECRET, after, "@db");
            AUTO_BUF text = {0};
            AUTO_BUF expected = {0};
            AUTO_BUF out = {0};

            buf_put_base64url(&text, plain, strlen(plain));
            /* What stays is the digits that hold no bit of it. */
            buf_add(&expected, text.ptr, (size_t)before * 8 / 6);
            buf_puts(&expected, "[redacted]");
            buf_puts(&expected, text.ptr + ((before + strlen(SECRET)) * 8 + 5) / 6);
            redact_text(&out, buf_str(&text), secrets, false);
            assert_string_equal(out.ptr, expected.ptr);
        }
    }
}

static void lines_of_a_secret_go_one_by_one(void **state)
{
    const char *secret = "{\r\n  first long line\r\n\r\n  second long line\r\n}\r\n";

    (void)state;
    check_text(secret, "at {second long line}", false, "at {[redacted]}");
    check_text(secret, secret, false, "[redacted]");
    check_text("1234\n", "pin 1234.", false, "pin [redacted].");
}

static void overlapping_secrets_leave_nothing_and_empty_ones_take_nothing(void **state)
{
    json_auto_t *secrets = parse("[\"\", \"abcdef\", \"defghi\", \"cd\", \"a\\u0000b\", \"red\"]");
    AUTO_BUF out = {0};

    (void)state;
    redact_text(&out, STR("<abcdefghi> <abcde> <a\0b>"), secrets, false);
    assert_string_equal(out.ptr, "<[redacted]> <ab[redacted]e> <[redacted]>");
    check_text("", "text", true, "text");
    check_text("secret", "", true, "");
}

static void data_loses_long_secrets_anywhere_and_short_ones_whole(void **state)
{
    json_auto_t *secrets = parse("[\"long-secret\", \"1234\", \"987654321\"]");
    json_auto_t *given =
        parse("{\"a long-secret\": [\"is long-secret!\", 1234, \"1234\", \"MTIzNA==\"],"
              " \"1234\": {\"n\": 1987654321}, \"k1234\": [12345, \"x 1234\", null]}");
    json_auto_t *before = json_deep_copy(given);
    json_auto_t *expected = parse(
        "{\"a [redacted]\": [\"is [redacted]!\", \"[redacted]\", \"[redacted]\", \"[redacted]\"],"
        " \"[redacted]\": {\"n\": \"1[redacted]\"}, \"k1234\": [12345, \"x 1234\", null]}");
    struct outcome outcome = {
        .observed = json_incref(given),
        .output = json_incref(given),
        .state = json_incref(given),
        .code = xstrdup("bad_1234"),
        .message = xstrdup("pin 1234 was refused"),
    };

    (void)state;
    redact_outcome(&outcome, secrets);
    assert_true(json_same(outcome.observed, expected));
    assert_true(json_same(outcome.output, expected));
    assert_true(json_same(outcome.state, before));
    assert_string_equal(outcome.code, "bad_[redacted]");
    assert_string_equal(outcome.message, "pin [redacted] was refused");
    outcome_free(&outcome);
}

static void a_message_is_cut_after_redaction_and_between_characters(void **state)
{
    json_auto_t *secrets = json_pack("[s]", "QQQQQQQQQQQQQQQQQQQQ");

    (void)state;
    for (int indent = 990; indent < 1030; indent++) {
        struct outcome outcome = {.message =
                                      xasprintf("%*sQQQQQQQQQQQQQQQQQQQQ😀😀😀😀😀😀😀😀😀", indent, "")};

        redact_outcome(&outcome, indent % 2 ? secrets : NULL);
        struct str message = str_of(outcome.message);
        assert_in_range(message.len, 1021, 1024);
        assert_int_equal(utf8_valid_length(message), message.len);
        assert_string_equal(message.ptr + message.len - 3, "...");
        if (indent % 2)
            assert_null(strchr(message.ptr, 'Q'));
        outcome_free(&outcome);
    }
}

/* Any quadratic step would take hours here. */
static void a_secret_that_overlaps_itself_everywhere_is_no_trouble(void **state)
{
    AUTO_FREE char *secret = xasprintf("x%0*d", 200000, 0);
    AUTO_FREE char *text = xasprintf("%0*d", 1000000, 0);

    (void)state;
    check_text(secret + 1, text, false, "[redacted]");
    secret[100000] = '1';
    check_text(secret + 1, text, false, text);
}

static struct str random_word(char *word, size_t max, unsigned *seed)
{
    size_t len = (size_t)rand_r(seed) % max;

    for (size_t i = 0; i < len; i++)
        word[i] = (char)('a' + rand_r(seed) % 3);
    return (struct str){word, len};
}

static void needles_agree_with_a_plain_search(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 1; round < 5000; round++) {
        char letters[40], word[7];
        bool found[sizeof letters] = {0}, expected[sizeof letters] = {0};
        struct str text = random_word(letters, sizeof letters, &seed);
        struct needles needles = {0};

        for (unsigned i = 0; i < round % 6; i++) {
            struct str needle = random_word(word, sizeof word, &seed);

            needles_add(&needles, needle);
            for (size_t at = 0; at + needle.len <= text.len; at++)
                if (memcmp(text.ptr + at, needle.ptr, needle.len) == 0)
                    memset(expected + at, true, needle.len);
        }
        needles_link(&needles);
        needles_find(&needles, text, (struct needle_rules){0}, found);
        assert_memory_equal(found, expected, sizeof found);
        needles_free(&needles);
    }
}

static void broken_escapes_hide_no_secret(void **state)
{
    static const char *const pieces[] = {"\\", "\\u", "\\ud83d", "\\x", "%", "4",   "=",
                                         "+",  "\n",  ":",       "a",   "é", "\xff"};
    json_auto_t *secrets = json_pack("[s]", "swordfish");

    (void)state;
    for (unsigned round = 0, seed = 2; round < 3000; round++) {
        AUTO_BUF text = {0};
        AUTO_BUF out = {0};

        for (int i = 0, place = rand_r(&seed) % 10; i < 10; i++)
            buf_puts(&text, i == place ? "swordfish" : pieces[rand_r(&seed) % COUNT(pieces)]);
        /* Without a NUL or spare room after it, so that reading past the end shows. */
        AUTO_FREE char *exact = memcpy(xmalloc(text.len), text.ptr, text.len);
        redact_text(&out, (struct str){exact, text.len}, secrets, round % 2);
        assert_non_null(strstr(out.ptr, "[redacted]"));
        assert_null(strstr(out.ptr, "sword"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_goes_and_its_neighbours_stay),
        cmocka_unit_test(a_spelling_cut_at_any_byte_goes),
        cmocka_unit_test(base64_goes_wherever_the_secret_lies_in_it),
        cmocka_unit_test(lines_of_a_secret_go_one_by_one),
        cmocka_unit_test(overlapping_secrets_leave_nothing_and_empty_ones_take_nothing),
        cmocka_unit_test(data_loses_long_secrets_anywhere_and_short_ones_whole),
        cmocka_unit_test(a_message_is_cut_after_redaction_and_between_characters),
        cmocka_unit_test(a_secret_that_overlaps_itself_everywhere_is_no_trouble),
        cmocka_unit_test(needles_agree_with_a_plain_search),
        cmocka_unit_test(broken_escapes_hide_no_secret),
    };

    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
