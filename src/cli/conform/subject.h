/* The Resources that checks make, and the steps that they share. */
#pragma once

#include "cli/conform/run.h"

#define MAX_PAGES 1000
#define SLOW_FIXTURE "a fixture whose changes take long enough to be seen unfinished"

/* One instance of the fixture, with a name, unique values and needs of its own. */
struct subject {
    const char *name;
    const char *uid;    /* once it is made */
    json_t *create;     /* the body */
    const char *unique; /* for ${unique} */
    json_t *needs;      /* by their names in the fixture: {uid, name} */
};

/* Fit for a name or a key. */
const char *unique(struct run *run);
/* A copy of `object` with `member`, which it takes over, as `name`; or without it for NULL. */
json_t *with(struct run *run, json_t *object, const char *name, json_t *member);

/* Makes its needs, but not the Resource itself. */
struct subject *draft(struct run *run);
/* Makes the Resource too. */
struct subject *make(struct run *run);
/* The fixture's spec of that name, filled in; NULL if it has none. */
json_t *spec_of(struct run *run, const struct subject *subject, const char *name);
/* The subject's create under another name, and with that spec unless it is NULL. */
json_t *variant(struct run *run, const struct subject *subject, json_t *spec);

/* A create that has only its name in common with the subject. */
json_t *namesake(struct run *run, const struct subject *subject);

/* Each has a new key. Without a spec, an update has the fixture's. */
struct call create_call(struct run *run, json_t *body);
struct call update_call(struct run *run, const struct subject *subject, int generation,
                        json_t *spec);
struct call delete_call(struct run *run, const char *uid, int generation);
/* The first change of that kind: for any but a create, the Resource is made first. */
struct call first_call(struct run *run, struct subject *subject, enum action action);
struct call replenish_call(struct run *run, const struct reply *operation, json_t *inputs);
bool can_update(const struct run *run);

/* Takes the UID from an accepted create, once the Resource has shown itself to be the subject. */
void adopt(struct run *run, struct subject *subject, const struct reply *accepted);
struct reply *read_resource(struct run *run, const struct subject *subject);
struct reply *read_operation(struct run *run, const struct reply *operation);
/* Polls an accepted change, and gives its finished Operation. */
const struct reply *follow(struct run *run, const struct reply *operation);
/* Requires that the change was accepted and succeeds, and gives its finished Operation. */
const struct reply *succeed(struct run *run, enum rule rule, const struct reply *accepted);
/* Expects one of `problems`. A Resource that has changed after all halts the group. */
void refuse(struct run *run, enum rule rule, struct call call, const char *problems);
/* Expects the Operation of `first`. */
bool expect_replayed(struct run *run, enum rule rule, const struct reply *reply,
                     const struct reply *first);
/* Halts the group if the Host may have forgotten `first` by now. */
void require_remembered(struct run *run, const struct reply *first);

struct walk {
    json_t *items;
    const struct reply *last;
    bool whole; /* the last page was reached */
};

/* Follows cursors for at most `pages`. The path has a query. */
struct walk walk(struct run *run, enum rule rule, const char *path, int pages);
/* The actor's Space's list, with more parameters, such as "&name=a". */
const char *list_path(struct run *run, const char *more);
/* How many of the items have that string member. */
size_t count_with(const json_t *items, const char *member, const char *wanted);
bool expect_ascending(struct run *run, enum rule rule, const struct walk *list, const char *member);
/* Expects that many Resources with the name. */
bool expect_listed(struct run *run, enum rule rule, const char *name, size_t count);
