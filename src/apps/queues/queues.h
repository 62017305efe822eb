/*
 * Queues. A message is a row, from the commit that accepts it to the one that acknowledges it.
 *
 * 1. A consumer has a duty for each of its maxConcurrency slots. A slot holds one batch at a time,
 *    and every commit about that batch rests on its duty, so the limit holds on any number of
 *    nodes.
 * 2. While a message waits and a slot is free, one free slot is set to start when a batch is due.
 *    That one sets the next if it leaves a batch behind.
 * 3. A slot's run first lets go of whatever an earlier run left held.
 * 4. Only a retry exhausts a message. A delivery that the Host cut short is always made again.
 * 5. While a queue has a message, a sweep is set for no later than the oldest one's expiry.
 * 6. A message that fails is exhausted when its retries run out, or its retention if that is first.
 */
#pragma once

#include "apps/duties.h"
#include "store/messages.h"
#include "wire/queue.h"

#define AT_LEAST_ONCE_QUEUE EDGE_FORM("AtLeastOnceQueue", "0.2.0")

extern const struct duty_kind slot_duty, retention_duty;

enum fate {
    FATE_SENT,
    FATE_ACKNOWLEDGED,
    FATE_RETRIED,
    FATE_DEAD_LETTERED,
    FATE_DISCARDED,
    FATE_EXPIRED,
    FATE_COUNT
};

/* Of messages, on this node. For any thread. */
extern _Atomic uint64_t message_fates[FATE_COUNT];
extern const char *const fate_names[FATE_COUNT];

/* schedule.c. All are for writes. Those that return a bool say whether to put the row. */

/* A message that is accepted now. A negative delay is the queue's own. */
struct message message_new(struct txn *txn, const struct queue_row *queue, int64_t delay);
/* Follows the adding of messages. `soonest` is the one that is visible first. */
void queue_note_arrival(struct txn *txn, struct queue_row *queue, const struct message *soonest);

/* When the next batch is due; NEVER if there is no message or no Worker for one. */
int64_t queue_next_batch(struct txn *txn, const struct queue_row *queue);
/* Keeps promise 2. */
bool queue_wake_slot(struct txn *txn, struct queue_row *queue);
bool queue_mark_slot(struct txn *txn, struct queue_row *queue, int64_t slot, bool busy);
bool queue_is_busy(const struct queue_row *queue);
/* Ends every run's right to its batch, whose messages wait again, and clears the consumer. */
void queue_detach(struct txn *txn, struct queue_row *queue);

/* settlement.c: makes it a dead letter, or discards it if the queue has no place for those. */
enum fate message_exhaust(struct txn *txn, const struct message *message,
                          const struct queue_row *queue);

/* retention.c */

struct expired {
    uint64_t discarded, dead_lettered;
};

/* Keeps promise 5, given the time at which some message expires. */
bool queue_expect_expiry(struct txn *txn, struct queue_row *queue, int64_t time);
/* Takes a message that waits out of its queue, and counts it. */
void message_expire(struct txn *txn, const struct message *message, const struct queue_row *queue,
                    struct expired *count);
void expired_add(struct expired *sum, struct expired more);
/* For fibers, after the commits that removed them: adds them to the metrics and the log. */
void queue_report_expired(const char *uid, struct expired count);
