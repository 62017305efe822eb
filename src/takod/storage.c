#include "takod/storage.h"

#include "apps/nodes/folder.h"
#include "apps/nodes/nodes.h"
#include "base/file.h"
#include "base/log.h"
#include "http/server.h"
#include "targets/blobs.h"

#include <netdb.h>

/* An empty blob, by which a bucket is known as this Host's under any URL. */
#define MARK_BLOB "host/mark"

/* With an empty HOST if it listens on every address. */
static char *address_for_peers(const struct config *config, int port)
{
    const char *given = json_get_text(json_object_get(config->document, "cluster"), "address");
    const char *colon = given ? strrchr(given, ':') : NULL;
    char host[NI_MAXHOST] = "";

    if (given)
        return colon && !strchr(colon, ']') ? xstrdup(given) : xasprintf("%s:%d", given, port);
    getnameinfo((const struct sockaddr *)&config->peers, sizeof config->peers, host, sizeof host,
                NULL, 0, NI_NUMERICHOST);
    if (streq(host, "0.0.0.0") || streq(host, "::"))
        *host = '\0';
    return xasprintf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
}

int storage_enter_home(struct engine *engine, const struct config *config, struct error *error)
{
    int port;

    if (!store_is_shared(engine->store))
        return 0;
    AUTO_FD listener = http_listen(&config->peers, &port, error);
    if (listener < 0)
        return error_prefix(error, "cluster.listen");

    AUTO_FREE char *address = address_for_peers(config, port);
    if (home_enter(engine, address, error) < 0)
        return -1;
    peers_use_socket(listener);
    listener = -1;
    return 0;
}

struct choice {
    struct engine *engine;
    const char *url;      /* in the settings */
    const char *recorded; /* in the store */
    struct home holder;   /* `id` is NULL unless a home has the blobs */
    bool are_here;
    struct pool pool;
};

static void read_choice(struct txn *txn, void *context)
{
    struct choice *choice = context;
    bool is_shared = store_is_shared(choice->engine->store);

    choice->recorded = store_get_s3_url(txn);
    if (!is_shared || !store_get_home_of_blobs(txn, &choice->holder))
        choice->holder.id = NULL;
    choice->are_here =
        is_shared ? choice->holder.id && streq(choice->holder.id, own_home()) : !choice->recorded;
}

static void record_choice(struct txn *txn, void *context)
{
    struct choice *choice = context;

    read_choice(txn, choice);
    if (choice->holder.id && !choice->are_here)
        return;
    store_put_s3_url(txn, choice->url);
    choice->holder.has_blobs = false;
    if (choice->holder.id)
        store_put_home(txn, &choice->holder);
}

static int consult(struct choice *choice, transaction *run, struct error *error)
{
    if (store_write(choice->engine->store, &choice->pool, run, choice) != STORE_OK)
        return error_set(error, "cannot write to the store");
    if (choice->url && choice->holder.id && !choice->are_here)
        return error_set(error,
                         "the home %s (%s) has the blobs on its disk; start that node with the s3 "
                         "settings first, and it will move them",
                         choice->holder.id, choice->holder.label);
    if (!choice->url && choice->recorded)
        return error_set(error, "this Host keeps its blobs in %s, but the configuration has no s3",
                         choice->recorded);
    return 0;
}

static int write_mark(struct blobs *blobs, struct error *error)
{
    CLEANUP(draft_free_pointer) struct draft *draft = draft_begin(blobs, error);

    return draft ? draft_commit(draft, MARK_BLOB, error) : -1;
}

static int check_mark(struct blobs *blobs, const struct choice *choice, struct error *error)
{
    int found = blob_exists(blobs, MARK_BLOB, error);

    if (found == 0)
        return error_set(error, "this Host's blobs are in %s, and %s has no copy of them",
                         choice->recorded, choice->url);
    return found < 0 ? -1 : 0;
}

/* Under the URL on record, a Host starts while S3 is away. */
static int settle_in_s3(struct blobs *blobs, struct choice *choice, struct error *error)
{
    if (choice->recorded && streq(choice->recorded, choice->url))
        return 0;
    if ((choice->recorded ? check_mark(blobs, choice, error) : write_mark(blobs, error)) < 0)
        return error_prefix(error, "s3");
    log_info("keeping blobs in S3 from now on", "url", choice->url);
    if ((choice->are_here && blobs_copy_to_depot(blobs, error) < 0) ||
        consult(choice, record_choice, error) < 0)
        return -1;
    return choice->are_here ? blobs_remove_own(blobs, error) : 0;
}

static int choose(struct blobs *blobs, struct choice *choice, const struct config *config,
                  struct error *error)
{
    double cache = json_number_value(json_pointer_get(config->document, "/artifacts/cacheMiB"));

    if (consult(choice, read_choice, error) < 0)
        return -1;
    if (!choice->url && !own_home())
        return 0;
    blobs_use_depot(blobs, choice->url ? s3_open(&config->s3, choice->engine->host_id)
                                       : depot_of_peer(locate_blobs, NULL));
    if (blobs_use_cache(blobs, (int64_t)cache << 20, error) < 0)
        return -1;
    return choice->url ? settle_in_s3(blobs, choice, error) : 0;
}

struct blobs *storage_open_blobs(struct engine *engine, const struct config *config,
                                 struct error *error)
{
    struct choice choice = {engine, .url = config->s3.url};
    struct blobs *blobs = blobs_open(config->data_folder, error);

    if (blobs && choose(blobs, &choice, config, error) < 0)
        blobs_close(TAKE(blobs));
    pool_free(&choice.pool);
    return blobs;
}
