/*
 * Following a value down through its schema, for defaults. A place in the value has a set of nodes
 * that apply to it: an anyOf or oneOf gives its first branch that holds, judged by the value as it
 * was sent. The first default in the set counts.
 */
#include "base/schema_node.h"

#define AUTO_NODES CLEANUP(edges_free) struct edges

enum {
    MAX_DEFAULTS_IN_ONE = 10000
};

/* What is left for the defaults inside one default, which a $ref can make endless. */
struct room {
    int defaults, levels;
};

static bool holds(const struct node *node, const json_t *value)
{
    struct miss miss;

    return node_accepts(node, value, &miss);
}

static struct node *first_that_holds(struct edges branches, const json_t *value)
{
    for (EACH_EDGE(edge, branches))
        if (holds(edge->node, value))
            return edge->node;
    return NULL;
}

/* Adds what applies to the same place. Without a value, only what always does. */
static void widen(struct edges *set, const json_t *value)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct node *node = set->at[i].node;

        for (EACH_EDGE(edge, node->all_of))
            edges_include(set, edge->node);
        if (!value)
            continue;
        for (EACH_EDGE(edge, node->dependent_schemas))
            if (json_object_get(value, edge->name.ptr))
                edges_include(set, edge->node);
        edges_include(set, first_that_holds(node->any_of, value));
        edges_include(set, first_that_holds(node->one_of, value));
        if (node->condition)
            edges_include(set, holds(node->condition, value) ? node->then : node->otherwise);
    }
}

static void include_field(struct edges *set, const struct node *node, struct str key)
{
    CLEANUP(matcher_free) struct matcher matcher = {0};
    bool known = false;

    for (EACH_EDGE(edge, node->properties)) {
        if (str_equal(edge->name, key)) {
            edges_include(set, edge->node);
            known = true;
        }
    }
    for (EACH_EDGE(edge, node->pattern_properties)) {
        int64_t steps = SCHEMA_FREE_STEPS;

        if (pattern_search(edge->pattern, key, &matcher, &steps) == MATCH_YES) {
            edges_include(set, edge->node);
            known = true;
        }
    }
    if (!known)
        edges_include(set, node->additional);
}

static struct edges nodes_of_field(struct edges parents, struct str key)
{
    struct edges set = {0};

    for (EACH_EDGE(parent, parents))
        include_field(&set, parent->node, key);
    return set;
}

static struct edges nodes_of_item(struct edges parents, size_t index)
{
    struct edges set = {0};

    for (EACH_EDGE(parent, parents))
        edges_include(&set, node_of_item(parent->node, index));
    return set;
}

/* The default of an absent field, whose nodes are `set`. Only a field with a name has one. */
static const json_t *default_of(struct edges parents, struct str key, struct edges *set)
{
    bool named = false;

    for (EACH_EDGE(parent, parents))
        named |= json_object_getn(parent->node->declared, key.ptr, key.len) != NULL;
    widen(set, NULL);
    for (EACH_EDGE(edge, *set))
        if (named && edge->node->fallback)
            return edge->node->fallback;
    return NULL;
}

static json_t *fill(struct edges *set, const json_t *value, struct room *room);

/* `room` is NULL outside any default. Once it has run out it stays negative. */
static json_t *fill_default(struct edges *set, const json_t *fallback, struct room *room)
{
    struct room fresh = {MAX_DEFAULTS_IN_ONE, JSON_MAX_DEPTH};

    room = room ? room : &fresh;
    if (room->levels == 0 || --room->defaults < 0) {
        room->defaults = -1;
        return json_deep_copy(fallback);
    }
    room->levels--;
    json_t *filled = fill(set, fallback, room);
    room->levels++;
    return filled;
}

static json_t *fill_object(struct edges set, const json_t *object, struct room *room)
{
    json_t *filled = json_object(), *member;
    struct str key;

    json_object_keylen_foreach((json_t *)object, key.ptr, key.len, member) {
        AUTO_NODES nodes = nodes_of_field(set, key);

        json_object_setn_new_nocheck(filled, key.ptr, key.len, fill(&nodes, member, room));
    }
    for (EACH_EDGE(parent, set)) {
        json_object_keylen_foreach((json_t *)parent->node->declared, key.ptr, key.len, member) {
            if (json_object_getn(filled, key.ptr, key.len))
                continue;
            AUTO_NODES nodes = nodes_of_field(set, key);
            const json_t *fallback = default_of(set, key, &nodes);
            if (fallback)
                json_object_setn_new_nocheck(filled, key.ptr, key.len,
                                             fill_default(&nodes, fallback, room));
        }
    }
    return filled;
}

static json_t *fill(struct edges *set, const json_t *value, struct room *room)
{
    if (set->count == 0 || (!json_is_object(value) && !json_is_array(value)))
        return json_deep_copy(value);
    widen(set, value);
    if (json_is_object(value))
        return fill_object(*set, value, room);

    json_t *filled = json_array();
    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_NODES nodes = nodes_of_item(*set, i);

        json_array_append_new(filled, fill(&nodes, json_array_get(value, i), room));
    }
    return filled;
}

bool node_default_ends(struct node *node)
{
    struct room room = {MAX_DEFAULTS_IN_ONE, JSON_MAX_DEPTH};
    AUTO_NODES set = {0};

    edges_include(&set, node);
    json_decref(fill_default(&set, node->fallback, &room));
    return room.defaults >= 0;
}

json_t *schema_with_defaults(const struct schema *schema, const json_t *value)
{
    AUTO_NODES set = {0};

    if (schema->has_defaults)
        edges_include(&set, schema->nodes.at[0].node);
    return fill(&set, value, NULL);
}

/* What stands at `pointer`, given or by default. `set` goes from the root's nodes to its own. */
static const json_t *descend(struct edges *set, const json_t *value, const char *pointer)
{
    AUTO_BUF token = {0};

    while (value && (pointer = json_pointer_next(pointer, &token))) {
        AUTO_NODES parents = *set;
        const json_t *child = json_child(value, buf_str(&token));

        widen(&parents, value);
        if (json_is_array(value))
            *set = nodes_of_item(parents, strtoul(token.ptr, NULL, 10));
        else
            *set = nodes_of_field(parents, buf_str(&token));
        value = child || !json_is_object(value) ? child : default_of(parents, buf_str(&token), set);
    }
    return value;
}

static bool same_nodes(struct edges a, struct edges b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (a.at[i].node != b.at[i].node)
            return false;
    return a.count == b.count;
}

bool schema_same_at(const struct schema *schema, const char *pointer, const json_t *a,
                    const json_t *b)
{
    AUTO_NODES set_a = {0};
    AUTO_NODES set_b = {0};

    if (schema->has_defaults) {
        edges_include(&set_a, schema->nodes.at[0].node);
        edges_include(&set_b, schema->nodes.at[0].node);
    }
    a = descend(&set_a, a, pointer);
    b = descend(&set_b, b, pointer);
    if (same_nodes(set_a, set_b) && json_same(a, b))
        return true;

    json_auto_t *full_a = fill(&set_a, a, NULL), *full_b = fill(&set_b, b, NULL);
    return json_same(full_a, full_b);
}

/* The types that all of `set` allow. */
static unsigned common_types(struct edges *set)
{
    unsigned types = ANY_TYPE;

    widen(set, NULL);
    for (EACH_EDGE(edge, *set))
        types &= edge->node->types;
    return types;
}

bool schema_has_place(const struct schema *schema, const char *pointer)
{
    AUTO_NODES set = {0};
    AUTO_BUF token = {0};

    edges_include(&set, schema->nodes.at[0].node);
    while ((pointer = json_pointer_next(pointer, &token))) {
        int64_t index = 0;
        unsigned types = common_types(&set);
        bool any = streq(token.ptr, "*");
        bool is_field = types & TYPE_BIT(TYPE_OBJECT);
        bool is_item = types & TYPE_BIT(TYPE_ARRAY) &&
                       (any || str_to_uint(buf_str(&token), INT32_MAX, &index));

        /* With no way on, or more than one, nothing further down would settle it. */
        if (is_field == is_item || (is_field && any))
            return is_field;
        AUTO_NODES parents = set;
        set = is_item ? nodes_of_item(parents, (size_t)index)
                      : nodes_of_field(parents, buf_str(&token));
    }
    return common_types(&set) != 0;
}
