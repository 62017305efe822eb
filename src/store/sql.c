#include "store/backend.h"

void txn_fail(struct txn *txn, enum store_result result, const char *cause)
{
    if (txn_has_failed(txn))
        return;
    txn->result = result;
    error_set(&txn->error, "%s", cause);
}

void txn_break(struct txn *txn, const char *cause)
{
    txn_fail(txn, STORE_BROKEN, cause);
}

bool txn_has_failed(const struct txn *txn)
{
    return txn->result != STORE_OK;
}

struct pool *txn_pool(const struct txn *txn)
{
    return txn->pool;
}

void txn_use_pool(struct txn *txn, struct pool *pool)
{
    txn->pool = pool;
}

void sql_begin(struct txn *txn)
{
    txn->access_epoch = 0;
    txn->backend->begin(txn);
}

enum store_result sql_end(struct txn *txn, struct error *error)
{
    txn->backend->end(txn);

    enum store_result result = txn->result;
    if (result != STORE_OK)
        *error = txn->error;
    txn->result = STORE_OK;
    return result;
}

void sql_disconnect(struct txn *txn)
{
    if (txn)
        txn->backend->disconnect(txn);
}

struct rows sql_start(struct txn *txn, const struct statement *statement)
{
    return (struct rows){txn, txn_has_failed(txn) ? NULL : txn->backend->start(txn, statement),
                         .row = -1};
}

void sql_send(struct txn *txn, const struct statement *statement, bool one_row)
{
    if (!txn_has_failed(txn))
        txn->backend->send(txn, statement, one_row);
}

int64_t sql_await(struct txn *txn, const struct statement *statement)
{
    return txn_has_failed(txn) ? 0 : txn->backend->await(txn, statement);
}

void sql_foresee(struct txn *txn, const struct statement *statement)
{
    if (txn->backend->foresee && !txn_has_failed(txn))
        txn->backend->foresee(txn, statement);
}

void sql_forget(struct txn *txn, const struct statement *statement)
{
    if (txn->backend->forget)
        txn->backend->forget(txn, statement);
}

bool rows_next(struct rows *rows)
{
    rows->row++;
    rows->column = 0;
    if (rows->cursor && !rows->txn->backend->next(rows))
        rows_close(rows);
    return rows->cursor != NULL;
}

void rows_close(struct rows *rows)
{
    if (rows->cursor)
        rows->txn->backend->close(TAKE(rows->cursor));
}

int64_t rows_first_int(struct rows rows, int64_t otherwise)
{
    int64_t value = rows_next(&rows) ? row_int(&rows) : otherwise;

    rows_close(&rows);
    return value;
}

struct str rows_first_bytes(struct rows rows)
{
    struct str value = rows_next(&rows) ? row_bytes(&rows) : (struct str){0};

    rows_close(&rows);
    return value;
}

int64_t row_int(struct rows *rows)
{
    int64_t value = rows->txn->backend->integer(rows);

    rows->column++;
    return value;
}

struct str row_view(struct rows *rows)
{
    struct str value = rows->txn->backend->view(rows);

    rows->column++;
    return value;
}

struct str row_bytes(struct rows *rows)
{
    struct str bytes = row_view(rows);

    if (bytes.ptr)
        bytes.ptr = pool_copy(rows->txn->pool, bytes.ptr, bytes.len);
    return bytes;
}

const char *row_text(struct rows *rows)
{
    return row_bytes(rows).ptr;
}

void rows_visit_texts(struct rows *rows, void (*visit)(const char *text, void *), void *context)
{
    while (rows_next(rows)) {
        struct str view = row_view(rows);
        AUTO_FREE char *text = xstrndup(view.ptr, view.len);

        visit(text, context);
    }
}
