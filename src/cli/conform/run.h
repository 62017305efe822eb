/*
 * One run of the suite. Checks read straight down, without error paths:
 *
 * 1. Once a group is halted, ask() sends nothing and gives an empty reply, and no verdict counts.
 *    A step that later ones depend on therefore fails one rule, and leaves the rest not tested.
 * 2. Steps that only set the scene blame the basic rules, such as RULE_CREATE, whoever takes them.
 * 3. Replies, and what text() and value() return, live until their group has ended.
 */
#pragma once

#include "base/schema.h"
#include "cli/conform/rules.h"
#include "cli/session.h"

#define ANY_REFUSAL "a refusal"
#define INVALID_REQUEST "400 invalid_request"
#define NOT_THERE "404 not_found or 410 gone"
#define DENIED "403 forbidden or " NOT_THERE

/* One credential. */
struct actor {
    tako_client *client; /* NULL if it was not given */
    const char *space;
};

struct call {
    const char *method;           /* GET */
    const char *path;             /* after baseUrl, but for DISCOVERY_PATH */
    const char *key, *generation; /* the two headers */
    json_t *body;
    const char *raw;          /* sent in place of `body`, which still says what it stands for */
    const char *content_type; /* application/json */
    const char *credential;   /* in place of the actor's; "" for none */
    bool hang_up;             /* before any answer */
};

struct reply {
    struct call call;
    const struct actor *actor;
    int64_t first_sent; /* by clock_steady() */
    int status;         /* 0 for no answer */
    bool in_doubt;      /* an attempt may have been accepted without our hearing of it */
    json_t *json;
    const char *flaw; /* the member that broke the document's shape, or "" for all of it */
    tako_response *response;
    struct reply *earlier;
};

struct verdict {
    size_t passes, failures;
    json_t *forms;             /* a set: those that it was tested with */
    json_t *failure;           /* the first: {form, sent, expected, seen} */
    char *needs;               /* what would make it testable */
    size_t needs_after;        /* so many requests of its group */
    const json_t *failed_with; /* the fixture of the latest failure */
};

struct run {
    struct session *session;
    struct actor main, other, rotated;
    const struct actor *actor; /* who is asking */
    int64_t timeout_ms;        /* for one Operation, or for a Host that is unavailable */
    const char *tag;           /* in each name and key */
    unsigned serial;
    int junit; /* the file, or -1 */

    const tako_discovery *discovery;
    struct schema *schemas;
    const json_t *fixture;
    json_t *support; /* for the fixture's Form */

    const struct rule_row *group;
    bool halted;    /* this group is over */
    bool stopped;   /* so is the run, and the session's error says why */
    bool cleaning;  /* nothing is judged, and nothing interrupts */
    char why[1024]; /* it was halted */
    struct verdict verdicts[RULE_COUNT];
    enum rule last_failed;

    json_t *operations; /* by id, as last seen */
    json_t *inputs;     /* by Operation id, the private inputs of its request */
    json_t *secrets;    /* what no response may hold, each with its rule */
    json_t *left;       /* what could not be deleted */

    struct reply *replies; /* newest first */
    json_t *values;
    struct pool strings;
};

/* verdict.c */
const char *text(struct run *run, const char *format, ...) PRINTF(2, 3);
/* Takes over a new value. */
json_t *value(struct run *run, json_t *owned);
const char *json_text(struct run *run, const json_t *json);
const char *rule_id(struct run *run, enum rule rule);
/* A string member of the reply, or "". */
const char *field(const struct reply *reply, const char *name);

/* Each gives a verdict, and returns whether it was a pass. `seen` is NULL for the whole reply. */
bool judge(struct run *run, enum rule rule, const struct reply *reply, bool holds,
           const char *expected, const char *seen);
bool expect(struct run *run, enum rule rule, const struct reply *reply, bool holds,
            const char *expected);
bool expect_ok(struct run *run, enum rule rule, const struct reply *reply);
/* 200 or 202, with at least the members that json_pack() makes of the rest. */
bool expect_fields(struct run *run, enum rule rule, const struct reply *reply, const char *format,
                   ...);
/* `problems` is ANY_REFUSAL, or like NOT_THERE. */
bool expect_problem(struct run *run, enum rule rule, const struct reply *reply,
                    const char *problems);
bool is_problem(struct run *run, const struct reply *reply, const char *problems);

/* Halts the group unless `passed`, which it returns. */
bool require(struct run *run, bool passed);
/* Halts it if the rule has failed with this fixture. */
void require_passed(struct run *run, enum rule rule);
void halt(struct run *run, const char *needs);
void stop(struct run *run, const char *format, ...) PRINTF(2, 3);
void untested(struct run *run, enum rule rule, const char *needs);

/* exchange.c. A request is repeated while the Host is unavailable or limits the rate. */
struct reply *ask(struct run *run, struct call call);
void ask_together(struct run *run, struct reply **replies, const struct call *calls, size_t count);
struct reply *get(struct run *run, const char *format, ...) PRINTF(2, 3);
const char *encoded(struct run *run, const char *parameter);
/* Sleeps. False at once if that would pass `deadline`, and false after an interruption. */
bool pause_until(struct run *run, int64_t ms, int64_t deadline);
void replies_release(struct run *run);

static inline bool is_success(const struct reply *reply)
{
    return reply->status / 100 == 2;
}

static inline bool is_accepted(const struct reply *reply)
{
    return is_success(reply) && reply->call.method && after_prefix(reply->call.path, "/resources");
}

/* responses.c. Judges what holds for any response. Only one asked `alone` is surely the latest. */
void watch(struct run *run, struct reply *reply, bool alone);
bool is_finished(const json_t *operation);

/* secrets.c */
void secret_add(struct run *run, enum rule rule, struct str secret);
void secrets_watch(struct run *run, const struct reply *reply);
/* A new string, short, printable and without a secret. */
json_t *evidence(struct run *run, const char *words);

/* cleanup.c. Deletes what this group's requests have made. */
void clean_up(struct run *run);

/* fixture.c */
struct schema *schemas_compile(void);
/* Validates against the schema of that name. The violation's pointer starts at `document`. */
bool schemas_validate(const struct schema *schemas, const char *name, json_t *document,
                      struct violation *violation);
/* A new array: those of --fixture, or else the built-in ones. NULL with the session's error set. */
json_t *fixtures_load(struct run *run);

/* command.c. Whether --only leaves the group in. */
bool is_chosen(const struct run *run, const struct rule_row *group);

/* report.c. The second returns the exit status, or -1. */
void report_rules(struct run *run);
int report_verdicts(struct run *run);
