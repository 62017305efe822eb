/* The proofs about two schemas, put into words. */
#include "cli/form/contract.h"
#include "cli/form/schema_proof.h"

#include <assert.h>

struct comparison {
    struct diff *diff;
    const char *at;
    bool reported;
    bool widening;   /* the proof runs from the new schema to the old */
    json_t *blamed;  /* what has a reason already */
    size_t findings; /* of the present proof */
};

/* A change that fails both proofs, such as another pattern, is told once. */
static void add(struct comparison *c, enum change change, const struct node *node,
                const char *keyword, const json_t *detail, const char *message)
{
    AUTO_BUF pointer = {0};
    AUTO_BUF id = {0};

    buf_printf(&pointer, "%s%s", c->at, node->location);
    if (keyword)
        json_pointer_add(&pointer, str_of(keyword));
    buf_printf(&id, "%s ", pointer.ptr);
    if (detail)
        json_write_canonical(&id, detail);
    c->findings++;
    if (set_add(c->blamed, buf_str(&id)))
        diff_add(c->diff, change, pointer.ptr, "%s", message);
}

static char *describe_values(const json_t *old, const json_t *new)
{
    AUTO_FREE char *was = value_brief(old);
    AUTO_FREE char *now = value_brief(new);

    if (!old)
        return xasprintf("is new: %s", now);
    if (!new)
        return xasprintf("is gone; it was %s", was);
    if (streq(was, now))
        return xstrdup("may mean something else than it did");
    return xasprintf("was %s, and is now %s", was, now);
}

static char *describe_gap(const struct gap *gap, const struct node *old, const struct node *new,
                          bool widening)
{
    AUTO_FREE char *detail = value_brief(gap->detail);

    if (!gap->keyword && !gap->given)
        return xstrdup(widening ? "no longer forbids anything" : "forbids what was allowed");
    if (!gap->keyword)
        return xstrdup(widening ? "is newly allowed" : "is no longer allowed");
    if (gap->detail && streq(gap->keyword, "enum"))
        return xasprintf("%s accepts %s", widening ? "now" : "no longer", detail);
    if (gap->detail)
        return xasprintf("%s requires %s", widening ? "no longer" : "now", detail);

    AUTO_FREE char *text = describe_values(old ? json_object_get(old->source, gap->keyword) : NULL,
                                           new ? json_object_get(new->source, gap->keyword) : NULL);
    return xasprintf("%s%s", text, old ? "" : ", where any value was allowed");
}

static void add_gap(const struct gap *gap, void *context)
{
    struct comparison *c = context;
    const struct node *old = c->widening ? gap->goal : gap->given;
    const struct node *new = c->widening ? gap->given : gap->goal;
    /* Point into the new schema; but what a `false` rules out stands on the other side. */
    bool at_given = gap->given && (!gap->keyword || c->widening);
    const struct node *node = at_given ? gap->given : gap->goal;
    AUTO_FREE char *message = describe_gap(gap, old, new, c->widening);
    const char *keyword = gap->keyword;

    assert(node);
    if (gap->detail && keyword && streq(keyword, "enum") && !node->choices)
        keyword = node->constant ? "const" : NULL;
    add(c, c->widening && !(c->reported && gap->goal->types) ? CHANGE_COMPATIBLE : CHANGE_BREAKING,
        node, keyword, gap->keyword ? gap->detail : NULL, message);
}

static const json_t *unwrapped(const json_t *values)
{
    return json_array_size(values) == 1 ? json_array_get(values, 0) : values;
}

static void add_shift(const struct shift *shift, void *context)
{
    const json_t *old = unwrapped(shift->old_values), *new = unwrapped(shift->new_values);
    AUTO_FREE char *message = describe_values(old, new);
    bool harmless = streq(shift->keyword, "deprecated") ||
                    (streq(shift->keyword, "x-takoform-target-formrefs") && json_is_array(old) &&
                     json_has_all(new, old));

    add(context, harmless ? CHANGE_COMPATIBLE : CHANGE_BREAKING,
        shift->new_node ? shift->new_node : shift->old_node, shift->keyword, NULL, message);
}

/* A proof that fails leaves a reason, even if it has found no place to blame. */
static void prove_inclusion(struct comparison *c, struct prover *prover,
                            const struct schema *narrow, const struct schema *wide)
{
    AUTO_FACTS facts = facts_of(&prover->ground, narrow->nodes.at[0].node);

    c->findings = 0;
    if (prove(prover, &facts, wide->nodes.at[0].node) || (c->findings && prover->ground.steps >= 0))
        return;
    if (c->widening)
        diff_add(c->diff, c->reported ? CHANGE_BREAKING : CHANGE_COMPATIBLE, c->at,
                 "may accept more than it did");
    else if (prover->ground.steps >= 0)
        diff_add(c->diff, CHANGE_BREAKING, c->at, "cannot be shown to accept all that it did");
}

void compare_schemas(struct diff *diff, const char *at, const struct schema *old,
                     const struct schema *new, bool reported)
{
    json_auto_t *bare_old = schema_without_prose(old), *bare_new = schema_without_prose(new);
    json_auto_t *blamed = json_object();
    struct comparison c = {.diff = diff, .at = at, .reported = reported, .blamed = blamed};

    if (json_same(bare_old, bare_new))
        return;

    CLEANUP(prover_free) struct prover prover = prover_for(old, new);
    prover.report = add_gap;
    prover.context = &c;
    prove_inclusion(&c, &prover, old, new);
    schema_each_shift(&prover, old, new, add_shift);
    if (prover.ground.steps < 0) {
        diff_add(diff, CHANGE_BREAKING, at, "takes more work to compare than the limit allows");
        return;
    }
    c.widening = true;
    prove_inclusion(&c, &prover, new, old);
}
