/* From a call's payload to a value, or to a blob whose part is pending. */
#include "apps/items/items.h"
#include "base/log.h"
#include "targets/blobs.h"

#include <sodium.h>

struct transfer {
    crypto_generichash_state hash;
    bool hashes;
    struct draft *draft;
    struct buf piece;
    const char *name;
    bool failed;
    struct error error;
};

static const char *in_hex(struct pool *pool, const unsigned char digest[ETAG_BYTES])
{
    char text[ETAG_BYTES * 2 + 1];

    sodium_bin2hex(text, sizeof text, digest, ETAG_BYTES);
    return pool_copy(pool, text, sizeof text - 1);
}

const char *etag_of(struct pool *pool, struct str bytes)
{
    unsigned char digest[ETAG_BYTES];

    crypto_generichash(digest, sizeof digest, (const unsigned char *)bytes.ptr, bytes.len, NULL, 0);
    return in_hex(pool, digest);
}

static int fail_body(struct binding_call *call)
{
    call_fail(call, "invalid_body", "the bytes ended before their declared length");
    return -1;
}

static int take_value(struct binding_call *call, struct item *item, unsigned flags)
{
    AUTO_BUF value = {0};

    if (incoming_collect(&call->visit->request, &value, ROW_BYTES) != 0)
        return fail_body(call);
    item->value = (struct str){pool_copy(&call->pool, buf_str(&value).ptr, value.len), value.len};
    if (flags & WITH_ETAG)
        item->etag = etag_of(&call->pool, item->value);
    return 0;
}

/* These three block, so they are offloaded. */

static void write_piece(void *context)
{
    struct transfer *transfer = context;
    struct str piece = buf_str(&transfer->piece);

    if (transfer->hashes)
        crypto_generichash_update(&transfer->hash, (const unsigned char *)piece.ptr, piece.len);
    if (!transfer->draft)
        transfer->draft = draft_begin(apps.blobs, &transfer->error);
    transfer->failed =
        !transfer->draft || draft_write(transfer->draft, piece, &transfer->error) < 0;
    buf_truncate(&transfer->piece, 0);
}

static void drop_draft(void *context)
{
    struct transfer *transfer = context;

    draft_free(TAKE(transfer->draft));
}

static void commit_draft(void *context)
{
    struct transfer *transfer = context;

    transfer->failed = draft_commit(transfer->draft, transfer->name, &transfer->error) < 0;
    drop_draft(transfer);
}

static void transfer_free(struct transfer *transfer)
{
    if (transfer->draft)
        offload(drop_draft, transfer);
    buf_free(&transfer->piece);
}

static int step(struct binding_call *call, routine *run, struct transfer *transfer)
{
    offload(run, transfer);
    if (!transfer->failed)
        return 0;
    log_error("cannot store a blob", "resource", call->uid, "error", transfer->error.message);
    call_fail(call, "backend_unavailable", "the Host cannot store the bytes; its log says why");
    return -1;
}

static int write_draft(struct binding_call *call, struct transfer *transfer)
{
    struct str piece;
    int more;

    while ((more = incoming_next(&call->visit->request, &piece)) > 0) {
        if (transfer->piece.len + piece.len >= PIECE_BYTES && step(call, write_piece, transfer) < 0)
            return -1;
        buf_put(&transfer->piece, piece);
    }
    return more < 0 ? fail_body(call) : step(call, write_piece, transfer);
}

static void announce_part(struct txn *txn, void *context)
{
    struct part *part = context;

    part->due = sweeper_due();
    store_add_pending_part(txn, part->id, part->due);
}

static int take_part(struct binding_call *call, struct edit *edit, unsigned flags)
{
    CLEANUP(transfer_free) struct transfer transfer = {.hashes = flags & WITH_ETAG};
    struct part *part = &edit->part;
    unsigned char digest[ETAG_BYTES];

    crypto_generichash_init(&transfer.hash, NULL, 0, sizeof digest);
    if (write_draft(call, &transfer) < 0)
        return -1;
    crypto_generichash_final(&transfer.hash, digest, sizeof digest);
    if (transfer.hashes)
        part->etag = edit->item.etag = in_hex(&call->pool, digest);
    part->id = id_new(&call->pool, 'p');
    part->size = edit->item.size;
    part->number = part->number ? part->number : 1;

    hold_begin(&edit->hold, part->id);
    if (call_check_store(call, await_write(&call->pool, announce_part, part)) < 0)
        return -1;
    sweeper_expect(part->due);

    AUTO_FREE char *name = xasprintf(PART_BLOB "%s", part->id);
    transfer.name = name;
    return step(call, commit_draft, &transfer);
}

int intake(struct binding_call *call, struct edit *edit, unsigned flags)
{
    if (edit->item.size > ROW_BYTES || (flags & AS_PART))
        return take_part(call, edit, flags);
    return take_value(call, &edit->item, flags);
}
