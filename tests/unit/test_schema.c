#include "base/schema.h"
#include "json_check.h"

#include <glob.h>

#define AUTO_SCHEMA CLEANUP(schema_free_pointer) struct schema
#define TOO_MUCH "takes more work to check against the schema than the limit allows"

static struct schema *schema_of(const char *text)
{
    json_auto_t *source = json_of(text);
    struct error error;
    struct schema *schema = schema_compile(source, &error);

    if (!schema)
        fail_msg("%s in %s", error.message, text);
    return schema;
}

/* `expected` is the pointer, a space and the message; or "valid". */
static void expect(const char *schema_text, const char *value_text, const char *expected)
{
    AUTO_SCHEMA *schema = schema_of(schema_text);
    json_auto_t *value = json_of(value_text);
    struct violation violation;
    AUTO_FREE char *got = schema_validate(schema, value, &violation)
                              ? xstrdup("valid")
                              : xasprintf("%s %s", violation.pointer, violation.message);

    assert_string_equal(got, expected);
}

static void expect_refusal(const char *schema_text, const char *expected)
{
    json_auto_t *source = json_of(schema_text);
    struct error error;

    if (schema_compile(source, &error))
        fail_msg("%s compiled", schema_text);
    assert_holds(error.message, expected);
}

struct tally {
    int verdicts, refused_groups;
};

static void run_group(const json_t *group, struct tally *tally)
{
    struct violation violation;
    struct error error;
    AUTO_SCHEMA *schema = schema_compile(json_object_get(group, "schema"), &error);
    json_t *test;
    size_t i;

    if (!schema) {
        if (!strstr(error.message, "/$id is not supported") &&
            !strstr(error.message, "nchor is not supported") &&
            !strstr(error.message, "/$dynamicRef is not supported") &&
            !strstr(error.message, "/$ref must point into this schema"))
            fail_msg("%s: %s", json_get_text(group, "description"), error.message);
        tally->refused_groups++;
        return;
    }
    json_array_foreach(json_object_get(group, "tests"), i, test) {
        if (schema_validate(schema, json_object_get(test, "data"), &violation) !=
            json_is_true(json_object_get(test, "valid")))
            fail_msg("%s: %s", json_get_text(group, "description"),
                     json_get_text(test, "description"));
        tally->verdicts++;
    }
}

TEST(the_official_vectors_give_their_verdicts)
{
    struct tally tally = {0};
    glob_t files;

    if (glob(VECTORS "json-schema/*.json", 0, NULL, &files) != 0)
        skip();
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_BUF text = {0};

        read_whole(&text, files.gl_pathv[i]);
        json_auto_t *groups = parsed(buf_str(&text), 0);
        for (size_t group = 0; group < json_array_size(groups); group++)
            run_group(json_array_get(groups, group), &tally);
    }
    globfree(&files);
    assert_int_equal(tally.verdicts, 1064);
    assert_int_equal(tally.refused_groups, 18);
}

#define ENTRY                                                                                      \
    "{'type':'object','required':['key','value'],'additionalProperties':false,'properties':"       \
    "{'key':{'type':'string','minLength':1,'maxLength':3},'value':{'type':['string','null']}}}"

TEST(fields_are_explained)
{
    expect(ENTRY, "[]", " must be an object, not an array");
    expect(ENTRY, "{'key':'k'}", "/value is required");
    expect(ENTRY, "{'key':1}", "/key must be a string, not a number");
    expect(ENTRY, "{'key':'k','value':true}", "/value must be a string or null, not a boolean");
    expect(ENTRY, "{'key':''}", "/key must be a string of 1 to 3 characters");
    expect(ENTRY, "{'a/~':1}", "/a~1~0 is not a known field; the fields are key, value");
    expect(ENTRY, "{'key':'k','vaule':''}",
           "/vaule is not a known field (did you mean value?); the fields are key, value");
    expect("{'additionalProperties':false}", "{'':1}",
           "/ is not a known field; the object must be empty");
    expect("{'patternProperties':{'^x':true},'additionalProperties':false}", "{'a':1}",
           "/a is not a known field; names must match ^x");
    expect("{'allOf':[{'properties':{'a':true}}],'unevaluatedProperties':false}", "{'b':1}",
           "/b is not a known field; the only field is a");
    expect("{'if':false,'then':{'properties':{'a':true}},'unevaluatedProperties':false}", "{'a':1}",
           "/a belongs to an alternative that this object does not match");
    expect("{'properties':{'a':false}}", "{'a':1}", "/a is not allowed");
    expect("{'dependentRequired':{'a':['b']}}", "{'a':1}", "/b is required when a is given");
    expect("{'propertyNames':{'pattern':'^a'}}", "{'b':1}",
           "/b has a name that must match the pattern ^a");
    expect("{'maxProperties':1}", "{'a':1,'b':2}", " must be an object of at most 1 field");
    expect("{'not':{'required':['a','b']}}", "{'a':1,'b':2}",
           " must not have all of the fields a and b");
}

TEST(values_are_explained)
{
    expect("{'type':'integer'}", "1.5", " must be an integer, not a fraction");
    expect("{'minimum':1,'exclusiveMaximum':2.5}", "3", " must be at least 1 and less than 2.5");
    expect("{'enum':['a',1,null]}", "'secret'", " must be \"a\", 1 or null");
    expect("{'not':{'const':'a'}}", "'a'", " must not be \"a\"");
    expect("{'not':{'type':'null'}}", "null", " must not match the schema {\"type\":\"null\"}");
    expect("{'items':{'items':{'maxLength':1}}}", "[[],['a','bc']]",
           "/1/1 must be a string of at most 1 character");
    expect("{'prefixItems':[true],'items':false}", "[1,2]", " must be an array of at most 1 item");
    expect("{'uniqueItems':true}", "[0,{'a':1,'b':-0},{'b':0,'a':1.0}]",
           " must not repeat an item, but items 1 and 2 are equal");
    expect("{'contains':{'const':1},'minContains':2}", "[1,2]",
           " must have at least 2 items matching the schema {\"const\":1}");
}

#define TAGGED                                                                                     \
    "{'oneOf':[{'required':['kind'],'properties':{'n':{'type':'number'},'kind':{'const':'a'}}},"   \
    "{'required':['kind','url'],'properties':{'kind':{'enum':['b']}}}]}"

TEST(the_nearest_branch_is_explained)
{
    expect(TAGGED, "{'kind':'a','n':''}", "/n must be a number, not a string");
    expect(TAGGED, "{'kind':'b','n':''}", "/url is required");
    expect(TAGGED, "{'kind':'c'}", "/kind must be \"a\" or \"b\"");
    expect(TAGGED, "{}", "/kind is required");
    expect("{'anyOf':[{'type':'null'}," ENTRY "]}", "{'key':'k'}", "/value is required");
    expect("{'anyOf':[{'type':'null'}," ENTRY "]}", "1",
           " must be null or an object, not a number");
    expect("{'anyOf':[{'const':'auto'},{'type':'integer'}]}", "'x'",
           " must be \"auto\" or an integer");
    expect("{'anyOf':[{'required':['a']},{'required':['b']}]}", "{}",
           " must have the field a, or must have the field b");
    expect("{'oneOf':[{'required':['a']},{'required':['b']}]}", "{'a':1,'b':1}",
           " must match only one alternative, but matches both {\"required\":[\"a\"]} and "
           "{\"required\":[\"b\"]}");
    expect("{'anyOf':[{'const':1},{'const':2},{'const':3},{'const':4},{'const':5},{'const':6},"
           "{'const':7},{'anyOf':[{'const':8},{'const':9}]}]}",
           "0", " must be 1, 2, 3, 4, 5, 6, 7, 8 or another value that the schema lists");
}

TEST(strings_are_counted_in_characters_and_may_hold_nul)
{
    expect(ENTRY, "{'key':'😀😀😀','value':null}", "valid");
    expect(ENTRY, "{'key':'a\\u0000bc'}", "/key must be a string of 1 to 3 characters");
    expect("{'minLength':2}", "'😀'", " must be a string of at least 2 characters");
    expect("{'enum':['a']}", "'a\\u0000'", " must be \"a\"");
    expect("{'enum':['a\\u0000']}", "'a\\u0000'", "valid");
    expect("{'uniqueItems':true}", "['a\\u0000b','a\\u0000c']", "valid");
    expect("{'pattern':'^a$'}", "'a\\u0000'", " must match the pattern ^a$");
}

TEST(multiples_are_exact)
{
    expect("{'multipleOf':0.1}", "0.3", "valid");
    expect("{'multipleOf':0.01}", "-19.99", "valid");
    expect("{'multipleOf':1e-300}", "1e300", "valid");
    expect("{'multipleOf':10}", "1e23", "valid");
    expect("{'multipleOf':3}", "1e23", " must be a multiple of 3");
    expect("{'multipleOf':0.1}", "0.30000000000000004", " must be a multiple of 0.1");
}

TEST(long_violations_are_cut_between_characters)
{
    for (size_t shift = 0; shift < 4; shift++) {
        AUTO_BUF name = {0};
        struct violation violation;

        put_times(&name, "a", shift);
        put_times(&name, "😀", 300);
        AUTO_FREE char *text = xasprintf("{'additionalProperties':{'const':'%s'}}", name.ptr);
        AUTO_SCHEMA *schema = schema_of(text);
        json_auto_t *value = json_pack("{si}", name.ptr, 1);

        assert_false(schema_validate(schema, value, &violation));
        assert_holds(violation.pointer, "😀...");
        assert_holds(violation.message, "😀...");
    }
}

TEST(malformed_schemas_are_refused_with_a_pointer)
{
    static const char *const cases[][2] = {
        {"[]", "the schema must be an object or a boolean, not an array"},
        {"{'items':[{}]}", "/items must be an object or a boolean, not an array"},
        {"{'properties':{'a/b':{'maxlength':1}}}",
         "/properties/a~1b/maxlength is not a supported keyword; did you mean maxLength?"},
        {"{'nullable':true}", "/nullable is not a supported keyword"},
        {"{'$defs':{'unused':{'format':'email'}}}",
         "/$defs/unused/format names the format \"email\""},
        {"{'allOf':[{},{'type':'text'}]}", "/allOf/1/type must be object, array"},
        {"{'type':[]}", "/type must be"},
        {"{'anyOf':[]}", "/anyOf must be an array of at least one schema"},
        {"{'minLength':-1}", "/minLength must be an integer of at least 0"},
        {"{'maxItems':1.5}", "/maxItems must be an integer"},
        {"{'exclusiveMinimum':true}", "/exclusiveMinimum must be a number, not a boolean"},
        {"{'multipleOf':0}", "/multipleOf must be a number greater than 0"},
        {"{'required':true}", "/required must be an array, not a boolean"},
        {"{'dependentRequired':{'a':['b','b']}}", "/dependentRequired/a must be an array of diff"},
        {"{'enum':'a'}", "/enum must be an array"},
        {"{'patternProperties':{'(':true}}", "/patternProperties/( is not a usable regular expr"},
        {"{'$schema':'http://json-schema.org/draft-07/schema#'}", "/$schema must be https://"},
        {"{'not':{'$id':'a'}}", "/not/$id is not supported"},
        {"{'$ref':'other.json'}", "/$ref must point into this schema"},
        {"{'$ref':'#%'}", "/$ref must point into this schema"},
        {"{'$ref':'#/const','const':{}}", "/$ref points to #/const, where there is no schema"},
        {"{'$ref':'#'}", "the schema leads back to itself"},
        {"{'$defs':{'a':{'anyOf':[true,{'not':{'$ref':'#/$defs/a'}}]}}}", "/$defs/a leads back"},
        {"{'properties':{'a':{'$ref':'#','default':{}},'b':{'$ref':'#','default':{}}}}",
         "/properties/a/default grows without end"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
    expect("{'$id':'https://a.example/s','x-note':{'type':1},'title':''}", "1", "valid");
}

/* Each of `levels` definitions has two branches that are the next one. The last is `last`. */
static char *doubling(int levels, const char *last)
{
    struct buf text = {0};

    buf_puts(&text, "{'not':{'$ref':'#/$defs/0'},'$defs':{");
    for (int i = 0; i < levels; i++)
        buf_printf(&text, "'%d':{'anyOf':[{'$ref':'#/$defs/%d'},{'$ref':'#/$defs/%d'}]},", i, i + 1,
                   i + 1);
    buf_printf(&text, "'%d':%s}}", levels, last);
    return buf_take(&text);
}

TEST(work_past_the_limit_is_never_valid)
{
    static const char *const around[][2] = {
        {"", ""},
        {"{'not':", "}"},
        {"{'if':", "}"},
        {"{'oneOf':[", ",true]}"},
    };
    AUTO_FREE char *few = doubling(10, "false"), *many = doubling(30, "false");
    AUTO_FREE char *too_long = doubling(1000, "false");

    expect(few, "1", "valid");
    expect(many, "1", " " TOO_MUCH);
    expect_refusal(too_long, "is in a chain of more than 64 schemas");
    for (size_t i = 0; i < COUNT(around); i++) {
        AUTO_FREE char *text = xasprintf("%s{'pattern':'^(a+)+$'}%s", around[i][0], around[i][1]);

        expect(text, "'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!'", " " TOO_MUCH);
    }
    expect("{'patternProperties':{'^(a+)+$':false}}",
           "{'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!':1}", " " TOO_MUCH);
}

TEST(large_and_deep_values_are_within_the_limit)
{
    AUTO_BUF numbers = {0};
    AUTO_BUF text = {0};
    AUTO_BUF deep = {0};

    buf_puts(&numbers, "[-1");
    for (int i = 0; i < 150000; i++)
        buf_printf(&numbers, ",%d", i);
    buf_puts(&numbers, "]");
    expect("{'uniqueItems':true,'items':{'anyOf':[{'type':'null'},{'multipleOf':1}]}}", numbers.ptr,
           "valid");

    buf_puts(&text, "'");
    put_times(&text, "QUJD", 262144);
    buf_puts(&text, "'");
    expect("{'pattern':'^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$'}", text.ptr, "valid");
    expect("{'not':{'pattern':'[A-Z]+[0-9]'}}", text.ptr, " " TOO_MUCH);

    put_times(&deep, "[", JSON_MAX_DEPTH);
    put_times(&deep, "]", JSON_MAX_DEPTH);
    expect("{'anyOf':[{'type':'null'},{'items':{'$ref':'#'}}],'unevaluatedItems':false}", deep.ptr,
           "valid");
}

static void expect_defaults(const char *schema_text, const char *given, const char *expected)
{
    AUTO_SCHEMA *schema = schema_of(schema_text);
    json_auto_t *value = json_of(given), *untouched = json_of(given), *wanted = json_of(expected);
    json_auto_t *filled = schema_with_defaults(schema, value);

    if (!json_same(filled, wanted))
        fail_msg("%s with %s is not %s", given, schema_text, expected);
    assert_true(json_same(value, untouched));
    assert_true(schema_same_at(schema, "", value, wanted));
}

#define ONE "{'properties':{'a':{'default':1}}}"

TEST(defaults_are_filled_in_at_any_depth)
{
    expect_defaults("true", "{'a':[1]}", "{'a':[1]}");
    expect_defaults(ONE, "{}", "{'a':1}");
    expect_defaults(ONE, "{'a':null}", "{'a':null}");
    expect_defaults("{'properties':{'o':" ONE "}}", "{}", "{}");
    expect_defaults("{'allOf':[{'properties':{'o':" ONE "}},{'properties':{'o':{'default':{}}}}]}",
                    "{}", "{'o':{'a':1}}");
    expect_defaults("{'prefixItems':[true],'items':" ONE "}", "[{},{}]", "[{},{'a':1}]");
    expect_defaults("{'patternProperties':{'^x':true},'additionalProperties':" ONE "}",
                    "{'x':{},'y':{}}", "{'x':{},'y':{'a':1}}");
    expect_defaults("{'properties':{'a':{'$ref':'#/$defs/d'},'next':{'$ref':'#'}},"
                    "'$defs':{'d':{'default':1}}}",
                    "{'next':{}}", "{'a':1,'next':{'a':1}}");
    expect_defaults("{'oneOf':[{'required':['x'],'properties':{'a':{'default':2}}}," ONE "]}", "{}",
                    "{'a':1}");
    expect_defaults("{'items':{'if':{'required':['x']},'then':" ONE "}}", "[{},{'x':0}]",
                    "[{},{'x':0,'a':1}]");
}

TEST(only_known_parts_are_held_against_a_value)
{
    static const char *const cases[][3] = {
        {"{'type':'number'}", "'?'", "valid"},
        {"{'properties':{'a':{'type':'number'},'b':{'type':'number'}}}", "{'a':'?','b':''}", "/b"},
        {"{'allOf':[{'items':{'type':'number'}}]}", "['?',1,'']", "/2"},
        {"{'additionalProperties':false}", "{'a':'?'}", "/a"},
        {"{'required':['a','b']}", "{'a':'?'}", "/b"},
        {"{'type':'object'}", "['?']", ""},
        {"{'uniqueItems':true}", "['?','?']", "valid"},
        {"{'const':[1]}", "['?']", "valid"},
        {"{'not':{'items':{'type':'number'}}}", "['?']", "valid"},
        {"{'oneOf':[{'items':{'const':1}},{'items':{'const':2}}]}", "['?']", "valid"},
        {"{'if':{'items':{'const':1}},'then':false}", "['?']", "valid"},
    };
    json_auto_t *unknown = json_string("?");

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_SCHEMA *schema = schema_of(cases[i][0]);
        json_auto_t *value = json_of(cases[i][1]);
        struct violation violation;
        bool valid = schema_validate_known(schema, value, unknown, &violation);

        assert_string_equal(valid ? "valid" : violation.pointer, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_official_vectors_give_their_verdicts),
        cmocka_unit_test(fields_are_explained),
        cmocka_unit_test(values_are_explained),
        cmocka_unit_test(the_nearest_branch_is_explained),
        cmocka_unit_test(strings_are_counted_in_characters_and_may_hold_nul),
        cmocka_unit_test(multiples_are_exact),
        cmocka_unit_test(long_violations_are_cut_between_characters),
        cmocka_unit_test(malformed_schemas_are_refused_with_a_pointer),
        cmocka_unit_test(work_past_the_limit_is_never_valid),
        cmocka_unit_test(large_and_deep_values_are_within_the_limit),
        cmocka_unit_test(defaults_are_filled_in_at_any_depth),
        cmocka_unit_test(only_known_parts_are_held_against_a_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
