/* `takod homes`, `abandon-home` and `adopt-home`, and the home that `migrate` makes. */
#include "apps/binding.h"
#include "apps/nodes/folder.h"
#include "base/file.h"
#include "store/cluster.h"
#include "store/maintenance.h"
#include "takod/folder.h"
#include "takod/maintenance.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

int homes_found(struct txn *txn, const char *folder, struct error *error)
{
    struct home home;

    if (folder_identify(&home, folder, txn_pool(txn), error) < 0 ||
        folder_mark(&home, folder, txn_pool(txn), error) < 0)
        return -1;
    home.has_blobs = !store_get_s3_url(txn) && store_uses_blobs(txn);
    store_put_home(txn, &home);
    for (const struct binding_kind *const *kind = binding_kinds; *kind; kind++)
        if ((*kind)->has_home)
            store_place_form(txn, (*kind)->form, home.id);
    return 0;
}

static const char *state_of(const struct home *home)
{
    if (home->given_up)
        return "given-up";
    if (home->is_live)
        return "serving";
    return home->node ? "lost" : "stopped";
}

int homes_run(const struct config *config, struct error *error)
{
    struct store_options options = store_options_of(config->data_folder, &config->settings);
    AUTO_POOL pool = {0};
    struct txn *txn = store_inspect(&options, &pool, error);

    if (!txn)
        return -1;
    struct homes homes = store_list_homes(txn);

    printf("%-31s  %-8s  %9s  %-5s  %-21s  %s\n", "HOME", "STATE", "RESOURCES", "BLOBS", "ADDRESS",
           "FOLDER");
    for (const struct home *home = homes.at; home < homes.at + homes.count; home++)
        printf("%-31s  %-8s  %9" PRId64 "  %-5s  %-21s  %s\n", home->id, state_of(home),
               store_count_placed(txn, home->id), home->has_blobs ? "yes" : "no",
               home->is_live ? home->address : "-", home->label);
    return store_let_go(txn, error);
}

struct decision {
    const struct config *config;
    int (*make)(struct txn *txn, struct decision *decision);
    struct buf report;
    struct error *error;
    int result;
};

static void decide(struct txn *txn, void *context)
{
    struct decision *decision = context;

    decision->result = decision->make(txn, decision);
    store_announce(txn, 0);
}

/* Without the engine, so that it takes no lock and needs no keys. */
static int commit(struct decision *decision)
{
    const struct config *config = decision->config;
    struct store_options options = store_options_of(config->data_folder, &config->settings);
    AUTO_POOL pool = {0};

    options.if_missing = "no Host has run on this database; check the URL in --store";
    struct store *store = store_open(&options, decision->error);
    if (!store)
        return -1;
    if (store_write(store, &pool, decide, decision) != STORE_OK)
        decision->result = error_set(decision->error, "cannot write to the store");
    store_close(store);
    if (decision->result == 0)
        puts(decision->report.ptr);
    buf_free(&decision->report);
    return decision->result;
}

static int find_lost(struct txn *txn, const char *id, struct home *home, struct error *error)
{
    if (!store_get_home(txn, id, home))
        return error_set(error, "there is no home %s; `takod homes` lists them", id);
    if (home->is_live)
        return error_set(error, "a node is serving from the home %s (%s), and still has its lease",
                         id, home->label);
    return 0;
}

static void report_resource(const char *uid, void *report)
{
    buf_printf(report, "\n  %s", uid);
}

static int abandon(struct txn *txn, struct decision *decision)
{
    struct home home;

    if (find_lost(txn, decision->config->operand, &home, decision->error) < 0)
        return -1;
    buf_printf(&decision->report, "Gave up the home %s (%s).%s", home.id, home.label,
               home.has_blobs ? " It had the blobs: upload artifacts and objects again." : "");
    if (store_count_placed(txn, home.id))
        buf_puts(&decision->report, " These have lost their data, and can only be deleted:");
    store_scan_placed(txn, home.id, report_resource, &decision->report);
    home.given_up = true;
    home.has_blobs = false;
    store_put_home(txn, &home);
    return 0;
}

int abandon_home_run(const struct config *config, struct error *error)
{
    return commit(&(struct decision){config, abandon, .error = error});
}

static int adopt(struct txn *txn, struct decision *decision)
{
    const char *folder = decision->config->data_folder;
    struct home own, home;
    int found = folder_identify(&own, folder, txn_pool(txn), decision->error);

    if (found == 0)
        return error_set(decision->error, "%s has no home/mark, and so is no copy of a home",
                         folder);
    if (found < 0 || find_lost(txn, own.id, &home, decision->error) < 0)
        return -1;
    if (home.given_up)
        return error_set(decision->error, "the home %s has been given up", home.id);

    /* The original may be one ahead of the store, and must be refused from now on. */
    own.generation = MAX(own.generation, home.generation) + 1;
    own.has_blobs = home.has_blobs;
    if (txn_has_failed(txn) || folder_mark(&own, folder, txn_pool(txn), decision->error) < 0)
        return -1;
    store_put_home(txn, &own);
    buf_printf(&decision->report, "%s is now the home %s. Whatever it lacks of %s is lost.", folder,
               home.id, home.label);
    return 0;
}

int adopt_home_run(const struct config *config, struct error *error)
{
    AUTO_FD lock = folder_lock(config->data_folder, error);

    return lock < 0 ? -1 : commit(&(struct decision){config, adopt, .error = error});
}
