/* Talking to the server, and telling a refusal from an answer that never came. */
#include "driver.h"

#include "base/clock.h"
#include "pq/connect.h"

#include <stdarg.h>
#include <unistd.h>

enum {
    END_MILLISECONDS = 30000,
    END_POLL_MICROSECONDS = 10000
};

DEFINE_CLEANUP(PGresult, PQclear)
#define AUTO_RESULT CLEANUP(PQclear_pointer) PGresult

/* These outrank whatever a database's owner has set for sessions in it. */
static const char settings[] =
    "-c search_path=pg_catalog,pg_temp -c role=none -c synchronous_commit=on "
    "-c default_transaction_read_only=off -c statement_timeout=0 -c lock_timeout=30s "
    "-c idle_session_timeout=0 -c idle_in_transaction_session_timeout=0 "
    "-c local_preload_libraries= -c client_min_messages=error";

/* A NULL `database` is the configured one. */
static PGconn *open_session(const struct call *call, const char *database)
{
    AUTO_FREE char *name = fence_session_name(call);
    const char *url = json_get_text(call->server, "connection");
    struct error error;
    /* Later entries win, and only the first dbname is read as a connection string. */
    PGconn *session = pq_connect(url,
                                 VALUES("connect_timeout", "dbname", "dbname", "options",
                                        "client_encoding", "application_name"),
                                 VALUES("10", url, database, settings, "UTF8", name), &error);

    if (!session)
        fputs(error.message, stderr);
    return session;
}

int session_open_admin(struct call *call)
{
    if (!(call->admin = open_session(call, NULL)))
        return call_fail(call, "server_unreachable",
                         "could not connect to the PostgreSQL server; the Host's log says why");

    /* In any other, a name would be stored as bytes that differ from those of a login. */
    const char *encoding = PQparameterStatus(call->admin, "server_encoding");
    if (!streq(encoding, "UTF8") && !streq(encoding, "SQL_ASCII"))
        return call_fail(call, "server_misconfigured",
                         "the driver's own database must be in UTF8, not %s", encoding);
    call->database_sql = PQescapeIdentifier(call->admin, call->database, strlen(call->database));
    call->owner_sql = PQescapeIdentifier(call->admin, call->owner, strlen(call->owner));
    return 0;
}

int session_open_inside(struct call *call)
{
    if (call->inside || (call->inside = open_session(call, call->database)))
        return 0;
    return call_fail(call, "server_refused",
                     "could not connect to the database; the Host's log says why");
}

void sessions_close(struct call *call)
{
    PQfinish(call->inside);
    PQfinish(call->admin);
    PQfreemem(call->database_sql);
    PQfreemem(call->owner_sql);
}

/* Only a plain ERROR proves that a statement has ended without effect. */
static int check(struct call *call, PGconn *session, const char *step, const PGresult *result)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return 0;
    fprintf(stderr, "could not %s: %s", step, PQerrorMessage(session));
    if (!severity || !streq(severity, "ERROR") || PQstatus(session) != CONNECTION_OK) {
        call->uncertain = true;
        return call_fail(call, "connection_lost", "lost the server while trying to %s", step);
    }
    if (PQtransactionStatus(session) == PQTRANS_INERROR)
        PQclear(PQexec(session, "ROLLBACK"));
    if (streq(state, "TAKO1")) /* raised by extensions.sql, in words for the user */
        return call_fail(call, "extension_failed", "%s",
                         PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    return call_fail(call, "server_refused",
                     "the server refused to %s, with SQLSTATE %s; the Host's log says why", step,
                     state);
}

static PGresult *execute(PGconn *session, const char *sql, const char *const *values)
{
    int count = 0;

    if (!values)
        return PQexec(session, sql);
    while (values[count])
        count++;
    return PQexecParams(session, sql, count, NULL, values, NULL, NULL, 0);
}

int sql_run(struct call *call, PGconn *session, const char *step, const char *sql,
            const char *const *values)
{
    AUTO_RESULT *result = execute(session, sql, values);

    return check(call, session, step, result);
}

int sql_runf(struct call *call, const char *step, const char *format, ...)
{
    AUTO_FREE char *sql = NULL;
    va_list args;

    va_start(args, format);
    if (vasprintf(&sql, format, args) < 0)
        abort();
    va_end(args);
    return sql_run(call, call->admin, step, sql, NULL);
}

json_t *sql_json(struct call *call, PGconn *session, const char *step, const char *sql,
                 const char *const *values)
{
    AUTO_RESULT *result = execute(session, sql, values);

    if (check(call, session, step, result) < 0)
        return NULL;
    return json_parse(str_of(PQgetvalue(result, 0, 0)), 0, &call->error);
}

int sql_copy(struct call *call, const char *step, const char *sql, const char *line)
{
    if (sql_run(call, call->admin, step, sql, NULL) < 0)
        return -1;
    /* If either fails, so does the result. */
    PQputCopyData(call->admin, line, (int)strlen(line));
    PQputCopyEnd(call->admin, NULL);

    AUTO_RESULT *result = PQgetResult(call->admin);
    PQclear(PQgetResult(call->admin));
    return check(call, call->admin, step, result);
}

int sessions_end(struct call *call, const char *step, const char *condition, const char *value)
{
    AUTO_FREE char *sql = xasprintf(
        "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE %s", condition);

    for (int64_t deadline = clock_steady() + END_MILLISECONDS; clock_steady() < deadline;
         usleep(END_POLL_MICROSECONDS)) {
        json_auto_t *count = sql_json(call, call->admin, step, sql, VALUES(value));

        if (json_number_value(count) == 0)
            return count ? 0 : -1;
    }
    return call_fail(call, "server_refused", "could not %s within %d seconds", step,
                     END_MILLISECONDS / 1000);
}
