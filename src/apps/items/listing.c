/* A page of keys. A cursor is a MAC and the place to go on from, so no node keeps anything. */
#include "apps/items/items.h"

#include <sodium.h>
#include <sys/param.h>

struct walk {
    struct listing *listing;
    const char *collection;
    struct str prefix;
    struct buf from;
    int64_t room; /* on the page */
    int64_t seen; /* by the latest query */
    bool skipped; /* it ended at a common prefix */
    bool has_more;
};

static void walk_free(struct walk *walk)
{
    buf_free(&walk->from);
}

void listing_free(struct listing *listing)
{
    json_decref(listing->items);
    json_decref(listing->prefixes);
    json_decref(listing->cursor);
}

static void sign(unsigned char mac[MAC_BYTES], const struct walk *walk)
{
    AUTO_BUF text = {0};

    buf_printf(&text, "%s %zu %zu ", walk->collection, walk->prefix.len,
               walk->listing->delimiter.len);
    buf_put(&text, walk->listing->delimiter);
    buf_put(&text, buf_str(&walk->from));
    key_mac(&apps.engine->compare_key, mac, "items", buf_str(&text));
}

static json_t *write_cursor(const struct walk *walk)
{
    unsigned char mac[MAC_BYTES];
    AUTO_BUF bytes = {0};
    AUTO_BUF text = {0};

    sign(mac, walk);
    buf_add(&bytes, mac, sizeof mac);
    buf_add(&bytes, walk->from.ptr + walk->prefix.len, walk->from.len - walk->prefix.len);
    buf_put_base64url(&text, bytes.ptr, bytes.len);
    return json_string(text.ptr);
}

static bool follow_cursor(struct walk *walk, struct str cursor)
{
    unsigned char mac[MAC_BYTES];
    AUTO_BUF bytes = {0};

    if (!buf_decode_base64url(&bytes, cursor) || bytes.len < MAC_BYTES)
        return false;
    buf_add(&walk->from, bytes.ptr + MAC_BYTES, bytes.len - MAC_BYTES);
    sign(mac, walk);
    return sodium_memcmp(mac, bytes.ptr, MAC_BYTES) == 0;
}

static bool visit(const struct item *item, void *context)
{
    struct walk *walk = context;
    struct str key = item->key, delimiter = walk->listing->delimiter;
    const char *found = delimiter.len
                            ? memmem(key.ptr + walk->prefix.len, key.len - walk->prefix.len,
                                     delimiter.ptr, delimiter.len)
                            : NULL;

    walk->has_more = walk->room == 0;
    if (walk->has_more)
        return false;
    walk->room--;
    walk->seen++;
    walk->skipped = found;
    if (found) {
        key.len = (size_t)(found - key.ptr) + delimiter.len;
        json_array_append_new(walk->listing->prefixes, json_stringn(key.ptr, key.len));
    } else {
        json_array_append_new(walk->listing->items, walk->listing->describe(item));
    }
    buf_truncate(&walk->from, 0);
    buf_put(&walk->from, key);
    buf_putc(&walk->from, found ? *PAST_KEYS : '\0');
    return !found;
}

/*
 * Each common prefix ends a query, and the next starts past all of its keys. A remote database
 * sends whatever it is asked for, so from there the queries start small and grow.
 */
static void walk_keys(struct txn *txn, void *context)
{
    struct walk *walk = context;
    struct item_range range = {walk->collection, .now = clock_now(), .limit = walk->room + 1};
    AUTO_BUF until = {0};

    buf_put(&until, walk->prefix);
    buf_puts(&until, PAST_KEYS);
    range.until = buf_str(&until);
    for (;;) {
        range.from =
            (struct str){pool_copy(txn_pool(txn), walk->from.ptr, walk->from.len), walk->from.len};
        walk->seen = 0;
        walk->skipped = false;
        store_list_items(txn, &range, visit, walk);
        if (walk->has_more || (!walk->skipped && walk->seen < range.limit))
            return;
        range.limit = MIN(walk->seen * 2, walk->room + 1);
    }
}

int listing_read(struct binding_call *call, struct listing *listing)
{
    static const struct text_rule cursor_rule = {"cursor", 1, 4096, .error = "invalid_cursor"};
    CLEANUP(walk_free) struct walk walk = {listing, call->uid, STR(""), .room = 100};
    struct text_rule prefix_rule = {"prefix", .max = listing->max_key_bytes};
    struct str cursor = {0};

    if (argument_text(call, &prefix_rule, &walk.prefix) < 0 ||
        argument_number(call, "limit", 1, 1000, &walk.room) < 0 ||
        argument_text(call, &cursor_rule, &cursor) < 0)
        return -1;
    buf_put(&walk.from, walk.prefix);
    if (cursor.ptr && !follow_cursor(&walk, cursor)) {
        call_fail(call, cursor_rule.error, "the cursor is not from a page of this same list");
        return -1;
    }
    listing->items = json_array();
    listing->prefixes = json_array();
    if (call_check_store(call, await_long_read(&call->pool, walk_keys, &walk)) < 0)
        return -1;
    if (walk.has_more)
        listing->cursor = write_cursor(&walk);
    return 0;
}
