/*
 * A tenant's SQLite file, and the SQL that may run on it.
 *
 * 1. A `struct database` is for one thread at a time. Its functions block, and open it if need be.
 * 2. Only db_create() makes a file. Anything else fails if it is missing.
 * 3. A tenant's SQL runs under a policy, a time limit and a memory limit.
 * 4. No result leaves before all that it could have seen is durable.
 */
#pragma once

#include "base/json.h"

/* A SQLiteDatabase is DIR/DB_FOLDER/UID, with this ending. */
#define DB_FOLDER "databases"
#define DB_SUFFIX ".db"

/* Each contract has its own names for these. */
enum db_fault {
    DB_OK,
    DB_BAD_SHAPE,   /* of the arguments */
    DB_BAD_SQL,     /* syntax, the policy, a value's format or size, or an error as it ran */
    DB_CONSTRAINT,  /* also RAISE() in a trigger */
    DB_RANGE,       /* a number that JavaScript cannot hold */
    DB_TOO_LARGE,   /* the result */
    DB_EXHAUSTED,   /* the time or memory limit */
    DB_FULL,        /* the size limit, or the disk */
    DB_BUSY,        /* nothing was done */
    DB_HISTORY,     /* the ledger is damaged, or does not lead to what was asked for */
    DB_ARTIFACT,    /* a migration's file does not verify */
    DB_UNAVAILABLE, /* nothing was done */
    DB_UNCERTAIN,   /* a commit failed or the Host is stopping */
    DB_FAULT_COUNT
};

struct db_failure {
    enum db_fault fault;
    struct error error; /* for the tenant, so it names no path */
};

/* Sets the failure and returns -1. */
int db_fail(struct db_failure *failure, enum db_fault fault, const char *format, ...) PRINTF(3, 4);
/* The same for DB_UNAVAILABLE. The cause, which may name a path, goes to the log only. */
int db_unavailable(struct db_failure *failure, const struct error *cause);

/* The policy: with none of these, SQL may read and write rows. */
enum db_right {
    DB_READ_ONLY = 1,   /* not even that: a statement that writes is refused */
    DB_SCHEMA = 2,      /* CREATE, ALTER, DROP, ANALYZE and REINDEX */
    DB_DEFER = 4,       /* in a script, PRAGMA defer_foreign_keys = VALUE */
    DB_INTROSPECT = 8,  /* reading the catalog, and the four PRAGMAs that describe a table */
    DB_FRAMED = 16,     /* in a script, BEGIN and COMMIT are passed over */
    DB_RESTORING = 32,  /* in a script, so is PRAGMA foreign_keys, and the ledger takes entries */
    DB_CHARACTERS = 64, /* the limits on SQL and on text count characters, and a row has none */
    DB_EVERY_COLUMN = 128, /* one whose name a later one has is kept, with its number */
};

struct db_limits {
    int64_t call_milliseconds, script_milliseconds;
    int64_t memory_bytes; /* that one call or script may take */
    int64_t size_bytes;
};

/* connection.c */

struct database *db_new(const char *path, const struct db_limits *limits);
/* Its next use opens it again. */
void db_close(struct database *database);
void db_free(struct database *database);
DEFINE_CLEANUP(struct database, db_free)

/* From any thread: ends all SQL, present and future, as DB_UNCERTAIN. */
void db_stop_all(void);

/* files.c */

enum db_content {
    DB_BARE,
    DB_WITH_LEDGER /* an empty one, which migrations, exports and loads need */
};

/* One that exists is left as it is. */
int db_create(struct database *database, enum db_content content, struct db_failure *failure);
/* One that is not there counts as removed. */
int db_remove(struct database *database, struct db_failure *failure);

/* These three are for any thread or process, while the file is in use. */

/* 1, 0, or -1 if the disk cannot tell. */
int db_exists(const char *path, struct error *error);
/* For a restored file, so that no log which is found beside it is taken for its own. */
int db_mark_logless(int fd);
/* Copies one moment of it to a new file, unsynced, unless its pages are damaged. */
int db_snapshot(const char *path, const char *to, struct error *error);
/* Judges the file's structure. No schema or rows of a tenant's can fail it, or hold it up. */
int db_check(const char *path, struct error *error);

/* calls.c */

enum {
    DB_MAX_RESULT_BYTES = 8 << 20
};

enum db_method {
    DB_EXECUTE,
    DB_QUERY,
    DB_TRANSACTION
};

struct db_call {
    enum db_method method;
    unsigned rights;
    const json_t *arguments; /* {"sql", "params"?}, or {"statements": [those]} */
    struct str text;         /* if not empty, the arguments as JSON instead */

    struct buf result; /* JSON, unless it failed; for the caller to free */
    struct db_failure failure;
};

/*
 * Settles the first calls, at least one, with a single commit, and returns how many. Each is
 * atomic, and has the result that it would have had if they had run one by one.
 */
size_t db_run_calls(struct database *database, struct db_call *const *calls, size_t count);

/* script.c */

struct db_script {
    const char *name; /* for errors, which start NAME:LINE */
    struct str text;  /* a NUL follows it */
    unsigned rights;
    int64_t statements, rows_written;
};

/* All of it in one transaction. */
int db_run_script(struct database *database, struct db_script *script, struct db_failure *failure);

/* ledger.c */

/* [{"path", "sha256", "appliedAt", "appliedBy"}], oldest first; or NULL. */
json_t *db_ledger(struct database *database, struct db_failure *failure);

/* migrate.c */

struct db_migration {
    /* Gets a verified file. errno is ENOENT or EBADMSG if it is lost or damaged. */
    int (*read)(const char *digest, struct buf *out, struct error *error);
    const json_t *files; /* [{"path", "sha256"}] */
    unsigned rights;
    const char *author; /* what the ledger will have as `appliedBy` */
    size_t applied;     /* counts the files that commit */
};

/* Verifies every file, and then applies each that the ledger lacks, in a transaction of its own. */
int db_migrate(struct database *database, struct db_migration *migration,
               struct db_failure *failure);

/* export.c: writes one moment of the schema, the rows and the ledger as SQL. */
int db_export(struct database *database, int fd, struct db_failure *failure);

/* load.c: the reverse, in one transaction, into one that is empty unless `replace` says so. */
int db_load(struct database *database, struct db_script *script, bool replace,
            struct db_failure *failure);
