/* What is known of a value that nobody has seen: the subschemas that it passes and fails. */
#pragma once

#include "base/schema_node.h"

#define AUTO_FACTS CLEANUP(facts_free) struct facts
#define AUTO_EDGES CLEANUP(edges_free) struct edges

#define NUMBERS (TYPE_BIT(TYPE_NUMBER) | TYPE_BIT(TYPE_INTEGER))
#define SPAN(member) offsetof(struct node, member)

/* What all the facts of one comparison share. */
struct ground {
    json_t *index; /* from facts_index() */
    int64_t steps; /* negative once it has given up, after which nothing is shown */
    int64_t
        work; /* left for what goes on inside steps, which grows with the lists that they read */
};

struct facts {
    struct ground *ground;
    unsigned types;       /* here TYPE_NUMBER is a number with a fraction */
    struct edges holds;   /* with all that their allOf and $ref bring */
    struct edges fails;   /* by `not`, `else` or another branch of oneOf */
    struct edges present; /* names of fields that it has, beside the required ones */
    size_t first_open;    /* the first of `holds` whose branches may still be told apart */
};

/*
 * Some of a value's children: the item at `index` (all later ones for SIZE_MAX), the field `name`,
 * or the fields that no schema at hand names and that match `pattern`, or none if that is NULL.
 */
struct key {
    bool is_item;
    size_t index;
    struct str name, pattern;
    struct str also; /* if set, they match this pattern too, and no third */
};

struct keys {
    struct key *at;
    size_t count;
};

/* Adds the schema's `properties` and `required` to a table, so that wide objects stay cheap. */
void facts_index(json_t *index, const struct schema *schema);

/* node_accepts(), paid for. Once the comparison has given up, it ends in RULE_LIMIT. */
bool ground_accepts(struct ground *ground, const struct node *node, const json_t *value,
                    struct miss *miss);

/* Nothing but that `node`, which may be NULL, holds. */
struct facts facts_of(struct ground *ground, const struct node *node);
/* A copy, in which `node`, which may be NULL, holds too. */
struct facts facts_with(const struct facts *facts, const struct node *node);
void facts_add(struct facts *facts, const struct node *node);
void facts_add_field(struct facts *facts, struct str name);
void facts_free(struct facts *facts);
/* Appends bytes that stand for `types` and `holds`. */
void facts_put_id(struct buf *out, const struct facts *facts);

bool facts_have_field(const struct facts *facts, struct str name);
/* The tightest range of the span at SPAN(member). */
struct span facts_span(const struct facts *facts, size_t member);
/* Whether every number that they allow is within the bound; `sign` is -1 for an upper one. */
bool facts_bound(const struct facts *facts, int sign, const json_t *bound, bool exclusive);
/* Whether their values can be listed. */
bool facts_are_listed(const struct facts *facts);
/* A new array that has each value that they allow, or NULL unless those are listed. */
json_t *facts_values(const struct facts *facts);
/* True only if no value fits. Looks that many levels into required fields. */
bool facts_conflict(const struct facts *facts, int levels);
/* What follows for the children at `key`. */
struct facts facts_of_child(const struct facts *facts, const struct key *key);

/* Of edges without patterns. */
struct edges edges_copy(struct edges edges);
unsigned node_types(const struct node *node);
/* Its unevaluatedItems or unevaluatedProperties. */
struct node *node_rest(const struct node *node, const struct key *key);
/* Adds `node`, and all that may apply to the same value through it. */
void node_family(struct edges *family, const struct node *node);

/*
 * Whether the node's own keywords evaluate the children at `key`. Adds the subschemas that surely
 * apply to them; with `duties`, also those that may, unless another key stands for that case.
 */
enum match node_children(struct edges *out, struct ground *ground, const struct node *node,
                         const struct key *key, bool duties);

/* Keys that together stand for every child that a value of those types can have. Free `at`. */
struct keys keys_of(struct edges nodes, unsigned types);
