/*
 * Connections to PostgreSQL, and their transactions.
 *
 * 1. Writers take turns on one table lock, so the engine runs as it does on SQLite. Unique keys and
 *    row revisions stand behind that.
 * 2. Any failure closes the connection, which rolls back. If it came after COMMIT was sent, the
 *    transaction may have committed: STORE_UNAVAILABLE allows for that.
 */
#include "base/clock.h"
#include "pq/connect.h"
#include "store/postgres/postgres.h"

#include <poll.h>

enum {
    RETRY_MILLISECONDS = 200,
    PLAN_MILLISECONDS = 250,
    SILENCE_SECONDS = 10, /* besides a lease, for which a stopped node may hold the writers' lock */
};

/*
 * Plans are kept, and made for any parameters, so each must be a walk of indexes.
 * Starting parallel workers takes longer than most statements do.
 * A server that doesn't sync its commits by default has to for ours.
 */
static const char settings[] =
    "SELECT set_config('search_path', 'tako', false), set_config('jit', 'off', false),"
    " set_config('plan_cache_mode', 'force_generic_plan', false),"
    " set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),"
    " set_config('enable_hashjoin', 'off', false), set_config('enable_mergejoin', 'off', false),"
    " set_config('max_parallel_workers_per_gather', '0', false),"
    " set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', "
    "'on'), false)";

/* Just after the lock, which takes far less than this when it is free. */
static const char lock_was_slow[] = "SELECT clock_timestamp() > now() + '250 microseconds'";

atomic_bool postgres_is_silent;

static bool is_silent(void)
{
    return postgres_is_silent;
}

static bool is_passing(const char *sqlstate)
{
    /* Connection, read-only standby, rollback, resources, lock, operator, system. */
    static const char *const classes[] = {"08", "25", "40", "53", "55", "57", "58"};

    return !sqlstate || str_index((struct str){sqlstate, 2}, classes, COUNT(classes)) >= 0;
}

void postgres_fail(struct postgres *pg, const PGresult *result)
{
    /* Only the first line: the rest may quote a row. */
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

    if (!message)
        message = PQerrorMessage(pg->conn);
    AUTO_FREE char *line = xstrndup(message, strcspn(message, "\n"));
    txn_fail(&pg->txn,
             is_passing(PQresultErrorField(result, PG_DIAG_SQLSTATE)) ? STORE_UNAVAILABLE
                                                                      : STORE_BROKEN,
             line);
}

void postgres_hang_up(struct postgres *pg)
{
    PQfinish(TAKE(pg->conn));
    json_object_clear(pg->prepared);
    buf_truncate(&pg->awaited, 0);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static bool was_closed(const PGconn *conn)
{
    return poll(&(struct pollfd){PQsocket(conn), POLLRDHUP, 0}, 1, 0) != 0;
}

bool postgres_connect(struct postgres *pg)
{
    /* The URL overrides what comes before it. */
    static const char *const keys[] = {"connect_timeout",
                                       "keepalives_idle",
                                       "tcp_user_timeout",
                                       "application_name",
                                       "dbname",
                                       "client_encoding",
                                       NULL};
    const char *values[] = {"5", "15", "30000", "takod", pg->options->url, "UTF8", NULL};
    struct error error;

    if (postgres_is_silent && !pg->watcher) {
        txn_fail(&pg->txn, STORE_UNAVAILABLE, NO_ANSWER);
        return false;
    }
    if (pg->conn && !was_closed(pg->conn))
        return true;
    postgres_hang_up(pg);
    if (clock_steady() < pg->retry_at) {
        txn_fail(&pg->txn, STORE_UNAVAILABLE, "the database cannot be reached");
        return false;
    }
    if (!(pg->conn = pq_connect(pg->options->url, keys, values, &error))) {
        error.message[strcspn(error.message, "\n")] = '\0';
        txn_fail(&pg->txn, STORE_UNAVAILABLE, error.message);
        pg->retry_at = clock_steady() + RETRY_MILLISECONDS;
        return false;
    }
    if (PQsetnonblocking(pg->conn, true) < 0 || !PQenterPipelineMode(pg->conn)) {
        postgres_fail(pg, NULL);
        postgres_hang_up(pg);
        return false;
    }
    pg->txn.has_connected = true;
    PQsetNoticeProcessor(pg->conn, ignore_notice, NULL);
    sql_exec(&pg->txn, settings);
    postgres_settle(pg);
    return !txn_has_failed(&pg->txn);
}

/* On a small table any index looks as good as the right one, and ANALYZE may be a minute away. */
static void renew_plans(struct postgres *pg)
{
    if (clock_steady() < pg->replan_at)
        return;
    sql_exec(&pg->txn, "DISCARD PLANS");
    pg->replan_at = clock_steady() + PLAN_MILLISECONDS;
}

static void begin(struct txn *txn)
{
    struct postgres *pg = postgres_of(txn);

    if (!postgres_connect(pg))
        return;
    if (pg->writer) {
        sql_exec(txn, "BEGIN ISOLATION LEVEL READ COMMITTED");
        sql_exec(txn, "LOCK TABLE format IN EXCLUSIVE MODE");
        sql_foresee(txn, STATEMENT(lock_was_slow));
        /* A newer node may have migrated the store since this one started. */
        sql_exec_one(txn, "SELECT FROM format WHERE version = ?", V(pg->format));
    } else {
        sql_exec(txn, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    }
    renew_plans(pg);
    pg->changed = false;
}

static void end(struct txn *txn)
{
    struct postgres *pg = postgres_of(txn);

    if (pg->unsettled)
        postgres_settle(pg);
    sql_exec(txn, "COMMIT");
    if (pg->writer)
        postgres_settle(pg);
    else
        postgres_flush(pg);
    postgres_drop_answers(pg);
    if (txn_has_failed(txn))
        postgres_hang_up(pg);
}

static bool waited(struct txn *txn)
{
    return sql_int(0, txn, lock_was_slow);
}

static bool changed(struct txn *txn)
{
    return postgres_of(txn)->changed;
}

static void disconnect(struct txn *txn)
{
    struct postgres *pg = postgres_of(txn);

    postgres_drop_answers(pg);
    postgres_hang_up(pg);
    json_decref(pg->prepared);
    json_decref(pg->foreseen);
    buf_free(&pg->awaited);
    buf_free(&pg->answers);
    free(pg);
}

static struct txn *open_reader(const struct store_options *options)
{
    struct postgres *pg = xmalloc(sizeof *pg);

    *pg = (struct postgres){
        .txn.backend = &postgres_backend,
        .options = options,
        .patience_seconds = options->lease_seconds + SILENCE_SECONDS,
        .prepared = json_object(),
        .foreseen = json_object(),
    };
    return &pg->txn;
}

static struct txn *open_writer(const struct store_options *options, struct error *error)
{
    struct txn *txn = open_reader(options);

    postgres_of(txn)->writer = true;
    if (postgres_migrate(postgres_of(txn), error) == 0)
        return txn;
    error_prefix(error, "cannot open the PostgreSQL store");
    disconnect(txn);
    return NULL;
}

const struct backend postgres_backend = {
    .shared = true,
    .open_writer = open_writer,
    .open_reader = open_reader,
    .disconnect = disconnect,
    .begin = begin,
    .end = end,
    .waited = waited,
    .changed = changed,
    .is_silent = is_silent,
    .start = postgres_start,
    .send = postgres_send,
    .await = postgres_await,
    .foresee = postgres_foresee,
    .forget = postgres_forget,
    .next = postgres_next,
    .integer = postgres_integer,
    .view = postgres_view,
    .close = postgres_close,
    .list_resources = postgres_list_resources,
    .operation_page = postgres_operation_page,
};
