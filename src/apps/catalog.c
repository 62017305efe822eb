/*
 * Which Worker has a host name, and which Versions a Worker has. An entry is read again when it is
 * older than the last change, and forgotten when it has not been used for a while.
 */
#include "apps/logs.h"
#include "apps/nodes/nodes.h"
#include "apps/records.h"
#include "apps/sandbox.h"
#include "base/index.h"
#include "engine/documents.h"
#include "engine/forms.h"
#include "store/claims.h"

#include <sodium.h>
#include <stdio.h>

enum {
    MAX_VERSIONS = 8,
    UNUSED_MILLISECONDS = 10 * 60 * 1000
};

struct share {
    struct version *version;
    unsigned weight;
};

/* Of a host name or of a Worker. */
struct listing {
    const char *key;
    struct index *index;
    enum lookup (*read)(struct listing *entry);
    uint64_t epoch; /* 0 until it has been read */
    enum lookup lookup;
    bool reading, used;
    int users;
    struct waiters waiters;
    struct timer timer;
    LIST_ENTRY(listing) link;

    char worker[ID_LENGTH + 1];
    struct share shares[MAX_VERSIONS + 1];
};

static struct index hosts, workers;
static LIST_HEAD(, listing) entries;
static _Atomic uint64_t epoch = 1;
static struct fiber *follower;
static bool stopped;

uint64_t catalog_epoch(void)
{
    return epoch;
}

/* Each Version that loses its place has until the deadline to finish its work. */
static void set_shares(struct listing *entry, const struct share *shares, int64_t deadline)
{
    for (struct share *old = entry->shares; old->version; old++)
        old->version->selected = false;
    for (const struct share *share = shares; share->version; share++)
        share->version->selected = true;
    for (struct share *old = entry->shares; old->version; old++) {
        if (!old->version->selected && old->version->sandboxes)
            version_retire(old->version, deadline);
        version_release(old->version);
    }
    memcpy(entry->shares, shares, sizeof entry->shares);
}

static void forget(struct listing *entry)
{
    set_shares(entry, (struct share[MAX_VERSIONS + 1]){0}, 0);
    timer_set(&entry->timer, NEVER);
    index_remove(entry->index, entry);
    LIST_REMOVE(entry, link);
    free((char *)entry->key);
    free(entry);
}

static bool is_running(const struct listing *entry)
{
    for (const struct share *share = entry->shares; share->version; share++)
        if (share->version->references > 1)
            return true;
    return false;
}

static void expire(struct timer *timer)
{
    struct listing *entry = CONTAINER(timer, struct listing, timer);

    if (!entry->used && !entry->users && !is_running(entry)) {
        forget(entry);
        return;
    }
    entry->used = false;
    timer_set(timer, clock_steady() + UNUSED_MILLISECONDS);
}

static struct listing *enter(struct index *index, const char *key,
                             enum lookup (*read)(struct listing *))
{
    struct listing *entry = index_find(index, key);

    if (!entry) {
        entry = xmalloc(sizeof *entry);
        *entry = (struct listing){xstrdup(key), index, read, .lookup = UNAVAILABLE,
                                  .timer.fire = expire};
        index_add(index, entry);
        LIST_INSERT_HEAD(&entries, entry, link);
        timer_set(&entry->timer, clock_steady() + UNUSED_MILLISECONDS);
    }
    entry->used = true;
    entry->users++;
    return entry;
}

/* What was not found is not kept, so strangers' names take no memory. */
static void leave(struct listing *entry)
{
    if (--entry->users == 0 && (entry->lookup != FOUND || stopped))
        forget(entry);
}

/* False if the store is away. What was read before still stands then. */
static bool refresh(struct listing *entry)
{
    uint64_t wanted = epoch;

    while (entry->reading && entry->epoch < wanted)
        if (!waiters_wait(&entry->waiters, NEVER))
            return false;
    if (entry->epoch >= wanted)
        return true;

    wanted = epoch;
    entry->reading = true;
    enum lookup lookup = entry->read(entry);
    if (lookup != UNAVAILABLE) {
        entry->lookup = lookup;
        entry->epoch = wanted;
    }
    entry->reading = false;
    waiters_wake_all(&entry->waiters);
    return lookup != UNAVAILABLE;
}

struct reading {
    const char *key;
    json_t *found;
};

static void find_attachment(struct txn *txn, void *context)
{
    struct reading *reading = context;
    const char *uid = store_claim_holder(txn, CLAIM_HOST, reading->key);
    struct resource resource;

    if (uid && resource_load(txn, uid, &resource) && resource.phase != PHASE_DELETING)
        reading->found = json_from_store(txn, resource.spec);
}

static void find_versions(struct txn *txn, void *context)
{
    struct reading *reading = context;

    reading->found = selected_versions(txn, reading->key);
}

static enum lookup look_up(const char *key, transaction *find, json_t **out)
{
    struct reading reading = {.key = key};
    AUTO_POOL pool = {0};
    enum store_result result = await_read(&pool, find, &reading);

    *out = reading.found;
    return result != STORE_OK ? UNAVAILABLE : *out ? FOUND : NOT_THERE;
}

static enum lookup read_host(struct listing *entry)
{
    json_auto_t *spec = NULL;
    enum lookup lookup = look_up(entry->key, find_attachment, &spec);

    if (lookup == FOUND)
        snprintf(entry->worker, sizeof entry->worker, "%s", referent_uid(spec, "/worker"));
    return lookup;
}

static enum lookup read_worker(struct listing *entry)
{
    struct share shares[MAX_VERSIONS + 1] = {0};
    json_auto_t *selected = NULL;
    enum lookup lookup = look_up(entry->key, find_versions, &selected);

    for (size_t i = 0; i < json_array_size(selected) && lookup == FOUND; i++) {
        const json_t *item = json_array_get(selected, i);

        shares[i].weight = (unsigned)json_number_value(json_object_get(item, "weight"));
        if (version_get(json_get_text(item, "resourceUid"), &shares[i].version) != FOUND)
            lookup = UNAVAILABLE;
    }
    if (lookup != UNAVAILABLE) {
        int64_t seconds = lookup == FOUND ? apps_number("/workers/retirementSeconds") : 0;

        set_shares(entry, shares, clock_steady() + seconds * 1000);
        return lookup;
    }
    for (size_t i = 0; i < MAX_VERSIONS; i++)
        version_release(shares[i].version);
    return lookup;
}

enum lookup worker_of_host(const char *hostname, char out[ID_LENGTH + 1])
{
    struct listing *entry = enter(&hosts, hostname, read_host);

    refresh(entry);
    enum lookup lookup = entry->lookup;
    memcpy(out, entry->worker, sizeof entry->worker);
    leave(entry);
    return lookup;
}

static struct version *pick(const struct share *share)
{
    unsigned point = share[1].version ? randombytes_uniform(TOTAL_WEIGHT) : 0;

    for (; point >= share->weight; share++)
        point -= share->weight;
    return share->version;
}

enum lookup version_select(const char *worker, struct version **out)
{
    struct listing *entry = enter(&workers, worker, read_worker);

    node_await_lease();
    refresh(entry);
    struct version *version = entry->lookup == FOUND ? pick(entry->shares) : NULL;
    enum lookup lookup = version && version->lacks_secrets ? UNAVAILABLE : entry->lookup;

    if (version && version->lacks_secrets)
        worker_log(version, "error", "the Host has lost this Version's secrets; deploy a new one");
    *out = lookup == FOUND ? version_hold(version) : NULL;
    leave(entry);
    return lookup;
}

bool worker_refresh(const char *worker)
{
    struct listing *entry = enter(&workers, worker, read_worker);
    bool is_fresh = refresh(entry);

    leave(entry);
    return is_fresh;
}

/* A Worker that has code running learns of a change at once, even if no request comes. */
static bool refresh_running(void)
{
    json_auto_t *running = json_array();
    struct listing *entry;
    bool are_fresh = true;

    LIST_FOREACH(entry, &entries, link)
        if (is_running(entry))
            json_array_append_new(running, json_string(entry->key));
    for (size_t i = 0; i < json_array_size(running) && are_fresh; i++)
        are_fresh = worker_refresh(json_string_value(json_array_get(running, i)));
    return are_fresh;
}

static void follow_changes(void *unused)
{
    (void)unused;
    for (uint64_t seen = 0; !fiber_is_cancelled();) {
        uint64_t latest = epoch;

        if (seen == latest)
            fiber_park(NEVER);
        else if (refresh_running())
            seen = latest;
        else
            fiber_sleep(1000);
    }
}

static void wake_follower(void *unused)
{
    (void)unused;
    fiber_wake(follower);
}

void catalog_hear(int64_t form_id)
{
    const struct form *form = form_by_id(apps.engine, form_id);

    if (form_id != 0 && !(form && after_prefix(form->url, EDGE_FORMS)))
        return;
    epoch++;
    loop_post(wake_follower, NULL);
}

void catalog_start(void)
{
    follower = fiber_fork(follow_changes, NULL);
}

void catalog_stop(void)
{
    stopped = true;
    fiber_cancel(follower);
    fiber_join(TAKE(follower));
    for (struct listing *entry = LIST_FIRST(&entries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (!entry->users)
            forget(entry);
    }
}
