/*
 * The inside of a compiled schema: for schema*.c, and for src/cli/form/, which reasons about
 * schemas instead of applying them. To validate a value, base/schema.h is enough.
 */
#pragma once

#include "base/pattern.h"
#include "base/schema.h"

/* Above the nesting that json_parse() allows, with its envelopes. */
#define SCHEMA_MAX_DEPTH (JSON_MAX_DEPTH + 16)
/* The work that a value of any size may take. */
#define SCHEMA_FREE_STEPS 1000000

enum type {
    TYPE_OBJECT,
    TYPE_ARRAY,
    TYPE_STRING,
    TYPE_NUMBER,
    TYPE_INTEGER,
    TYPE_BOOLEAN,
    TYPE_NULL,
    TYPE_COUNT
};

#define TYPE_BIT(type) (1U << (type))
#define ANY_TYPE (TYPE_BIT(TYPE_COUNT) - 1)

/* A subschema. The name is its key, where it has one. */
struct edge {
    struct str name;
    struct node *node;
    struct pattern *pattern; /* the name, compiled, in patternProperties */
};

struct edges {
    struct edge *at;
    size_t count;
};

/* The head of a `for` loop. */
#define EACH_EDGE(it, edges)                                                                       \
    struct edge *it = (edges).at;                                                                  \
    it &&it < (edges).at + (edges).count;                                                          \
    it++

struct span {
    int64_t min, max;
};

/* One schema object. Its JSON members are borrowed from the source, but for an enum's index. */
struct node {
    const json_t *source;
    unsigned types; /* none for the schema `false` */
    int64_t cost;   /* the steps that one visit takes, whatever the value */

    const json_t *constant, *choices;
    json_t *strings, *others; /* `choices` again: its strings as keys, and the rest as an array */
    const json_t *fallback;

    const json_t *minimum, *maximum, *above, *below, *multiple_of;

    struct span length;
    struct pattern *pattern;
    bool is_uri;

    struct span item_count, contains_count;
    struct edges prefix_items;
    struct node *items, *contains, *unevaluated_items;
    bool unique;

    struct span field_count;
    const json_t *declared; /* the source of `properties` */
    const json_t *required, *dependent_required;
    struct edges properties, pattern_properties;
    struct node *additional, *names, *unevaluated_properties;

    /* These apply to the same value as the node itself. A $ref is one more of `all_of`. */
    struct edges all_of, any_of, one_of, dependent_schemas;
    struct node *negated, *condition, *then, *otherwise;
    struct edges in_place; /* all of them together */
    int height;            /* the longest chain of them; -1 while it is being measured */

    char *location; /* in the source, as a JSON Pointer */
};

struct schema {
    json_t *source;
    struct edges nodes; /* the root is first */
    bool has_defaults;
};

void edges_add(struct edges *edges, struct edge edge);
/* Adds `node` unless it is NULL or there already. */
void edges_include(struct edges *edges, struct node *node);
void edges_free(struct edges *edges);

/* The one value that `node` accepts, if it says so outright. Such a field tells branches apart. */
const json_t *node_only_value(const struct node *node);

/* The subschema for the item at `index`, or NULL. */
static inline struct node *node_of_item(const struct node *node, size_t index)
{
    return index < node->prefix_items.count ? node->prefix_items.at[index].node : node->items;
}

struct compiler {
    struct schema *schema;
    struct buf at;   /* the pointer to what is being read */
    json_t *indexes; /* each node's place in the schema's list, by its location */
    struct error *error;
};

/* Reads the schema at `c->at`, and all inside it, into the list of nodes. Follows no $ref. */
int node_compile(struct compiler *c, const json_t *source, struct node **out);
/* Sets the error to `c->at` and the rest of the sentence, and returns -1. */
int schema_refuse(struct compiler *c, const char *format, ...) PRINTF(2, 3);

enum rule {
    RULE_ABSENT,  /* there is no value at all */
    RULE_NOTHING, /* the schema is `false` */
    RULE_TYPE,
    RULE_CONST,
    RULE_ENUM,
    RULE_RANGE,
    RULE_MULTIPLE,
    RULE_LENGTH,
    RULE_PATTERN,
    RULE_URI,
    RULE_ITEM_COUNT,
    RULE_UNIQUE,
    RULE_CONTAINS,
    RULE_FIELD_COUNT,
    RULE_UNKNOWN_FIELD,
    RULE_UNEVALUATED_FIELD,
    RULE_REQUIRED,
    RULE_NOT,
    RULE_AMBIGUOUS,
    RULE_LIMIT,
};

struct reason {
    enum rule rule;
    const struct node *node;
    const json_t *missing; /* RULE_REQUIRED: the name */
    const char *needed_by; /* RULE_REQUIRED: the field that asks for it, if one does */
    size_t first, second;  /* RULE_UNIQUE and RULE_AMBIGUOUS: the two that clash */
};

/* One token of a pointer: a key, or with a NULL `ptr` an index in `len`. */
struct step {
    const char *ptr;
    size_t len;
};

/* A violation before it is put into words, which most never are: they only rule out a branch. */
struct miss {
    const json_t *value; /* NULL if it is the name of the field at `path` that is wrong */
    size_t depth;
    size_t count; /* of reasons, each from a branch that came as near; not all may be kept */
    struct reason reasons[8];
    struct step path[SCHEMA_MAX_DEPTH];
    int64_t work; /* how many of the free steps the check took; set for a valid value too */
};

/* Sets `miss`, which borrows from `node` and `value`, unless the value is valid. */
bool node_accepts(const struct node *node, const json_t *value, struct miss *miss);

/* Keeps in `best` whichever tells more about a value at `depth` that no branch accepts. */
void miss_keep_nearer(struct miss *best, const struct miss *other, size_t depth);
void miss_explain(const struct miss *miss, struct violation *violation);

/* Whether filling in the defaults inside the `default` of `node` comes to an end. */
bool node_default_ends(struct node *node);

/* The steps that it takes to read all of a value once. */
int64_t value_weight(const json_t *value);
