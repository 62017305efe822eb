/* Finding the home of a Resource or of the blobs, and passing calls on to it. */
#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"
#include "base/index.h"

#define BLOBS "" /* in the place of a UID */

enum {
    MAX_KNOWN = 16384,
    MARK_MILLISECONDS = 1000
};

/* Where something is. `peer.node` is 0 for here. */
struct whereabouts {
    const char *uid;
    struct peer peer;
    uint64_t epoch;
};

struct search {
    const char *uid;
    bool settles; /* it may give a home to what has none */
    bool writing, needs_write, is_placed;
    struct peer peer;
    const char *fault; /* for a tenant, so it names no node */
};

_Atomic uint64_t calls_forwarded, calls_unreachable;

static struct index known;
static size_t known_count;
static _Atomic uint64_t epoch;
static atomic_bool has_blobs, is_used;
static struct fiber *marker;
static bool stopped;

void homes_doubt(void)
{
    epoch++;
}

static void list_homes(struct txn *txn, void *homes)
{
    *(struct homes *)homes = store_list_homes(txn);
}

bool homes_read(struct homes *out, struct pool *pool)
{
    struct homes homes;

    if (await_read(pool, list_homes, &homes) != STORE_OK)
        return false;
    *out = homes;
    return true;
}

static void forget_all(void)
{
    for (struct whereabouts *entry; (entry = index_any(&known)); known_count--) {
        index_remove(&known, entry);
        free((char *)entry->uid);
        free(entry);
    }
}

static void advance(void *engine)
{
    home_advance(engine);
}

static void keep_marking(void *unused)
{
    (void)unused;
    while (!fiber_is_cancelled()) {
        if (!is_used)
            fiber_park(NEVER);
        else if (fiber_sleep(MARK_MILLISECONDS) && atomic_exchange(&is_used, false))
            offload(advance, apps.engine);
    }
}

static void wake_marker(void *unused)
{
    if (!marker && !stopped)
        marker = fiber_fork(keep_marking, unused);
    fiber_wake(marker);
}

/* For any thread. A snapshot of the disk from before now will be known as out of date. */
static void note_use(void)
{
    if (!atomic_exchange(&is_used, true))
        loop_post(wake_marker, NULL);
}

void homes_forget(void)
{
    stopped = true;
    fiber_cancel(marker);
    if (marker)
        fiber_join(TAKE(marker));
    forget_all();
}

static void conclude(struct search *search, const struct home *home)
{
    search->is_placed = true;
    if (home->given_up)
        search->fault = "the node that had its files has been given up; it can only be deleted";
    else if (streq(home->id, own_home()))
        search->fault = home->node == apps.engine->node ? NULL : NO_LEASE;
    else if (!home->is_live)
        search->fault = "the node that has its files is away";
    else
        search->peer = peer_of(home);
}

/* Whether the Resource or the blobs may get this home now. */
static bool may_settle(struct txn *txn, struct search *search, struct home *own)
{
    search->needs_write = search->settles && !search->writing;
    if (!search->writing)
        return false;
    if (!home_is_own(apps.engine, txn, own))
        search->fault = NO_LEASE;
    search->is_placed = true;
    return !search->fault;
}

static void find_blobs(struct txn *txn, struct search *search)
{
    struct home home;

    if (store_get_home_of_blobs(txn, &home)) {
        conclude(search, &home);
    } else if (store_get_s3_url(txn)) {
        search->fault = "the other nodes keep blobs in S3; restart this one with their settings";
    } else if (may_settle(txn, search, &home)) {
        home.has_blobs = true;
        store_put_home(txn, &home);
    }
}

/* A delete finds no files here, and so can end what a home that is given up left behind. */
static void find_resource(struct txn *txn, struct search *search)
{
    struct resource resource;
    struct home home;
    bool is_placed = store_get_home_of(txn, search->uid, &home);
    bool may_move = (!is_placed || home.given_up) &&
                    store_get_resource(txn, search->uid, &resource) && resource.name &&
                    (!is_placed || resource.phase == PHASE_DELETING);

    if (may_move && may_settle(txn, search, &home))
        store_place(txn, search->uid, home.id);
    else if (!may_move && is_placed)
        conclude(search, &home);
}

static void find(struct txn *txn, void *context)
{
    struct search *search = context;

    (*search->uid ? find_resource : find_blobs)(txn, search);
}

static void remember(const struct search *search, uint64_t as_of)
{
    if (known_count == MAX_KNOWN)
        forget_all();

    struct whereabouts *entry = index_find(&known, search->uid);
    if (!entry) {
        entry = xmalloc(sizeof *entry);
        entry->uid = xstrdup(search->uid);
        index_add(&known, entry);
        known_count++;
    }
    entry->peer = search->peer;
    entry->epoch = as_of;
}

/* What has no home, and gets none, is looked for here. */
static struct search look_up(const char *uid, bool settles)
{
    const struct whereabouts *entry = index_find(&known, uid);
    struct search search = {uid, .settles = settles};
    uint64_t as_of = epoch;
    AUTO_POOL pool = {0};

    if (entry && entry->epoch == as_of)
        return (struct search){uid, .is_placed = true, .peer = entry->peer};

    enum store_result result = await_read(&pool, find, &search);
    search.writing = result == STORE_OK && search.needs_write;
    if (search.writing)
        result = await_write(&pool, find, &search);
    if (result != STORE_OK)
        search.fault = "the Host's store is full, failing or out of reach";
    if (search.is_placed && !search.fault && !stopped)
        remember(&search, as_of);
    return search;
}

static void search_for_blobs(void *argument)
{
    struct search *search = argument;

    *search = look_up(BLOBS, search->settles);
    if (search->is_placed && !search->fault && !search->peer.node)
        has_blobs = true;
}

bool node_has_blobs(void)
{
    if (!has_blobs)
        search_for_blobs(&(struct search){0});
    return has_blobs;
}

int locate_blobs(struct peer *out, bool to_write, void *unused, struct error *error)
{
    struct search search = {.settles = to_write};

    (void)unused;
    if (!has_blobs)
        loop_call(search_for_blobs, &search);
    if (search.fault)
        return error_set(error, "cannot reach the blobs: %s", search.fault);
    if (to_write && !search.peer.node)
        note_use();
    *out = search.peer;
    return search.peer.node != 0;
}

static void refuse_call(struct binding_call *call, const struct binding_kind *kind,
                        const char *fault)
{
    calls_unreachable++;
    call_refuse(call, kind, fault);
}

/* What says whose call it is goes in the target, before anything that the Worker chose. */
static void pass_on(struct binding_call *call, const struct binding_kind *kind,
                    struct channel *channel)
{
    AUTO_BUF target = {0};
    struct relay relay;

    buf_printf(&target, "/call/%s/%s/%s/", kind->name, call->uid,
               call->version ? call->version->uid : "");
    buf_put(&target, call->visit->request.target);
    calls_forwarded++;
    relay_begin(&relay, call->visit, channel->stream, buf_str(&target));
    relay_verbatim(&relay);

    bool is_answered = relay_await(&relay) == 0;
    if (is_answered)
        relay_respond(&relay);
    channel_close(channel, relay_end(&relay));
    if (!is_answered)
        refuse_call(call, kind, "the node that has its files did not answer, but may have acted");
}

bool call_at_home(struct binding_call *call, const struct binding_kind *kind)
{
    struct channel *channel = NULL;
    struct error error;

    if (!own_home())
        return false;
    node_await_lease();

    struct search search = node_has_lease() ? look_up(call->uid, true) : (struct search){0};
    if (!node_has_lease())
        search.fault = NO_LEASE;
    if (!search.fault && !search.peer.node) {
        note_use();
        return false;
    }
    if (!search.fault && !call->is_forwarded &&
        !(channel =
              channel_open(&search.peer, clock_steady() + PEER_PATIENCE_MILLISECONDS, &error))) {
        peer_complain(&error);
        homes_doubt();
    }
    if (channel)
        pass_on(call, kind, channel);
    else
        refuse_call(call, kind, search.fault ?: "the node that has its files cannot be reached");
    return true;
}
