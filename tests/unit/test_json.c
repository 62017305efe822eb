#include "json_check.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>

static void expect_written(const char *text, void (*write)(struct buf *, const json_t *),
                           const char *expected)
{
    json_auto_t *value = parsed(str_of(text), 0);
    AUTO_BUF out = {0};

    write(&out, value);
    assert_string_equal(out.ptr, expected);
}

static void expect_refusal(struct str text, unsigned flags, const char *expected)
{
    struct error error;

    if (json_parse(text, flags, &error))
        fail_msg("%s was accepted", text.ptr);
    assert_holds(error.message, expected);
    assert_null(strstr(error.message, "hush"));
}

TEST(the_rfc_8785_vectors_give_their_bytes)
{
    glob_t files;

    if (glob(VECTORS "jcs/input/*.json", 0, NULL, &files) != 0)
        skip();
    assert_int_equal(files.gl_pathc, 6);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_FREE char *path = xasprintf(VECTORS "jcs/output%s", strrchr(files.gl_pathv[i], '/'));
        AUTO_BUF input = {0}, expected = {0}, got = {0};

        read_whole(&input, files.gl_pathv[i]);
        read_whole(&expected, path);
        json_auto_t *value = parsed(buf_str(&input), JSON_ROUND_NUMBERS);
        json_write_canonical(&got, value);
        assert_string_equal(got.ptr, expected.ptr);
    }
    globfree(&files);
}

TEST(numbers_print_in_their_shortest_form)
{
    expect_written("[0.1,1.0,-0,1E2,-1.50,1e20,1e21,1e23,0.000001,1e-7,5e-324,0e999]", json_write,
                   "[0.1,1,0,100,-1.5,100000000000000000000,1e+21,1e+23,0.000001,1e-7,5e-324,0]");
    expect_written("[9007199254740992,1.7976931348623157e308,5.960464477539063e-8]", json_write,
                   "[9007199254740992,1.7976931348623157e+308,5.960464477539063e-8]");
}

TEST(numbers_that_would_be_rounded_are_refused)
{
    static const char *const inexact[] = {
        "9007199254740993",
        "9007199254740993.0",
        "-9007199254740993e0",
        "1e-400",
        "4e-324",
        "0.10000000000000001",
        "18446744073709551616",
        "1e-99999999999999999999",
    };

    for (size_t i = 0; i < COUNT(inexact); i++) {
        expect_refusal(str_of(inexact[i]), 0, "cannot keep this number exactly");
        json_decref(parsed(str_of(inexact[i]), JSON_ROUND_NUMBERS));
    }
    expect_refusal(STR("1e400"), JSON_ROUND_NUMBERS, "too large");
    expect_written("[\"\\\"1e-400\"]", json_write, "[\"\\\"1e-400\"]");
}

TEST(equality_goes_by_value)
{
    json_auto_t *built = json_pack("{s[i]sn}", "a", 1, "b");
    json_auto_t *same = json_of("{'b':null,'a':[1.0]}"), *other = json_of("{'c':null,'a':[1]}");
    json_auto_t *nul_x = json_of("'\\u0000x'"), *nul_y = json_of("'\\u0000y'");

    assert_true(json_same(built, same));
    assert_false(json_same(built, other));
    assert_false(json_same(nul_x, nul_y));
    assert_false(json_same(NULL, json_null()));
}

TEST(errors_give_a_place_and_quote_nothing)
{
    expect_refusal(STR("{\"é\":\n \"é\" hush}"), 0, "line 2, column 9: invalid JSON syntax");
    expect_refusal(STR("{\"hush\":1,\"hush\":2}"), 0, "duplicate key");
    expect_refusal(STR("\"hush\xff\""), 0, "not UTF-8");
    expect_refusal(STR("\"hush\\ud800\""), 0, "a lone surrogate");
    expect_refusal(STR("\"hush"), 0, "ends too early");
    expect_refusal(STR("1 \"hush\""), 0, "more after the end");
    expect_refusal((struct str){0}, 0, "ends too early");
    expect_refusal(STR("\xef\xbb\xbf{}"), 0, "byte order mark");
}

TEST(nul_is_a_character_in_strings_only)
{
    json_auto_t *object = json_of("{'a':'x\\u0000y'}");

    assert_int_equal(json_str(json_object_get(object, "a")).len, 3);
    assert_null(json_get_text(object, "a"));
    expect_written("\"x\\u0000y\"", json_write, "\"x\\u0000y\"");
    expect_refusal(STR("{\"hush\\u0000\":1}"), 0, "a key may not hold \\u0000");
    expect_refusal(STR("{}\0"), 0, "NUL byte");
    expect_refusal(STR("[1\0]"), 0, "NUL byte");
    expect_refusal(STR("[true\0]"), 0, "NUL byte");
}

TEST(nesting_is_limited)
{
    AUTO_BUF text = {0};

    put_times(&text, "[", JSON_MAX_DEPTH + 1);
    put_times(&text, "]", JSON_MAX_DEPTH + 1);
    expect_refusal(buf_str(&text), 0, "column 65: nesting is deeper than the limit of 64");
    json_decref(parsed(buf_str(&text), JSON_WRAPPED));
    json_decref(parsed((struct str){text.ptr + 1, text.len - 2}, 0));

    AUTO_BUF deep = {0};
    put_times(&deep, "[", JSON_PACKAGE_DEPTH + 1);
    put_times(&deep, "]", JSON_PACKAGE_DEPTH + 1);
    expect_refusal(buf_str(&deep), JSON_DEEP,
                   "column 257: nesting is deeper than the limit of 256");
    json_decref(parsed((struct str){deep.ptr + 1, deep.len - 2}, JSON_DEEP));
}

TEST(each_layout_has_its_form)
{
    const char *text = "{\"b\":[1,{}],\"a\":\"\\u001f\\t\\/\\u007f\"}";
    AUTO_BUF out = {0};

    expect_written(text, json_write, "{\"b\":[1,{}],\"a\":\"\\u001f\\t/\x7f\"}");
    expect_written(text, json_write_canonical, "{\"a\":\"\\u001f\\t/\x7f\",\"b\":[1,{}]}");
    expect_written("{\"b\":[1,{}]}", json_write_indented, "{\n  \"b\": [\n    1,\n    {}\n  ]\n}");
    json_write_string(&out, STR("é\xff\xc3"));
    assert_string_equal(out.ptr, "\"é\ufffd\ufffd\"");
}

TEST(pointers_follow_rfc_6901)
{
    static const char *const nowhere[] = {"a", "/~2", "/~", "/a/01", "/a/-", "/a/2", "/a/0/0"};
    json_auto_t *root = json_of("{'':1,'a':[0,2],'/~':3,'~1':4}");

    assert_ptr_equal(json_pointer_get(root, ""), root);
    assert_int_equal(json_number_value(json_pointer_get(root, "/")), 1);
    assert_int_equal(json_number_value(json_pointer_get(root, "/a/1")), 2);
    assert_int_equal(json_number_value(json_pointer_get(root, "/~1~0")), 3);
    assert_int_equal(json_number_value(json_pointer_get(root, "/~01")), 4);
    for (size_t i = 0; i < COUNT(nowhere); i++)
        assert_null(json_pointer_get(root, nowhere[i]));
}

static double random_double(uint64_t *seed)
{
    union {
        uint64_t bits;
        double number;
    } random;

    do
        random.bits = random_next(seed);
    while (!isfinite(random.number));
    return random.number;
}

static int significant_digits(const char *text)
{
    int count = 0, last = 0;

    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        if (*text >= '1')
            last = count;
    }
    return last;
}

static void check_printing(double number)
{
    AUTO_BUF text = {0};
    char other[40];

    json_write_number(&text, number);
    int digits = significant_digits(text.ptr);
    if (strtod(text.ptr, NULL) != number || !json_number_is_exact(buf_str(&text)))
        fail_msg("%a printed as %s", number, text.ptr);
    snprintf(other, sizeof other, "%.*e", digits - 2, number);
    if (digits > 1 && strtod(other, NULL) == number)
        fail_msg("%s is shorter than %s", other, text.ptr);
    snprintf(other, sizeof other, "%.16e", number);
    if (significant_digits(other) > digits && json_number_is_exact(str_of(other)))
        fail_msg("%s would read back as %s", other, text.ptr);
}

TEST(any_double_reads_back_and_has_no_shorter_form)
{
    uint64_t seed = 8785;

    for (int exponent = -1074; exponent < 1024; exponent++)
        check_printing(ldexp(1, exponent));
    for (int i = 0; i < 10000; i++) {
        check_printing(random_double(&seed));
        check_printing((double)(random_next(&seed) % 1000000) / 1000);
    }
}

TEST(multiples_agree_with_whole_numbers)
{
    uint64_t seed = 2020;

    for (int i = 0; i < 5000; i++) {
        int top = (int)(random_next(&seed) % 100000), bottom = 1 + (int)(random_next(&seed) % 50);
        int exponent = (int)(random_next(&seed) % 60) - 30;
        AUTO_FREE char *number = xasprintf("%de%d", top, exponent);
        AUTO_FREE char *divisor = xasprintf("%de%d", bottom, exponent);

        if (json_number_is_multiple(strtod(number, NULL), strtod(divisor, NULL)) !=
            (top % bottom == 0))
            fail_msg("%s by %s", number, divisor);
    }
}

static json_t *random_value(uint64_t *seed, int depth)
{
    static const char *const pieces[] = {"a", "\"", "\\", "\n", "\x01", "é", "\uffff", "😀", "["};
    uint64_t kind = random_next(seed) % (depth > 0 ? 7 : 3), count = random_next(seed) % 5;
    AUTO_BUF text = {0};

    if (kind == 0)
        return count ? json_boolean(count % 2) : json_null();
    if (kind == 1)
        return count ? json_real(random_double(seed)) : json_integer((int)random_next(seed));

    json_auto_t *array = json_array(), *object = json_object();
    while (count-- > 0) {
        buf_puts(&text, pieces[random_next(seed) % COUNT(pieces)]);
        if (kind > 2) {
            json_t *child = random_value(seed, depth - 1);

            json_array_append_new(array, child);
            json_object_set(object, text.ptr, child);
        }
    }
    /* The string takes the closing NUL along. */
    return kind == 2 ? json_stringn(buf_str(&text).ptr, text.len + 1)
                     : json_incref(kind % 2 ? array : object);
}

TEST(any_value_reads_back_from_each_layout)
{
    void (*const writers[])(struct buf *, const json_t *) = {json_write, json_write_indented,
                                                             json_write_canonical};
    uint64_t seed = 8259;

    for (size_t i = 0; i < 2000; i++) {
        json_auto_t *value = random_value(&seed, 4);
        AUTO_BUF text = {0}, before = {0}, after = {0};

        writers[i % COUNT(writers)](&text, value);
        json_auto_t *read = parsed(buf_str(&text), 0);
        assert_true(json_same(value, read));
        json_write_canonical(&before, value);
        json_write_canonical(&after, read);
        assert_string_equal(before.ptr, after.ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rfc_8785_vectors_give_their_bytes),
        cmocka_unit_test(numbers_print_in_their_shortest_form),
        cmocka_unit_test(numbers_that_would_be_rounded_are_refused),
        cmocka_unit_test(equality_goes_by_value),
        cmocka_unit_test(errors_give_a_place_and_quote_nothing),
        cmocka_unit_test(nul_is_a_character_in_strings_only),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(each_layout_has_its_form),
        cmocka_unit_test(pointers_follow_rfc_6901),
        cmocka_unit_test(any_double_reads_back_and_has_no_shorter_form),
        cmocka_unit_test(multiples_agree_with_whole_numbers),
        cmocka_unit_test(any_value_reads_back_from_each_layout),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
