#include "json_check.h"
#include "wire/descriptor.h"

#include <glob.h>

#define AUTO_DESCRIPTOR CLEANUP(descriptor_free_pointer) struct descriptor
#define URL "https://forms.example/widget/1.0.0"
#define CLOSED                                                                                     \
    "'schema':{'type':'object','additionalProperties':false,'properties':{'name':{'type':"         \
    "'string'},'list':{'type':'array','items':{'additionalProperties':false,'properties':{'to':"   \
    "true}}}}}"

/* The smallest descriptor, with `members` added or replaced. */
static struct descriptor *descriptor_with(const char *members, struct error *error)
{
    AUTO_FREE char *text = xasprintf("{%s}", members);
    json_auto_t *document = json_of("{'url':'" URL "','kind':'Widget','schema':{}}");

    json_object_update_new(document, json_of(text));
    return descriptor_new(document, error);
}

static struct descriptor *descriptor_of(const char *members)
{
    struct error error;
    struct descriptor *descriptor = descriptor_with(members, &error);

    if (!descriptor)
        fail_msg("%s", error.message);
    return descriptor;
}

TEST(the_built_in_descriptors_are_accepted)
{
    glob_t files;

    assert_int_equal(glob("forms/*.json", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_BUF text = {0};
        struct error error;

        read_whole(&text, files.gl_pathv[i]);
        json_auto_t *document = parsed(buf_str(&text), 0);
        AUTO_DESCRIPTOR *descriptor = descriptor_new(document, &error);
        if (!descriptor)
            fail_msg("%s: %s", files.gl_pathv[i], error.message);
    }
    globfree(&files);
}

TEST(faults_are_refused_with_a_pointer)
{
    static const char *const cases[][2] = {
        {"'url':'http://forms.example/a'", "/url must be an absolute https URL"},
        {"'url':'" URL "#a'", "/url must be an absolute https URL"},
        {"'url':'" URL "\\u0000'", "/url must be an absolute https URL"},
        {"'kind':''", "/kind must be 1 to 128 letters"},
        {"'imutable':[]", "/imutable is not a known field (did you mean immutable?)"},
        {"'documentation':null", "/documentation must be a string, not null"},
        {"'schema':[]", "/schema must be an object or a boolean, not an array"},
        {"'schema':{'items':{'typ':1}}", "/schema/items/typ is not a supported keyword"},
        {"'immutable':['name']", "/immutable/0 must be a JSON Pointer"},
        {"'immutable':['/a','/~2']", "/immutable/1 must be a JSON Pointer"},
        {"'immutable':['/a\\u0000']", "/immutable/0 must be a JSON Pointer"},
        {"'immutable':['/a','/a']", "/immutable must not repeat an item"},
        {"'immutable':['/list/*/to']", "/immutable/0 may not hold '*'"},
        {CLOSED ",'immutable':['/nmae']", "/immutable/0 names a field that the schema rules out"},
        {CLOSED ",'immutable':['/name/x']", "/immutable/0 names a field that the schema rules out"},
        {"'references':[{'path':'/a'}]", "/references/0/form is required"},
        {"'references':[{'path':'/a','form':'Widget'}]", "/references/0/form must be an absolute"},
        {"'references':[{'path':'/a','form':'" URL "'},{'path':'/a','form':'" URL "'}]",
         "/references/1/path is the path of an earlier reference"},
        {CLOSED ",'references':[{'path':'/list/to','form':'" URL "'}]", "/references/0/path names"},
        {CLOSED ",'references':[{'path':'/list/*/t','form':'" URL "'}]",
         "/references/0/path names"},
        {"'privateInputs':{'a/b':{}}", "/privateInputs/a~1b must have a name of 1 to 128"},
        {"'privateInputs':{'a':{'kept':1}}", "/privateInputs/a/kept must be a boolean"},
        {"'privateInputs':{'a':{'keep':true}}", "/privateInputs/a/keep is not a known field"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT(cases); i++) {
        if (descriptor_with(cases[i][0], &error))
            fail_msg("%s was accepted", cases[i][0]);
        assert_holds(error.message, cases[i][1]);
    }
    assert_null(descriptor_new(json_null(), &error));
    assert_string_equal(error.message, "the descriptor must be an object, not null");
    descriptor_free(descriptor_of(CLOSED ",'immutable':['','/name','/list/0/to'],"
                                         "'references':[{'path':'/list/*/to','form':'" URL "'}]"));
}

static char *contract_of(const char *members)
{
    AUTO_DESCRIPTOR *descriptor = descriptor_of(members);
    struct buf contract = {0};

    descriptor_write_contract(&contract, descriptor);
    return buf_take(&contract);
}

static bool same_contract(const char *a, const char *b)
{
    AUTO_FREE char *first = contract_of(a), *second = contract_of(b);

    return streq(first, second);
}

/* Hosts record these bytes: a change here would make them refuse every Form that they have seen. */
TEST(the_contract_has_a_fixed_form)
{
    AUTO_FREE char *contract =
        contract_of("'immutable':['/a'],'references':[{'path':'/b','form':'" URL
                    "'}],'privateInputs':{'c':{}}");

    assert_string_equal(contract, "{\"immutable\":{\"/a\":true},\"kind\":\"Widget\","
                                  "\"privateInputs\":{\"c\":{\"kept\":false,\"required\":false}},"
                                  "\"references\":{\"/b\":\"" URL "\"},\"schema\":{},"
                                  "\"url\":\"" URL "\"}");
}

TEST(prose_order_and_empty_parts_are_outside_the_contract)
{
    assert_true(same_contract("", "'documentation':'x','immutable':[],'references':[],"
                                  "'privateInputs':{}"));
    assert_true(same_contract("'immutable':['/a','/b']", "'immutable':['/b','/a']"));
    assert_true(same_contract("'privateInputs':{'a':{'required':true}}",
                              "'privateInputs':{'a':{'kept':false,'required':true}}"));
    assert_true(same_contract("'schema':{'properties':{'title':{}},'$defs':{'a/b':{'anyOf':[{}]}}}",
                              "'schema':{'title':'x','properties':{'title':{'description':'x'}},"
                              "'$defs':{'a/b':{'anyOf':[{'examples':[1],'$comment':'x'}]}}}"));
}

TEST(everything_else_is_inside_the_contract)
{
    assert_false(same_contract("", "'kind':'Gadget'"));
    assert_false(same_contract("", "'immutable':['/a']"));
    assert_false(same_contract("'privateInputs':{'a':{}}", "'privateInputs':{'a':{'kept':true}}"));
    assert_false(
        same_contract("'schema':{'properties':{}}", "'schema':{'properties':{'title':false}}"));
    assert_false(same_contract("'schema':{'default':{}}", "'schema':{'default':{'title':'x'}}"));
    assert_false(same_contract("'schema':{'enum':[{}]}", "'schema':{'enum':[{'examples':[]}]}"));
}

TEST(immutable_fields_are_compared_with_their_defaults)
{
    static const char *const cases[][3] = {
        {"{'key':1,'other':1}", "{'key':1.0,'other':2}", "none"},
        {"{'key':1}", "{'key':2}", "/key"},
        {"{}", "{'key':null}", "/key"},
        {"{}", "{'signed':false}", "none"},
        {"{'signed':true}", "{}", "/signed"},
        {"{'disk':{}}", "{'disk':{'size':1}}", "none"},
        {"{'disk':{}}", "{'disk':{'size':2}}", "/disk"},
        {"{}", "{'net':{'zone':'a'}}", "none"},
        {"{}", "{'net':{}}", "/net/zone"},
        {"{}", "{'big':true}", "/tier"},
        {"{'tier':'large'}", "{'big':true}", "none"},
    };
    AUTO_DESCRIPTOR *descriptor =
        descriptor_of("'immutable':['/key','/signed','/disk','/net/zone','/tier'],'schema':{"
                      "'properties':{'signed':{'default':false},'net':{'default':{'zone':'a'}},"
                      "'disk':{'properties':{'size':{'default':1}}}},"
                      "'dependentSchemas':{'big':{'properties':{'tier':{'default':'large'}}}}}");

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *before = json_of(cases[i][0]), *after = json_of(cases[i][1]);
        const char *changed = descriptor_changed_immutable(descriptor, before, after);

        assert_string_equal(changed ? changed : "none", cases[i][2]);
    }
}

/* Stops at a reference that is `false`. */
static int note_reference(const struct reference *reference, void *context)
{
    assert_string_equal(reference->form, URL);
    buf_printf(context, "%s=", reference->pointer);
    json_write(context, reference->value);
    buf_putc(context, ' ');
    return json_is_false(reference->value) ? 7 : 0;
}

static void expect_visits(const char *spec_text, int result, const char *visits)
{
    AUTO_DESCRIPTOR *descriptor = descriptor_of("'references':[{'path':'/rows/*/*/to','form':'" URL
                                                "'},{'path':'/a~1b','form':'" URL "'}]");
    json_auto_t *spec = json_of(spec_text);
    AUTO_BUF notes = {0};

    assert_int_equal(descriptor_each_reference(descriptor, spec, note_reference, &notes), result);
    assert_string_equal(buf_str(&notes).ptr, visits);
}

TEST(references_are_visited_in_order)
{
    expect_visits("{'rows':1}", 0, "");
    expect_visits("{'a/b':3,'rows':[[{},{'to':1}],{'x/y':{'to':2}},null]}", 0,
                  "/rows/0/1/to=1 /rows/1/x~1y/to=2 /a~1b=3 ");
    expect_visits("{'a/b':3,'rows':[[{'to':false},{'to':1}]]}", 7, "/rows/0/0/to=false ");
}

TEST(private_inputs_have_flags)
{
    AUTO_DESCRIPTOR *none = descriptor_of("'privateInputs':{}");
    AUTO_DESCRIPTOR *one = descriptor_of("'privateInputs':{'key':{'required':true}}");

    assert_null(none->private_inputs);
    assert_false(descriptor_input_is(none, "key", "required"));
    assert_true(descriptor_input_is(one, "key", "required"));
    assert_false(descriptor_input_is(one, "key", "kept"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_built_in_descriptors_are_accepted),
        cmocka_unit_test(faults_are_refused_with_a_pointer),
        cmocka_unit_test(the_contract_has_a_fixed_form),
        cmocka_unit_test(prose_order_and_empty_parts_are_outside_the_contract),
        cmocka_unit_test(everything_else_is_inside_the_contract),
        cmocka_unit_test(immutable_fields_are_compared_with_their_defaults),
        cmocka_unit_test(references_are_visited_in_order),
        cmocka_unit_test(private_inputs_have_flags),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
