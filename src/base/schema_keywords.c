/* Reading each keyword into its node. Whatever is not understood here is refused. */
#include "base/schema_node.h"
#include "base/suggest.h"

#include <math.h>
#include <sys/param.h>

#define DIALECT "https://json-schema.org/draft/2020-12/schema"

enum {
    MULTIPLE_OF_COST = 16
};

/* Reads one keyword's value into `field`, which is a member of `node` or NULL. */
typedef int reader(struct compiler *c, struct node *node, const json_t *value, void *field);

static int refuse_type(struct compiler *c, const char *wanted, const json_t *value)
{
    return schema_refuse(c, "must be %s, not %s", wanted, json_type_name(value));
}

/* Points `at` to the child `name` of what its first `parent` bytes point to. */
static void point_to(struct compiler *c, size_t parent, struct str name)
{
    buf_truncate(&c->at, parent);
    json_pointer_add(&c->at, name);
}

/* The readers share one signature, and few need all of it. */
#define READER(name)                                                                               \
    static int name(                                                                               \
        __attribute__((unused)) struct compiler *c, __attribute__((unused)) struct node *node,     \
        __attribute__((unused)) const json_t *value, __attribute__((unused)) void *field)

READER(read_any)
{
    if (field)
        *(const json_t **)field = value;
    return 0;
}

READER(read_text)
{
    return json_is_string(value) ? 0 : refuse_type(c, "a string", value);
}

READER(read_array)
{
    if (!json_is_array(value))
        return refuse_type(c, "an array", value);
    return read_any(c, node, value, field);
}

READER(read_flag)
{
    if (!json_is_boolean(value))
        return refuse_type(c, "a boolean", value);
    if (field)
        *(bool *)field = json_is_true(value);
    return 0;
}

READER(read_number)
{
    if (!json_is_number(value))
        return refuse_type(c, "a number", value);
    return read_any(c, node, value, field);
}

READER(read_divisor)
{
    if (json_number_value(value) <= 0)
        return schema_refuse(c, "must be a number greater than 0");
    node->cost += MULTIPLE_OF_COST;
    return read_any(c, node, value, field);
}

READER(read_count)
{
    double count = json_number_value(value);

    if (!json_is_number(value) || count < 0 || count != floor(count))
        return schema_refuse(c, "must be an integer of at least 0");
    *(int64_t *)field = (int64_t)fmin(count, JSON_MAX_INTEGER);
    return 0;
}

READER(read_type)
{
    static const char *const names[TYPE_COUNT] = {"object",  "array",   "string", "number",
                                                  "integer", "boolean", "null"};
    size_t count = json_array_size(value);

    node->types = 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        int type = str_index(json_str(count ? json_array_get(value, i) : value), names, TYPE_COUNT);

        if (type < 0 || node->types & TYPE_BIT(type))
            return schema_refuse(c,
                                 "must be object, array, string, number, integer, boolean or null, "
                                 "or an array of different ones");
        node->types |= TYPE_BIT(type);
    }
    return 0;
}

READER(read_const)
{
    node->cost += value_weight(value);
    return read_any(c, node, value, field);
}

READER(read_enum)
{
    size_t i;
    json_t *choice;

    node->strings = json_object();
    node->others = json_array();
    json_array_foreach(value, i, choice) {
        struct str text = json_str(choice);

        if (text.ptr)
            json_object_setn_new_nocheck(node->strings, text.ptr, text.len, json_null());
        else
            json_array_append(node->others, choice);
    }
    node->cost += value_weight(node->others);
    return read_array(c, node, value, field);
}

static int compile_pattern(struct compiler *c, struct str source, struct pattern **out)
{
    struct error cause;

    *out = pattern_compile(source, &cause);
    return *out ? 0 : schema_refuse(c, "is not a usable regular expression: %s", cause.message);
}

READER(read_pattern)
{
    return read_text(c, node, value, NULL) < 0 ? -1 : compile_pattern(c, json_str(value), field);
}

READER(read_format)
{
    if (read_text(c, node, value, NULL) < 0)
        return -1;
    node->is_uri = str_equal(json_str(value), STR("uri"));
    if (!node->is_uri)
        return schema_refuse(
            c, "names the format \"%s\", but only \"uri\" is supported; use a pattern",
            json_string_value(value));
    return 0;
}

READER(read_names)
{
    json_auto_t *seen = json_object();
    size_t i;
    json_t *item;

    json_array_foreach(value, i, item) {
        struct str name = json_str(item);

        if (!name.ptr || json_object_getn(seen, name.ptr, name.len))
            return schema_refuse(c, "must be an array of different strings");
        json_object_setn_new_nocheck(seen, name.ptr, name.len, json_null());
    }
    node->cost += value_weight(value);
    return read_array(c, node, value, field);
}

READER(read_names_by_field)
{
    size_t parent = c->at.len;
    const char *key;
    json_t *names;

    if (!json_is_object(value))
        return refuse_type(c, "an object", value);
    json_object_foreach((json_t *)value, key, names) {
        point_to(c, parent, str_of(key));
        if (read_names(c, node, names, NULL) < 0)
            return -1;
    }
    return read_any(c, node, value, field);
}

READER(read_schema)
{
    struct node *unused;

    return node_compile(c, value, field ? field : &unused);
}

READER(read_schema_list)
{
    size_t parent = c->at.len, i;
    json_t *item;

    if (json_array_size(value) == 0)
        return schema_refuse(c, "must be an array of at least one schema");
    json_array_foreach(value, i, item) {
        struct edge edge = {0};

        buf_truncate(&c->at, parent);
        buf_printf(&c->at, "/%zu", i);
        if (node_compile(c, item, &edge.node) < 0)
            return -1;
        edges_add(field, edge);
    }
    return 0;
}

READER(read_schema_map)
{
    size_t parent = c->at.len;
    struct edge edge = {0};
    json_t *member;

    if (!json_is_object(value))
        return refuse_type(c, "an object", value);
    json_object_keylen_foreach((json_t *)value, edge.name.ptr, edge.name.len, member) {
        point_to(c, parent, edge.name);
        if (node_compile(c, member, &edge.node) < 0)
            return -1;
        if (field) {
            edges_add(field, edge);
            node->cost++;
        }
    }
    return 0;
}

/* Fields with one possible value go first, so that a wrong branch fails on its tag. */
READER(read_properties)
{
    CLEANUP(edges_free) struct edges all = {0};

    node->declared = value;
    if (read_schema_map(c, node, value, &all) < 0)
        return -1;
    for (EACH_EDGE(edge, all))
        if (node_only_value(edge->node))
            edges_add(field, *edge);
    for (EACH_EDGE(edge, all))
        if (!node_only_value(edge->node))
            edges_add(field, *edge);
    return 0;
}

READER(read_pattern_properties)
{
    size_t parent = c->at.len;

    if (read_schema_map(c, node, value, field) < 0)
        return -1;
    for (EACH_EDGE(edge, node->pattern_properties)) {
        point_to(c, parent, edge->name);
        if (compile_pattern(c, edge->name, &edge->pattern) < 0)
            return -1;
    }
    return 0;
}

READER(read_dialect)
{
    if (str_equal(json_str(value), STR(DIALECT)) || str_equal(json_str(value), STR(DIALECT "#")))
        return 0;
    return schema_refuse(c, "must be " DIALECT);
}

/* At the root it changes nothing, since every $ref is a fragment. */
READER(read_id)
{
    if (*node->location)
        return schema_refuse(
            c, "is not supported below the root; use $defs and a $ref such as #/$defs/a");
    return read_text(c, node, value, NULL);
}

READER(read_unsupported)
{
    return schema_refuse(c, "is not supported; use $defs and a $ref such as #/$defs/a");
}

/* No keyword is read into `source`, so an offset of 0 means that it has no field. */
#define AT(member) offsetof(struct node, member)

static const struct keyword {
    const char *name;
    reader *read;
    size_t field;
} keywords[] = {
    {"type", read_type, 0},
    {"const", read_const, AT(constant)},
    {"enum", read_enum, AT(choices)},
    {"default", read_any, AT(fallback)},
    {"minimum", read_number, AT(minimum)},
    {"maximum", read_number, AT(maximum)},
    {"exclusiveMinimum", read_number, AT(above)},
    {"exclusiveMaximum", read_number, AT(below)},
    {"multipleOf", read_divisor, AT(multiple_of)},
    {"minLength", read_count, AT(length.min)},
    {"maxLength", read_count, AT(length.max)},
    {"pattern", read_pattern, AT(pattern)},
    {"format", read_format, 0},
    {"minItems", read_count, AT(item_count.min)},
    {"maxItems", read_count, AT(item_count.max)},
    {"uniqueItems", read_flag, AT(unique)},
    {"prefixItems", read_schema_list, AT(prefix_items)},
    {"items", read_schema, AT(items)},
    {"contains", read_schema, AT(contains)},
    {"minContains", read_count, AT(contains_count.min)},
    {"maxContains", read_count, AT(contains_count.max)},
    {"unevaluatedItems", read_schema, AT(unevaluated_items)},
    {"minProperties", read_count, AT(field_count.min)},
    {"maxProperties", read_count, AT(field_count.max)},
    {"required", read_names, AT(required)},
    {"dependentRequired", read_names_by_field, AT(dependent_required)},
    {"properties", read_properties, AT(properties)},
    {"patternProperties", read_pattern_properties, AT(pattern_properties)},
    {"additionalProperties", read_schema, AT(additional)},
    {"propertyNames", read_schema, AT(names)},
    {"unevaluatedProperties", read_schema, AT(unevaluated_properties)},
    {"dependentSchemas", read_schema_map, AT(dependent_schemas)},
    {"allOf", read_schema_list, AT(all_of)},
    {"anyOf", read_schema_list, AT(any_of)},
    {"oneOf", read_schema_list, AT(one_of)},
    {"not", read_schema, AT(negated)},
    {"if", read_schema, AT(condition)},
    {"then", read_schema, AT(then)},
    {"else", read_schema, AT(otherwise)},
    {"$ref", read_text, 0},
    {"$defs", read_schema_map, 0},
    {"definitions", read_schema_map, 0},
    {"$schema", read_dialect, 0},
    {"$id", read_id, 0},
    {"$anchor", read_unsupported, 0},
    {"$dynamicAnchor", read_unsupported, 0},
    {"$dynamicRef", read_unsupported, 0},
    {"$comment", read_text, 0},
    {"title", read_text, 0},
    {"description", read_text, 0},
    {"examples", read_array, 0},
    {"deprecated", read_flag, 0},
    {"readOnly", read_flag, 0},
    {"writeOnly", read_flag, 0},
    {"contentEncoding", read_text, 0},
    {"contentMediaType", read_text, 0},
    {"contentSchema", read_schema, 0},
};

static int read_keyword(struct compiler *c, struct node *node, const char *name,
                        const json_t *value)
{
    struct suggestion near = {.typed = str_of(name)};

    if (after_prefix(name, "x-"))
        return 0;
    for (const struct keyword *keyword = keywords; keyword < keywords + COUNT(keywords); keyword++)
        if (streq(name, keyword->name))
            return keyword->read(c, node, value,
                                 keyword->field ? (char *)node + keyword->field : NULL);
    for (size_t i = 0; i < COUNT(keywords); i++)
        suggestion_offer(&near, keywords[i].name);
    if (near.best)
        return schema_refuse(c, "is not a supported keyword; did you mean %s?", near.best);
    return schema_refuse(c, "is not a supported keyword; an annotation's name must start with x-");
}

int node_compile(struct compiler *c, const json_t *source, struct node **out)
{
    const struct span any = {0, INT64_MAX};
    size_t parent = c->at.len;
    const char *name;
    json_t *value;

    if (!json_is_object(source) && !json_is_boolean(source))
        return refuse_type(c, "an object or a boolean", source);
    struct node *node = *out = xmalloc(sizeof *node);
    *node = (struct node){
        .source = source,
        .types = json_is_false(source) ? 0 : ANY_TYPE,
        .cost = 1,
        .length = any,
        .item_count = any,
        .contains_count = {1, INT64_MAX},
        .field_count = any,
        .location = xstrdup(buf_str(&c->at).ptr),
    };
    json_object_set_new_nocheck(c->indexes, node->location,
                                json_integer((json_int_t)c->schema->nodes.count));
    edges_add(&c->schema->nodes, (struct edge){.node = node});

    json_object_foreach((json_t *)source, name, value) {
        point_to(c, parent, str_of(name));
        if (read_keyword(c, node, name, value) < 0)
            return -1;
    }
    /* "At most two items" says more than "the third is not allowed". */
    if (node->items && !node->items->types)
        node->item_count.max = MIN(node->item_count.max, (int64_t)node->prefix_items.count);
    c->schema->has_defaults |= node->fallback != NULL;
    return 0;
}
