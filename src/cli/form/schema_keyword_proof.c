/* Showing that facts meet one schema's own keywords. schema_proof.c combines schemas. */
#include "cli/form/schema_proof.h"

struct claim {
    struct prover *prover;
    const struct facts *facts;
    const struct node *goal;
    bool shown;
};

/* Whether there is any point in going on. */
static bool is_open(const struct claim *c)
{
    return (c->shown || c->prover->report) && c->prover->ground.steps >= 0;
}

static void check(struct claim *c, bool shown, const char *keyword)
{
    c->shown &= need(c->prover, shown, c->facts, c->goal, keyword, NULL);
}

static void check_span(struct claim *c, size_t member, const char *min, const char *max)
{
    const struct span *goal = (const struct span *)((const char *)c->goal + member);
    struct span given = facts_span(c->facts, member);

    check(c, given.min >= goal->min, min);
    check(c, given.max <= goal->max, max);
}

static void check_numbers(struct claim *c)
{
    const struct node *goal = c->goal;
    double divisor = json_number_value(goal->multiple_of);
    bool divides = !goal->multiple_of || (!(c->facts->types & TYPE_BIT(TYPE_NUMBER)) &&
                                          json_number_is_multiple(1, divisor));

    for (EACH_EDGE(edge, c->facts->holds))
        if (!divides && edge->node->multiple_of)
            divides = json_number_is_multiple(json_number_value(edge->node->multiple_of), divisor);
    check(c, divides, "multipleOf");
    check(c, facts_bound(c->facts, 1, goal->minimum, false), "minimum");
    check(c, facts_bound(c->facts, 1, goal->above, true), "exclusiveMinimum");
    check(c, facts_bound(c->facts, -1, goal->maximum, false), "maximum");
    check(c, facts_bound(c->facts, -1, goal->below, true), "exclusiveMaximum");
}

/* For a keyword that only its like can show. */
static void check_same(struct claim *c, const char *keyword)
{
    const json_t *wanted = json_object_get(c->goal->source, keyword);
    bool shown = !wanted || json_is_false(wanted);

    for (EACH_EDGE(edge, c->facts->holds))
        shown = shown || json_same(wanted, json_object_get(edge->node->source, keyword));
    check(c, shown, keyword);
}

static bool child_includes(struct prover *prover, const struct node *narrow,
                           const struct node *wide)
{
    AUTO_FACTS child = facts_of(&prover->ground, narrow);

    return child_follows(prover, &child, wide);
}

static void check_contains(struct claim *c)
{
    const struct node *goal = c->goal;
    bool enough = goal->contains_count.min == 0;
    bool few = facts_span(c->facts, SPAN(item_count)).max <= goal->contains_count.max;

    for (EACH_EDGE(edge, c->facts->holds)) {
        const struct node *given = edge->node;

        if (!given->contains)
            continue;
        enough = enough || (given->contains_count.min >= goal->contains_count.min &&
                            child_includes(c->prover, given->contains, goal->contains));
        few = few || (given->contains_count.max <= goal->contains_count.max &&
                      child_includes(c->prover, goal->contains, given->contains));
    }
    check(c, enough, json_object_get(goal->source, "minContains") ? "minContains" : "contains");
    check(c, few, "maxContains");
}

static void check_required(struct claim *c, const struct facts *facts, const json_t *names,
                           const char *keyword)
{
    for (size_t i = 0; i < json_array_size(names) && is_open(c); i++) {
        const json_t *name = json_array_get(names, i);

        c->shown &=
            need(c->prover, facts_have_field(facts, json_str(name)), facts, c->goal, keyword, name);
    }
}

static void check_fields(struct claim *c)
{
    const char *field;
    json_t *names;

    check_span(c, SPAN(field_count), "minProperties", "maxProperties");
    check_required(c, c->facts, c->goal->required, "required");
    json_object_foreach((json_t *)c->goal->dependent_required, field, names) {
        AUTO_FACTS known = facts_with(c->facts, NULL);

        facts_add_field(&known, str_of(field));
        if (!facts_conflict(&known, 1))
            check_required(c, &known, names, "dependentRequired");
    }
    if (!c->goal->names)
        return;

    AUTO_FACTS name = facts_of(c->facts->ground, NULL);
    name.types = TYPE_BIT(TYPE_STRING);
    for (EACH_EDGE(edge, c->facts->holds))
        facts_add(&name, edge->node->names);
    c->shown &= prove_child(c->prover, &name, c->goal->names);
}

/* A question about the children at `key` and the goal's unevaluatedItems or -Properties. */
struct rest {
    struct prover *prover;
    const struct node *goal;
    const struct key *key;
    const struct node *contained; /* a `contains` that they are known to pass, or NULL */
};

/* Whether `node`, if it holds, surely evaluates them. */
static bool evaluates(const struct rest *r, const struct facts *facts, const struct node *node)
{
    AUTO_EDGES unused = {0};
    struct prover *prover = r->prover;

    if (!node || --prover->ground.steps < 0)
        return false;
    if (node_children(&unused, facts->ground, node, r->key, false) == MATCH_YES ||
        (node != r->goal && node_rest(node, r->key)) ||
        (r->contained && node->contains && child_includes(prover, r->contained, node->contains)))
        return true;
    for (EACH_EDGE(edge, node->all_of))
        if (evaluates(r, facts, edge->node))
            return true;
    for (int one = 0; one < 2; one++)
        for (EACH_EDGE(edge, one ? node->one_of : node->any_of))
            if (evaluates(r, facts, edge->node) && follows(prover, facts, edge->node))
                return true;
    for (EACH_EDGE(edge, node->dependent_schemas))
        if (!r->key->is_item && facts_have_field(facts, edge->name) &&
            evaluates(r, facts, edge->node))
            return true;
    return node->condition &&
           (((evaluates(r, facts, node->condition) || evaluates(r, facts, node->then)) &&
             follows(prover, facts, node->condition)) ||
            (evaluates(r, facts, node->otherwise) && refute(prover, facts, node->condition)));
}

/* `also` is one more schema that the children pass, or NULL. */
static bool passes_rest(const struct rest *r, const struct facts *facts, const struct node *also)
{
    AUTO_FACTS child = facts_of_child(facts, r->key);

    facts_add(&child, also);
    return child_follows(r->prover, &child, node_rest(r->goal, r->key));
}

static bool is_covered(const struct rest *r, const struct facts *facts)
{
    return evaluates(r, facts, r->goal) || passes_rest(r, facts, r->contained);
}

/* Whether they are covered in each case where `node`, part of `top`, holds and evaluates them. */
static bool covers_each(const struct rest *r, const struct facts *outer, const struct node *node,
                        const struct node *top)
{
    if (!node || --r->prover->ground.steps < 0)
        return !node;

    AUTO_FACTS facts = facts_with(outer, node);
    AUTO_EDGES unused = {0};
    enum match match = node_children(&unused, facts.ground, node, r->key, false);

    if (match == MATCH_YES || (match == MATCH_UNDECIDED && r->key->name.ptr) ||
        (node != top && node_rest(node, r->key)))
        return is_covered(r, &facts);

    bool shown = !(r->key->is_item && node->contains) ||
                 is_covered(&(struct rest){r->prover, r->goal, r->key, node->contains}, &facts);
    const struct edges lists[] = {node->all_of, node->any_of, node->one_of};

    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_EDGE(edge, lists[i]))
            shown = shown && covers_each(r, &facts, edge->node, top);
    for (EACH_EDGE(edge, node->dependent_schemas)) {
        AUTO_FACTS known = facts_with(&facts, NULL);

        facts_add_field(&known, edge->name);
        shown = shown && (r->key->is_item || covers_each(r, &known, edge->node, top));
    }
    if (!shown || !node->condition)
        return shown;

    AUTO_FACTS passed = facts_with(&facts, node->condition);
    edges_include(&facts.fails, node->condition);
    return covers_each(r, &passed, node->condition, top) &&
           covers_each(r, &passed, node->then, top) && covers_each(r, &facts, node->otherwise, top);
}

/* Under a given unevaluated keyword, a child passes that or was evaluated by something. */
static bool prove_rest(const struct rest *r, const struct facts *facts)
{
    if (is_covered(r, facts))
        return true;
    for (EACH_EDGE(edge, facts->holds))
        if (node_rest(edge->node, r->key) && passes_rest(r, facts, node_rest(edge->node, r->key)) &&
            covers_each(r, facts, edge->node, edge->node))
            return true;
    return false;
}

static void check_child(struct claim *c, const struct key *key)
{
    const struct node *rest = node_rest(c->goal, key);
    AUTO_EDGES duties = {0};

    node_children(&duties, c->facts->ground, c->goal, key, true);
    if (rest && !prove_rest(&(struct rest){c->prover, c->goal, key, NULL}, c->facts))
        edges_include(&duties, (struct node *)rest);
    if (!duties.count)
        return;

    AUTO_FACTS child = facts_of_child(c->facts, key);
    for (EACH_EDGE(edge, duties))
        c->shown &= prove_child(c->prover, &child, edge->node);
}

/* An unevaluated keyword depends on what the node's subschemas name, too. */
static void add_namers(struct edges *nodes, const struct node *node)
{
    AUTO_EDGES family = {0};

    if (node->unevaluated_items || node->unevaluated_properties)
        node_family(&family, node);
    edges_add(nodes, (struct edge){.node = (struct node *)node});
    for (EACH_EDGE(edge, family))
        edges_add(nodes, *edge);
}

static void check_children(struct claim *c, unsigned types)
{
    int64_t most = facts_span(c->facts, SPAN(item_count)).max, position = 0;
    AUTO_EDGES nodes = {0};

    add_namers(&nodes, c->goal);
    for (EACH_EDGE(edge, c->facts->holds))
        add_namers(&nodes, edge->node);

    struct keys keys = keys_of(nodes, types);
    for (size_t i = 0; i < keys.count && is_open(c); i++, c->prover->ground.steps--)
        if (!keys.at[i].is_item || position++ < most)
            check_child(c, &keys.at[i]);
    free(keys.at);
}

bool prove_keywords(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    struct claim c = {prover, facts, goal, true};
    unsigned types = facts->types & node_types(goal);

    check(&c, types == facts->types, goal->types ? "type" : NULL);
    check(&c, !goal->constant, "const");
    check(&c, !goal->choices, "enum");
    if (types & NUMBERS)
        check_numbers(&c);
    if (types & TYPE_BIT(TYPE_STRING)) {
        check_span(&c, SPAN(length), "minLength", "maxLength");
        check_same(&c, "pattern");
        check_same(&c, "format");
    }
    if (types & TYPE_BIT(TYPE_ARRAY) && is_open(&c)) {
        check_span(&c, SPAN(item_count), "minItems", "maxItems");
        if (facts_span(facts, SPAN(item_count)).max > 1)
            check_same(&c, "uniqueItems");
        if (goal->contains)
            check_contains(&c);
    }
    if (types & TYPE_BIT(TYPE_OBJECT) && is_open(&c))
        check_fields(&c);
    if (is_open(&c))
        check_children(&c, types);
    return c.shown && prover->ground.steps >= 0;
}
