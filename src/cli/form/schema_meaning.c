/*
 * What a schema says beside validity: defaults and annotations, here called marks. Both schemas
 * are followed down through every place that a value can have. Where a mark depends on a branch,
 * each pair of branches that one value might take is compared.
 */
#include "cli/form/schema_proof.h"

enum {
    OLD,
    NEW,
    MAX_NESTING = 1024,
};

struct walk {
    struct prover *prover;
    json_t *visited;
    int nesting;
    void (*visit)(const struct shift *shift, void *context);
};

/* One value: what applies to it under each schema, and all that is known of it. */
struct place {
    struct facts applied[2], known;
    struct edges absent; /* names of fields that it lacks */
    size_t next[2];      /* the next choice to make: CHOICE_COUNT of them for each applied node */
};

enum choice {
    CHOICE_ANY,
    CHOICE_ONE,
    CHOICE_IF,
    CHOICE_DEPENDENT,
    CHOICE_COUNT
};

static void place_free(struct place *place)
{
    facts_free(&place->applied[OLD]);
    facts_free(&place->applied[NEW]);
    facts_free(&place->known);
    edges_free(&place->absent);
}

static struct place place_copy(const struct place *place)
{
    return (struct place){
        {facts_with(&place->applied[OLD], NULL), facts_with(&place->applied[NEW], NULL)},
        facts_with(&place->known, NULL),
        edges_copy(place->absent),
        {place->next[OLD], place->next[NEW]},
    };
}

static bool is_annotation(const char *keyword)
{
    return after_prefix(keyword, "x-") || after_prefix(keyword, "content") ||
           streq(keyword, "deprecated") || streq(keyword, "readOnly") ||
           streq(keyword, "writeOnly");
}

static bool is_annotated(const struct node *node)
{
    const char *keyword;
    json_t *value;

    json_object_foreach((json_t *)node->source, keyword, value)
        if (is_annotation(keyword))
            return true;
    return false;
}

/* Extends `nodes` to all below them, until one has a mark. */
static bool reach_mark(struct walk *walk, struct edges *nodes)
{
    json_auto_t *seen = json_object();

    for (size_t i = 0; i < nodes->count; i++, walk->prover->ground.steps--) {
        const struct node *node = nodes->at[i].node;

        if (!node ||
            !set_add(seen, (struct str){(char *)&(uintptr_t){(uintptr_t)node}, sizeof(uintptr_t)}))
            continue;
        if (is_annotated(node) || node->fallback)
            return true;

        const struct edges lists[] = {node->in_place, node->properties, node->pattern_properties,
                                      node->prefix_items};
        struct node *singles[] = {node->items, node->additional, node->unevaluated_items,
                                  node->unevaluated_properties};

        for (size_t j = 0; j < COUNT(lists); j++)
            for (EACH_EDGE(edge, lists[j]))
                edges_add(nodes, (struct edge){.node = edge->node});
        for (size_t j = 0; j < COUNT(singles); j++)
            edges_add(nodes, (struct edge){.node = singles[j]});
    }
    return false;
}

/* The different values that the facts give the keyword, and the first node that gives one. */
static json_t *values_of(const struct facts *facts, const char *keyword, const struct node **first)
{
    json_t *values = NULL;

    for (EACH_EDGE(edge, facts->holds)) {
        json_t *value = json_object_get(edge->node->source, keyword);

        if (value && !values) {
            values = json_array();
            *first = edge->node;
        }
        if (value && !json_same(value, json_array_get(values, json_array_size(values) - 1)))
            json_array_append(values, value);
    }
    return values;
}

/* A side without facts has no value for the keyword. */
static void compare_mark(struct walk *walk, const struct facts *old, const struct facts *new,
                         const char *keyword)
{
    struct shift shift = {.keyword = keyword};
    json_auto_t *was = old ? values_of(old, keyword, &shift.old_node) : NULL;
    json_auto_t *now = new ? values_of(new, keyword, &shift.new_node) : NULL;

    shift.old_values = was;
    shift.new_values = now;
    if (!json_same(was, now))
        walk->visit(&shift, walk->prover->context);
}

static void compare_annotations(struct walk *walk, const struct place *place)
{
    const char *keyword;
    json_t *value;

    for (int side = OLD; side <= NEW; side++)
        for (EACH_EDGE(edge, place->applied[side].holds))
            json_object_foreach((json_t *)edge->node->source, keyword, value)
                if (is_annotation(keyword))
                    compare_mark(walk, &place->applied[OLD], &place->applied[NEW], keyword);
}

/* Adds what the nodes may apply to the children at `key`. */
static void add_children(struct edges *out, const struct walk *walk, struct edges nodes,
                         const struct key *key)
{
    for (EACH_EDGE(edge, nodes)) {
        node_children(out, &walk->prover->ground, edge->node, key, true);
        edges_include(out, node_rest(edge->node, key));
    }
}

/* Whether any of the branches speaks of the children at `key`, or for NULL annotates the value. */
static bool matter(const struct walk *walk, struct edges branches, const struct key *key)
{
    for (EACH_EDGE(branch, branches)) {
        AUTO_EDGES family = {0};
        AUTO_EDGES children = {0};

        node_family(&family, branch->node);
        for (EACH_EDGE(edge, family))
            if (!key && is_annotated(edge->node))
                return true;
        if (key)
            add_children(&children, walk, family, key);
        if (children.count)
            return true;
    }
    return false;
}

static void choose(struct walk *walk, const struct place *place, const struct key *key);

/* Goes on with `applies` added, if a value may pass `passes` and fail all other of `fails`. */
static void take(struct walk *walk, const struct place *place, const struct key *key, int side,
                 const struct node *passes, struct edges fails, const struct node *applies)
{
    if (passes && refute(walk->prover, &place->known, passes))
        return;

    CLEANUP(place_free) struct place next = place_copy(place);
    next.known.first_open = next.known.holds.count;
    facts_add(&next.known, passes);
    for (EACH_EDGE(edge, fails))
        if (edge->node != passes && follows(walk->prover, &next.known, edge->node))
            return;
    for (EACH_EDGE(edge, fails))
        if (edge->node != passes)
            edges_add(&next.known.fails, *edge);
    if (side == OLD)
        facts_add(&next.known, applies);
    facts_add(&next.applied[side], applies);
    choose(walk, &next, key);
}

/* Goes on with each subset of these dependentSchemas that a value's fields may bring in. */
static void take_dependents(struct walk *walk, const struct place *place, const struct key *key,
                            int side, struct edges list)
{
    while (list.count && !matter(walk, (struct edges){list.at, 1}, key))
        list = (struct edges){list.at + 1, list.count - 1};
    if (!list.count || --walk->prover->ground.steps < 0) {
        choose(walk, place, key);
        return;
    }

    CLEANUP(place_free) struct place next = place_copy(place);
    struct edges later = {list.at + 1, list.count - 1};
    bool absent = false;

    for (EACH_EDGE(edge, place->absent))
        absent |= str_equal(edge->name, list.at->name);
    if (!facts_have_field(&place->known, list.at->name)) {
        CLEANUP(place_free) struct place without = place_copy(place);

        edges_add(&without.absent, (struct edge){.name = list.at->name});
        take_dependents(walk, &without, key, side, later);
    }
    facts_add_field(&next.known, list.at->name);
    facts_add(&next.applied[side], list.at->node);
    if (!absent && !facts_conflict(&next.known, 1))
        take_dependents(walk, &next, key, side, later);
}

/* False if the choice does not matter. */
static bool take_each(struct walk *walk, const struct place *place, const struct key *key, int side,
                      const struct node *node, enum choice choice)
{
    struct edge outcomes[] = {{.node = node->then}, {.node = node->otherwise}};
    struct edge test = {.node = node->condition};
    const struct edges lists[] = {
        node->any_of, node->one_of, {outcomes, node->condition ? 2 : 0}, node->dependent_schemas};
    struct edges list = lists[choice];

    if (!matter(walk, list, key) || (choice == CHOICE_DEPENDENT && key && key->is_item))
        return false;
    if (choice == CHOICE_DEPENDENT) {
        take_dependents(walk, place, key, side, list);
    } else if (choice == CHOICE_IF) {
        take(walk, place, key, side, test.node, (struct edges){0}, node->then);
        take(walk, place, key, side, NULL, (struct edges){&test, 1}, node->otherwise);
    } else {
        /* Of an anyOf, the first branch that holds counts. */
        for (size_t i = 0; i < list.count; i++)
            take(walk, place, key, side, list.at[i].node,
                 (struct edges){list.at, choice == CHOICE_ANY ? i : list.count}, list.at[i].node);
    }
    return true;
}

static void compare_place(struct walk *walk, const struct place *place);

/* A field has a default only where `properties` names it. */
static const struct facts *defaults_of(const struct place *parent, const struct place *child,
                                       int side, const struct key *key)
{
    for (EACH_EDGE(edge, parent->applied[side].holds))
        if (json_object_getn(edge->node->declared, key->name.ptr, key->name.len))
            return &child->applied[side];
    return NULL;
}

static bool fits(const struct facts *facts, const json_t *value)
{
    struct miss miss;

    for (EACH_EDGE(edge, facts->holds))
        if (!ground_accepts(facts->ground, edge->node, value, &miss))
            return false;
    return true;
}

static void compare_child(struct walk *walk, const struct place *parent, const struct key *key)
{
    CLEANUP(place_free)
    struct place child = {
        .applied = {facts_of_child(&parent->applied[OLD], key),
                    facts_of_child(&parent->applied[NEW], key)},
    };
    AUTO_BUF id = {0};

    child.known = facts_with(&child.applied[OLD], NULL);

    bool allowed = child.known.types, filled = false, valid = true;
    /* The default of a field that was not allowed before gives no old value another meaning. */
    if (key->name.ptr && !facts_have_field(&parent->known, key->name)) {
        const struct facts *old = defaults_of(parent, &child, OLD, key);

        for (EACH_EDGE(edge, child.known.holds)) {
            filled |= old && edge->node->fallback;
            valid &= !old || !edge->node->fallback || fits(&child.known, edge->node->fallback);
        }
        if (allowed || filled)
            compare_mark(walk, old, defaults_of(parent, &child, NEW, key), "default");
    }
    /* Defaults are filled in inside a default too, even one that its own schema refuses. */
    if (!valid) {
        facts_free(&child.known);
        child.known = facts_of(&walk->prover->ground, NULL);
        buf_putc(&id, '!');
    }
    if (!filled && (!allowed || !child.applied[NEW].types))
        return;
    facts_put_id(&id, &child.applied[OLD]);
    facts_put_id(&id, &child.applied[NEW]);
    if (set_add(walk->visited, buf_str(&id)))
        compare_place(walk, &child);
}

/* Whether no old value has those children, not even by default. */
static bool is_moot(const struct facts *old, const struct key *key)
{
    AUTO_FACTS child = facts_of_child(old, key);

    for (EACH_EDGE(edge, child.holds))
        if (edge->node->fallback)
            return false;
    return !child.types;
}

/* Settles each choice that bears on the children at `key`, or on the value, and compares those. */
static void choose(struct walk *walk, const struct place *place, const struct key *key)
{
    struct place rest = *place;
    bool settled = true;

    if (walk->nesting == MAX_NESTING)
        walk->prover->ground.steps = -1;
    if (--walk->prover->ground.steps < 0)
        return;
    walk->nesting++;
    for (int side = OLD; side <= NEW; side++) {
        if (settled && side == NEW && key && is_moot(&rest.applied[OLD], key))
            settled = false;
        while (settled && rest.next[side] < rest.applied[side].holds.count * CHOICE_COUNT) {
            size_t next = rest.next[side]++;
            const struct node *node = rest.applied[side].holds.at[next / CHOICE_COUNT].node;

            settled = !take_each(walk, &rest, key, side, node, next % CHOICE_COUNT);
        }
    }
    if (settled && !key)
        compare_annotations(walk, place);
    else if (settled && place->known.types & TYPE_BIT(key->is_item ? TYPE_ARRAY : TYPE_OBJECT))
        compare_child(walk, place, key);
    walk->nesting--;
}

static void compare_key(struct walk *walk, const struct place *place, struct edges family,
                        const struct key *key)
{
    AUTO_EDGES children = {0};

    if (--walk->prover->ground.steps < 0)
        return;
    add_children(&children, walk, family, key);
    if (reach_mark(walk, &children))
        choose(walk, place, key);
}

static void compare_place(struct walk *walk, const struct place *place)
{
    AUTO_EDGES family = {0};

    for (int side = OLD; side <= NEW; side++)
        for (EACH_EDGE(edge, place->applied[side].holds))
            node_family(&family, edge->node);
    choose(walk, place, NULL);

    struct keys keys = keys_of(family, place->known.types);
    for (size_t i = 0; i < keys.count; i++) {
        struct key key = keys.at[i];

        if (!key.pattern.ptr)
            compare_key(walk, place, family, &key);
        /* One pattern's schema may name a field to which another's gives a default. */
        for (size_t j = i; key.pattern.ptr && j < keys.count && walk->prover->ground.steps >= 0;
             j++)
            if ((key.also = keys.at[j].pattern).ptr)
                compare_key(walk, place, family, &key);
    }
    free(keys.at);
}

void schema_each_shift(struct prover *prover, const struct schema *old, const struct schema *new,
                       void (*visit)(const struct shift *shift, void *context))
{
    json_auto_t *visited = json_object();
    const struct node *root = old->nodes.at[0].node;
    CLEANUP(place_free)
    struct place place = {
        .applied = {facts_of(&prover->ground, root),
                    facts_of(&prover->ground, new->nodes.at[0].node)},
        .known = facts_of(&prover->ground, root),
    };

    compare_place(&(struct walk){.prover = prover, .visited = visited, .visit = visit}, &place);
}
