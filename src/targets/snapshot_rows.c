#include "targets/snapshots.h"

#include "store/cluster.h"

struct change {
    const struct snapshot_id *id;
    struct str content; /* none to remove */
    int64_t first;
    bool done;
};

static void run_change(struct txn *txn, void *context)
{
    struct change *change = context;
    const struct snapshot_id *id = change->id;
    struct resource resource;

    change->done =
        store_get_resource(txn, id->uid, &resource) && resource.name && resource.fence == id->fence;
    if (change->done && change->content.ptr)
        store_put_snapshot(txn, id->uid, id->generation, change->content);
    else if (change->done)
        store_delete_snapshots(txn, id->uid, change->first, id->generation);
}

static int commit(struct store *store, struct change change, struct error *error)
{
    AUTO_POOL pool = {0};

    if (store_write(store, &pool, run_change, &change) != STORE_OK)
        return error_set(error, "cannot write to the store");
    return change.done ? 0 : error_set(error, "a later call has taken over");
}

static int write_row(const struct snapshots *snapshots, const struct snapshot_id *id,
                     struct str content, struct error *error)
{
    return commit(snapshots->store, (struct change){id, .content = content}, error);
}

static int remove_rows(const struct snapshots *snapshots, const struct snapshot_id *id,
                       int64_t first, struct error *error)
{
    return first > id->generation
               ? 0
               : commit(snapshots->store, (struct change){id, .first = first}, error);
}

static int read_row(const struct snapshots *snapshots, const struct snapshot_id *id,
                    struct buf *content, struct error *error)
{
    AUTO_POOL pool = {0};
    struct txn *txn = store_read_begin(snapshots->store, &pool);
    struct str stored = store_get_snapshot(txn, id->uid, id->generation);

    if (store_read_end(snapshots->store, txn) != STORE_OK)
        return error_set(error, "cannot read from the store");
    buf_put(content, stored);
    return stored.ptr != NULL;
}

struct snapshots snapshots_in_store(struct store *store)
{
    return (struct snapshots){write_row, read_row, remove_rows, .store = store};
}
