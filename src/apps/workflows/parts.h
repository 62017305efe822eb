/* What this folder's files share. A function that takes a call and returns -1 has failed it. */
#pragma once

#include "apps/binding.h"
#include "apps/sandbox.h"
#include "apps/workflows/workflows.h"
#include "store/workflows.h"

enum {
    PURGE_ROWS = 64 /* in one commit, so that other writes are not held up */
};

/* document.c */

struct document {
    struct str text; /* as it was sent; `ptr` is NULL if there is none */
    size_t size;     /* in its canonical form */
};

/* The call's payload, in its pool. `invalid` names the Error for one that breaks the rules. */
int document_take(struct binding_call *call, const char *invalid, struct document *out);
/* Answers with `result`, which it takes over, and with the document as bytes if there is one. */
void document_answer(struct binding_call *call, json_t *result, struct str document);
/* An instance's ID, a step's name or an event's type. */
int argument_name(struct binding_call *call, const char *key, struct str *out);
/* The same, but one that is absent leaves `out` as it is. */
int optional_name(struct binding_call *call, const char *key, struct str *out);

/* instance.c: in a transaction */

/* By its workflow and id. False too if the Workflow is closed. */
bool instance_load(struct txn *txn, struct instance *instance);
int64_t instance_end_of_life(const struct instance *instance);
int64_t instance_end_of_retention(const struct instance *instance);
/* Saves it with that status. Its duty is next due at `wake`, which a terminal status ignores. */
void instance_move(struct txn *txn, struct instance *instance, enum instance_status to,
                   int64_t wake);
/* The step that it last began, if that is pending. */
bool instance_pending_step(struct txn *txn, const struct instance *instance,
                           struct workflow_step *out);
void step_end(struct txn *txn, struct workflow_step *step, enum step_state state,
              struct str result);

/* context.c */

enum ending {
    ENDING_NONE,
    ENDING_PAUSE,       /* at a step that is not due yet */
    ENDING_RETURN,      /* with `output` */
    ENDING_FAILURE,     /* with `reason` and `message` */
    ENDING_CRASH,       /* with `message` */
    ENDING_STAND_IN,    /* its Version has only a stand-in for the class */
    ENDING_INTERRUPTED, /* by the Host, which holds nothing against it */
};

/* Only its own process can act for it, since a call is known by the socket that it comes on. */
struct context {
    struct duty *duty;
    const char *worker, *class_name;
    struct version *version;  /* held, once it is picked */
    struct instance instance; /* as it was at the start */
    struct sandbox *sandbox;  /* while its process may call */
    bool is_doubted;          /* it may have been fenced */
    int64_t deadline;         /* for its next call */
    int calls;                /* under way */

    struct str open_step; /* begun and not settled, in the duty's pool */
    bool is_in_effect;    /* that step's effect has been told to run */
    bool saw_step_fail;

    enum ending ending;
    struct str output, message; /* in the duty's pool */
    const char *reason;
    LIST_ENTRY(context) link;
};

/* Runs it, and returns with an ending once its process is gone and its calls have ended. */
void context_run(struct context *context, struct str params);
/* The one whose process that is, or NULL. */
struct context *context_of(const struct sandbox *sandbox);
/* The first ending counts, and only then is the result true. Does not wait. */
bool context_end(struct context *context, enum ending ending, const char *reason,
                 struct str message);
void context_note_call(struct context *context);
/* In a transaction: reads its instance, and returns whether it may still commit. */
bool context_stands(struct txn *txn, const struct context *context, struct instance *out);
/* In a write that fences a context or confirms its stop: tells the other nodes. */
void contexts_announce(struct txn *txn);
/* After such a write: has this node's contexts check that they stand, and ends the waits below. */
void contexts_review(void *unused);
/* Waits for a review, unless there has been one since `*seen`. False at the deadline. */
bool contexts_await_review(uint64_t *seen, int64_t deadline);

/* resume.c: the run of the duty that workflow_resume() sets */

void resume_all(const struct duty *duty);

/* steps.c */

extern const char *const step_kind_names[STEP_KIND_COUNT];

/* inquiry.c: the methods that only read */

void inquire_get(struct binding_call *call);
void inquire_status(struct binding_call *call);
void inquire_list(struct binding_call *call);
void inquire_inspect(struct binding_call *call);
void inquire_document(struct binding_call *call);
/* Fails the call as unknown_instance. */
void refuse_unknown(struct binding_call *call);
