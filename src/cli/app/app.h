/*
 * An app is a set of ordinary Resources, which their names tie together:
 *
 *   APP            the Worker
 *   APP-binding    stored data. A binding has no '-', so no other app gives the same name.
 *   APP.PART       all else, which is made again as needed. An app's name has no '.'.
 *
 * The Host is the only state: each command reads these, and hands the planner what it wants.
 */
#pragma once

#include "cli/plan/plan.h"

#define EDGE(kind_and_version) EDGE_FORMS kind_and_version "/"
#define FORM_WORKER EDGE("ModuleWorker/0.3.0")
#define FORM_VERSION EDGE("WorkerVersion/0.5.0")
#define FORM_DEPLOYMENT EDGE("WorkerDeployment/0.4.0")
#define FORM_CODE EDGE("WorkerBundle/0.2.0")
#define FORM_ASSETS EDGE("StaticAssetBundle/0.2.0")
#define FORM_MIGRATIONS EDGE("SQLiteMigrationSet/0.4.0")
#define FORM_MIGRATE EDGE("SQLiteMigrationApplication/0.4.0")
#define FORM_ENDPOINT EDGE("WorkerEndpoint/0.3.0")
#define FORM_DOMAIN EDGE("WorkerCustomDomain/0.3.0")
#define FORM_ACTORS EDGE("ActorNamespace/0.3.0")
#define FORM_CRON EDGE("WorkerCronTrigger/0.3.0")
#define FORM_QUEUE EDGE("AtLeastOnceQueue/0.2.0")
#define FORM_CONSUMER EDGE("QueueConsumer/0.3.0")

/* The var in which a Version keeps its crons and consumers, for a rollback. */
#define ATTACHMENTS_VAR "tako.attachments"

#define APP_NAME_RULE "1 to 40 lower-case letters, digits or '-', with no '-' at either end"
#define APP_ARGUMENT "APP is a name, or a folder with a tako.yaml; by default this folder."

enum {
    APP_NAME_MAX = 40,
    ALL_TRAFFIC = 10000,
};

/* The order of a change. Until STAGE_DETACH, a failure leaves the traffic as it was. */
enum stage {
    STAGE_PREPARE,
    STAGE_MISFIT, /* migrations that the Host will refuse, so that it says why before others run */
    STAGE_MIGRATE,
    STAGE_DETACH, /* what the coming Versions cannot serve */
    STAGE_SWITCH,
    STAGE_ATTACH, /* and new settings for stored data */
};

/* A key of tako.yaml whose bindings each have a Resource that stores data. */
struct data_kind {
    const char *key;
    const char *form;
    const char *bindings; /* the field of a WorkerVersion */
    bool is_class;        /* the Worker's code must export it */
};

/* A NULL key ends them. */
extern const struct data_kind data_kinds[];

struct app {
    struct session *session;
    const char *name;
    json_t *resources;   /* its Resources' documents by name, oldest first, as last surveyed */
    json_t *neighbours;  /* the same, with all others whose names start like its own */
    json_t *dependents;  /* all that refer to its Worker, once app_find_dependents() has asked */
    int64_t last_number; /* of any Version that a survey has seen, so that none is used again */
    json_t *created;     /* the names, as keys, of those that traffic_run() has made */
    json_t *kept;        /* what its plans borrow */
};

#define AUTO_APP CLEANUP(app_free) struct app

/* app.c */
bool is_app_name(struct str text);
/* Reads its Resources, of which there may be none. The caller sets `session` and `name`. */
int app_survey(struct app *app);
/* The same for the app that the command's first argument names, which must exist. */
int app_open(struct app *app, struct session *session);
void app_free(struct app *app);
/* A new array of the Resources that refer to that one, the app's or not; NULL with the error. */
json_t *app_referrers(const struct app *app, const char *uid);
int app_find_dependents(struct app *app);

/* Changes `text`, and returns it. */
char *lower_case(char *text);
/* These names live as long as the session. */
const char *app_part_name(const struct app *app, const char *format, ...) PRINTF(2, 3);
const char *app_data_name(const struct app *app, const char *binding);

/* The document of APP.PART, or NULL. */
json_t *app_part(const struct app *app, const char *part);
/* A new reference: by UID if it exists, so that an unchanged spec equals the stored one. */
json_t *app_reference(const struct app *app, const char *name);

/* The one of the app's Resources that a reference names, or NULL. */
json_t *app_referent(const struct app *app, const json_t *reference);

bool resource_is(const json_t *resource, const char *form);
bool resource_is_in(const json_t *resource, const char *phase);
bool resource_is_data(const json_t *resource);
bool resource_refers_to(const json_t *resource, const json_t *target);

/* planning.c. Begin a plan, add documents, then plan_from_manifest() and plan_run(). */
void app_plan(struct plan *plan, const struct app *app);
/* Takes over the document's `spec`, `sources` and `artifact`. */
void app_want(struct app *app, struct plan *plan, struct document document);
/* A document for an artifact, under a name from its content. */
struct document artifact_document(const struct app *app, const char *form, const char *label,
                                  tako_artifact *artifact);
void app_doom(struct app *app, struct plan *plan, const json_t *resource, unsigned stage);
/* The document that the plan has for a Resource, or NULL. */
const struct document *plan_document_named(const struct plan *plan, const char *name);
const struct document *plan_document_for(const struct plan *plan, const json_t *resource);
bool plan_dooms(const struct plan *plan, const json_t *resource);

/* Plans, and runs unless there is nothing to do. The app is then surveyed again. */
int app_tidy(struct app *app, struct plan *plan);

/* versions.c */

/* The N of APP.vN, or 0 for any other Resource. */
int64_t version_number(const json_t *resource);
int64_t version_weight(const struct app *app, const json_t *version);
/* The Version with the highest number below `limit`, or NULL. */
json_t *version_below(const struct app *app, int64_t limit);
/* Of those that have traffic, the one with the lowest number, `other_than` apart; or NULL. */
json_t *version_stable(const struct app *app, const char *other_than);

/* A name for the next Version. */
const char *version_next_name(const struct app *app);
/* One that is made only to see its classes has no number, since it goes before the others come. */
const char *version_probe_name(const struct app *app, const json_t *spec);
bool version_is_probe(const struct app *app, const json_t *resource);
/* Whether a Version that has traffic binds it, or sends its dead letters there. */
bool data_is_served(const struct app *app, const json_t *data);

/* traffic.c */

/* A Version's share of the traffic. */
struct share {
    const char *name;
    const json_t *spec;
    int64_t weight;
};

struct share share_of(const json_t *version, int64_t weight);

/* Plans the Deployment and the address, and to detach what one of the Versions cannot serve. */
void traffic_plan(struct app *app, struct plan *plan, const struct share *shares, size_t count);
/* plan_run(), after which the app is surveyed again. Returns the exit status, or -1. */
int traffic_run(struct app *app, struct plan *plan);
/* Makes a plan to switch to one Version that exists, with the crons and consumers that it had. */
int traffic_plan_all(struct app *app, struct plan *plan, const json_t *version);
/* The same, and runs it. */
int traffic_give_all(struct app *app, const json_t *version);

/* report.c */

/* "v3", or "v2 (90%) and v3 (10%)", or "nothing". */
const char *traffic_describe(const struct app *app);
/* After a failure and its pruning: says which of `created` are gone again, and which stay. */
void note_leftovers(struct app *app);
/* Ends a command whose run gave `status`: says what serves, and where. */
int traffic_report(const struct app *app, int status);

/* attachments.c */

/* What a Version with this spec lacks for an attachment of that Form, or NULL. */
const char *handler_lacking(const json_t *spec, const char *form);
bool resource_is_attachment(const json_t *resource);

/* Takes over `spec`, to which it adds the Worker. */
struct document attachment_document(const struct app *app, const char *form, const char *name,
                                    json_t *spec);
/* These have new specs. `consume` is as in tako.yaml, with its queue's binding as `queue`. */
struct document cron_document(const struct app *app, const char *cron);
struct document consumer_document(const struct app *app, const json_t *consume);
struct document domain_document(const struct app *app, const char *hostname);
/* Dooms it, unless the plan has it already. */
void attachment_doom(struct app *app, struct plan *plan, const json_t *resource);
/* Whether a consumer that the Version was deployed with has that queue for its dead letters. */
bool takes_dead_letters(const struct app *app, const json_t *queue, const json_t *version);
/* Plans the crons and consumers that the Version was deployed with, and to detach all others. */
void attachments_restore(struct app *app, struct plan *plan, const json_t *version);

/* obstacles.c. Reports what would stop a plan halfway that gives `share` all the traffic. */
int obstacles_check(const struct app *app, struct plan *plan, const struct share *share);

/* classes.c. One of the dependents whose class is not in version_classes()'s answer, or NULL. */
const json_t *dependent_lacking_class(const struct app *app, const json_t *exported);
bool app_has_class(const struct app *app);

/* bridge.c */

/* What a Version exports, as in wire/classes.h; or NULL, with the error. */
json_t *version_classes(const struct app *app, const json_t *version);
/* Fails unless a copy of the Version can be made. */
int bridge_check(const struct app *app, json_t *version);
/* Switches to a copy of the Version that also exports `lacking`, which has the same shape. */
int bridge_serve(struct app *app, json_t *version, const json_t *lacking);
bool version_is_bridge(const struct app *app, const json_t *version);

/* secrets.c */

/* A new object: where the planner finds each secret of a Version's spec. NULL if it has none. */
json_t *secret_sources(const json_t *spec);
/* Whether the environment has the Version's secrets, with its values; or -1. */
int has_same_secrets(struct session *session, json_t *version);

/* prune.c */

/* Deletes the probes, and the Versions above that number, which must have no traffic. */
int prune_versions_above(struct app *app, int64_t number);
/* Dooms the bundles and migration sets that nothing but doomed Resources refer to. */
void doom_unused_artifacts(struct app *app, struct plan *plan, unsigned stage);
/*
 * Deletes what a deploy has left behind, and never data. What is still in use stays for the next.
 * `stable` and `newest` are the numbers of the Version that served before it, and of the last that
 * there was. `done` is its plan, if it succeeded.
 */
void app_prune(struct app *app, int64_t stable, int64_t newest, const struct plan *done);
