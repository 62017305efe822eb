/*
 * Showing that whatever one schema accepts, another does.
 *
 * 1. Each rule is sufficient and none is necessary, so giving up is always safe.
 * 2. Only a claim about a child is assumed while it is proved. It is used again only for a smaller
 *    value, which makes a proof through a recursive $ref an induction.
 * 3. When such a claim fails, all that was shown since it was assumed is forgotten.
 * 4. A rule that fails is tried again for each case of one anyOf, oneOf or `if` that holds. Inside
 *    a case only what the case brought is split further, so that the cases do not multiply.
 */
#include "cli/form/schema_proof.h"

enum {
    FREE_STEPS = 2000000,
    STEPS_PER_NODE = 256,
    MAX_WORK = 500000000,
    MAX_NESTING = 1024,
    TAG_LEVELS = 2, /* how deep in two branches the field that tells them apart may be */
};

typedef bool rule(struct prover *prover, const struct facts *facts, const struct node *goal);

struct prover prover_for(const struct schema *a, const struct schema *b)
{
    struct prover prover = {
        .ground = {.index = json_object(),
                   .steps =
                       FREE_STEPS + STEPS_PER_NODE * (int64_t)(a->nodes.count + b->nodes.count),
                   .work = MAX_WORK},
        .verdicts = json_object(),
        .assumed = json_array(),
        .explained = json_object(),
    };

    facts_index(prover.ground.index, a);
    facts_index(prover.ground.index, b);
    return prover;
}

void prover_free(struct prover *prover)
{
    json_decref(prover->ground.index);
    json_decref(prover->verdicts);
    json_decref(prover->assumed);
    json_decref(prover->explained);
}

/* The node that has the keyword, or else the first that is more than a way to another. */
static const struct node *counterpart(const struct facts *facts, const char *keyword)
{
    for (EACH_EDGE(edge, facts->holds))
        if (!keyword || json_object_get(edge->node->source, keyword))
            return edge->node;
    for (EACH_EDGE(edge, facts->holds))
        if (!json_object_get(edge->node->source, "$ref"))
            return edge->node;
    return NULL;
}

bool need(struct prover *prover, bool shown, const struct facts *facts, const struct node *goal,
          const char *keyword, const json_t *detail)
{
    if (!shown && prover->report && prover->ground.steps >= 0)
        prover->report(&(struct gap){counterpart(facts, keyword), goal, keyword, detail},
                       prover->context);
    return shown;
}

static bool quietly(rule *apply, struct prover *prover, const struct facts *facts,
                    const struct node *goal)
{
    void (*report)(const struct gap *, void *) = TAKE(prover->report);
    bool shown = apply(prover, facts, goal);

    prover->report = report;
    return shown;
}

bool follows(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    return quietly(prove, prover, facts, goal);
}

static bool induce(struct prover *prover, const struct facts *child, const struct node *goal,
                   struct str claim)
{
    const json_t *verdict = json_object_get(prover->verdicts, claim.ptr);
    size_t before = json_array_size(prover->assumed);

    if (verdict)
        return json_is_true(verdict);
    json_object_set(prover->verdicts, claim.ptr, json_true());
    json_array_append_new(prover->assumed, json_string(claim.ptr));
    if (follows(prover, child, goal))
        return true;
    for (size_t last = json_array_size(prover->assumed); last-- > before;) {
        json_object_del(prover->verdicts, json_string_value(json_array_get(prover->assumed, last)));
        json_array_remove(prover->assumed, last);
    }
    json_object_set(prover->verdicts, claim.ptr, json_false());
    return false;
}

bool prove_child(struct prover *prover, const struct facts *child, const struct node *goal)
{
    AUTO_BUF claim = {0};

    facts_put_id(&claim, child);
    buf_printf(&claim, "%p", (const void *)goal);
    if (induce(prover, child, goal, buf_str(&claim)))
        return true;
    if (prover->report && set_add(prover->explained, buf_str(&claim)))
        prove(prover, child, goal);
    return false;
}

bool child_follows(struct prover *prover, const struct facts *child, const struct node *goal)
{
    return quietly(prove_child, prover, child, goal);
}

static bool includes(struct prover *prover, const struct node *narrow, const struct node *wide)
{
    AUTO_FACTS facts = facts_of(&prover->ground, narrow);

    return follows(prover, &facts, wide);
}

static bool refute_all(struct prover *prover, const struct facts *facts, struct edges branches)
{
    for (EACH_EDGE(edge, branches))
        if (!refute(prover, facts, edge->node))
            return false;
    return branches.count > 0;
}

bool refute(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    if (--prover->ground.steps < 0)
        return false;

    AUTO_FACTS both = facts_with(facts, goal);
    if (facts_conflict(&both, TAG_LEVELS))
        return true;
    for (EACH_EDGE(edge, facts->fails))
        if (edge->node == goal || includes(prover, goal, edge->node))
            return true;
    for (EACH_EDGE(edge, goal->all_of))
        if (refute(prover, facts, edge->node))
            return true;
    return (goal->negated && follows(prover, facts, goal->negated)) ||
           refute_all(prover, facts, goal->any_of) || refute_all(prover, facts, goal->one_of);
}

/* Reports each given branch that no branch of the goal takes in, against the likeliest one. */
static bool explain_branches(struct prover *prover, const struct facts *facts,
                             const struct node *goal, const char *keyword)
{
    const struct node *given = prover->report ? counterpart(facts, keyword) : NULL;
    bool any = streq(keyword, "anyOf"), explained = false;
    struct edges goals = any ? goal->any_of : goal->one_of;

    if (!given)
        return need(prover, false, facts, goal, keyword, NULL);

    struct edges branches = any ? given->any_of : given->one_of;
    for (EACH_EDGE(branch, branches)) {
        AUTO_FACTS known = facts_with(facts, branch->node);
        AUTO_FACTS alone = facts_of(&prover->ground, branch->node);
        const struct node *likeliest = NULL;
        bool taken = false;

        for (EACH_EDGE(edge, goals)) {
            taken = taken || follows(prover, &known, edge->node);
            if ((!likeliest || edge - goals.at == branch - branches.at) &&
                !refute(prover, &known, edge->node))
                likeliest = edge->node;
        }
        if (!taken)
            explained |= likeliest ? !prove(prover, &alone, likeliest)
                                   : !need(prover, false, &alone, goal, NULL, NULL);
    }
    return !explained && need(prover, false, facts, goal, keyword, NULL);
}

static bool prove_any_of(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    for (EACH_EDGE(edge, goal->any_of))
        if (follows(prover, facts, edge->node))
            return true;
    return !goal->any_of.count || explain_branches(prover, facts, goal, "anyOf");
}

static bool prove_one_of(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    for (EACH_EDGE(edge, goal->one_of)) {
        bool alone = follows(prover, facts, edge->node);

        for (EACH_EDGE(other, goal->one_of))
            alone = alone && (other == edge || refute(prover, facts, other->node));
        if (alone)
            return true;
    }
    return !goal->one_of.count || explain_branches(prover, facts, goal, "oneOf");
}

static bool prove_not(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    return !goal->negated ||
           need(prover, refute(prover, facts, goal->negated), facts, goal, "not", NULL);
}

/* Adds that the node's `if` has that outcome, and so that its `then` or `else` holds. */
static void add_outcome(struct facts *facts, const struct node *node, bool outcome)
{
    if (outcome)
        facts_add(facts, node->condition);
    else
        edges_include(&facts->fails, node->condition);
    facts_add(facts, outcome ? node->then : node->otherwise);
}

static bool prove_outcome(struct prover *prover, const struct facts *facts, const struct node *goal,
                          bool outcome)
{
    const struct node *test = goal->condition, *next = outcome ? goal->then : goal->otherwise;

    if (!test || !next || (outcome ? refute(prover, facts, test) : follows(prover, facts, test)))
        return true;

    AUTO_FACTS known = facts_with(facts, outcome ? test : NULL);
    if (!outcome)
        edges_include(&known.fails, goal->condition);
    for (EACH_EDGE(edge, facts->holds)) {
        const struct node *other = edge->node->condition;

        if (!other)
            continue;
        /* A test that is only its own keywords may be shown from all the facts. */
        if (outcome ? includes(prover, test, other) ||
                          (!other->in_place.count && quietly(prove_keywords, prover, &known, other))
                    : includes(prover, other, test))
            add_outcome(&known, edge->node, outcome);
    }
    return prove(prover, &known, next);
}

static bool prove_if(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    bool then = prove_outcome(prover, facts, goal, true);

    return (then || prover->report) && prove_outcome(prover, facts, goal, false) && then;
}

static bool prove_dependents(struct prover *prover, const struct facts *facts,
                             const struct node *goal)
{
    bool shown = true;

    for (EACH_EDGE(edge, goal->dependent_schemas)) {
        AUTO_FACTS known = facts_with(facts, NULL);

        facts_add_field(&known, edge->name);
        shown &= facts_conflict(&known, 1) || prove(prover, &known, edge->node);
    }
    return shown;
}

static bool by_cases(rule *apply, struct prover *prover, const struct facts *facts,
                     const struct node *goal);

static struct facts case_of(const struct facts *facts)
{
    struct facts known = facts_with(facts, NULL);

    known.first_open = known.holds.count;
    return known;
}

static bool in_case(rule *apply, struct prover *prover, const struct facts *known,
                    const struct node *goal)
{
    if (--prover->ground.steps < 0)
        return false;
    return facts_are_listed(known)
               ? follows(prover, known, goal)
               : facts_conflict(known, 1) || by_cases(apply, prover, known, goal);
}

static bool in_each_branch(rule *apply, struct prover *prover, const struct facts *facts,
                           const struct node *goal, struct edges branches, bool exclusive)
{
    for (EACH_EDGE(edge, branches)) {
        AUTO_FACTS known = case_of(facts);

        facts_add(&known, edge->node);
        for (EACH_EDGE(other, branches))
            if (exclusive && other != edge)
                edges_add(&known.fails, *other);
        if (!in_case(apply, prover, &known, goal))
            return false;
    }
    return branches.count > 0;
}

static bool in_each_outcome(rule *apply, struct prover *prover, const struct facts *facts,
                            const struct node *goal, const struct node *node)
{
    for (int outcome = 0; node->condition && outcome < 2; outcome++) {
        AUTO_FACTS known = case_of(facts);

        add_outcome(&known, node, outcome);
        if (!in_case(apply, prover, &known, goal))
            return false;
    }
    return node->condition;
}

static bool in_each_type(rule *apply, struct prover *prover, const struct facts *facts,
                         const struct node *goal)
{
    for (int type = 0; type < TYPE_COUNT; type++) {
        AUTO_FACTS known = case_of(facts);

        known.types &= TYPE_BIT(type);
        if (known.types == facts->types || !in_case(apply, prover, &known, goal))
            return false;
    }
    return true;
}

static bool by_cases(rule *apply, struct prover *prover, const struct facts *facts,
                     const struct node *goal)
{
    if (quietly(apply, prover, facts, goal))
        return true;
    for (size_t i = facts->first_open; i < facts->holds.count; i++) {
        const struct node *node = facts->holds.at[i].node;

        if (in_each_branch(apply, prover, facts, goal, node->any_of, false) ||
            in_each_branch(apply, prover, facts, goal, node->one_of, true) ||
            in_each_outcome(apply, prover, facts, goal, node))
            return true;
    }
    return (apply == prove_any_of || apply == prove_one_of) &&
           in_each_type(apply, prover, facts, goal);
}

static bool prove_values(struct prover *prover, const struct facts *facts, const struct node *goal,
                         const json_t *values)
{
    bool shown = true;
    struct miss miss;

    for (size_t i = 0; i < json_array_size(values) && (shown || prover->report); i++) {
        const json_t *value = json_array_get(values, i);

        if (ground_accepts(&prover->ground, goal, value, &miss))
            continue;

        const struct node *blamed = miss.reasons[0].node ? miss.reasons[0].node : goal;
        shown = need(prover, false, facts, blamed, goal->types ? "enum" : NULL, value);
    }
    return shown;
}

bool prove(struct prover *prover, const struct facts *facts, const struct node *goal)
{
    static rule *const rules[] = {prove_keywords, prove_any_of, prove_one_of,
                                  prove_not,      prove_if,     prove_dependents};
    bool shown = true;

    if (prover->nesting == MAX_NESTING)
        prover->ground.steps = -1;
    if (--prover->ground.steps < 0)
        return false;

    json_auto_t *values = facts_values(facts);
    if (values)
        return prove_values(prover, facts, goal, values);
    prover->nesting++;
    for (size_t i = 0; i < COUNT(rules) && (shown || prover->report); i++) {
        if (by_cases(rules[i], prover, facts, goal))
            continue;
        shown = false;
        if (prover->report)
            rules[i](prover, facts, goal);
    }
    for (EACH_EDGE(edge, goal->all_of))
        shown = (shown || prover->report) && prove(prover, facts, edge->node) && shown;
    prover->nesting--;
    return shown;
}
