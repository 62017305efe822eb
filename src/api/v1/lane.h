/*
 * What the lane's files share.
 *
 * 1. A v1 Resource is an engine Resource in the twin of its Space, and a row of its own with what
 *    v1 shows. Every effect passes through change_submit().
 * 2. v1 commits desired state when an Operation succeeds, and the engine when it accepts one. Until
 *    then the row keeps the new state apart, as `wanted`, and both states hold their claims.
 * 3. In the engine's spec, each reference has its pin beside its name, as `resourceUid`.
 * 4. A pinned target cannot be deleted, so a pin never goes stale.
 */
#pragma once

#include "api/v1/v1.h"
#include "engine/documents.h"
#include "engine/work.h"
#include "package/definition.h"
#include "store/v1.h"

#define GENERATION_HEADER "Takoform-Expected-Generation"
#define RESOURCE_PATH V1_ROOT "/resources/*/*/*"
#define EXACT_QUERY .parameters = {"space", "definitionVersion", "schemaDigest"}

/* wire.c */

/* Refuses with `code` unless the value has that shape of shapes.json. */
int v1_check_shape(struct task *task, const char *shape, const json_t *value,
                   enum problem_code code);
/* Checks the query, and these parts of the path, by their names' grammars. Takes them over. */
int v1_check_request(struct exchange *exchange, json_t *parts);
/* A failed Operation's code. */
const char *v1_code_of(const struct operation *op);

/* forms.c */

/* An installed Form. What it points to outlives the request. */
struct v1_form {
    struct v1_package package;
    const struct definition *definition;
    const json_t *ref;
};

static inline json_t *v1_form_member(const struct v1_form *form, const char *name)
{
    return json_object_get(form->definition->document, name);
}

#define ALL_FORMS ((struct span){"", INT64_MAX})

/* Those whose package's name has the prefix, in its order. The last is followed by a zeroed one. */
struct v1_form *v1_forms(struct txn *txn, const char *prefix, struct span span);
/* By its package's name, and by its digest too unless that is NULL. */
bool v1_form_get(struct txn *txn, const char *name, const char *digest, struct v1_form *out);
/* The same, but with a refusal. */
int v1_form_find(struct task *task, const char *name, const char *digest, struct v1_form *out);
/* Whether the Definition declares the operation, and this Host would do it. */
bool v1_form_offers(const struct v1_form *form, const char *operation);
/* Refuses unless this node has the Form's target. */
int v1_form_require_target(struct task *task, const struct v1_form *form);
/* A new {formRef, packageDigest}. */
json_t *v1_form_identity(const struct v1_form *form);

/* targets.c */

const char *v1_package_name(struct task *task, const json_t *ref);
/* The engine's key for the Form's driver or built-in target, which may be `chosen` by its kind.
 * Refuses, with NULL, if this node has none that does what the Definition says. */
const char *v1_target_for(struct task *task, const json_t *ref, const json_t *definition,
                          const char *chosen);

/* subject.c: the Resource that a request is about. */

struct subject {
    struct exchange *exchange;
    struct task *task;
    const char *space; /* the twin's name */
    const char *name, *address;
    const char *package_name, *schema_digest;

    /* What the request expects; 0, false or NULL where it says nothing. */
    int64_t generation, revision;
    bool absence;
    const char *uid;

    /* From subject_find(). */
    struct v1_form form;
    struct v1_resource record; /* whoever has the address, unless its `uid` is NULL */
    bool exists;               /* and it is of this Form, and its create has had an effect */

    /* For a change. */
    json_t *spec;
    json_t *pinned; /* the spec for the engine */
    json_t *pins;   /* pointer: UID */
    json_t *claims; /* digests */
};

#define AUTO_SUBJECT CLEANUP(subject_free) struct subject

/* The package's name and the schemaDigest that the path and the query give. */
int v1_form_in_request(struct exchange *exchange, const char **name, const char **digest);
/* See struct v1_resource. */
const char *v1_address(struct task *task, const char *group, const char *kind, const char *name);

/* From the body, which must have `shape`; or, if that is NULL, from the path and the query. */
int subject_open(struct subject *subject, struct exchange *exchange, const char *shape,
                 enum permission permission);
int subject_find(struct subject *subject);
/* Refuses unless it exists, and is as the request expects. A generation is required. */
int subject_check_fences(struct subject *subject);
int subject_require_present(struct subject *subject);
int subject_require_offer(struct subject *subject, const char *operation);
void subject_free(struct subject *subject);

/* relations.c */

/* Fills `pins` and `pinned`. */
int relations_pin(struct subject *subject);
/* Refuses a Binding, an entrypoint or a required standard service, of which the lane has none. */
int relations_check_capabilities(struct subject *subject);

/* constraints.c */

enum needs {
    NEEDS_SPEC = 1,
    NEEDS_PINS = 2,
    NEEDS_CLAIMS = 4
};

/* Checks those that have one of these needs, and adds to `claims`. */
int constraints_check(struct subject *subject, enum needs needs);
bool constraints_need_pins(const struct v1_form *form);
/* Adds the claims of a `held` or a `wanted`. */
void claims_take(struct txn *txn, const char *uid, struct str state);

/* record.c */

/* After change_submit() has accepted it: writes the row, as far as the Operation has got. */
void record_accept(struct task *task, struct v1_resource *record, const struct operation *op);
/* Makes the Resource the answer. */
void record_answer(struct exchange *exchange, const struct v1_resource *record);

/* operations.c */

/* A new document. Takes over `outcome`, which is NULL while the Operation is unfinished. */
json_t *v1_operation_document(const struct operation *op, json_t *outcome);

/* replay.c */

/* 1 if it has answered with an earlier answer; 0 if the request is new. `space` may be NULL. */
int replay_begin(struct exchange *exchange, const char *space, struct v1_replay *replay);
/* Records the exchange's answer. */
void replay_end(struct exchange *exchange, struct txn *txn, struct v1_replay *replay);

/* manifests.c */

int v1_manifest_check(struct task *task, const json_t *manifest);
/* A new object for a support profile, or NULL unless the target holds an artifact. */
json_t *v1_manifest_limits(const char *target);
/* The size that a canonical manifest declares for a digest, or -1. */
int64_t v1_manifest_size_of(struct str manifest, const char *digest);
/* Blocks. Reads each file, and checks it against its entry. */
int v1_manifest_verify(const json_t *manifest, struct problem *problem);
