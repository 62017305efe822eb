/*
 * Statements, in libpq's pipeline mode. They queue up until some code needs an answer, so a batch
 * whose reads were foreseen takes two trips to the server, however many jobs it has.
 */
#include "store/postgres/postgres.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>
#include <poll.h>

enum {
    MAX_VALUES = 40,
    MAX_AWAITED = 4096,
    LOOKS_A_SECOND = 10,
};

struct answer {
    PGresult *result;
    bool foreseen; /* and so freed with the transaction, not with its rows */
};

struct awaited {
    enum {
        ANY_RESULT,
        ONE_ROW,
        SYNC_POINT
    } kind;
    struct answer *answer; /* where the result goes, if anywhere */
};

static void expect(struct postgres *pg, int sent, struct awaited awaited)
{
    if (!sent)
        postgres_fail(pg, NULL);
    buf_add(&pg->awaited, &awaited, sizeof awaited);
}

static char *with_dollars(const char *sql)
{
    AUTO_BUF text = {0};

    for (int next = 1; *sql; sql++) {
        buf_putc(&text, *sql == '?' ? '$' : *sql);
        if (*sql == '?' && !isdigit((unsigned char)sql[1]))
            buf_put_int(&text, next++);
    }
    return buf_take(&text);
}

static const char *prepare(struct postgres *pg, const struct statement *statement)
{
    static const Oid oids[] = {[VALUE_INT] = 20, [VALUE_TEXT] = 25, [VALUE_BYTES] = 17};
    const char *address = (const char *)&statement->sql;
    json_t *name = json_object_getn(pg->prepared, address, sizeof statement->sql);
    Oid types[MAX_VALUES];

    if (name)
        return json_string_value(name);
    name = json_sprintf("s%zu", json_object_size(pg->prepared));
    json_object_setn_new_nocheck(pg->prepared, address, sizeof statement->sql, name);
    for (size_t i = 0; i < statement->count; i++)
        types[i] = oids[statement->values[i].type];

    AUTO_FREE char *sql = with_dollars(statement->sql);
    expect(pg, PQsendPrepare(pg->conn, json_string_value(name), sql, (int)statement->count, types),
           (struct awaited){0});
    return json_string_value(name);
}

static void enqueue(struct postgres *pg, const struct statement *statement, struct awaited awaited)
{
    uint64_t integers[MAX_VALUES];
    const char *values[MAX_VALUES];
    int lengths[MAX_VALUES], binary[MAX_VALUES];

    assert(statement->count <= MAX_VALUES);
    for (size_t i = 0; i < statement->count; i++) {
        const struct value *value = &statement->values[i];
        bool integer = value->type == VALUE_INT;

        integers[i] = htobe64((uint64_t)value->integer);
        values[i] = integer ? (const char *)&integers[i] : value->bytes.ptr;
        lengths[i] = (int)(integer ? sizeof integers[i] : value->bytes.len);
        binary[i] = true;
    }
    const char *name = prepare(pg, statement);
    expect(
        pg,
        PQsendQueryPrepared(pg->conn, name, (int)statement->count, values, lengths, binary, true),
        awaited);
}

static bool await_socket(struct postgres *pg, struct pollfd *server)
{
    for (int64_t looks = pg->patience_seconds * LOOKS_A_SECOND; looks > 0; looks--) {
        if (poll(server, 1, 1000 / LOOKS_A_SECOND) != 0)
            return true;
        if (postgres_is_silent && !pg->watcher)
            break;
    }
    txn_fail(&pg->txn, STORE_UNAVAILABLE, NO_ANSWER);
    return false;
}

/* Sends and receives until PQgetResult() would not block. */
static bool await_result(struct postgres *pg)
{
    while (PQisBusy(pg->conn)) {
        int unsent = PQflush(pg->conn);
        struct pollfd server = {PQsocket(pg->conn), POLLIN | (unsent > 0 ? POLLOUT : 0), 0};

        /* Flushing reads too. */
        if (unsent >= 0 && PQisBusy(pg->conn) && !await_socket(pg, &server))
            return false;
        if (unsent < 0 || !PQconsumeInput(pg->conn)) {
            postgres_fail(pg, NULL);
            return false;
        }
    }
    return true;
}

static void collect(struct postgres *pg, const struct awaited *awaited)
{
    if (!await_result(pg))
        return;

    PGresult *result = PQgetResult(pg->conn);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_PIPELINE_SYNC)
        postgres_fail(pg, result);
    else if (awaited->kind == ONE_ROW && !streq(PQcmdTuples(result), "1"))
        txn_break(&pg->txn, STALE_ROW);
    else if (awaited->kind != SYNC_POINT)
        PQgetResult(pg->conn); /* the NULL that ends a statement's results */
    if (awaited->answer)
        awaited->answer->result = TAKE(result);
    PQclear(result);
}

void postgres_flush(struct postgres *pg)
{
    if (!txn_has_failed(&pg->txn))
        expect(pg, PQpipelineSync(pg->conn), (struct awaited){.kind = SYNC_POINT});
}

void postgres_settle(struct postgres *pg)
{
    postgres_flush(pg);

    const struct awaited *all = (const struct awaited *)pg->awaited.ptr;
    for (size_t i = 0; i < pg->awaited.len / sizeof *all && !txn_has_failed(&pg->txn); i++)
        collect(pg, &all[i]);
    buf_truncate(&pg->awaited, 0);
    pg->unsettled = false;
}

void postgres_send(struct txn *txn, const struct statement *statement, bool one_row)
{
    struct postgres *pg = postgres_of(txn);

    enqueue(pg, statement, (struct awaited){.kind = one_row ? ONE_ROW : ANY_RESULT});
    pg->changed = true;
    pg->unsettled |= one_row;
    if (pg->awaited.len > MAX_AWAITED * sizeof(struct awaited))
        postgres_settle(pg);
}

static struct answer *ask(struct postgres *pg, const struct statement *statement)
{
    struct answer *answer = xcalloc(1, sizeof *answer);

    enqueue(pg, statement, (struct awaited){.answer = answer});
    pg->unsettled = true;
    return answer;
}

static void write_key(struct buf *key, const struct statement *statement)
{
    buf_add(key, &statement->sql, sizeof statement->sql);
    for (const struct value *value = statement->values;
         value < statement->values + statement->count; value++) {
        buf_add(key, &value->integer, sizeof value->integer);
        buf_add(key, &value->bytes.len, sizeof value->bytes.len);
        buf_put(key, value->bytes);
    }
}

/* Leaves the statement's key in `key`. */
static struct answer *find_foreseen(struct postgres *pg, const struct statement *statement,
                                    struct buf *key)
{
    write_key(key, statement);

    json_t *index = json_object_getn(pg->foreseen, key->ptr, key->len);
    return index ? ((struct answer **)pg->answers.ptr)[json_integer_value(index)] : NULL;
}

void postgres_foresee(struct txn *txn, const struct statement *statement)
{
    struct postgres *pg = postgres_of(txn);
    AUTO_BUF key = {0};

    if (find_foreseen(pg, statement, &key))
        return;
    struct answer *answer = ask(pg, statement);
    answer->foreseen = true;
    json_object_setn_new_nocheck(pg->foreseen, key.ptr, key.len,
                                 json_integer((json_int_t)(pg->answers.len / sizeof(void *))));
    buf_add(&pg->answers, &answer, sizeof(void *));
}

void postgres_forget(struct txn *txn, const struct statement *statement)
{
    struct postgres *pg = postgres_of(txn);
    AUTO_BUF key = {0};

    if (!statement)
        json_object_clear(pg->foreseen);
    else if (find_foreseen(pg, statement, &key))
        json_object_deln(pg->foreseen, key.ptr, key.len);
}

void postgres_drop_answers(struct postgres *pg)
{
    struct answer **all = (struct answer **)pg->answers.ptr;

    for (size_t i = 0; i < pg->answers.len / sizeof(void *); i++) {
        all[i]->foreseen = false;
        postgres_close(all[i]);
    }
    buf_truncate(&pg->answers, 0);
    json_object_clear(pg->foreseen);
}

void *postgres_start(struct txn *txn, const struct statement *statement)
{
    struct postgres *pg = postgres_of(txn);
    AUTO_BUF key = {0};
    struct answer *answer = find_foreseen(pg, statement, &key);

    if (!answer)
        answer = ask(pg, statement);
    if (!answer->result)
        postgres_settle(pg);
    if (!txn_has_failed(txn))
        return answer;
    postgres_close(answer);
    return NULL;
}

int64_t postgres_await(struct txn *txn, const struct statement *statement)
{
    struct answer *answer = postgres_start(txn, statement);
    int64_t count = 0;

    postgres_of(txn)->changed = true;
    if (answer) {
        str_to_uint(str_of(PQcmdTuples(answer->result)), INT64_MAX, &count);
        postgres_close(answer);
    }
    return count;
}

void postgres_close(void *cursor)
{
    struct answer *answer = cursor;

    if (answer->foreseen)
        return;
    PQclear(answer->result);
    free(answer);
}

bool postgres_next(struct rows *rows)
{
    return rows->row < PQntuples(((const struct answer *)rows->cursor)->result);
}

struct str postgres_view(const struct rows *rows)
{
    const PGresult *result = ((const struct answer *)rows->cursor)->result;

    if (PQgetisnull(result, rows->row, rows->column))
        return (struct str){0};
    return (struct str){PQgetvalue(result, rows->row, rows->column),
                        (size_t)PQgetlength(result, rows->row, rows->column)};
}

/* A boolean, an integer or a bigint; only the last is ever negative. */
int64_t postgres_integer(const struct rows *rows)
{
    struct str bytes = postgres_view(rows);
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | (unsigned char)bytes.ptr[i];
    return (int64_t)value;
}

static void expect_status(struct postgres *pg, int sent, ExecStatusType status)
{
    if (sent <= 0)
        postgres_fail(pg, NULL);
    if (sent <= 0 || !await_result(pg))
        return;

    PGresult *result = PQgetResult(pg->conn);
    if (PQresultStatus(result) != status)
        postgres_fail(pg, result);
    PQclear(result);
}

void postgres_begin_copy(struct postgres *pg, const char *sql)
{
    postgres_settle(pg);
    if (!txn_has_failed(&pg->txn))
        expect_status(pg, PQexitPipelineMode(pg->conn) && PQsendQuery(pg->conn, sql),
                      PGRES_COPY_IN);
}

void postgres_put_copy(struct postgres *pg, struct str data)
{
    if (txn_has_failed(&pg->txn))
        return;

    struct pollfd server = {PQsocket(pg->conn), POLLIN | POLLOUT, 0};
    int unsent = PQputCopyData(pg->conn, data.ptr, (int)data.len) == 1 ? PQflush(pg->conn) : -1;
    while (unsent > 0 && await_socket(pg, &server))
        unsent = PQconsumeInput(pg->conn) ? PQflush(pg->conn) : -1;
    if (unsent < 0)
        postgres_fail(pg, NULL);
}

void postgres_end_copy(struct postgres *pg)
{
    if (!txn_has_failed(&pg->txn))
        expect_status(pg, PQputCopyEnd(pg->conn, NULL), PGRES_COMMAND_OK);
    if (txn_has_failed(&pg->txn) || !await_result(pg))
        return;
    PQclear(PQgetResult(pg->conn)); /* the NULL that ends a statement's results */
    if (!PQenterPipelineMode(pg->conn))
        postgres_fail(pg, NULL);
}
