#include "base/clock.h"
#include "base/suggest.h"
#include "json_check.h"

/* In exactly `len` bytes, whether or not fewer would do. */
static struct str encode(char *bytes, uint32_t character, size_t len)
{
    for (size_t i = len - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(len == 1 ? character : 0xf00 >> len | character);
    return (struct str){bytes, len};
}

TEST(each_scalar_value_has_one_utf8_form)
{
    static const uint32_t ends[] = {0, 0x80, 0x800, 0x10000, 0x200000};
    char bytes[4];

    for (size_t len = 1; len <= 4; len++) {
        for (uint32_t character = 0; character < ends[len]; character++) {
            bool legal = character >= ends[len - 1] && character <= 0x10ffff &&
                         (character < 0xd800 || character > 0xdfff);
            uint32_t read = 0;
            size_t used = utf8_decode(encode(bytes, character, len), &read);

            if (legal ? used != len || read != character : used != 0)
                fail_msg("U+%X in %zu bytes", character, len);
        }
    }
}

TEST(valid_utf8_ends_before_the_first_broken_character)
{
    assert_int_equal(utf8_valid_length(STR("a\0é😀")), 8);
    assert_int_equal(utf8_valid_length((struct str){"a😀", 4}), 1);
    assert_int_equal(utf8_valid_length(STR("é\x80")), 2);
    assert_int_equal(utf8_valid_length(STR("\xe2\x82z")), 0);
    assert_int_equal(utf8_valid_length(STR("\xff\xfe")), 0);
}

TEST(whole_numbers_are_plain_digits_within_their_limit)
{
    static const char *const others[] = {"", "-1", "+1", " 1", "1.0", "0x1", "9223372036854775808"};
    int64_t number = 0;

    assert_true(str_to_uint(STR("9223372036854775807"), INT64_MAX, &number));
    assert_true(number == INT64_MAX);
    assert_true(str_to_uint(STR("100"), 100, &number));
    assert_false(str_to_uint(STR("101"), 100, &number));
    assert_false(str_to_uint(STR("7"), 5, &number));
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(str_to_uint(str_of(others[i]), INT64_MAX, &number));
    assert_int_equal(number, 100);
}

TEST(a_buffer_keeps_its_content_as_it_grows)
{
    for (int secret = 0; secret < 2; secret++) {
        AUTO_BUF buf = {.secret = secret};

        for (int i = 0; i < 2000; i++)
            buf_printf(&buf, "%0*d", 1 + i % 3, 0);
        assert_int_equal(buf.len, 3999);
        assert_int_equal(strspn(buf.ptr, "0"), 3999);
        buf_truncate(&buf, 1);
        AUTO_FREE char *taken = buf_take(&buf);
        assert_string_equal(taken, "0");
        assert_string_equal(buf_str(&buf).ptr, "");
    }
}

TEST(a_buffer_takes_numbers_and_encodings)
{
    AUTO_BUF buf = {0};

    buf_put_int(&buf, INT64_MIN);
    buf_putc(&buf, ' ');
    buf_put_hex(&buf, "\0\xab", 2);
    buf_putc(&buf, ' ');
    buf_put_base64url(&buf, "\xfb\xff", 2);
    assert_string_equal(buf.ptr, "-9223372036854775808 00ab -_8");
}

TEST(only_near_names_are_suggested)
{
    static const char *const names[] = {"key", "value", "values", "id", "maxRequestBytes"};
    static const char *const cases[][2] = {
        {"kye", "key"},
        {"KEY", "key"},
        {"valu", "value"},
        {"valuess", "values"},
        {"max_request_bytes", "maxRequestBytes"},
        {"ip", "none"},
        {"", "none"},
        {"colour", "none"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct suggestion near = {.typed = str_of(cases[i][0])};

        for (size_t name = 0; name < COUNT(names); name++)
            suggestion_offer(&near, names[name]);
        assert_string_equal(near.best ? near.best : "none", cases[i][1]);
    }
}

TEST(a_duration_is_counts_with_units)
{
    static const char *const refused[] = {"", "0s", "5", "m", "1.5h", "-1s", "5d", "1h30", "1 s"};
    int64_t length = 0;

    assert_true(clock_parse_duration(&length, "1h0m30s5ms"));
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(clock_parse_duration(&length, refused[i]));
    assert_int_equal(length, 3630005);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scalar_value_has_one_utf8_form),
        cmocka_unit_test(valid_utf8_ends_before_the_first_broken_character),
        cmocka_unit_test(whole_numbers_are_plain_digits_within_their_limit),
        cmocka_unit_test(a_buffer_keeps_its_content_as_it_grows),
        cmocka_unit_test(a_buffer_takes_numbers_and_encodings),
        cmocka_unit_test(only_near_names_are_suggested),
        cmocka_unit_test(a_duration_is_counts_with_units),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
