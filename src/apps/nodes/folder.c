#include "apps/nodes/folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "store/cluster.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define HOME_FOLDER "home"
#define MARK HOME_FOLDER "/mark"
#define START_ANEW "To make it a new node, remove everything in it but keys/"

enum {
    MAX_MARK_BYTES = 256,
    PAUSE_MICROSECONDS = 250000
};

/* Fixed once it is entered, but for the generation. */
static struct home entered;

static const char *inode_of(const char *folder, struct pool *pool)
{
    return file_identity(pool_printf(pool, "%s/" HOME_FOLDER, folder), pool);
}

static const char *label_of(const char *folder, struct pool *pool)
{
    AUTO_FREE char *path = realpath(folder, NULL);
    char machine[HOST_NAME_MAX + 1] = "";
    AUTO_BUF label = {0};

    gethostname(machine, sizeof machine - 1);
    buf_put_escaped(&label, str_of(machine), false);
    buf_putc(&label, ':');
    buf_put_escaped(&label, str_of(path ?: folder), false);
    return pool_copy(pool, label.ptr, label.len);
}

int folder_identify(struct home *out, const char *folder, struct pool *pool, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" MARK, folder);
    AUTO_BUF text = {0};

    *out = (struct home){id_new(pool, 'f'), label_of(folder, pool), inode_of(folder, pool),
                         .address = ""};
    if (file_read(&text, path, MAX_MARK_BYTES, error) < 0)
        return errno == ENOENT ? 0 : -1;

    json_auto_t *mark = json_parse(buf_str(&text), 0, error);
    const char *id = json_get_text(mark, "id");
    if (!id || id_seq(id) < 0 ||
        !json_to_uint(json_object_get(mark, "generation"), &out->generation))
        return error_set(error, "%s is damaged; it should be like %s", path,
                         "{\"id\": \"HOME\", \"generation\": 0}");
    out->id = pool_copy(pool, id, ID_LENGTH);
    return 1;
}

int folder_mark(struct home *home, const char *folder, struct pool *pool, struct error *error)
{
    AUTO_FREE char *parent = xasprintf("%s/" HOME_FOLDER, folder);
    AUTO_FREE char *path = xasprintf("%s/" MARK, folder);
    AUTO_FREE char *text = xasprintf("{\"id\": \"%s\", \"generation\": %" PRId64 "}\n", home->id,
                                     home->generation + 1);

    if (folder_create(parent, error) < 0 || file_replace(path, str_of(text), error) < 0)
        return -1;
    home->generation++;
    home->inode = inode_of(folder, pool);
    return 0;
}

const char *folder_fault(const struct home *own, const struct home *recorded)
{
    if (recorded->given_up)
        return "has been given up";
    if (own->generation < recorded->generation)
        return "has changed since this copy of it was made";
    if (recorded->node && !streq(own->inode, recorded->inode))
        return "had not stopped cleanly when this copy of it was made";
    return NULL;
}

struct entering {
    struct engine *engine;
    const char *address;
    struct home own;
    struct error *error;
    int result; /* 1 if another node has the home, and may yet lose its lease */
};

static bool is_empty(struct txn *txn, const struct home *home)
{
    return !home->has_blobs && store_count_placed(txn, home->id) == 0;
}

static int refuse_folder(const struct entering *entry, const struct home *recorded,
                         const char *fault)
{
    return error_set(entry->error, "%s is the home %s (%s), which %s. " START_ANEW "%s",
                     entry->engine->store_options.folder, recorded->id, recorded->label, fault,
                     recorded->given_up ? ""
                                        : "; or, if the original is lost, run `takod adopt-home`");
}

static const char *address_of(struct txn *txn, const char *given)
{
    AUTO_BUF host = {0};

    if (*given != ':')
        return given;
    store_own_address(txn, &host);
    if (!host.len)
        buf_puts(&host, "localhost");
    return pool_printf(txn_pool(txn), strchr(host.ptr, ':') ? "[%s]%s" : "%s%s", host.ptr, given);
}

static int claim(struct txn *txn, struct entering *entry)
{
    struct engine *engine = entry->engine;
    struct home *own = &entry->own, recorded = {0};
    bool is_known = store_get_home(txn, own->id, &recorded);
    const char *fault = is_known ? folder_fault(own, &recorded) : NULL;

    /* Nothing can be lost with a home that has nothing, so its copy is simply a new one. */
    if (fault && !recorded.given_up && is_empty(txn, &recorded)) {
        own->id = id_new(txn_pool(txn), 'f');
        recorded = (struct home){0};
    } else if (fault) {
        return refuse_folder(entry, &recorded, fault);
    }
    if (recorded.is_live) {
        refuse_folder(entry, &recorded, "is in use by another node");
        return 1;
    }
    own->node = engine->node;
    own->has_blobs = recorded.has_blobs;
    own->address = address_of(txn, entry->address);
    if (txn_has_failed(txn) ||
        folder_mark(own, engine->store_options.folder, txn_pool(txn), entry->error) < 0)
        return -1;
    store_put_home(txn, own);
    store_announce(txn, 0);
    return 0;
}

static void try_entry(struct txn *txn, void *context)
{
    struct entering *entry = context;

    entry->result = claim(txn, entry);
}

/* A disk that has come from a machine which has just died must outwait that one's lease. */
int home_enter(struct engine *engine, const char *address, struct error *error)
{
    int64_t deadline = clock_steady() + engine->store_options.lease_seconds * 1000;
    struct entering entry = {engine, address, .error = error};
    AUTO_POOL pool = {0};

    if (folder_identify(&entry.own, engine->store_options.folder, &pool, error) < 0)
        return -1;
    for (bool is_last = false; !is_last; usleep(PAUSE_MICROSECONDS)) {
        is_last = clock_steady() > deadline;
        if (store_write(engine->store, &pool, try_entry, &entry) != STORE_OK)
            return error_set(error, "cannot join the cluster");
        if (entry.result <= 0)
            break;
    }
    if (entry.result != 0)
        return -1;
    entered = (struct home){pool_copy(&engine->pool, entry.own.id, ID_LENGTH),
                            .generation = entry.own.generation};
    log_info("joined the cluster", "home", entered.id, "address", entry.own.address);
    return 0;
}

const char *own_home(void)
{
    return entered.id;
}

bool home_is_own(struct engine *engine, struct txn *txn, struct home *record)
{
    return store_get_home(txn, entered.id, record) && record->node == engine->node &&
           !record->given_up;
}

static bool mark_entered(struct engine *engine)
{
    struct home own = entered;
    AUTO_POOL pool = {0};
    struct error error;

    if (folder_mark(&own, engine->store_options.folder, &pool, &error) < 0) {
        log_warn("cannot mark the data folder", "error", error.message);
        return false;
    }
    entered.generation = own.generation;
    return true;
}

static void record_mark(struct txn *txn, void *engine)
{
    struct home home;

    if (!home_is_own(engine, txn, &home))
        return;
    home.generation = entered.generation;
    store_put_home(txn, &home);
}

void home_advance(struct engine *engine)
{
    AUTO_POOL pool = {0};

    if (mark_entered(engine))
        store_write(engine->store, &pool, record_mark, engine);
}

static void record_stop(struct txn *txn, void *engine)
{
    struct home home;

    if (!home_is_own(engine, txn, &home) || !mark_entered(engine))
        return;
    home.generation = entered.generation;
    home.node = 0;
    if (is_empty(txn, &home))
        store_delete_home(txn, home.id);
    else
        store_put_home(txn, &home);
}

void home_leave(struct engine *engine)
{
    AUTO_POOL pool = {0};

    if (entered.id)
        store_write(engine->store, &pool, record_stop, engine);
}
