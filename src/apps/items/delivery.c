/* From an item to the bytes of an answer. */
#include "apps/items/items.h"
#include "base/file.h"
#include "base/log.h"
#include "targets/blobs.h"

#include <sys/param.h>
#include <unistd.h>

/* A place in a content, with one blob open at a time. */
struct cursor {
    const struct part *part;
    int64_t offset; /* from the start of `part`, though it may lie in a later one */
    int64_t left;
    int fd;
    struct extent extent; /* of `part`, that the file has */
    struct buf piece;     /* empty after a failure */
    struct error error;
    struct hold hold;
};

static void look_up(struct txn *txn, void *context)
{
    struct reading *reading = context;
    struct item *item = &reading->item;

    reading->found = store_get_item(txn, item, reading->with_bytes) &&
                     (!item->expires || item->expires > clock_now());
    if (reading->found && reading->with_bytes && item->content)
        reading->parts = store_get_parts(txn, item->content);

    int64_t size = (int64_t)item->value.len;
    for (size_t i = 0; i < reading->parts.count; i++)
        size += reading->parts.at[i].size;
    if (reading->found && reading->with_bytes && size != item->size)
        txn_break(txn, "an item's bytes do not add up to its size");
}

int item_read(struct binding_call *call, struct reading *reading)
{
    if (call_check_store(call, await_read(&call->pool, look_up, reading)) < 0)
        return -1;
    if (reading->found)
        return 0;
    call_answer_text(call, STR("null"));
    return -1;
}

/* The last close of a removed file frees its blocks, so even this is offloaded. */
static void close_blob(void *context)
{
    struct cursor *cursor = context;

    close_pointer(&cursor->fd);
    cursor->fd = -1;
}

static int open_blob(struct cursor *cursor, const char *name)
{
    cursor->extent =
        (struct extent){cursor->offset, MIN(cursor->left, cursor->part->size - cursor->offset)};
    cursor->fd = blob_open_extent(apps.blobs, name, &cursor->extent, &cursor->error);
    if (cursor->extent.length == WHOLE_BLOB)
        cursor->extent.length = cursor->part->size;
    return cursor->fd;
}

static void read_piece(void *context)
{
    struct cursor *cursor = context;

    buf_truncate(&cursor->piece, 0);
    while (cursor->offset >= cursor->part->size)
        cursor->offset -= cursor->part++->size;

    AUTO_FREE char *name = xasprintf(PART_BLOB "%s", cursor->part->id);
    if (cursor->fd < 0 && open_blob(cursor, name) < 0)
        return;

    int64_t end = cursor->extent.offset + cursor->extent.length;
    size_t size = (size_t)MIN(MIN(cursor->left, end - cursor->offset), PIECE_BYTES);
    ssize_t got = pread(cursor->fd, buf_reserve(&cursor->piece, size), size,
                        cursor->offset - cursor->extent.offset);
    if (got <= 0) {
        (got ? error_errno : error_set)(&cursor->error, "cannot read all of the blob %s", name);
        return;
    }
    buf_grew(&cursor->piece, (size_t)got);
    cursor->offset += got;
    cursor->left -= got;
    if (!cursor->left || cursor->offset == end)
        close_blob(cursor);
}

static bool advance(const struct binding_call *call, struct cursor *cursor)
{
    offload(read_piece, cursor);
    if (!cursor->piece.len)
        log_error("cannot read a blob", "resource", call->uid, "error", cursor->error.message);
    return cursor->piece.len > 0;
}

static void cursor_free(struct cursor *cursor)
{
    hold_end(&cursor->hold);
    if (cursor->fd >= 0)
        offload(close_blob, cursor);
    buf_free(&cursor->piece);
}

/* If a later piece fails, the answer breaks off, which its reader sees. */
static void deliver_parts(struct binding_call *call, json_t *result, struct cursor *cursor)
{
    int64_t length = cursor->left;

    if (!advance(call, cursor)) {
        json_decref(result);
        call_fail(call, "backend_unavailable", "the Host cannot read the bytes; its log says why");
        return;
    }

    struct outgoing *answer = call_answer_bytes(call, result, length);
    while (cursor->left)
        if (outgoing_write(answer, buf_str(&cursor->piece)) < 0 || !advance(call, cursor))
            return;
    outgoing_finish(answer, buf_str(&cursor->piece));
}

void item_deliver(struct binding_call *call, const struct reading *reading, json_t *result,
                  int64_t offset, int64_t length)
{
    const struct item *item = &reading->item;

    if (!item->content || !length) {
        struct str bytes = {length ? item->value.ptr + offset : "", (size_t)length};

        outgoing_finish(call_answer_bytes(call, result, length), bytes);
        return;
    }

    CLEANUP(cursor_free) struct cursor cursor = {reading->parts.at, offset, length, .fd = -1};
    hold_begin(&cursor.hold, item->content);
    deliver_parts(call, result, &cursor);
}
