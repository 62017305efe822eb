#include "cli/form/schema_facts.h"

#include <math.h>
#include <sys/param.h>

enum {
    CHECK_WORK = 4 /* of beginning to check a value */
};

static void spend(struct ground *ground, size_t work)
{
    if ((ground->work -= (int64_t)work) < 0)
        ground->steps = -1;
}

bool ground_accepts(struct ground *ground, const struct node *node, const json_t *value,
                    struct miss *miss)
{
    if (ground->steps < 0) {
        miss->reasons[0] = (struct reason){.rule = RULE_LIMIT};
        return false;
    }

    bool valid = node_accepts(node, value, miss);
    spend(ground, CHECK_WORK + (size_t)miss->work);
    return valid;
}

static void put_entry(struct buf *out, const struct node *node, char kind, struct str name)
{
    buf_truncate(out, 0);
    buf_add(out, &(uintptr_t){(uintptr_t)node}, sizeof(uintptr_t));
    buf_putc(out, kind);
    buf_put(out, name);
}

void facts_index(json_t *index, const struct schema *schema)
{
    AUTO_BUF entry = {0};

    for (EACH_EDGE(edge, schema->nodes)) {
        const struct node *node = edge->node;

        for (size_t i = 0; i < node->properties.count; i++) {
            put_entry(&entry, node, 'p', node->properties.at[i].name);
            json_object_setn_new_nocheck(index, entry.ptr, entry.len, json_integer((json_int_t)i));
        }
        for (size_t i = 0; i < json_array_size(node->required); i++) {
            put_entry(&entry, node, 'r', json_str(json_array_get(node->required, i)));
            json_object_setn_new_nocheck(index, entry.ptr, entry.len, json_null());
        }
    }
}

static const json_t *look_up(struct ground *ground, const struct node *node, char kind,
                             struct str name)
{
    AUTO_BUF entry = {0};

    put_entry(&entry, node, kind, name);
    return json_object_getn(ground->index, entry.ptr, entry.len);
}

unsigned node_types(const struct node *node)
{
    return node->types & TYPE_BIT(TYPE_NUMBER) ? node->types | NUMBERS : node->types;
}

static void add_open(struct facts *facts, const struct node *node)
{
    spend(facts->ground, 1 + (facts->holds.count - facts->first_open) / CHECK_WORK);
    for (size_t i = facts->first_open; i < facts->holds.count; i++)
        if (facts->holds.at[i].node == node)
            return;
    edges_add(&facts->holds, (struct edge){.node = (struct node *)node});
}

void facts_add(struct facts *facts, const struct node *node)
{
    size_t next = facts->holds.count;

    if (node)
        add_open(facts, node);
    for (; next < facts->holds.count; next++) {
        node = facts->holds.at[next].node;
        facts->types &= node_types(node);
        edges_include(&facts->fails, node->negated);
        for (EACH_EDGE(edge, node->all_of))
            add_open(facts, edge->node);
    }
}

struct facts facts_of(struct ground *ground, const struct node *node)
{
    struct facts facts = {.ground = ground, .types = ANY_TYPE};

    facts_add(&facts, node);
    return facts;
}

struct edges edges_copy(struct edges edges)
{
    struct edges copy = {0};

    for (EACH_EDGE(edge, edges))
        edges_add(&copy, *edge);
    return copy;
}

struct facts facts_with(const struct facts *facts, const struct node *node)
{
    struct facts copy = *facts;

    spend(facts->ground, facts->holds.count + facts->fails.count);
    copy.holds = edges_copy(facts->holds);
    copy.fails = edges_copy(facts->fails);
    copy.present = edges_copy(facts->present);
    facts_add(&copy, node);
    return copy;
}

void facts_add_field(struct facts *facts, struct str name)
{
    facts->types &= TYPE_BIT(TYPE_OBJECT);
    edges_add(&facts->present, (struct edge){.name = name});
    for (size_t i = 0; i < facts->holds.count; i++) {
        const struct node *node = facts->holds.at[i].node;
        const json_t *others = json_object_getn(node->dependent_required, name.ptr, name.len);

        for (size_t j = 0; j < json_array_size(others); j++)
            edges_add(&facts->present, (struct edge){.name = json_str(json_array_get(others, j))});
        for (EACH_EDGE(edge, node->dependent_schemas))
            if (str_equal(edge->name, name))
                facts_add(facts, edge->node);
    }
}

void facts_free(struct facts *facts)
{
    edges_free(&facts->holds);
    edges_free(&facts->fails);
    edges_free(&facts->present);
}

void facts_put_id(struct buf *out, const struct facts *facts)
{
    buf_printf(out, "%u", facts->types);
    for (EACH_EDGE(edge, facts->holds))
        buf_printf(out, ",%p", (void *)edge->node);
    buf_putc(out, ';');
}

bool facts_have_field(const struct facts *facts, struct str name)
{
    for (EACH_EDGE(edge, facts->present))
        if (str_equal(edge->name, name))
            return true;
    for (EACH_EDGE(edge, facts->holds))
        if (edge->node->required && look_up(facts->ground, edge->node, 'r', name))
            return true;
    return false;
}

struct span facts_span(const struct facts *facts, size_t member)
{
    struct span all = {0, INT64_MAX};

    for (EACH_EDGE(edge, facts->holds)) {
        const struct span *one = (const struct span *)((const char *)edge->node + member);

        all = (struct span){MAX(all.min, one->min), MIN(all.max, one->max)};
    }
    return all;
}

/* The lowest number that they allow, times `sign`. No double lies between two neighbours. */
static double lowest(const struct facts *facts, int sign)
{
    double low = -INFINITY;

    for (EACH_EDGE(edge, facts->holds)) {
        const json_t *closed = sign > 0 ? edge->node->minimum : edge->node->maximum;
        const json_t *open = sign > 0 ? edge->node->above : edge->node->below;

        if (closed)
            low = fmax(low, sign * json_number_value(closed));
        if (open)
            low = fmax(low, nextafter(sign * json_number_value(open), INFINITY));
    }
    return facts->types & TYPE_BIT(TYPE_NUMBER) ? low : ceil(low);
}

bool facts_bound(const struct facts *facts, int sign, const json_t *bound, bool exclusive)
{
    double low = lowest(facts, sign), limit = sign * json_number_value(bound);

    return !bound || low > limit || (low == limit && !exclusive);
}

/* A check that ran into a limit has shown nothing. */
static bool may_give(const struct facts *facts, const struct node *node, const json_t *value,
                     bool verdict)
{
    struct miss miss;
    bool valid = ground_accepts(facts->ground, node, value, &miss);

    return valid == verdict || (!valid && miss.reasons[0].rule == RULE_LIMIT);
}

static bool may_fit(const struct facts *facts, const json_t *value)
{
    for (EACH_EDGE(edge, facts->holds))
        if (!may_give(facts, edge->node, value, true))
            return false;
    for (EACH_EDGE(edge, facts->fails))
        if (!may_give(facts, edge->node, value, false))
            return false;
    return true;
}

static json_t *candidates(const struct facts *facts)
{
    spend(facts->ground, CHECK_WORK * (1 + facts->holds.count));
    for (EACH_EDGE(edge, facts->holds))
        if (edge->node->constant)
            return json_pack("[O]", edge->node->constant);
    for (EACH_EDGE(edge, facts->holds))
        if (edge->node->choices)
            return json_incref((json_t *)edge->node->choices);
    if (facts->types & ~(TYPE_BIT(TYPE_BOOLEAN) | TYPE_BIT(TYPE_NULL)))
        return NULL;

    json_t *values = facts->types & TYPE_BIT(TYPE_BOOLEAN) ? json_pack("[bb]", 0, 1) : json_array();
    if (facts->types & TYPE_BIT(TYPE_NULL))
        json_array_append(values, json_null());
    return values;
}

bool facts_are_listed(const struct facts *facts)
{
    json_auto_t *all = candidates(facts);

    return all;
}

json_t *facts_values(const struct facts *facts)
{
    json_auto_t *all = candidates(facts);
    json_t *values = all ? json_array() : NULL, *value;
    size_t i;

    json_array_foreach(all, i, value)
        if (may_fit(facts, value))
            json_array_append(values, value);
    return values;
}

static bool no_listed_value_fits(const struct facts *facts)
{
    json_auto_t *all = candidates(facts);

    for (size_t i = 0; i < json_array_size(all); i++)
        if (may_fit(facts, json_array_get(all, i)))
            return false;
    return all;
}

static bool field_conflicts(const struct facts *facts, struct str name, int levels)
{
    AUTO_FACTS child = facts_of_child(facts, &(struct key){.name = name});

    return facts_conflict(&child, levels - 1);
}

static bool fields_conflict(const struct facts *facts, int levels)
{
    for (EACH_EDGE(edge, facts->present))
        if (field_conflicts(facts, edge->name, levels))
            return true;
    for (EACH_EDGE(edge, facts->holds))
        for (size_t i = 0; i < json_array_size(edge->node->required); i++)
            if (field_conflicts(facts, json_str(json_array_get(edge->node->required, i)), levels))
                return true;
    return false;
}

bool facts_conflict(const struct facts *facts, int levels)
{
    struct span length = facts_span(facts, SPAN(length));
    struct span items = facts_span(facts, SPAN(item_count));
    unsigned types = facts->types;

    if (lowest(facts, 1) > -lowest(facts, -1))
        types &= ~NUMBERS;
    if (length.min > length.max)
        types &= ~TYPE_BIT(TYPE_STRING);
    if (items.min > items.max)
        types &= ~TYPE_BIT(TYPE_ARRAY);
    if (!types || no_listed_value_fits(facts))
        return true;
    return types == TYPE_BIT(TYPE_OBJECT) && levels > 0 && facts->ground->steps >= 0 &&
           fields_conflict(facts, levels);
}

static enum match key_matches(const struct key *key, const struct edge *edge)
{
    CLEANUP(matcher_free) struct matcher matcher = {0};
    int64_t steps = SCHEMA_FREE_STEPS;

    if (key->name.ptr)
        return pattern_search(edge->pattern, key->name, &matcher, &steps);
    if (!key->pattern.ptr)
        return MATCH_NO;
    if (str_equal(key->pattern, edge->name) || (key->also.ptr && str_equal(key->also, edge->name)))
        return MATCH_YES;
    return key->also.ptr ? MATCH_NO : MATCH_UNDECIDED;
}

enum match node_children(struct edges *out, struct ground *ground, const struct node *node,
                         const struct key *key, bool duties)
{
    if (key->is_item) {
        edges_include(out, node_of_item(node, key->index));
        return node_of_item(node, key->index) ? MATCH_YES : MATCH_NO;
    }

    const json_t *place =
        key->name.ptr && node->declared ? look_up(ground, node, 'p', key->name) : NULL;
    enum match known = place ? MATCH_YES : MATCH_NO;

    if (place)
        edges_include(out, node->properties.at[json_integer_value(place)].node);
    for (EACH_EDGE(edge, node->pattern_properties)) {
        enum match match = key_matches(key, edge);

        if (match == MATCH_YES || (match == MATCH_UNDECIDED && duties && key->name.ptr))
            edges_include(out, edge->node);
        if (match != MATCH_NO && known != MATCH_YES)
            known = match;
    }
    if (known == MATCH_NO || (known == MATCH_UNDECIDED && duties))
        edges_include(out, node->additional);
    return node->additional ? MATCH_YES : known;
}

struct node *node_rest(const struct node *node, const struct key *key)
{
    return key->is_item ? node->unevaluated_items : node->unevaluated_properties;
}

void node_family(struct edges *family, const struct node *node)
{
    size_t next = family->count;

    edges_include(family, (struct node *)node);
    for (; next < family->count; next++)
        for (EACH_EDGE(edge, family->at[next].node->in_place))
            edges_include(family, edge->node);
}

static bool may_evaluate(struct ground *ground, const struct node *node, const struct key *key)
{
    AUTO_EDGES family = {0};
    AUTO_EDGES unused = {0};

    node_family(&family, node);
    for (EACH_EDGE(edge, family))
        if (node_children(&unused, ground, edge->node, key, false) != MATCH_NO ||
            (key->is_item && edge->node->contains) ||
            (edge->node != node && node_rest(edge->node, key)))
            return true;
    return false;
}

struct facts facts_of_child(const struct facts *facts, const struct key *key)
{
    struct facts child = facts_of(facts->ground, NULL);
    AUTO_EDGES nodes = {0};

    for (EACH_EDGE(edge, facts->holds)) {
        node_children(&nodes, facts->ground, edge->node, key, false);
        if (node_rest(edge->node, key) && !may_evaluate(facts->ground, edge->node, key))
            edges_include(&nodes, node_rest(edge->node, key));
    }
    for (EACH_EDGE(edge, nodes))
        facts_add(&child, edge->node);
    return child;
}

static void keys_add(struct keys *keys, struct key key)
{
    keys->at = array_grow(keys->at, keys->count, sizeof key);
    keys->at[keys->count++] = key;
}

struct keys keys_of(struct edges nodes, unsigned types)
{
    struct keys keys = {0};

    if (types & TYPE_BIT(TYPE_ARRAY)) {
        for (EACH_EDGE(edge, nodes))
            while (keys.count < edge->node->prefix_items.count)
                keys_add(&keys, (struct key){.is_item = true, .index = keys.count});
        keys_add(&keys, (struct key){.is_item = true, .index = SIZE_MAX});
    }
    if (!(types & TYPE_BIT(TYPE_OBJECT)))
        return keys;

    json_auto_t *names = json_object(), *patterns = json_object();
    for (EACH_EDGE(edge, nodes)) {
        for (EACH_EDGE(field, edge->node->properties))
            if (set_add(names, field->name))
                keys_add(&keys, (struct key){.name = field->name});
        for (EACH_EDGE(field, edge->node->pattern_properties))
            if (set_add(patterns, field->name))
                keys_add(&keys, (struct key){.pattern = field->name});
    }
    keys_add(&keys, (struct key){0});
    return keys;
}
