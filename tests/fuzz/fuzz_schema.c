/*
 * Schemas and their patterns. An input is a schema, a NUL and a value. The verdict is the same
 * without the schema's prose, and the opposite under `not`.
 */
#include "base/pattern.h"
#include "base/schema.h"
#include "fuzz.h"

#define AUTO_SCHEMA CLEANUP(schema_free_pointer) struct schema

void fuzz_start(void)
{
    seed_files("", "src/{takod,cli/app}/config.schema.json", "");
    seed(STR("^(?<a>[\\w-]+|\\p{L}{2,}?)(?!\\d)(?<=[^\\u{1F600}\\x20-\\cA])\\b.$\0ab-c"));
    seed(
        STR("{\"$defs\":{\"a\":{\"type\":[\"array\",\"null\"],\"items\":{\"$ref\":\"#/$defs/a\"},"
            "\"uniqueItems\":true,\"default\":[]}},\"properties\":{\"a\":{\"$ref\":\"#/$defs/a\"}},"
            "\"required\":[\"b\"],\"unevaluatedProperties\":{\"enum\":[1]},\"title\":\"t\"}"
            "\0{\"a\":[[],null],\"b\":1}"));
    seed(STR("{\"oneOf\":[{\"multipleOf\":0.1,\"minimum\":1,\"exclusiveMaximum\":9},{\"not\":"
             "{\"const\":2}}],\"if\":{\"maximum\":3},\"then\":true,\"else\":false}\0"
             "2.5"));
    seed(STR("{\"prefixItems\":[{\"pattern\":\"^a+$\",\"maxLength\":3}],\"contains\":{\"format\":"
             "\"uri\"},\"minContains\":1,\"maxItems\":4,\"unevaluatedItems\":false}"
             "\0[\"aa\",\"https://u@[::1]:8/%41?b#c\"]"));
    seed(STR("{\"anyOf\":[{\"patternProperties\":{\"^x\":{}},\"additionalProperties\":false}],"
             "\"allOf\":[{\"propertyNames\":{\"minLength\":2},\"maxProperties\":2}],"
             "\"dependentRequired\":{\"xa\":[\"xb\"]},\"dependentSchemas\":{\"xb\":{}}}"
             "\0{\"xa\":1,\"xb\":{}}"));
}

static void search(struct str source, struct str text)
{
    CLEANUP(pattern_free_pointer)
    struct pattern *pattern = pattern_compile(source, &(struct error){0});
    CLEANUP(matcher_free) struct matcher matcher = {0};

    if (pattern)
        pattern_search(pattern, text, &matcher, &(int64_t){100000});
}

static void check_verdict(const json_t *source, const json_t *value, bool expected)
{
    AUTO_SCHEMA *schema = schema_compile(source, &(struct error){0});
    struct violation violation = {0};

    if (schema) /* one more level may be too deep */
        assert(schema_validate(schema, value, &violation) == expected || violation.gave_up);
}

static void check_schema(const struct schema *schema, json_t *source, const json_t *value)
{
    json_auto_t *filled = schema_with_defaults(schema, value), *bare = schema_without_prose(schema);
    json_auto_t *opposite = json_pack("{sO}", "not", source);
    struct violation violation = {0};
    AUTO_BUF text = {0};
    bool valid = schema_validate(schema, value, &violation);

    assert(filled && schema_same_at(schema, "", value, value));
    schema_has_place(schema, "/a/*/b");
    if (violation.gave_up)
        return;
    assert(valid || violation.message[0]);
    check_verdict(bare, value, valid);
    json_write(&text, source);
    if (!strstr(text.ptr, "$ref")) /* which would now point elsewhere */
        check_verdict(opposite, value, !valid);
}

void fuzz_one(struct str input)
{
    struct str first = take_until(&input, '\0');
    struct error error;
    json_auto_t *source = json_parse(first, 0, &error);
    json_auto_t *value = input.len ? json_parse(input, 0, &error) : json_object();
    AUTO_SCHEMA *schema = source ? schema_compile(source, &error) : NULL;

    if (!source)
        search(first, input);
    if (schema && value)
        check_schema(schema, source, value);
}
