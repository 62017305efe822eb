#include "store/messages.h"

#include "base/id.h"
#include "store/sql.h"

enum {
    PURGED_AT_ONCE = 256 /* so that other writes are not held up */
};

#define OWN(X) X(retention) X(sweep_at)
#define TARGETS(X) X(consumer) X(dead_letters) X(serving)
#define SETTINGS(X) X(batch_size) X(batch_timeout) X(concurrency) X(max_retries) X(retry_delay)
#define COLUMNS(X) OWN(X) TARGETS(X) SETTINGS(X) X(wake_at) X(busy)

static bool read_queue(struct rows *rows, struct queue_row *record)
{
    if (!rows_next(rows))
        return false;
    record->delay = row_int(rows);
    COLUMNS(AS_READ)
    return true;
}

bool store_get_queue(struct txn *txn, struct queue_row *queue)
{
    AUTO_ROWS rows = sql_query(txn, "SELECT delay" COLUMNS(AS_NAME) " FROM queues WHERE seq = ?",
                               V(id_seq(queue->uid)));

    return read_queue(&rows, queue);
}

#define INSERT_QUEUE "INSERT INTO queues VALUES (?, ?" COLUMNS(AS_MARK) ")"
#define OR_UPDATE " ON CONFLICT (seq) DO UPDATE SET delay = excluded.delay" COLUMNS(AS_EXCLUDED)

void store_put_queue(struct txn *txn, const struct queue_row *queue)
{
    const struct queue_row *record = queue;

    sql_exec(txn, INSERT_QUEUE OR_UPDATE, V(id_seq(queue->uid)), V(queue->delay) COLUMNS(AS_VALUE));
}

bool store_drop_queue(struct txn *txn, const char *uid)
{
    sql_exec(txn, "DELETE FROM queues WHERE seq = ?", V(id_seq(uid)));
    return store_oldest_message(txn, uid);
}

bool store_purge_messages(struct txn *txn, const char *uid)
{
    return sql_count(txn,
                     "DELETE FROM messages WHERE (queue, accepted, id) IN (SELECT queue, accepted,"
                     " id FROM messages WHERE queue = ? ORDER BY accepted LIMIT ?)",
                     V(id_seq(uid)), V(PURGED_AT_ONCE)) == PURGED_AT_ONCE;
}

/* Here and below, `holder + 0` rules out the partial indexes, which would read the whole queue. */
size_t store_list_expired(struct txn *txn, const char *queue, int64_t until, struct message *out,
                          int64_t limit)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT accepted, id, attempts FROM messages WHERE queue = ?"
                               " AND accepted <= ? AND holder + 0 = 0 ORDER BY accepted LIMIT ?",
                               V(id_seq(queue)), V(until), V(limit));
    size_t count = 0;

    for (; rows_next(&rows); count++) {
        out[count] = (struct message){.queue = queue, .accepted = row_int(&rows)};
        out[count].id = row_text(&rows);
        out[count].attempts = row_int(&rows);
    }
    return count;
}

#define KEY_OF(message) V(id_seq((message)->queue)), V((message)->accepted), V((message)->id)
#define STATE_OF(message) V((message)->visible), V((message)->attempts), V((message)->holder)
#define SET_STATE "UPDATE messages SET visible = ?, attempts = ?, holder = ?"
#define IF_HELD " WHERE queue = ? AND accepted = ? AND id = ? AND holder + 0 = ?"

void store_add_message(struct txn *txn, const struct message *message)
{
    sql_exec(txn, "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", KEY_OF(message),
             STATE_OF(message), V(message->body));
}

void store_delete_message(struct txn *txn, const struct message *message)
{
    sql_exec(txn, "DELETE FROM messages" IF_HELD, KEY_OF(message), V(message->holder));
}

void store_change_message(struct txn *txn, const struct message *message, const struct message *to)
{
    sql_exec(txn, SET_STATE IF_HELD, STATE_OF(to), KEY_OF(message), V(message->holder));
}

void store_move_message(struct txn *txn, const struct message *message, const struct message *to)
{
    sql_exec(txn, SET_STATE ", queue = ?, accepted = ?, id = ?" IF_HELD, STATE_OF(to), KEY_OF(to),
             KEY_OF(message), V(message->holder));
}

void store_release_messages(struct txn *txn, const char *queue, int64_t holder, int64_t refund)
{
    sql_exec(txn,
             "UPDATE messages SET holder = 0, attempts = attempts - ?"
             " WHERE queue = ? AND holder = ? AND holder > 0",
             V(refund), V(id_seq(queue)), V(holder));
}

#define SELECT_MESSAGES                                                                            \
    "SELECT accepted, id, visible, attempts, holder, body FROM messages WHERE queue = ?"

static void visit_rows(struct rows rows, const char *queue, message_visitor *visit, void *context)
{
    while (rows_next(&rows)) {
        struct message message = {.queue = queue, .accepted = row_int(&rows)};

        message.id = row_text(&rows);
        message.visible = row_int(&rows);
        message.attempts = row_int(&rows);
        message.holder = row_int(&rows);
        message.body = row_view(&rows);
        if (!visit(&message, context))
            break;
    }
    rows_close(&rows);
}

void store_list_visible(struct txn *txn, const char *queue, int64_t now, int64_t limit,
                        message_visitor *visit, void *context)
{
    visit_rows(
        sql_query(txn, SELECT_MESSAGES " AND holder = 0 AND visible <= ? ORDER BY visible LIMIT ?",
                  V(id_seq(queue)), V(now), V(limit)),
        queue, visit, context);
}

void store_list_messages(struct txn *txn, const char *queue, int64_t since, int64_t limit,
                         message_visitor *visit, void *context)
{
    visit_rows(sql_query(txn, SELECT_MESSAGES " AND accepted > ? ORDER BY accepted, id LIMIT ?",
                         V(id_seq(queue)), V(since), V(limit)),
               queue, visit, context);
}

struct outlook store_get_outlook(struct txn *txn, const char *queue, int64_t limit)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT count(*), min(visible), max(visible), min(accepted) FROM"
                               " (SELECT visible, accepted FROM messages"
                               " WHERE queue = ? AND holder = 0"
                               " ORDER BY visible LIMIT ?) AS soonest",
                               V(id_seq(queue)), V(limit));
    struct outlook outlook = {0};

    if (rows_next(&rows)) {
        outlook.count = row_int(&rows);
        outlook.first = row_int(&rows);
        outlook.last = row_int(&rows);
        outlook.oldest = row_int(&rows);
    }
    return outlook;
}

int64_t store_oldest_message(struct txn *txn, const char *queue)
{
    return sql_int(0, txn,
                   "SELECT accepted FROM messages WHERE queue = ? ORDER BY accepted LIMIT 1",
                   V(id_seq(queue)));
}

#define COUNT_WHERE(which) "SELECT count(*) FROM messages WHERE queue = ? AND " which

struct message_counts store_count_messages(struct txn *txn, const char *queue, int64_t now)
{
    int64_t seq = id_seq(queue);

    return (struct message_counts){
        .ready = sql_int(0, txn, COUNT_WHERE("holder = 0 AND visible <= ?"), V(seq), V(now)),
        .delayed = sql_int(0, txn, COUNT_WHERE("holder = 0 AND visible > ?"), V(seq), V(now)),
        .held = sql_int(0, txn, COUNT_WHERE("holder > 0"), V(seq)),
    };
}
