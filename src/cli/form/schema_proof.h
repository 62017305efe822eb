/* Proofs about two schemas. A false answer means "not shown", and never "shown to be false". */
#pragma once

#include "cli/form/schema_facts.h"

/* Where a proof stopped: `goal` asks for something that `given` does not promise. */
struct gap {
    const struct node *given; /* NULL if nothing constrains the value there */
    const struct node *goal;
    const char *keyword;  /* NULL if the goal is `false` */
    const json_t *detail; /* the name that is required, or the value that is refused */
};

struct prover {
    struct ground ground;
    json_t *verdicts; /* by claim about a child; true also while the claim is being proved */
    json_t *assumed;  /* the claims that stand as true, oldest first */
    json_t *explained;
    int nesting;
    void (*report)(const struct gap *gap, void *context); /* if set, told of every gap */
    void *context;
};

struct prover prover_for(const struct schema *a, const struct schema *b);
void prover_free(struct prover *prover);

/* Whether every value that fits the facts is valid under `goal`, or invalid under it. */
bool prove(struct prover *prover, const struct facts *facts, const struct node *goal);
bool refute(struct prover *prover, const struct facts *facts, const struct node *goal);

/* For the schema_*.c files here. */

/* prove(), reporting nothing. */
bool follows(struct prover *prover, const struct facts *facts, const struct node *goal);
/* prove() and follows() for a child of the value. */
bool prove_child(struct prover *prover, const struct facts *child, const struct node *goal);
bool child_follows(struct prover *prover, const struct facts *child, const struct node *goal);
/* Returns `shown`, after reporting a gap if it is false. */
bool need(struct prover *prover, bool shown, const struct facts *facts, const struct node *goal,
          const char *keyword, const json_t *detail);
/* schema_keyword_proof.c: all of the goal's keywords but those that combine schemas. */
bool prove_keywords(struct prover *prover, const struct facts *facts, const struct node *goal);

/* A default or an annotation that differs. A side that lacks it has NULL for node and values. */
struct shift {
    const char *keyword;
    const struct node *old_node, *new_node;
    const json_t *old_values, *new_values; /* arrays, since several schemas may give one */
};

/* schema_meaning.c: visits each shift at a place that a value under `old` could have. */
void schema_each_shift(struct prover *prover, const struct schema *old, const struct schema *new,
                       void (*visit)(const struct shift *shift, void *context));
