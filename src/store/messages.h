/* Queues and their messages. Times are clock_now()'s, with 0 for none, and spans milliseconds. */
#pragma once

#include "base/str.h"
#include "store/store.h"

struct queue_row {
    const char *uid;
    int64_t delay, retention;
    int64_t sweep_at; /* when expired messages are next looked for */

    /* The rest is its consumer's, and zero without one. */
    const char *consumer, *dead_letters;
    int64_t serving; /* its Worker has a Deployment */
    int64_t batch_size, batch_timeout, concurrency, max_retries, retry_delay;
    int64_t wake_at;  /* a slot that is not busy starts by then */
    const char *busy; /* a letter for each slot; see apps/queues/schedule.c */
};

/* By its `uid`. */
bool store_get_queue(struct txn *txn, struct queue_row *queue);
void store_put_queue(struct txn *txn, const struct queue_row *queue);
/* Returns whether it leaves messages, for store_purge_messages(). */
bool store_drop_queue(struct txn *txn, const char *uid);
/* Removes some. Returns whether there may be more. */
bool store_purge_messages(struct txn *txn, const char *uid);

struct message {
    const char *queue;
    int64_t accepted; /* with the one before and the one after, its key */
    const char *id;
    int64_t visible;  /* when it may be delivered */
    int64_t attempts; /* deliveries so far */
    int64_t holder;   /* the slot that is delivering it, counted from 1; 0 while it waits */
    struct str body;
};

/* The body lasts only for the call. Returns whether to go on. */
typedef bool message_visitor(const struct message *message, void *context);

void store_add_message(struct txn *txn, const struct message *message);
/* These two do nothing unless it still has the `holder` that `message` has. */
void store_delete_message(struct txn *txn, const struct message *message);
/* Sets `visible`, `attempts` and `holder`. */
void store_change_message(struct txn *txn, const struct message *message, const struct message *to);
/* Makes its body that of a new message, in another queue. */
void store_move_message(struct txn *txn, const struct message *message, const struct message *to);
/* Lets the holder's messages wait again, and gives each back so many attempts. */
void store_release_messages(struct txn *txn, const char *queue, int64_t holder, int64_t refund);

/* Those that wait and are visible, longest first. */
void store_list_visible(struct txn *txn, const char *queue, int64_t now, int64_t limit,
                        message_visitor *visit, void *context);
/* Any that were accepted after `since`, oldest first. */
void store_list_messages(struct txn *txn, const char *queue, int64_t since, int64_t limit,
                         message_visitor *visit, void *context);

/* Of the next `limit` that wait: how many there are, and when the first and last are visible. */
struct outlook {
    int64_t count, first, last;
    int64_t oldest; /* the earliest acceptance among them */
};

struct outlook store_get_outlook(struct txn *txn, const char *queue, int64_t limit);

/* When the oldest was accepted. */
int64_t store_oldest_message(struct txn *txn, const char *queue);
/* Up to `limit` that wait, and were accepted by `until`, without bodies. Returns how many. */
size_t store_list_expired(struct txn *txn, const char *queue, int64_t until, struct message *out,
                          int64_t limit);

struct message_counts {
    int64_t ready, delayed, held;
};

/* Reads an index entry for each. */
struct message_counts store_count_messages(struct txn *txn, const char *queue, int64_t now);
