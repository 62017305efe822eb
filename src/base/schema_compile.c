/* From a schema's JSON to its nodes. Whatever is not understood here is refused. */
#include "base/schema_node.h"
#include "base/suggest.h"
#include "base/uri.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#define DIALECT "https://json-schema.org/draft/2020-12/schema"

enum {
    MAX_HEIGHT = 64,
    MULTIPLE_OF_COST = 16
};

struct compiler {
    struct schema *schema;
    struct buf at;   /* the pointer to what is being read */
    json_t *indexes; /* each node's place in the schema's list, by its location */
    struct error *error;
};

/* Reads one keyword's value into `field`, which is a member of `node` or NULL. */
typedef int reader(struct compiler *c, struct node *node, const json_t *value, void *field);

static int compile_node(struct compiler *c, const json_t *source, struct node **out);

void edges_add(struct edges *edges, struct edge edge)
{
    if (powerof2(edges->count))
        edges->at = xrealloc(edges->at, edges->count ? edges->count * 2 : 1, sizeof edge);
    edges->at[edges->count++] = edge;
}

void edges_include(struct edges *edges, struct node *node)
{
    for (EACH_EDGE(edge, *edges))
        if (edge->node == node)
            return;
    if (node)
        edges_add(edges, (struct edge){.node = node});
}

void edges_free(struct edges *edges)
{
    for (EACH_EDGE(edge, *edges))
        pattern_free(edge->pattern);
    free(edges->at);
    *edges = (struct edges){0};
}

const json_t *node_only_value(const struct node *node)
{
    return json_array_size(node->choices) == 1 ? json_array_get(node->choices, 0) : node->constant;
}

PRINTF(2, 3) static int refuse(struct compiler *c, const char *format, ...)
{
    char cause[sizeof c->error->message];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return error_set(c->error, "%s %s", c->at.len ? c->at.ptr : "the schema", cause);
}

static int refuse_type(struct compiler *c, const char *wanted, const json_t *value)
{
    return refuse(c, "must be %s, not %s", wanted, json_type_name(value));
}

/* Points `at` to the child `name` of what its first `parent` bytes point to. */
static void point_to(struct compiler *c, size_t parent, struct str name)
{
    buf_truncate(&c->at, parent);
    json_pointer_add(&c->at, name);
}

static void point_into(struct compiler *c, const struct node *node, const char *keyword)
{
    buf_truncate(&c->at, 0);
    buf_printf(&c->at, "%s/%s", node->location, keyword);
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
        return refuse(c, "must be a number greater than 0");
    node->cost += MULTIPLE_OF_COST;
    return read_any(c, node, value, field);
}

READER(read_count)
{
    double count = json_number_value(value);

    if (!json_is_number(value) || count < 0 || count != floor(count))
        return refuse(c, "must be an integer of at least 0");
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
            return refuse(c, "must be object, array, string, number, integer, boolean or null, "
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
    json_array_foreach(value, i, choice) {
        struct str text = json_str(choice);

        if (text.ptr)
            json_object_setn_new_nocheck(node->strings, text.ptr, text.len, json_null());
        else
            node->cost += value_weight(choice);
    }
    return read_array(c, node, value, field);
}

static int compile_pattern(struct compiler *c, struct str source, struct pattern **out)
{
    struct error cause;

    *out = pattern_compile(source, &cause);
    return *out ? 0 : refuse(c, "is not a usable regular expression: %s", cause.message);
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
        return refuse(c, "names the format \"%s\", but only \"uri\" is supported; use a pattern",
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
            return refuse(c, "must be an array of different strings");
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

    return compile_node(c, value, field ? field : &unused);
}

READER(read_schema_list)
{
    size_t parent = c->at.len, i;
    json_t *item;

    if (json_array_size(value) == 0)
        return refuse(c, "must be an array of at least one schema");
    json_array_foreach(value, i, item) {
        struct edge edge = {0};

        buf_truncate(&c->at, parent);
        buf_printf(&c->at, "/%zu", i);
        if (compile_node(c, item, &edge.node) < 0)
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
        if (compile_node(c, member, &edge.node) < 0)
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
    return refuse(c, "must be " DIALECT);
}

/* At the root it changes nothing, since every $ref is a fragment. */
READER(read_id)
{
    if (*node->location)
        return refuse(c, "is not supported below the root; use $defs and a $ref such as #/$defs/a");
    return read_text(c, node, value, NULL);
}

READER(read_unsupported)
{
    return refuse(c, "is not supported; use $defs and a $ref such as #/$defs/a");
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
        return refuse(c, "is not a supported keyword; did you mean %s?", near.best);
    return refuse(c, "is not a supported keyword; an annotation's name must start with x-");
}

static int compile_node(struct compiler *c, const json_t *source, struct node **out)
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

static int resolve_ref(struct compiler *c, struct node *node)
{
    struct str ref = json_str(json_object_get(node->source, "$ref"));
    AUTO_BUF target = {0};

    if (!ref.ptr)
        return 0;
    point_into(c, node, "$ref");
    if (ref.ptr[0] != '#' || !uri_decode(&target, (struct str){ref.ptr + 1, ref.len - 1}) ||
        (target.len > 0 && target.ptr[0] != '/'))
        return refuse(c, "must point into this schema, as #/$defs/a does; other documents and "
                         "anchors are not supported");
    const json_t *index = json_object_getn(c->indexes, target.ptr, target.len);
    if (!index)
        return refuse(c, "points to %s, where there is no schema", ref.ptr);
    edges_add(&node->all_of, c->schema->nodes.at[json_integer_value(index)]);
    return 0;
}

static void list_in_place(struct node *node)
{
    const struct edges lists[] = {node->all_of, node->any_of, node->one_of,
                                  node->dependent_schemas};
    struct node *singles[] = {node->negated, node->condition, node->then, node->otherwise};

    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_EDGE(edge, lists[i]))
            edges_add(&node->in_place, *edge);
    for (size_t i = 0; i < COUNT(singles); i++)
        edges_include(&node->in_place, singles[i]);
}

/* Refuses a chain of subschemas that never, or only very late, moves on to a part of the value. */
static int measure_height(struct compiler *c, struct node *node, int above)
{
    int height = 0;

    if (node->height < 0 || above + MAX(node->height, 1) > MAX_HEIGHT) {
        buf_truncate(&c->at, 0);
        buf_puts(&c->at, node->location);
        if (node->height < 0)
            return refuse(c, "leads back to itself by $ref without entering a field or an item");
        return refuse(c, "is in a chain of more than %d schemas for one value", MAX_HEIGHT);
    }
    if (node->height > 0)
        return 0;
    node->height = -1;
    for (EACH_EDGE(edge, node->in_place)) {
        if (measure_height(c, edge->node, above + 1) < 0)
            return -1;
        height = MAX(height, edge->node->height);
    }
    node->height = height + 1;
    return 0;
}

static int link_nodes(struct compiler *c)
{
    for (EACH_EDGE(edge, c->schema->nodes)) {
        if (resolve_ref(c, edge->node) < 0)
            return -1;
        list_in_place(edge->node);
    }
    for (EACH_EDGE(edge, c->schema->nodes))
        if (measure_height(c, edge->node, 0) < 0)
            return -1;
    for (EACH_EDGE(edge, c->schema->nodes)) {
        if (edge->node->fallback && !node_default_ends(edge->node)) {
            point_into(c, edge->node, "default");
            return refuse(c, "grows without end as the defaults inside it are filled in");
        }
    }
    return 0;
}

struct schema *schema_compile(const json_t *source, struct error *error)
{
    CLEANUP(schema_free_pointer) struct schema *schema = xcalloc(1, sizeof *schema);
    json_auto_t *indexes = json_object();
    struct compiler c = {.schema = schema, .indexes = indexes, .error = error};
    struct node *root;

    schema->source = json_incref((json_t *)source);
    bool failed = compile_node(&c, source, &root) < 0 || link_nodes(&c) < 0;
    buf_free(&c.at);
    return failed ? NULL : TAKE(schema);
}

static void node_free(struct node *node)
{
    struct edges *lists[] = {
        &node->prefix_items, &node->properties, &node->pattern_properties, &node->all_of,
        &node->any_of,       &node->one_of,     &node->dependent_schemas,  &node->in_place};

    for (size_t i = 0; i < COUNT(lists); i++)
        edges_free(lists[i]);
    json_decref(node->strings);
    pattern_free(node->pattern);
    free(node->location);
    free(node);
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    for (EACH_EDGE(edge, schema->nodes))
        node_free(edge->node);
    edges_free(&schema->nodes);
    json_decref(schema->source);
    free(schema);
}

json_t *schema_without_prose(const struct schema *schema)
{
    static const char *const prose[] = {"title", "description", "examples", "$comment"};
    json_t *copy = json_deep_copy(schema->source);

    for (EACH_EDGE(edge, schema->nodes)) {
        json_t *object = json_pointer_get(copy, edge->node->location);

        for (size_t i = 0; i < COUNT(prose); i++)
            json_object_del(object, prose[i]);
    }
    return copy;
}
