/* What `tako form diff` says of two schemas, case by case. */
#include "cli/form/contract.h"
#include "cli/form/schema_proof.h"
#include "json_check.h"

#define CLOSED "'type':'object','additionalProperties':false,"
#define FIELD(schema) "{" CLOSED "'properties':{'a':" schema "}}"
#define TREE(more, limit)                                                                          \
    "{'$ref':'#/$defs/t','$defs':{'t':{" CLOSED "'properties':{" more "'name':{'type':'string',"   \
    "'maxLength':" limit "},'kids':{'type':'array','items':{'$ref':'#/$defs/t'}}}}}}"
#define TAG(name, more)                                                                            \
    "{" CLOSED "'required':['t'],'properties':{" more "'t':{'const':'" name "'}}}"
#define UNION(more) "{'oneOf':[" TAG("x", more) "," TAG("y", "") "]}"
#define EITHER(more)                                                                               \
    "{" CLOSED "'properties':{" more                                                               \
    "'a':{},'b':{}},'oneOf':[{'required':['a']},{'required':['b']}]}"
#define SEALED(more)                                                                               \
    "{'unevaluatedProperties':false,'properties':{" more "'a':{}},'anyOf':[{'properties':{'b':"    \
    "{'type':'string'}}},{'required':['a']}],'if':{'required':['b']},'then':{'properties':{'c':{}" \
    "}}}"
#define SHARED(limit)                                                                              \
    "{'properties':{'a':{'$ref':'#/$defs/n'}},'$defs':{'n':{'maximum':" limit                      \
    "}},'if':{'properties':{'a':{'$ref':'#/$defs/n'},'t':{'const':1}}},'then':{'required':['b']}}"
#define WHEN(test, then) "{'if':{'properties':{'t':" test "}},'then':{'properties':{'a':" then "}}}"

static const struct {
    const char *old, *new;
    enum change change;
    const char *reason; /* "POINTER MESSAGE", or its start */
} cases[] = {
    {"{'title':'a'}", "{'description':'b'}", CHANGE_NONE, NULL},
    {"{'enum':[1,2]}", "{'enum':[2.0,1]}", CHANGE_NONE, NULL},
    {"{'type':'integer','exclusiveMinimum':0}", "{'type':'integer','minimum':1}", CHANGE_NONE,
     NULL},
    {"{'type':['string','null']}", "{'anyOf':[{'type':'null'},{'type':'string'}]}", CHANGE_NONE,
     NULL},
    {FIELD("{'default':1}"),
     "{" CLOSED "'properties':{'a':{'$ref':'#/$defs/a'}},'$defs':{'a':{'default':1}}}", CHANGE_NONE,
     NULL},

    {"{" CLOSED "'properties':{}}", FIELD("{'default':1}"), CHANGE_COMPATIBLE,
     "/properties/a is newly allowed"},
    {"{'maximum':5}", "{'maximum':6}", CHANGE_COMPATIBLE, "/maximum was 5, and is now 6"},
    {"{'maxLength':5}", "{}", CHANGE_COMPATIBLE, "/maxLength is gone; it was 5"},
    {"{'enum':['a']}", "{'enum':['a','b']}", CHANGE_COMPATIBLE, "/enum now accepts \"b\""},
    {"{'enum':['a']}", "{'pattern':'^a'}", CHANGE_COMPATIBLE, NULL},
    {"{'type':'integer'}", "{'type':'number'}", CHANGE_COMPATIBLE, "/type was"},
    {"{'multipleOf':0.3}", "{'multipleOf':0.1}", CHANGE_COMPATIBLE, "/multipleOf was"},
    {"{'required':['a','b']}", "{'required':['b']}", CHANGE_COMPATIBLE,
     "/required no longer requires \"a\""},
    {"{'required':['a'],'properties':{'a':{}}}", "{'properties':{'a':{'default':1}}}",
     CHANGE_COMPATIBLE, NULL},
    {TREE("", "5"), TREE("", "6"), CHANGE_COMPATIBLE, "/$defs/t/properties/name/maxLength was 5"},
    {TREE("", "5"), TREE("'more':{'$ref':'#'},", "5"), CHANGE_COMPATIBLE,
     "/$defs/t/properties/more is newly"},
    {UNION(""), UNION("'n':{'default':1},"), CHANGE_COMPATIBLE,
     "/oneOf/0/properties/n is newly allowed"},
    {UNION("'n':{'default':1},"),
     "{'oneOf':[" TAG("z", "'n':{'default':2},") "," TAG("x", "'n':{'default':1},") "," TAG(
         "y", "") "]}",
     CHANGE_COMPATIBLE, "/oneOf/0 is newly allowed"},
    {FIELD("{'default':1}"), "{'anyOf':[{'type':'null'}," FIELD("{'default':1}") "]}",
     CHANGE_COMPATIBLE, NULL},
    {EITHER(""), EITHER("'c':{},"), CHANGE_COMPATIBLE, "/properties/c is newly allowed"},
    {SEALED(""), SEALED("'d':{'type':'null'},"), CHANGE_COMPATIBLE,
     "/properties/d is newly allowed"},
    {WHEN("{'const':1}", "{'maximum':1}"), WHEN("{'const':1}", "{'maximum':2}"), CHANGE_COMPATIBLE,
     "/then/properties/a/maximum was 1"},
    {SHARED("1"), SHARED("2"), CHANGE_COMPATIBLE, "/$defs/n/maximum was 1"},
    {"{'not':{'maximum':5}}", "{'not':{'maximum':4}}", CHANGE_COMPATIBLE, "/not was"},
    {FIELD("{}"), FIELD("{'deprecated':true}"), CHANGE_COMPATIBLE,
     "/properties/a/deprecated is new"},

    {"{}", "{'properties':{'a':{'type':'string'}}}", CHANGE_BREAKING,
     "/properties/a/type is new: \"string\", where any value was allowed"},
    {FIELD("{}"), "{" CLOSED "'properties':{}}", CHANGE_BREAKING,
     "/properties/a is no longer allowed"},
    {"{}", "{'additionalProperties':false}", CHANGE_BREAKING,
     "/additionalProperties forbids what was"},
    {"{}", "{'required':['a']}", CHANGE_BREAKING, "/required now requires \"a\""},
    {"{'enum':['a','b']}", "{'enum':['a']}", CHANGE_BREAKING, "/enum no longer accepts \"b\""},
    {"{'minimum':0}", "{'exclusiveMinimum':0}", CHANGE_BREAKING, "/exclusiveMinimum is new"},
    {"{'pattern':'^a'}", "{'pattern':'^[ab]'}", CHANGE_BREAKING, "/pattern was"},
    {TREE("", "5"), TREE("", "4"), CHANGE_BREAKING, "/$defs/t/properties/name/maxLength was 5"},
    {UNION(""), "{'oneOf':[" TAG("x", "") "]}", CHANGE_BREAKING, "/oneOf/1 is no longer allowed"},
    {UNION("'n':{'maximum':2},"), UNION("'n':{'maximum':1},"), CHANGE_BREAKING,
     "/oneOf/0/properties/n/maximum was 2"},
    {"{'oneOf':[{'maximum':1},{'minimum':2}]}", "{'oneOf':[{'maximum':2},{'minimum':2}]}",
     CHANGE_BREAKING, "/oneOf was"},
    {"{'not':{'maximum':5}}", "{'not':{'maximum':6}}", CHANGE_BREAKING, "/not was"},
    {"{'contains':{'const':1},'maxContains':1}", "{'contains':{'enum':[1,2]},'maxContains':1}",
     CHANGE_BREAKING, "/maxContains"},

    {"{'required':['a'],'dependentSchemas':{'a':{'items':{}}}}",
     "{'required':['a'],'dependentSchemas':{'a':{'items':{}}},'unevaluatedItems':false}",
     CHANGE_BREAKING, "/unevaluatedItems forbids"},

    {FIELD("{'default':1}"), FIELD("{'default':2}"), CHANGE_BREAKING,
     "/properties/a/default was 1, and is now 2"},
    {FIELD("{}"), FIELD("{'default':2}"), CHANGE_BREAKING, "/properties/a/default is new: 2"},
    {FIELD("{'default':1}"), FIELD("{}"), CHANGE_BREAKING, "/properties/a/default is gone"},
    {UNION("'n':{'default':1},"), UNION("'n':{'default':2},"), CHANGE_BREAKING,
     "/oneOf/0/properties/n/default was 1"},
    {WHEN("{'const':1}", "{'default':1}"), WHEN("{'enum':[1,2]}", "{'default':1}"), CHANGE_BREAKING,
     "/then/properties/a/default is new"},
    {"{'anyOf':[" FIELD("{'default':1}") "," FIELD("{'default':2}") "]}",
     "{'anyOf':[" FIELD("{'default':2}") "," FIELD("{'default':1}") "]}", CHANGE_BREAKING,
     "/anyOf/0/properties/a/default was 1"},
    {"{'patternProperties':{'^a':{'properties':{'n':{}}},'b$':{'additionalProperties':{'default':1}"
     "}}}",
     "{'patternProperties':{'b$':{'additionalProperties':{'default':1}}}}", CHANGE_BREAKING,
     "/patternProperties/b$/additionalProperties/default is gone"},
    {FIELD("{'x-unit':'s'}"), FIELD("{'x-unit':'ms'}"), CHANGE_BREAKING,
     "/properties/a/x-unit was"},
};

static struct diff diff_of(const char *old, const char *new)
{
    struct diff diff = {.reasons = json_array()};
    json_auto_t *was = json_of(old), *now = json_of(new);
    struct error error;
    CLEANUP(schema_free_pointer) struct schema *a = schema_compile(was, &error);
    CLEANUP(schema_free_pointer) struct schema *b = schema_compile(now, &error);

    if (!a || !b)
        fail_msg("%s", error.message);
    compare_schemas(&diff, "", a, b, false);
    return diff;
}

static void put_reasons(struct buf *out, const struct diff *diff)
{
    json_t *reason;
    size_t i;

    buf_putc(out, '\n');
    json_array_foreach(diff->reasons, i, reason)
        buf_printf(out, "%s %s\n", json_get_text(reason, "pointer"),
                   json_get_text(reason, "message"));
}

TEST(each_edit_has_its_verdict_and_reason)
{
    int wrong = 0;

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_DIFF diff = diff_of(cases[i].old, cases[i].new);
        AUTO_FREE char *line = xasprintf("\n%s", cases[i].reason ? cases[i].reason : "");
        AUTO_BUF said = {0};

        put_reasons(&said, &diff);
        if (diff.change != cases[i].change || !strstr(said.ptr, line)) {
            print_error("%s\nto %s\nis %s:%s\n", cases[i].old, cases[i].new,
                        change_names[diff.change], said.ptr);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

/* `count` definitions, each made by `format` from the number of the next, and then `last`. */
static char *chain(int count, const char *format, const char *last)
{
    AUTO_BUF text = {0};

    buf_puts(&text, "{'$ref':'#/$defs/0','$defs':{");
    for (int i = 0; i < count; i++) {
        buf_printf(&text, "'%d':", i);
        for (const char *c = format; *c; c++)
            *c == '@' ? buf_printf(&text, "{'$ref':'#/$defs/%d'}", i + 1) : buf_putc(&text, *c);
        buf_putc(&text, ',');
    }
    buf_printf(&text, "'%d':%s}}", count, last);
    return buf_take(&text);
}

static void assert_chain(int count, const char *format, enum change change, const char *reason)
{
    AUTO_FREE char *old = chain(count, format, "{'maximum':1}");
    AUTO_FREE char *new = chain(count, format, "{'maximum':2}");
    AUTO_DIFF diff = diff_of(old, new);
    AUTO_BUF said = {0};

    put_reasons(&said, &diff);
    assert_holds(said.ptr, reason);
    assert_int_equal(diff.change, change);
}

TEST(shared_definitions_are_proved_once)
{
    assert_chain(100, "{'properties':{'a':@,'b':@,'c':{'default':1}}}", CHANGE_COMPATIBLE,
                 "/$defs/100/maximum was 1");
}

TEST(past_a_limit_the_answer_is_breaking)
{
    assert_chain(2000, "{'items':@}", CHANGE_BREAKING, "more work to compare than the limit");
}

/* The proof takes one step, however many values it lists. */
TEST(the_work_inside_a_step_has_a_limit_too)
{
    json_auto_t *source = json_pack("{s[]}", "enum");
    struct error cause;

    for (int i = 0; i < 1000; i++)
        json_array_append_new(json_object_get(source, "enum"), json_real(i));

    CLEANUP(schema_free_pointer) struct schema *schema = schema_compile(source, &cause);
    CLEANUP(prover_free) struct prover prover = prover_for(schema, schema);
    const struct node *root = schema->nodes.at[0].node;
    AUTO_FACTS facts = facts_of(&prover.ground, root);

    assert_true(prove(&prover, &facts, root));
    prover.ground.work = 1000;
    assert_false(prove(&prover, &facts, root));
    assert_true(prover.ground.steps < 0);
}

TEST(versions_follow_semver)
{
    static const char *const rising[] = {"0.1.0",    "0.2.0",     "0.10.0",    "1.0.0-2",
                                         "1.0.0-10", "1.0.0-a",   "1.0.0-a.1", "1.0.0-a.b",
                                         "1.0.0-ab", "1.0.0+x-y", "1.0.1"};
    static const char *const wrong[] = {"",       "1",      "1.0",      "v1.0.0",
                                        "01.0.0", "1.0.0-", "1.0.0-01", "1.0.0.0"};

    for (size_t i = 0; i < COUNT(rising); i++) {
        for (size_t j = 0; j < COUNT(rising); j++) {
            struct semver a = semver_parse(str_of(rising[i])), b = semver_parse(str_of(rising[j]));
            int order = semver_compare(&a, &b);

            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_null(semver_parse(str_of(wrong[i])).text.ptr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_edit_has_its_verdict_and_reason),
        cmocka_unit_test(shared_definitions_are_proved_once),
        cmocka_unit_test(past_a_limit_the_answer_is_breaking),
        cmocka_unit_test(the_work_inside_a_step_has_a_limit_too),
        cmocka_unit_test(versions_follow_semver),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
