/* The driver for PostgresDatabase. specification.md says what the Form promises. */
#pragma once

#include "base/embedded.h"
#include "base/json.h"

#include <libpq-fe.h>

/* One call about one Resource. */
struct call {
    const char *uid, *database, *owner;
    const char *operation; /* "" in an observation */
    int64_t fence, connection_limit;
    const json_t *extensions; /* may be NULL */
    struct str password;
    const json_t *server; /* from the configuration */

    PGconn *admin;                  /* to the database that the configuration names */
    PGconn *inside;                 /* to the Resource's own */
    char *database_sql, *owner_sql; /* the names, quoted */
    json_t *found;                  /* by look.sql */

    bool fenced;    /* no earlier call can still act */
    bool changed;   /* this Operation has changed something, in this call or an earlier one */
    bool uncertain; /* nobody can say what a statement did, or will do */
    const char *code;
    struct error error; /* for users, so never in the server's own words */
};

extern const struct embedded driver_files[];
#define DRIVER_FILE(name) embedded_find(driver_files, "drivers/postgres/" name)

/* Functions that take a call return 0, or what this returns. */
#define call_fail(call, error_code, ...)                                                           \
    ((call)->code = (error_code), error_set(&(call)->error, __VA_ARGS__))

/* config.c */

/* The file's content, with the Form's URL added as `form`. */
json_t *config_read(const char *path, struct error *error);

/* session.c */

int session_open_admin(struct call *call);
int session_open_inside(struct call *call);
void sessions_close(struct call *call);

#define VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `step` completes "could not". Each statement may have `values`, or be several without any. */
int sql_run(struct call *call, PGconn *session, const char *step, const char *sql,
            const char *const *values);
/* The same, on the admin's session, for statements that hold quoted names. */
int sql_runf(struct call *call, const char *step, const char *format, ...) PRINTF(3, 4);
/* The JSON that a query gives as its one value, or NULL. */
json_t *sql_json(struct call *call, PGconn *session, const char *step, const char *sql,
                 const char *const *values);
/* Runs statements that end with COPY FROM STDIN, and gives that one line. */
int sql_copy(struct call *call, const char *step, const char *sql, const char *line);
/* Ends the sessions in pg_stat_activity that meet a condition on $1, and sees them gone. */
int sessions_end(struct call *call, const char *step, const char *condition, const char *value);

/* fence.c */

/* The application_name of the call's sessions, for the caller to free. */
char *fence_session_name(const struct call *call);
int fence_raise(struct call *call);
int fence_check(struct call *call);

/* pair.c: the database and its owner. All but pair_look() need a look first. */

int pair_look(struct call *call);
int pair_make(struct call *call);
int pair_drop(struct call *call);

static inline bool pair_has(const struct call *call, const char *fact)
{
    return json_is_true(json_object_get(call->found, fact));
}

/* observe.c */

/* The Host would redact it there, which spoils the address and gives the password away. */
bool output_shows_password(const struct call *call);
/* Looks, and sets `observed` and `output` in the answer. */
int observe(struct call *call, json_t *answer);
