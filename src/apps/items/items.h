/*
 * What the KV and bucket bindings share: both keep the items of store/items.h. For fibers.
 * A function that takes a call and returns -1 has failed that call.
 */
#pragma once

#include "apps/binding.h"
#include "store/items.h"

enum {
    ROW_BYTES = 64 << 10,    /* the largest value that is kept in its row */
    PIECE_BYTES = 256 << 10, /* what a transfer to or from a blob holds in memory */
    ETAG_BYTES = 20
};

/* The Error for a value that is out of range, where the Form names none. */
#define TYPE_ERROR "TypeError"

/* arguments.c. An argument that is absent leaves `out` as it is, unless it is required. */

struct text_rule {
    const char *name;
    size_t min, max;
    bool in_characters; /* and not in bytes */
    bool required;
    const char *error; /* TYPE_ERROR unless set */
};

/* Refuses any argument but these, so that a mistyped condition is not passed over. */
#define arguments_among(call, ...) arguments_known(call, (const char *[]){__VA_ARGS__, NULL})
int arguments_known(struct binding_call *call, const char *const *names);
int argument_text(struct binding_call *call, const struct text_rule *rule, struct str *out);
int argument_number(struct binding_call *call, const char *name, int64_t min, int64_t max,
                    int64_t *out);
/* Starts `item` with the call's collection and key. */
int argument_key(struct binding_call *call, size_t max_bytes, struct item *item);
/* The payload must declare its length, and is otherwise an `error`. */
int payload_length(struct binding_call *call, int64_t max, const char *error, int64_t *out);

/* sweeper.c: removes expired items, and the blobs of parts that are due. */

void sweeper_start(void);
void sweeper_stop(void);
/* For any thread: when a part that becomes pending or loose now is due. */
int64_t sweeper_due(void);
/* Something will be due at that clock_now() time. */
void sweeper_expect(int64_t time);

/* Keeps a content's blobs from the sweep on any node. A zeroed one holds nothing. */
struct hold {
    const char *content; /* borrowed */
    LIST_ENTRY(hold) link;
};

void hold_begin(struct hold *hold, const char *content);
void hold_end(struct hold *hold);

/* edit.c: one change to a collection. */

struct edit {
    struct item item;
    struct part part; /* that the payload has become; `id` is NULL if there is none */
    struct hold hold;

    /* In the transaction. */
    void (*run)(struct txn *txn, struct edit *edit);
    int64_t due;                   /* for the parts that it loosens */
    bool loosened;                 /* whether there were any */
    const char *refusal, *message; /* for the Error; `run` sets them before it changes anything */
};

#define AUTO_EDIT CLEANUP(edit_free) struct edit

void edit_free(struct edit *edit);
/* Commits `run`, unless the collection has been deleted. */
int edit_commit(struct binding_call *call, struct edit *edit,
                void (*run)(struct txn *txn, struct edit *edit));

/* For `run`. */
void edit_refuse(struct edit *edit, const char *name, const char *message);
/* What is under the item's key now; its `size` is -1 if nothing is. */
struct item edit_present(struct txn *txn, const struct edit *edit);
/* Gives the part to the content, or refuses. */
bool edit_adopt(struct txn *txn, struct edit *edit, const char *content);
/* Puts the item in the place of `present`. */
void edit_replace(struct txn *txn, struct edit *edit, const struct item *present);
void edit_remove(struct txn *txn, struct edit *edit, const struct item *present);

/* The whole of a `delete` method. */
void item_delete(struct binding_call *call, size_t max_key_bytes);

/* intake.c */

enum intake_flags {
    WITH_ETAG = 1,
    AS_PART = 2, /* however small it is */
};

/* Reads the payload, of `item.size` bytes, into the item's value or else into a pending part. */
int intake(struct binding_call *call, struct edit *edit, unsigned flags);
const char *etag_of(struct pool *pool, struct str bytes);

/* delivery.c */

struct reading {
    struct item item;
    bool with_bytes;
    bool found;
    struct parts parts;
};

/* Looks the item up. If there is none it answers null, and returns -1 too. */
int item_read(struct binding_call *call, struct reading *reading);
/* Answers with `result`, which it takes over, and that stretch of the item's bytes. */
void item_deliver(struct binding_call *call, const struct reading *reading, json_t *result,
                  int64_t offset, int64_t length);

/* listing.c */

struct listing {
    size_t max_key_bytes;
    struct str delimiter; /* may be empty */
    json_t *(*describe)(const struct item *item);

    json_t *items, *prefixes;
    json_t *cursor; /* NULL on the last page */
};

#define AUTO_LISTING CLEANUP(listing_free) struct listing

/* One page, by the arguments prefix, limit and cursor. */
int listing_read(struct binding_call *call, struct listing *listing);
void listing_free(struct listing *listing);
