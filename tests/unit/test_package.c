/* The rules inside a package's documents. Folders and commands: tests/client/test_package.py. */
#include "json_check.h"
#include "package/closure.h"
#include "package/inventory.h"
#include "package/names.h"
#include "package/package.h"

#include <unistd.h>

#define DIALECT "'$schema':'https://json-schema.org/draft/2020-12/schema'"
#define CLOSED "'type':'object','additionalProperties':false"
#define DESIRED(properties, more)                                                                  \
    "'desiredSchema':{" DIALECT "," CLOSED ",'properties':{" properties "}" more "}"
#define DIGEST "'sha256:0000000000000000000000000000000000000000000000000000000000000000'"
#define INTERFACE                                                                                  \
    "{'apiVersion':'interfaces.takoform.com/"                                                      \
    "v1alpha1','name':'a.b','version':'1.0.0','schemaDigest':" DIGEST "}"
#define FIXED "{'type':'string','const':'a'}"
#define REFERENCE                                                                                  \
    "{" CLOSED ",'x-takoform-required-interface':" INTERFACE                                       \
    ",'required':['apiVersion','kind','name'],'properties':{'apiVersion':" FIXED ",'kind':" FIXED  \
    ",'name':{'type':'string','minLength':1,'maxLength':9,'pattern':'a'}}}"
#define BRANCH(tag)                                                                                \
    "{" CLOSED ",'required':['by'],'properties':{'by':{'const':'" tag "'},'to':" REFERENCE "}}"
#define UNION(a, b)                                                                                \
    "'target':{'x-takoform-discriminator':'by','oneOf':[" BRANCH(a) "," BRANCH(b) "]}"
#define MAP_KEYS                                                                                   \
    "'propertyNames':{'type':'string','pattern':'^[A-Za-z][A-Za-z0-9._-]{0,63}$','x-takoform-"     \
    "fieldPolicy':'portable-data-only-v1'}"
#define COMMAND                                                                                    \
    "'command':{'type':'array','maxItems':2,'items':{'type':'string','maxLength':9,'pattern':'.'}" \
    "}"
#define POSITIVE "'conformanceFixtures':[{'name':'a','desiredPath':'f.json'}]"
#define NEGATIVE(name, stage)                                                                      \
    "'negativeConformanceFixtures':[{'name':'" name "','stage':'" stage                            \
    "','inputPath':'f.json','expectedFailure':'schema_validation_failed'}]"
#define LEGACY(more)                                                                               \
    "{'apiVersion':'forms.takoform.com/"                                                           \
    "v1alpha1','role':null,'requiresHostApi':null,'status':'standard','observedSchema':{" DIALECT  \
    "," CLOSED "}" more "}"

static const char note[] =
    "{'apiVersion':'notes.example','kind':'Note','definitionVersion':'0.1.0','title':'Note','role':"
    "'identity','requiresHostApi':'forms.takoform.com/"
    "v1','lifecycleCapabilities':['create','update']," DESIRED("'text':{'type':'string'}", "") "}";

static const char *const files[] = {"package-index.json", "definition.json", "f.json", "a.txt"};
static char folder[] = "/tmp/test_package.XXXXXX";
static struct error error;

/* `cause` is part of the expected message, or NULL for success. */
static void assert_verdict(bool passed, const char *cause, const char *input)
{
    if (passed ? cause != NULL : !cause || !strstr(error.message, cause))
        fail_msg("%.700s\n  gave: %s\n  not: %s", input, passed ? "success" : error.message,
                 cause ? cause : "success");
}

static void put_file(const char *name, struct str content)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    FILE *file = fopen(path, "we");

    assert_non_null(file);
    assert_int_equal(fwrite(content.ptr, 1, content.len, file), content.len);
    assert_int_equal(fclose(file), 0);
}

static void put_json(const char *name, const json_t *value)
{
    AUTO_BUF text = {0};

    json_write(&text, value);
    put_file(name, buf_str(&text));
}

/* `value` with those members replaced, and the null ones removed. */
static json_t *changed(json_t *value, const char *changes)
{
    json_auto_t *members = json_of(changes);
    const char *key;
    json_t *member;

    json_object_foreach(members, key, member) {
        json_object_set(value, key, member);
        if (json_is_null(member))
            json_object_del(value, key);
    }
    return value;
}

static struct package *build(const char *changes, const char *fixture)
{
    json_auto_t *definition = changed(json_of(note), changes), *payload = json_of(fixture);

    put_json("definition.json", definition);
    put_json("f.json", payload);
    put_file("a.txt", STR("Grüße\n"));
    return package_build(folder, "definition.json", &error);
}

static bool loads(void)
{
    AUTO_PACKAGE *package = package_load(folder, &error);

    return package != NULL;
}

TEST(every_rejected_vector_is_rejected_by_its_check)
{
    AUTO_BUF text = {0};
    json_t *vector;
    size_t i;

    if (access(VECTORS "form-packages", F_OK) < 0)
        skip();
    read_whole(&text, VECTORS "form-packages/expected.json");
    json_auto_t *expected = parsed(buf_str(&text), 0);
    json_array_foreach(json_object_get(expected, "rejects"), i, vector) {
        AUTO_FREE char *path = xasprintf(VECTORS "form-packages/%s", json_get_text(vector, "path"));
        CLEANUP(definition_free) struct definition d = {0};

        buf_truncate(&text, 0);
        read_whole(&text, path);
        d.document = document_parse(buf_str(&text), &error);
        assert_int_equal(!d.document, member_is(vector, "check", "canonicalize"));
        if (member_is(vector, "check", "content-policy"))
            assert_verdict(names_check_payload(d.document, NULL, &error) == 0, "forbids", path);
        else if (member_is(vector, "check", "schema-policy"))
            assert_verdict(closure_compile(d.document, NULL, &error), "/properties/config", path);
        else if (d.document)
            assert_verdict(definition_check(&d, "v1alpha1", &error) == 0, "/interfaces/0", path);
    }
    assert_true(i > 30);
}

TEST(changing_any_byte_of_a_package_is_caught)
{
    AUTO_PACKAGE *package = build("{" POSITIVE "}", "{'text':'hello'}");

    assert_non_null(package);
    put_file(files[0], buf_str(&package->subject));
    for (size_t f = 0; f < COUNT(files); f++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, files[f]);
        AUTO_BUF text = {0};

        read_whole(&text, path);
        for (size_t i = 0; i < text.len; i++) {
            text.ptr[i] ^= 1 << i % 8;
            put_file(files[f], buf_str(&text));
            assert_verdict(loads(), f ? "differs from the index's" : "", text.ptr);
            text.ptr[i] ^= 1 << i % 8;
        }
        put_file(files[f], buf_str(&text));
        assert_true(loads());
    }
}

TEST(a_file_that_moves_after_it_is_listed_is_refused)
{
    AUTO_PACKAGE *package = build("{}", "{}");
    AUTO_INVENTORY(inventory);
    AUTO_BUF text = {0};

    assert_int_equal(inventory_take(&inventory, folder, &error), 0);
    const struct entry *entry = inventory_find(&inventory, "a.txt");
    put_file("a.txt", STR("other"));
    assert_verdict(inventory_read(&text, &inventory, entry, MIB, &error) == 0, "a.txt changed", "");
    assert_int_equal(unlinkat(inventory.root, "a.txt", 0), 0);
    assert_int_equal(symlinkat("f.json", inventory.root, "a.txt"), 0);
    assert_verdict(inventory_read(&text, &inventory, entry, MIB, &error) == 0, "read a.txt", "");
    assert_int_equal(unlinkat(inventory.root, "a.txt", 0), 0);
}

TEST(the_index_follows_its_rules)
{
    static const char *const cases[][3] = {
        {"/files/0", "{'path':'../a.txt'}", "the path ../a.txt must be relative"},
        {"/files/0", "{'path':'/a.txt'}", "the path /a.txt must be relative"},
        {"/files/0", "{'path':'a/./a.txt'}", "must be relative"},
        {"/files/0", "{'path':'a\\\\a.txt'}", "the path a\\a.txt may hold only"},
        {"/files/0", "{'path':'a.txt\\u0000'}", "may hold only"},
        {"/files/0", "{'path':'z.txt'}", "out of order"},
        {"/files/2", "{'path':'definition.json'}", "listed twice"},
        {"/files/2", "{'path':'package-index.json'}", "may not list itself"},
        {"/files/0", "{'mediaType':'text/markdown'}", "mediaType to match"},
        {"/files/1", "{'mediaType':'application/json'}", "Definition's mediaType"},
        {"/files/2", "{'mediaType':'application/schema+json'}", "as application/json"},
        {"/files/1", "{'size':4194305}", "limit of 4 MiB"},
        {"/files/2", "{'size':16777217}", "limit of 16 MiB"},
        {"/formRef", "{'kind':'Other'}", "its kind is Note"},
        {"/formRef", "{'schemaDigest':" DIGEST "}", "its schemaDigest"},
        {"", "{'packageVersion':'1.0.0'}", "/packageVersion"},
        {"", "{'apiVersion':'packages.forms.takoform.com/v1alpha4'}", "definition.json"},
        {"", "{'apiVersion':'packages.forms.takoform.com/v1'}", "or a predecessor"},
    };
    AUTO_PACKAGE *package = build("{" POSITIVE "}", "{}");

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *index = json_deep_copy(package->index);

        changed(json_pointer_get(index, cases[i][0]), cases[i][1]);
        put_json(files[0], index);
        assert_verdict(loads(), cases[i][2], cases[i][1]);
    }
    put_file("a.txt", STR("a\0"));
    assert_verdict(package_build(folder, files[1], &error), "a.txt: text must be UTF-8", "NUL");
    put_file("a.txt", STR("\xff"));
    assert_verdict(package_build(folder, files[1], &error), "a.txt: text must be UTF-8", "0xff");
}

TEST(a_definition_and_its_fixtures_follow_their_rules)
{
    static const char *const cases[][3] = {
        {"{'apiVersion':'forms.takoform.com'}", "/apiVersion"},
        {"{'apiVersion':'example'}", "/apiVersion"},
        {"{'definitionVersion':'1.0.0-0a.0+01'}"},
        {"{'definitionVersion':'1.0.0-a.01'}", "/definitionVersion"},
        {"{'role':'revision'}", "may not hold update"},
        {"{'lifecycleCapabilities':['refresh']}", "/lifecycleCapabilities/0"},
        {"{'status':'standard'}", "/status"},
        {"{'immutableFields':['']}", "/immutableFields/0"},
        {"{'constraints':[{'kind':'claim','property':'/a/b'}]}", "/constraints/0/property"},
        {"{'constraints':[{'kind':'acyclic','reference':'/text'}]}", "as a relation"},
        {"{'constraints':[{'kind':'sameResolvedTarget','anchor':'/a','members':'/b/*/"
         "to','through':'/c'}]," DESIRED(
             "'a':" REFERENCE ",'b':{'type':'array','items':{'oneOf':[" BRANCH("x") "]}}", "") "}"},
        {"{'constraints':[{'kind':'orderedPair','references':['/a','/b']}]," DESIRED(
            "'a':{'type':'number'},'b':{'type':'integer'}", ",'required':['a','b']") "}"},
        {"{'constraints':[{'kind':'orderedPair','references':['/a','/b']}]," DESIRED(
             "'a':{'type':'number'},'b':{'type':'integer'}", ",'required':['a']") "}",
         "two numbers"},
        {"{'constraints':[{'kind':'uniqueBy','list':'/a','member':'b'}]," DESIRED(
            "'a':{'type':'array','items':{" CLOSED ",'required':['b'],'properties':{'b':" FIXED
            "}}}",
            "") "}"},
        {"{'constraints':[{'kind':'uniqueBy','list':'/text','member':'b'}]}", "array of objects"},
        {"{" DESIRED("'a':{'type':'null','x-takoform-binding':'b'}", "") "}", "acceptedBindings"},
        {"{" POSITIVE "}", "fixture a: /text", "{'text':1}"},
        {"{" NEGATIVE("b", "desired") "}", NULL, "{'text':1}"},
        {"{" NEGATIVE("b", "desired") "}", "listed as negative"},
        {"{" NEGATIVE("b", "output") "}", "needs an outputSchema"},
        {"{" POSITIVE "," NEGATIVE("a", "desired") "}", "two fixtures"},
        {"{'conformanceFixtures':[{'name':'a','desiredPath':'../f.json'}]}", "needs ../f.json"},
        {"{}", "f.json: /a/0/apiKey", "{'a':[{'apiKey':1}]}"},
        {"{}", "/dependentRequired/a/0", "{'dependentRequired':{'a':['secret']}}"},
        {"{" DESIRED("", ",'required':['token']") "}", "/desiredSchema/required/0"},
        {"{" POSITIVE "," DESIRED(COMMAND, ",'required':['command']") "}", NULL,
         "{'command':['a']}"},
        {"{" DESIRED(COMMAND, "") "}", "f.json: /command", "{'command':['a']}"},
        {"{" DESIRED("'a':{" CLOSED ",'properties':{" COMMAND "}}", "") "}", "forbids"},
        {"{" DESIRED("'command':{'type':'string'}", "") "}", "forbids"},
        {"{" DESIRED("'concurrencyTarget':{'type':'integer','minimum':1,'maximum':1}", "") "}"},
        {"{" DESIRED("'concurrencyTarget':{'type':'integer','minimum':2,'maximum':1}", "") "}",
         "forbids"},
        {"{" DESIRED("'target':" REFERENCE, "") "}"},
        {"{" DESIRED(UNION("x", "y"), "") "}"},
        {"{" DESIRED(UNION("x", "x"), "") "}", "forbids"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_PACKAGE *package = build(cases[i][0], cases[i][2] ? cases[i][2] : "{}");

        assert_verdict(package, cases[i][1], cases[i][0]);
    }
}

TEST(each_predecessor_profile_has_its_own_shape)
{
    static const char *const cases[][3] = {
        {"v1alpha4", "{'apiVersion':'a.example/v1beta1','requiresHostApi':null}"},
        {"v1alpha4", "{'apiVersion':'a.example/v1beta1'}", "/requiresHostApi"},
        {"v1alpha3", LEGACY(""), "/apiVersion"},
        {"v1alpha2", LEGACY("")},
        {"v1alpha1",
         LEGACY(",'interfaces':[{'name':'a','version':'1'},{'name':'a','version':'1'}]"), "twice"},
        {"v1alpha1", LEGACY(",'interfaces':[{'name':'a','version':'1','resourceUriInput':'u'}]"),
         "must name"},
        {"v1alpha1", LEGACY(",'interfaces':[{'name':'a','version':'1','resourceUriInput':'u','"
                            "inputs':[{'name':'u','source':'resource_uri'}]}]")},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(definition_free)
        struct definition d = {.document = changed(json_of(note), cases[i][1])};

        assert_verdict(definition_check(&d, cases[i][0], &error) == 0, cases[i][2], cases[i][1]);
    }
}

TEST(names_are_judged_by_their_words)
{
    static const char *const forbidden[] = {
        "APIKey",  "myHTTPToken2", "x_secrets",   "taxes",  "ssh-keys", "SSHPRIVATEKEYSPEM",
        "pool.id", "adapter",      "api\u212aey", "a9code", "ÉtéToken", "managerIds"};
    static const char *const allowed[] = {
        "tokenizer", "keyApi",   "encode",     "description", "",
        "taxs",      "adapters", "primaryKey", "étoken",      "x-takoform-target-formrefs"};

    for (size_t i = 0; i < COUNT(forbidden) + COUNT(allowed); i++) {
        const char *name = i < COUNT(forbidden) ? forbidden[i] : allowed[i - COUNT(forbidden)];
        json_auto_t *payload = json_pack("{ss}", name, "password");

        assert_verdict(names_check_payload(payload, NULL, &error) == 0,
                       i < COUNT(forbidden) ? "forbids" : NULL, name);
    }
}

static void assert_proof(const char *text, const char *cause)
{
    json_auto_t *source = document_parse(str_of(text), &error) ?: json_of(text);
    CLEANUP(schema_free_pointer) struct schema *schema = closure_compile(source, NULL, &error);

    assert_verdict(schema, cause, text);
}

TEST(only_closed_schemas_are_proved)
{
    static const char *const cases[][2] = {
        {"{'type':'object'}", "open object"},
        {"{'type':['null','object'],'additionalProperties':false,'unknown':true}"},
        {"{'type':'object','additionalProperties':{'type':'null'}," MAP_KEYS "}"},
        {"{'type':'object','additionalProperties':{'type':'null'},'required':[]," MAP_KEYS "}",
         "open object"},
        {"{'required':[]}", "needs \"type\""},
        {"{'const':{'a':1}}"},
        {"{'const':{'a':1},'title':''}", "beside an object const"},
        {"{'enum':[1,[]]}"},
        {"{'enum':[1,{}]}", "lets in any object"},
        {"{'type':'null','enum':[]}", "at least one"},
        {"{'anyOf':[]}", "at least one"},
        {"{'oneOf':[{'type':'null'},{" CLOSED "}]}"},
        {"{'allOf':[{'type':'null'},{'minimum':1}]}", "/allOf/1 lets in"},
        {"{'type':'null','$defs':{'a':true}}", "/$defs/a must be false"},
        {"{'type':'array','prefixItems':[false]}", "needs items"},
        {"{'type':'string','contentMediaType':'a'}", "/contentMediaType is not allowed"},
        {"{'type':'null','$schema':'http://json-schema.org/draft-07/schema#'}", "$schema"},
        {"{'$ref':'#/$defs/a%20b','$defs':{'a b':false}}"},
        {"{'$ref':'other.json'}", "does not resolve"},
        {"{'type':'array','items':{'$ref':'#'}}", "cycle"},
        {"{'type':'string','pattern':'(?=a)'}", "RE2"},
        {"{'type':'string','pattern':'a{1001}'}", "RE2"},
        {"{'type':'string','pattern':'\\\\x{41'}", "RE2"},
        {"{'type':'string','pattern':'[[:word:]'}", "RE2"},
        {"{'type':'string','format':'iri'}", "format \"iri\" is not supported"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_proof(cases[i][0], cases[i][1]);
}

TEST(patterns_and_formats_mean_what_they_do_in_a_package)
{
    static const char *const cases[][4] = {
        {"pattern", "\\A\\S.\\z", "\u00a0\r", " a"},
        {"pattern", "^[[:digit:]\\s]{2,}$", "1 ", "1\u00a0"},
        {"pattern", "^(?P<a>\\pL)\\p{Lu}\\x{41}{,}]$", "éBA{,}]", "1BA{,}]"},
        {"pattern", "^[^].]$", "a", "]"},
        {"pattern", "^[\\w-.]+$", "a-b.c", "a/b"},
        {"pattern", "^[\\s-z]+$", " -z", "a"},
        {"pattern", "^[a-z-[:digit:]]+$", "a-1", "."},
        {"pattern", "^[[:blank:]--/é-ü\\x41-\\x43-\\d-]+$", " .ñB-1", "D"},
        {"pattern", "^\\p{^L}\\P{^L}$", "1a", "a1"},
        {"format", "date-time", "2024-02-29T23:59:60.5Z", "2100-02-29T00:00:00Z"},
        {"format", "ipv4", "192.0.2.1", "192.0.2.01"},
        {"format", "uri", "urn:a", "a"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *source = json_pack("{ss ss}", "type", "string", cases[i][0], cases[i][1]);
        json_auto_t *good = json_string(cases[i][2]), *bad = json_string(cases[i][3]);
        CLEANUP(schema_free_pointer) struct schema *schema = closure_compile(source, NULL, &error);
        struct violation violation;

        assert_verdict(schema, NULL, cases[i][1]);
        assert_true(schema_validate(schema, good, &violation));
        assert_false(schema_validate(schema, bad, &violation));
    }
}

static const char *nested(struct buf *out, const char *open, const char *middle, const char *close,
                          size_t times)
{
    buf_truncate(out, 0);
    put_times(out, open, times);
    buf_puts(out, middle);
    put_times(out, close, times);
    return out->ptr;
}

TEST(each_budget_ends_at_its_limit)
{
    for (size_t over = 0; over < 2; over++) {
        AUTO_BUF text = {0};
        AUTO_BUF items = {0};

        json_auto_t *deep = document_parse(str_of(nested(&text, "[", "", "]", 256 + over)), &error);
        assert_verdict(deep, over ? "256 levels" : NULL, "nesting");
        assert_proof(nested(&text, "{\"type\":\"array\",\"items\":", "false", "}", 64 + over),
                     over ? "limit of 64" : NULL);

        AUTO_FREE char *wide =
            xasprintf("{'anyOf':[%s]}", nested(&items, "false,", "false", "", 4094 + over));
        assert_proof(wide, over ? "limit of 4096" : NULL);

        /* Each level costs twice the one below, and three more. */
        buf_truncate(&text, 0);
        buf_printf(&text, "{'$ref':'#/$defs/%zu','$defs':{'0':false", 12 + over);
        for (int i = 0; i < 13; i++)
            buf_printf(&text, ",'%d':{'allOf':[{'$ref':'#/$defs/%d'},{'$ref':'#/$defs/%d'}]}",
                       i + 1, i, i);
        buf_puts(&text, "}}");
        assert_proof(text.ptr, over ? "limit of 16384" : NULL);

        AUTO_FREE char *list = xasprintf("{'a':[%s]}", nested(&items, "0,", "0", "", 16380 + over));
        AUTO_PACKAGE *package = build(
            "{" POSITIVE "," DESIRED("'a':{'type':'array','items':{'const':0}}", "") "}", list);
        assert_verdict(package, over ? "16384 steps to validate" : NULL, "a long fixture");
    }
}

TEST(numbers_round_but_are_never_negative_zero)
{
    json_auto_t *large = document_parse(STR("9223372036854775807"), &error);

    assert_string_equal(digest_json(large).text, digest_bytes(STR("9223372036854776000")).text);
    assert_verdict(document_parse(STR("[-0]"), &error), "negative zero", "-0");
    assert_verdict(document_parse(STR("{\"a\":-1e-999}"), &error), "negative zero", "-1e-999");
}

static int remove_folder(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, files[i]);

        unlink(path);
    }
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rejected_vector_is_rejected_by_its_check),
        cmocka_unit_test(changing_any_byte_of_a_package_is_caught),
        cmocka_unit_test(a_file_that_moves_after_it_is_listed_is_refused),
        cmocka_unit_test(the_index_follows_its_rules),
        cmocka_unit_test(a_definition_and_its_fixtures_follow_their_rules),
        cmocka_unit_test(each_predecessor_profile_has_its_own_shape),
        cmocka_unit_test(names_are_judged_by_their_words),
        cmocka_unit_test(only_closed_schemas_are_proved),
        cmocka_unit_test(patterns_and_formats_mean_what_they_do_in_a_package),
        cmocka_unit_test(each_budget_ends_at_its_limit),
        cmocka_unit_test(numbers_round_but_are_never_negative_zero),
    };

    return mkdtemp(folder) ? cmocka_run_group_tests(tests, NULL, remove_folder) : 1;
}
