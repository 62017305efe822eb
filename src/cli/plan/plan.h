/*
 * A plan has one step for each Resource that a run is about: those in the manifest, those that they
 * refer to, and those that the record says were once created from it.
 *
 *   plan.c     gathers the steps            decide.c   what each needs, and whether it may
 *   find.c     reads their Resources        preview.c  asks the Host the same
 *   graph.c    references, and the order    run.c      makes the changes
 *
 * 1. Making a plan changes nothing, and a plan with a fault is never run.
 * 2. The Host is the only state. The record adds what may be pruned, and is never needed to apply.
 */
#pragma once

#include "cli/manifest/manifest.h"
#include "cli/plan/record.h"
#include "client/known_form.h"

enum verb {
    VERB_NONE,
    VERB_CREATE,
    VERB_UPDATE,
    VERB_REPAIR, /* an update of a Resource in `error` */
    VERB_WAIT,   /* the change that it needs is already under way */
    VERB_DELETE,
    VERB_COUNT
};

static inline bool verb_sends_spec(enum verb verb)
{
    return verb == VERB_CREATE || verb == VERB_UPDATE || verb == VERB_REPAIR;
}

enum outcome {
    OUTCOME_OPEN,
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_UNFINISHED,
    OUTCOME_SKIPPED,
    OUTCOME_COUNT
};

struct steps {
    struct step **at;
    size_t count;
};

#define AUTO_STEPS CLEANUP(steps_free) struct steps

/* for (EACH_STEP(step, list)), where the list must not grow meanwhile. */
#define EACH_STEP(name, list)                                                                      \
    struct step **name##_at = (list).at, *name;                                                    \
    (list).count &&name##_at < (list).at + (list).count && (name = *name##_at);                    \
    name##_at++

void steps_add(struct steps *steps, struct step *step);
void steps_free(struct steps *steps);

/* A reference in a document's spec. */
struct link {
    SLIST_ENTRY(link) next;
    json_t *slot;        /* the object in the spec, which comes to hold the target's UID */
    const char *form;    /* the one that the target must have; NULL if nobody says */
    struct step *target; /* NULL for a UID that this plan knows nothing of, and for plain data */
    bool by_name;
};

struct step {
    struct plan *plan;
    size_t index; /* in its `steps` */
    const char *space, *name;
    const struct document *document; /* NULL for a Resource outside the manifest */
    struct form *form;               /* the document's, or else the Resource's, or NULL */
    const char *recorded_uid;        /* set if the manifest once created it and has dropped it */
    tako_resource *current;          /* as last read; NULL if there is none */
    const char *uid;                 /* a stand-in while it is yet to be created */

    SLIST_HEAD(, link) links;
    struct steps needs; /* which go first */
    size_t needs_ordered, depth;
    bool is_ordered;

    enum verb verb;
    bool is_doomed, rotates, is_faulty;
    bool unsettles;         /* its change may alter what the Host says to its referrers */
    bool is_unsettled;      /* it depends on such a step, however indirectly */
    bool is_unchecked;      /* its preview found a fault that the run may or may not cure */
    json_t *inputs;         /* its private inputs, once read */
    const char *unread;     /* why they could not be, where they were optional */
    json_t *offering;       /* for a create; borrowed */
    const char *conflict;   /* with another Resource, by its preview; the run may cure that */
    const char *last_error; /* why its Resource is in `error`, if the Host still knows */

    /* Filled by the run. */
    enum outcome outcome;
    const char *error;
    int64_t generation; /* of the change that the Host accepted, or 0 */
    bool was_created;   /* by this very run */
};

struct plan {
    struct session *session;
    struct manifest manifest;
    struct record record;
    bool destroys, prunes, will_run;
    bool is_quiet; /* the run says nothing of its steps */
    /*
     * For a caller that has just read the Resources: their documents, by name. The plan then reads
     * none, and needs no journal, since the next such reading shows what a killed run has left.
     */
    const json_t *known;

    struct steps steps;      /* the manifest's come first, in its order */
    struct steps order;      /* all of them, each after its needs, and the deletes last */
    json_t *by_key, *by_uid; /* indexes into `steps` */
    struct forms forms;
    json_t *offerings; /* those chosen so far */
    size_t recovered;  /* changes of earlier runs */
    size_t unchecked;  /* changes that neither a descriptor nor a preview could vouch for */
    size_t forbidden;  /* previews that the Host refused to this principal */
    struct run *run;   /* while it runs */
};

#define AUTO_PLAN CLEANUP(plan_free) struct plan

#define FLAGS_PLAN                                                                                 \
    FLAGS_MANIFEST,                                                                                \
        {"prune", 0, NULL, "delete what this manifest created and no longer has", false},          \
        FLAG_TIMEOUT
#define FLAGS_ROTATE                                                                               \
    {"rotate", 0, "NAME", "send this Resource's private inputs again", true},                      \
    {                                                                                              \
        "rotate-secrets", 0, NULL, "send every Resource's private inputs again", false             \
    }

/* plan.c. The caller sets `session`, `destroys` and `will_run`. */
int plan_make(struct plan *plan);
/* The same for a caller that has filled `manifest` itself. */
int plan_from_manifest(struct plan *plan);
void plan_free(struct plan *plan);
/* The step for that name, which is added if there is none. */
struct step *plan_step(struct plan *plan, const char *space, const char *name);
struct step *plan_step_named(const struct plan *plan, const char *space, const char *name);
struct step *plan_step_with_uid(const struct plan *plan, const char *uid);
void step_set_uid(struct step *step, const char *uid);
/* Its name, after its Space if that is not the session's. */
const char *step_label(const struct step *step);
/* A short name for its Form. */
const char *step_kind(const struct step *step);
/* Reports a fault of its document, as manifest_fault() does. */
#define step_fault(step, ...)                                                                      \
    ((step)->is_faulty = true,                                                                     \
     manifest_fault(&(step)->plan->manifest, (step)->document, __VA_ARGS__))

/* find.c. Sets each step's `current`, `uid` and `last_error`. */
int plan_find(struct plan *plan);
/* Reads the step's Resource anew. `done` takes over `resource`, which is NULL if there is none. */
typedef void (*found_cb)(struct step *step, tako_resource *resource, const tako_error *error);
void step_find(struct step *step, found_cb done);

/* graph.c. Finds the references in a step's document, and adds steps for the names they use. */
void step_collect_links(struct step *step);
/* Once the Resources are known: checks the references, and sets `needs` and `order`. */
void plan_order(struct plan *plan);
/* Puts the targets' present UIDs into the spec. */
void step_fill_links(const struct step *step);
/* A copy of `spec` in which references go by name, for those Resources that have a step. */
json_t *spec_with_names(const struct step *step, const json_t *spec);
bool spec_has_references(const struct step *step, json_t *spec);

/* decide.c. What the step needs, given its `current`. */
enum verb step_verb(const struct step *step);
bool step_sends_inputs(const struct step *step, enum verb verb);
/* What the record keeps of the spec that made `generation`, for the caller to free. */
char *step_digest(const struct step *step, int64_t generation);
/* The request for a verb. It borrows from the step. */
tako_change step_change(const struct step *step, enum verb verb);
/* Sets each step's verb, and reports what is known to stand in its way. */
int plan_decide(struct plan *plan);

/* preview.c */
int plan_preview(struct plan *plan);

/* diff.c. An array of {"path", "before"?, "after"?}, for the fields that the step changes. */
json_t *step_diff(const struct step *step);
bool is_reference(const json_t *value);

/* show.c */
size_t plan_count(const struct plan *plan, enum verb verb);
bool plan_has_changes(const struct plan *plan);
void plan_show(const struct plan *plan, FILE *stream);
void step_show_outcome(const struct step *step);
void plan_show_outcome(const struct plan *plan);
/* For -o json and -o yaml: the first before the run, and the second after it. */
json_t *plan_as_data(const struct plan *plan);
void plan_add_outcome(json_t *data, const struct plan *plan);

/* upload.c. Sends the local files that its changes need, for before the run. */
int plan_upload(const struct plan *plan);

/* run.c. Ends every step, up to the first stage that fails. Returns the exit status, or -1. */
int plan_run(struct plan *plan);

/* remember.c. Puts into the record what the run has made of each step, and saves it. */
int plan_remember(struct plan *plan);

/* commands.c. Runs it and shows the outcome, as the end of a command. */
int plan_carry_out(struct plan *plan);
