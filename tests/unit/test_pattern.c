#include "base/pattern.h"
#include "json_check.h"

static enum match search(const char *source, struct str text, int64_t steps)
{
    CLEANUP(matcher_free) struct matcher matcher = {0};
    struct error error;
    CLEANUP(pattern_free_pointer) struct pattern *pattern = pattern_compile(str_of(source), &error);

    if (!pattern)
        fail_msg("%s: %s", source, error.message);
    return pattern_search(pattern, text, &matcher, &steps);
}

TEST(patterns_mean_what_they_do_in_ecma_262)
{
    /* A pattern, a text that it matches, and one that it does not. */
    static const char *const cases[][3] = {
        {"b", "abc", "B"},
        {"^a$", "a", "a\n"},
        {"^(a|b){1,253}$", "ab", ""},
        {"^b", "b", "a\nb"},
        {"^.$", "😀", "\r"},
        {"^.$", "\xc2\x85", "\u2028"},
        {"^\\d$", "7", "٧"},
        {"^\\w$", "_", "é"},
        {"^[\\W]$", "é", "a"},
        {"a\\b", "aé", "ab"},
        {"^\\s$", "\ufeff", "\xc2\x85"},
        {"^[^\\S\\n]$", "\u00a0", "\n"},
        {"^\\v$", "\v", "\n"},
        {"^[\\b]\\cJ\\x41$", "\b\nA", "b\nA"},
        {"^\\u00e9\\u{1F600}$", "é😀", "u00e9"},
        {"^\\ud83d\\ude00{2}$", "😀😀", "😀"},
        {"^[^\\ud800-\\udfff\\0]$", "😀", ""},
        {"^\\p{Letter}\\P{gc=Decimal_Number}$", "éa", "é٧"},
        {"^\\p{Script=Greek}$", "π", "p"},
        {"^[^]$", "\n", ""},
        {"^a[]*$", "a", "a]"},
        {"^[[:a][a-][--/]$", "[-.", "b-."},
        {"^(?<name>a|b)+?(?<!a)(?=$)", "ab", "ba"},
        {"^a\\-\\_ #$", "a-_ #", "a-_"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        if (search(cases[i][0], str_of(cases[i][1]), 1000) != MATCH_YES ||
            search(cases[i][0], str_of(cases[i][2]), 1000) != MATCH_NO)
            fail_msg("%s", cases[i][0]);
}

TEST(other_dialects_and_malformed_patterns_are_refused)
{
    static const char *const cases[][2] = {
        {"(?i)a", "flags are not supported"},
        {"(?>a)", "must start a lookaround"},
        {"(*ACCEPT)", "a '*' has nothing to repeat"},
        {"a++", "a '+' has nothing to repeat"},
        {"a{,3}", "must start {n}"},
        {"\\Aa", "the escape \\A is unknown"},
        {"\\x{41}", "the escape \\x is unknown or malformed"},
        {"\\u12", "the escape \\u is unknown or malformed"},
        {"\\pL", "a property name in braces"},
        {"\\p{Nothing}", "unknown property"},
        {"(a)\\1", "backreferences"},
        {"[[:alpha:]]", "a ']' closes nothing"},
        {"[\\w-.]", "a range must be between two characters"},
        {"[z-a]", "range out of order"},
        {"[a-", "a '[' is never closed"},
        {"(a|b){1,2000}", "too large"},
        {"(a", "missing closing parenthesis"},
        {"a\\", "a backslash must be followed"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error error;

        if (pattern_compile(str_of(cases[i][0]), &error))
            fail_msg("%s compiled", cases[i][0]);
        assert_holds(error.message, cases[i][1]);
    }
}

TEST(a_search_that_runs_out_is_undecided)
{
    AUTO_BUF text = {0};

    put_times(&text, "a", 100000);
    assert_int_equal(search("^(a|b)*$", buf_str(&text), 10000000), MATCH_YES);
    assert_int_equal(search("^(a|b)*$", buf_str(&text), 1000), MATCH_UNDECIDED);
    /* Each start passes all the rest, though none backtracks. */
    assert_int_equal(search("[a-z]+[0-9]", buf_str(&text), 1000000), MATCH_UNDECIDED);
    put_times(&text, "a", 1000000);
    assert_int_equal(search("^(a|b)*$", buf_str(&text), INT64_MAX), MATCH_UNDECIDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_mean_what_they_do_in_ecma_262),
        cmocka_unit_test(other_dialects_and_malformed_patterns_are_refused),
        cmocka_unit_test(a_search_that_runs_out_is_undecided),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
