/* A schema as a whole: its nodes, and the links that $ref makes between them. */
#include "base/schema_node.h"
#include "base/uri.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    MAX_HEIGHT = 64
};

void edges_add(struct edges *edges, struct edge edge)
{
    edges->at = array_grow(edges->at, edges->count, sizeof edge);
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

int schema_refuse(struct compiler *c, const char *format, ...)
{
    struct error cause;
    va_list args;

    va_start(args, format);
    error_vset(&cause, format, args);
    va_end(args);
    return error_set(c->error, "%s %s", c->at.len ? c->at.ptr : "the schema", cause.message);
}

static void point_into(struct compiler *c, const struct node *node, const char *keyword)
{
    buf_truncate(&c->at, 0);
    buf_printf(&c->at, "%s/%s", node->location, keyword);
}

static int resolve_ref(struct compiler *c, struct node *node)
{
    struct str ref = member_str(node->source, "$ref");
    AUTO_BUF target = {0};

    if (!ref.ptr)
        return 0;
    point_into(c, node, "$ref");
    if (ref.ptr[0] != '#' || !uri_decode(&target, (struct str){ref.ptr + 1, ref.len - 1}) ||
        (target.len > 0 && target.ptr[0] != '/'))
        return schema_refuse(c,
                             "must point into this schema, as #/$defs/a does; other documents and "
                             "anchors are not supported");
    const json_t *index = json_object_getn(c->indexes, target.ptr, target.len);
    if (!index)
        return schema_refuse(c, "points to %s, where there is no schema", ref.ptr);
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
            return schema_refuse(
                c, "leads back to itself by $ref without entering a field or an item");
        return schema_refuse(c, "is in a chain of more than %d schemas for one value", MAX_HEIGHT);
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
            return schema_refuse(c, "grows without end as the defaults inside it are filled in");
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
    bool failed = node_compile(&c, source, &root) < 0 || link_nodes(&c) < 0;
    buf_free(&c.at);
    return failed ? NULL : TAKE(schema);
}

struct schema *schema_built_in(struct str text)
{
    struct error error;
    json_auto_t *source = json_parse(text, 0, &error);
    struct schema *schema = schema_compile(source, &error);

    assert(schema);
    return schema;
}

static void node_free(struct node *node)
{
    struct edges *lists[] = {
        &node->prefix_items, &node->properties, &node->pattern_properties, &node->all_of,
        &node->any_of,       &node->one_of,     &node->dependent_schemas,  &node->in_place};

    for (size_t i = 0; i < COUNT(lists); i++)
        edges_free(lists[i]);
    json_decref(node->strings);
    json_decref(node->others);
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
