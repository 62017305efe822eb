/*
 * The data of KV namespaces and buckets. Each is a collection of items, named by its UID.
 *
 * 1. An item's bytes are in its row, or else in the parts of its content. Each part is a blob.
 * 2. A part's row is committed before its blob exists, and deleted only once the blob is gone.
 * 3. A part is `pending` until a content adopts it, and `loose` once nothing needs it. Both have a
 *    time at which they are due for removal, which whoever still uses them puts off.
 * 4. A multipart upload is an item too, under a key that no list reaches.
 */
#pragma once

#include "base/str.h"
#include "store/store.h"

/* A part's blob is named by this and its id. */
#define PART_BLOB "parts/"
/* No key has this byte, since keys are UTF-8. It sorts after all that they do have. */
#define PAST_KEYS "\xff"

struct item {
    const char *collection;
    struct str key;
    int64_t size;
    const char *etag; /* NULL in a KV namespace */
    int64_t written_at;
    int64_t expires;     /* 0 for never */
    struct str label;    /* a KV entry's metadata or an object's content type; may be none */
    const char *content; /* an id; NULL if `value` has the bytes */
    struct str value;
};

struct part {
    const char *id;
    int64_t number, size;
    const char *etag;
    int64_t due;
};

/* An array in the pool. */
struct parts {
    struct part *at;
    size_t count;
};

/* items.c. Whatever removes or replaces an item leaves its parts loose, and due at `due`. */

void store_add_collection(struct txn *txn, const char *uid);
bool store_has_collection(struct txn *txn, const char *uid);
/* From now on it takes no writes. Returns whether it has items left to purge. */
bool store_drop_collection(struct txn *txn, const char *uid);
/* Removes some of its items, and returns whether there may be more. */
bool store_purge_collection(struct txn *txn, const char *uid, int64_t due);

/* Fills in the item that has this collection and key, even if it has expired. */
bool store_get_item(struct txn *txn, struct item *item, bool with_value);
/* Both leave the parts of what was there to the caller. */
void store_put_item(struct txn *txn, const struct item *item);
void store_delete_item(struct txn *txn, const struct item *item);

struct item_range {
    const char *collection;
    struct str from, until; /* the first is inclusive */
    int64_t now, limit;
};

/* In the order of their keys, until `visit` returns false. It gets nothing past `written_at`. */
void store_list_items(struct txn *txn, const struct item_range *range,
                      bool (*visit)(const struct item *, void *), void *context);
/* Removes some that have expired, and returns when the next one does; INT64_MAX if none will. */
int64_t store_expire_items(struct txn *txn, int64_t now, int64_t due);

/* parts.c */

/* Until it is adopted, a part is a content of its own, under its id. */
void store_add_pending_part(struct txn *txn, const char *id, int64_t due);
/* Replaces the content's part of that number. False if the sweep has taken it meanwhile. */
bool store_adopt_part(struct txn *txn, const struct part *part, const char *content, int64_t due);
/* For a part that was not adopted, whether or not the sweep has taken it. */
void store_abandon_part(struct txn *txn, const char *id, int64_t due);
void store_loosen_part(struct txn *txn, const char *id, int64_t due);
void store_loosen_content(struct txn *txn, const char *content, int64_t due);
/* Puts off the removal of any of its parts. */
void store_hold_content(struct txn *txn, const char *content, int64_t due);
/* Those that it has adopted and still needs, by number. */
struct parts store_get_parts(struct txn *txn, const char *content);

/* Some whose blobs may now be removed. `next` is when the first of the others is due. */
struct parts store_take_due_parts(struct txn *txn, int64_t now, int64_t *next);
/* Once its blob is gone. It stays if it has been abandoned anew since it was taken. */
void store_delete_part(struct txn *txn, const struct part *part);
