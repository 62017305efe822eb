/*
 * Where a dispatched Form's effects really live. A driver and a built-in target answer the same
 * calls with the same documents, which docs/drivers.md defines.
 */
#pragma once

#include "base/json.h"
#include "wire/api.h"

enum verb {
    VERB_APPLY,
    VERB_RECONCILE,
    VERB_OBSERVE,
    VERB_COUNT
};

struct call {
    enum verb verb;
    const json_t
        *document;         /* {operation, resource, state, references, parameters, privateInputs} */
    const json_t *secrets; /* an array of each private value that the Host holds for the Resource */
};

enum verdict {
    VERDICT_UNKNOWN,   /* the call may have had any effect; for VERB_OBSERVE, it saw nothing */
    VERDICT_SUCCEEDED, /* for VERB_OBSERVE, it saw `observed` and `output` */
    VERDICT_FAILED,    /* with `effect` */
    VERDICT_RETRY,     /* VERB_RECONCILE only: applying again is safe */
    VERDICT_UNSENT,    /* the call provably never began */
    VERDICT_COUNT
};

/* Zeroed before the call, and freed by the engine. Only `state` may hold a secret. */
struct outcome {
    enum verdict verdict;
    enum effect effect;
    json_t *observed, *output; /* objects; NULL keeps what the Resource has */
    json_t *state;             /* the target's private note; NULL keeps it */
    char *code, *message;      /* why it failed, or is unknown or unsent */
};

struct target {
    const char *name; /* for logs */
    int concurrency;
    /* Blocks until it has an outcome. Up to `concurrency` threads are in it, and observers. */
    void (*call)(struct target *target, const struct call *call, struct outcome *outcome);
    /* Makes present and future calls return soon. NULL if they always do. */
    void (*cancel)(struct target *target);
    void (*free)(struct target *target);
};

extern const char *const verb_names[VERB_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];

/* Sets the verdict and its reason. */
void outcome_explain(struct outcome *outcome, enum verdict verdict, const char *code,
                     const char *format, ...) PRINTF(4, 5);
void outcome_free(struct outcome *outcome);
