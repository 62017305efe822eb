#include "base/yaml.h"
#include "json_check.h"

#include <math.h>

#define AUTO_YAML CLEANUP(yaml_free_pointer) struct yaml

struct example {
    const char *text, *result;
};

static struct yaml *yaml_of(struct str text)
{
    struct error error;
    struct yaml *yaml = yaml_parse(text, "f", &error);

    if (!yaml)
        fail_msg("%s in %.*s", error.message, (int)text.len, text.ptr);
    return yaml;
}

static void assert_reads_as(struct str text, const json_t *expected)
{
    AUTO_YAML *yaml = yaml_of(text);
    AUTO_BUF actual = {0};

    assert_int_equal(yaml_count(yaml), 1);
    json_write(&actual, yaml_document(yaml, 0));
    if (!json_same(yaml_document(yaml, 0), expected))
        fail_msg("%.*s reads as %s", (int)text.len, text.ptr, actual.ptr);
}

/* Each must give its JSON also as Windows saves it. */
static void assert_all_read(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_auto_t *expected = json_of(examples[i].result);
        AUTO_BUF windows = {0};

        buf_puts(&windows, BOM);
        for (const char *c = examples[i].text; *c; c++)
            buf_put(&windows, *c == '\n' ? STR("\r\n") : (struct str){c, 1});
        assert_reads_as(str_of(examples[i].text), expected);
        assert_reads_as(buf_str(&windows), expected);
    }
}

static void assert_refused(struct str text, const char *message)
{
    struct error error;

    if (yaml_parse(text, "f", &error))
        fail_msg("accepted %.*s", (int)text.len, text.ptr);
    assert_holds(error.message, message);
    assert_null(strstr(error.message, "SECRET"));
}

TEST(every_style_gives_the_same_value)
{
    static const char same[] = "{'a':[1,'x y'],'b':{'c':true}}";
    static const struct example examples[] = {
        {"a:\n- 1\n- x y\nb:\n  c: true", same},
        {"# top\n---\n---\n\na: # why\n  - 1\n\n  - x\n    y  \nb: {c: true}\n...\n---\n# end",
         same},
        {"%YAML 1.2\n---\na: [\n  1,\n  'x y',\n]\nb:\t{c: TRUE}\t\n", same},
        {"{\"a\":[1,\"x y\"],\"b\":{\"c\":true}}", same},
        {"{\n\t\"a\": [\n\t\t1.0,\n\t\t\"x y\"\n\t],\n\t\"b\": {\"c\": true}\n}\n", same},
        {"a: [!!int '1', !!str x y]\n" BOM "b: !!map {c: !!bool true}\n", same},
    };

    assert_all_read(examples, COUNT(examples));
}

TEST(a_block_of_spaces_is_never_read_as_empty)
{
    static const char *const headers[] = {"|-2", "|2-", ">-2", "|2", "|+2", "|-1 # c"};

    for (size_t i = 0; i < COUNT(headers); i++) {
        AUTO_FREE char *last = xasprintf("a: %s\n     \n", headers[i]);
        AUTO_FREE char *first = xasprintf("a: %s\r\n     \r\nb: 1\r\n", headers[i]);

        assert_refused(str_of(last), "nothing but white space");
        assert_refused(str_of(first), "nothing but white space");
    }
    assert_all_read(
        &(struct example){"a: |-\n   \nb: |-2\n\nc: |-2\n    x\n", "{'a':'','b':'','c':'  x'}"}, 1);
}

TEST(scalars_follow_the_core_schema)
{
    static const struct example examples[] = {
        {"[no, on, yes, Off, y, tRUE]", "['no','on','yes','Off','y','tRUE']"},
        {"[true, False, ~, null, NULL, '', 'null']", "[true,false,null,null,null,'','null']"},
        {"[0, -1, +2, 1., .5, -.5e1, 1E+3, 0x1F, 0o17, 0.1]", "[0,-1,2,1,0.5,-5,1000,31,15,0.1]"},
        {"[9007199254740992, 0x20000000000000]", "[9007199254740992,9007199254740992]"},
        {"[1_000, 1e, 0x, 0o8, 0b1, 1.2.3, ., 12:30, 2027-01-02, inf]",
         "['1_000','1e','0x','0o8','0b1','1.2.3','.','12:30','2027-01-02','inf']"},
        {"- NaN\n- Infinity", "['NaN','Infinity']"},
        {"['007', ! 1, !!str .inf, !!float 1]", "['007','1','.inf',1]"},
        {"80: a\n007: b\ntrue: c\n'<<': d\ne:",
         "{'80':'a','007':'b','true':'c','<<':'d','e':null}"},
    };

    assert_all_read(examples, COUNT(examples));
}

TEST(strings_keep_every_character)
{
    static const struct example examples[] = {
        {"'DEFAULT '''' x'", "'DEFAULT \\u0027\\u0027 x'"},
        {"\"a\\\\\\\n  b c\"", "'a\\\\b c'"},
        {"\"a \n  b\n\n  c \\\n\n  \\ d \"", "'a b\\nc \\n d '"},
        {"\"\\0\\a\\b\\t\\n\\v\\f\\r\\e\\/\\\"\\N\\_\\L\\P\"",
         "'\\u0000\\u0007\\b\\t\\n\\u000b\\f\\r\\u001b/\\'\\u0085\\u00a0\\u2028\\u2029'"},
        {"\"\\xe9\\u20ac1\\U0001F600\\ud83d\\ude00\"", "'é€1😀😀'"},
        {"é: '\\n \"é\"'", "{'é':'\\\\n \\'é\\''}"},
        {"a: |\n  x\n\n   # y\nb: >-\n  x\n  y\n\n  z\nc: |+\n  x\n\nd: |\n",
         "{'a':'x\\n\\n # y\\n','b':'x y\\nz','c':'x\\n\\n','d':''}"},
    };

    assert_all_read(examples, COUNT(examples));
}

/* A libfyaml that reads these well may do so; none may change them silently. */
TEST(blocks_that_libfyaml_misreads_are_right_or_refused)
{
    static const struct example examples[] = {
        {"a: >\n  x\n\n   y\n", "{'a':'x\\n\\n y\\n'}"},
        {"a: |2\n    \n", "{'a':'  \\n'}"},
        {"a: >2+\n    \n", "{'a':'  \\n'}"},
        {"a: |\n  \n  \t\n", "{'a':'\\n\\t\\n'}"},
    };

    for (size_t i = 0; i < COUNT(examples); i++) {
        struct error error;
        AUTO_YAML *yaml = yaml_parse(str_of(examples[i].text), "f", &error);

        if (yaml)
            assert_all_read(&examples[i], 1);
        else
            assert_holds(error.message, "is not supported");
    }
}

/* Every way to indent six lines by up to three levels. */
TEST(blocks_keep_each_line_however_they_are_indented)
{
    for (unsigned levels = 0; levels < 1 << 10; levels++) {
        AUTO_BUF text = {0};
        AUTO_BUF expected = {0};
        struct error error;

        buf_puts(&text, "- a: |\n");
        for (int line = 0; line < 6; line++) {
            int indent = 2 * (int)(levels << 2 >> 2 * line & 3);

            buf_printf(&text, "    %*sline %d\n", indent, "", line);
            buf_printf(&expected, "%*sline %d\n", indent, "", line);
        }
        buf_puts(&text, "- b\n");
        AUTO_YAML *yaml = yaml_parse(buf_str(&text), "f", &error);
        assert_non_null(yaml);
        assert_true(str_equal(json_str(json_pointer_get(yaml_document(yaml, 0), "/0/a")),
                              buf_str(&expected)));
    }
}

TEST(aliases_and_merges_expand)
{
    static const struct example examples[] = {
        {"[&a 1, *a, &a [2], *a, &b [&b 3], *b]", "[1,1,[2],[2],[3],3]"},
        {"&k a: &v b\n*v : *k", "{'a':'b','b':'a'}"},
        {"- &a {x: 1, y: 1}\n- {x: 2, <<: *a}\n- {<<: *a, y: 2}",
         "[{'x':1,'y':1},{'x':2,'y':1},{'x':1,'y':2}]"},
        {"<<: [{x: 1}, {x: 2, y: 2}]", "{'x':1,'y':2}"},
    };

    assert_all_read(examples, COUNT(examples));
}

TEST(an_alias_shares_nothing_with_its_anchor)
{
    AUTO_YAML *yaml = yaml_of(STR("a: &a {x: [1]}\nb: *a\nc: {<<: *a}"));
    json_auto_t *expected = json_of("{'a':{'x':[]},'b':{'x':[1]},'c':{'x':[1]}}");

    json_array_clear(json_pointer_get(yaml_document(yaml, 0), "/a/x"));
    assert_true(json_same(yaml_document(yaml, 0), expected));
}

TEST(mistakes_get_their_line_and_cause)
{
    static const struct example examples[] = {
        {"a: SECRET\nb: 1\n'a': SECRET", "f:3: duplicate key \"a\""},
        {"\"\\e[2J\": 1\r\"\\e[2J\": 2", "f:2: duplicate key \"\\u001b[2J\""},
        {"<<: {}\n<<: {}", "f:2: duplicate key \"<<\""},
        {"a:\n\tb: SECRET", "f:2: a tab is used for indentation"},
        {"a:\n  b: 1\n\tc: SECRET", "f:3: a tab is used for indentation"},
        {"?\n a: \t>\n  SECRET", "f:2: a tab is used for indentation"},
        {"%YAML 1.1\n---\xc2\x85? a:\t|", "f:2: a tab is used for indentation"},
        {"- ? a:\t- SECRET", "f:1: a tab is used for indentation"},
        {"a:\n\xc2\xa0 b: SECRET", "f:2: a no-break space"},
        {"a: 1\r\nb: SECRET\xe9\r\nc: 1", "f:2: a byte that is not UTF-8"},
        {"a: 1\n# caf\xe9", "f:2: a byte that is not UTF-8"},
        {"a: 1\nb: \x1bSECRET", "f:2: a control character"},
        {"a: 1\nb: !SECRET x", "f:2: unknown tag"},
        {"a: !!binary SECRET", "f:1: unknown tag"},
        {"a: !SECRET!x y", "f:1: invalid YAML"},
        {"a: !!int SECRET", "f:1: the value is not of the type"},
        {"a: !!int 1.5", "f:1: the value is not of the type"},
        {"a: !!str [1]", "f:1: the value is not of the type"},
        {"a: 1\n? [SECRET]\n: 1", "f:2: a key must be a string"},
        {"a: {{ SECRET }}", "f:1: a key must be a string"},
        {"\"a\\0\": 1", "f:1: a key may not hold NUL"},
        {"a: *SECRET", "f:1: the alias names no anchor"},
        {"- &a 1\n- &a [*a]", "f:2: the alias names no anchor"},
        {"&a 1\n---\n*a", "f:3: the alias names no anchor"},
        {"a:\n  <<: SECRET", "f:2: << takes a mapping"},
        {"<<: [{}, 1]", "f:1: << takes a mapping"},
        {"a: 0755", "f:1: a number with a leading zero"},
        {"\na: 9007199254740993", "f:2: a double cannot keep"},
        {"a: 0x20000000000001", "f:1: a double cannot keep"},
        {"a: 0x10000000000000000f", "f:1: a double cannot keep"},
        {"a: 1e400", "f:1: a double cannot keep"},
        {"a: 1e-400", "f:1: a double cannot keep"},
        {"a: -.inf", "f:1: JSON has no infinity or NaN"},
        {"{\"a\": 1,\n\"b\": -Infinity}", "f:2: JSON has no infinity or NaN"},
        {"// note\n{\"a\": 1}", "f:1: a comment starts with #"},
        {"```yaml\na: 1\n```", "f:1: a Markdown fence"},
        {"a:\n  b:\xc2\xa0SECRET\n  c: 1", "f:2: a no-break space"},
        {"a:\n  b:\xc2\xa0SECRET", "f:2: a no-break space"},
        {"%YAML 1.2\n%TAG ! x\n---\na: 1", "f:2: %TAG directives are not supported"},
        {"a:\n-\nb: 1", "f:3: a value is missing here or just above"},
        {"a: >2\n   x\n  y\n\n   z\n", "in a block after >"},
        {"a: .NaN", "f:1: JSON has no infinity or NaN"},
        {"a: \"C:\\SECRET\"", "f:1: an unknown escape"},
        {"a: \"\\ud83d\"", "f:1: invalid YAML"},
        {"a: 1\nb: \"SECRET", "f:2: invalid YAML"},
        {"a: @SECRET", "f:1: a string that starts with this character needs quotes"},
        {"a: SECRET: x", "f:1: a string that holds a colon"},
        {"a: 1\nb:SECRET\nc: 1", "f:2: a colon and a space must follow"},
        {"{\"a\": 1}\n{\"a\": 2}", "f:2: there is more after the document's end"},
        {"{\"a\": 1,\n // note\n \"b\": 2}", "f:2: a comment starts with #"},
    };

    for (size_t i = 0; i < COUNT(examples); i++)
        assert_refused(str_of(examples[i].text), examples[i].result);
    assert_refused(STR("a: 1\nb: \0SECRET"), "f:2: a NUL byte");
    assert_refused(STR("\xff\xfe-\0"), "f:1: the file is UTF-16");
    assert_refused(STR("\xfe\xff\0-"), "f:1: the file is UTF-16");
    assert_refused(STR("-\0 \0"), "UTF-16");
}

static void put_nested(struct buf *out, size_t depth, const char *middle)
{
    put_times(out, "[", depth);
    buf_puts(out, middle);
    put_times(out, "]", depth);
}

TEST(nesting_has_the_limit_of_json)
{
    AUTO_BUF deepest = {0};
    AUTO_BUF too_deep = {0};
    AUTO_BUF aliased = {0};

    put_nested(&deepest, JSON_MAX_DEPTH, "1");
    json_auto_t *expected = parsed(buf_str(&deepest), 0);
    assert_reads_as(buf_str(&deepest), expected);

    put_nested(&too_deep, JSON_MAX_DEPTH + 1, "");
    assert_refused(buf_str(&too_deep), "f:1: nesting is deeper");

    buf_puts(&aliased, "- &a [[]]\n- ");
    put_nested(&aliased, JSON_MAX_DEPTH - 2, "*a");
    assert_refused(buf_str(&aliased), "f:2: nesting is deeper");
}

TEST(aliases_cannot_explode)
{
    AUTO_BUF nested = {0};
    AUTO_BUF flat = {0};

    buf_puts(&nested, "- &a0 [x]\n");
    for (int i = 0; i < 40; i++)
        buf_printf(&nested, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    assert_refused(buf_str(&nested), "aliases expand past the limit");

    buf_puts(&flat, "- &a ");
    put_times(&flat, "x", 100000);
    put_times(&flat, "\n- *a", 1000);
    assert_refused(buf_str(&flat), "aliases expand past the limit");
}

TEST(values_know_their_lines_even_after_edits)
{
    AUTO_YAML *yaml = yaml_of(STR("---\n---\n"
                                  "first: 1\n"
                                  "--- # line 4\n"
                                  "a/b: &x\n"
                                  "  - |\n"
                                  "    text\n"
                                  "  - k: 1\n"
                                  "    0:\n"
                                  "\n"
                                  "copy: *x\n"));

    assert_int_equal(yaml_count(yaml), 2);
    json_object_clear(yaml_document(yaml, 1));
    assert_int_equal(yaml_line(yaml, 0, ""), 3);
    assert_int_equal(yaml_line(yaml, 0, "/copy"), 3);
    assert_int_equal(yaml_line(yaml, 1, "/a~1b"), 5);
    assert_int_equal(yaml_line(yaml, 1, "/a~1b/1/k"), 8);
    assert_int_equal(yaml_line(yaml, 1, "/a~1b/1/0"), 9);
    assert_int_equal(yaml_line(yaml, 1, "/a~1b/1/absent"), 8);
    assert_int_equal(yaml_line(yaml, 1, "/a~1b/2"), 5);
    assert_int_equal(yaml_line(yaml, 1, "/copy/1/k"), 11);
}

TEST(empty_texts_have_no_documents)
{
    static const char *const texts[] = {NULL, "", BOM, "\n \n", "# note", "---\n...\n---\n"};

    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO_YAML *yaml = yaml_of(str_of(texts[i]));

        assert_int_equal(yaml_count(yaml), 0);
    }
}

TEST(large_manifests_are_read_whole)
{
    AUTO_BUF text = {0};

    put_times(&text, "a: &a {x: [1, 2]}\nb: *a\n---\n", 10000);
    for (int i = 0; i < 16000; i++)
        buf_printf(&text, "key%d: %d\n", i, i);

    AUTO_YAML *yaml = yaml_of(buf_str(&text));
    assert_int_equal(yaml_count(yaml), 10001);
    assert_int_equal(json_object_size(yaml_document(yaml, 10000)), 16000);
    assert_int_equal(yaml_line(yaml, 10000, "/key15999"), 46000);
}

TEST(writing_quotes_what_any_reader_could_mistake)
{
    static const struct example examples[] = {
        {"{'a':[1,{'b':[],'c':{}},[null,true]],'d':{'url':'https://x.example/1.0'}}",
         "a:\n  - 1\n  - b: []\n    c: {}\n  - - null\n    - true\nd:\n  url: "
         "https://x.example/1.0\n"},
        {"{'No':'y','<<':'~','':'='}", "\"No\": \"y\"\n\"<<\": \"~\"\n\"\": \"=\"\n"},
        {"{'1_000':'12:30','2027-01-02':'.inf'}",
         "\"1_000\": \"12:30\"\n\"2027-01-02\": \".inf\"\n"},
        {"{'a: b':'a #b','a:':'a '}", "\"a: b\": \"a #b\"\n\"a:\": \"a \"\n"},
        {"'a\\u0000\\n\\u001b\\u007f\\u009b\\u2028\\ufeffé'",
         "\"a\\u0000\\n\\u001b\\u007f\\u009b\\u2028\\ufeffé\"\n"},
        {"[1e21,1.5e-7,-3]", "- 1.0e+21\n- 1.5e-7\n- -3\n"},
    };

    for (size_t i = 0; i < COUNT(examples); i++) {
        json_auto_t *value = json_of(examples[i].text);
        AUTO_BUF text = {0};

        yaml_write(&text, value);
        assert_string_equal(text.ptr, examples[i].result);
    }
}

static void put_random_text(struct buf *out, uint64_t *seed, size_t max_pieces)
{
    static const char *const pieces[] = {
        "a",  "a", "null", "on", "0",        "1e3", " ",   " ",    "\n", "\n  ", "\r",
        "\t", ":", ": ",   "-",  "- ",       "---", "#",   "'",    "\"", "\\",   "[",
        "]",  "{", "}",    ",",  "? ",       "&a",  "*a",  "!",    "|",  ">",    "<<",
        "%",  "é", "😀",    BOM,  "\xc2\x85", "\\u", "// ", "\x7f", "/",
    };

    for (size_t left = random_next(seed) % max_pieces; left > 0; left--)
        buf_puts(out, pieces[random_next(seed) % COUNT(pieces)]);
}

static json_t *random_value(uint64_t *seed, int depth)
{
    AUTO_BUF text = {0};
    uint64_t kind = random_next(seed) % (depth < 4 ? 6 : 3);

    if (kind == 0)
        return json_real(ldexp((int32_t)random_next(seed), (int)(random_next(seed) % 200) - 100));
    if (kind < 3) {
        put_random_text(&text, seed, 6);
        return json_string(buf_str(&text).ptr);
    }
    json_t *block = kind == 3 ? json_array() : json_object();
    for (uint64_t left = random_next(seed) % 4; left > 0; left--) {
        buf_truncate(&text, 0);
        put_random_text(&text, seed, random_next(seed) % 50 ? 4 : 2000);
        if (kind == 3)
            json_array_append_new(block, random_value(seed, depth + 1));
        else
            json_object_set_new(block, buf_str(&text).ptr, random_value(seed, depth + 1));
    }
    return block;
}

TEST(what_is_written_as_yaml_or_json_reads_back)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        json_auto_t *value = random_value(&seed, 0);
        AUTO_BUF yaml = {0};
        AUTO_BUF json = {0};

        yaml_write(&yaml, value);
        assert_reads_as(buf_str(&yaml), value);
        (round % 2 ? json_write : json_write_indented)(&json, value);
        assert_reads_as(buf_str(&json), value);
    }
}

TEST(any_text_gives_json_or_a_line)
{
    uint64_t seed = 2;

    for (int round = 0; round < 20000; round++) {
        AUTO_BUF text = {0};
        struct error error;

        put_random_text(&text, &seed, 14);
        AUTO_YAML *yaml = yaml_parse(buf_str(&text), "f", &error);
        if (!yaml)
            assert_in_range(strtol(error.message + strlen("f:"), NULL, 10), 1, text.len + 1);
        for (size_t i = 0; yaml && i < yaml_count(yaml); i++) {
            AUTO_BUF json = {0};

            json_write(&json, yaml_document(yaml, i));
            json_auto_t *again = parsed(buf_str(&json), 0);
            assert_true(json_same(again, yaml_document(yaml, i)));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_style_gives_the_same_value),
        cmocka_unit_test(a_block_of_spaces_is_never_read_as_empty),
        cmocka_unit_test(scalars_follow_the_core_schema),
        cmocka_unit_test(strings_keep_every_character),
        cmocka_unit_test(blocks_keep_each_line_however_they_are_indented),
        cmocka_unit_test(blocks_that_libfyaml_misreads_are_right_or_refused),
        cmocka_unit_test(aliases_and_merges_expand),
        cmocka_unit_test(an_alias_shares_nothing_with_its_anchor),
        cmocka_unit_test(mistakes_get_their_line_and_cause),
        cmocka_unit_test(nesting_has_the_limit_of_json),
        cmocka_unit_test(aliases_cannot_explode),
        cmocka_unit_test(values_know_their_lines_even_after_edits),
        cmocka_unit_test(empty_texts_have_no_documents),
        cmocka_unit_test(large_manifests_are_read_whole),
        cmocka_unit_test(writing_quotes_what_any_reader_could_mistake),
        cmocka_unit_test(what_is_written_as_yaml_or_json_reads_back),
        cmocka_unit_test(any_text_gives_json_or_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
