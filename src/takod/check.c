/* `takod check`. It takes no lock, and so runs beside a Host. */
#include "engine/check.h"

#include "takod/maintenance.h"

#include <stdio.h>

static void print_fault(const char *subject, const char *fault, void *count)
{
    printf("%s: %s\n", subject, fault);
    ++*(size_t *)count;
}

int check_run(const struct config *config, struct error *error)
{
    const char *folder = config->data_folder;
    struct store_options options = store_options_of(folder, &config->settings);
    AUTO_POOL pool = {0};
    size_t faults = 0;

    if (restore_refuse_unfinished(folder, error) < 0 || store_choice_check(config, error) < 0)
        return -1;
    struct txn *txn = store_inspect(&options, &pool, error);
    if (!txn)
        return -1;
    if (check_keys(txn, folder, error) < 0)
        print_fault("keys", error->message, &faults);

    /* On damaged storage, what the records seem to say would only mislead. */
    size_t before = faults;
    store_check_storage(txn, print_fault, &faults);
    if (faults == before)
        check_records(txn, print_fault, &faults);
    if (store_let_go(txn, error) < 0)
        print_fault(options.url ? "the database" : STORE_FILE, error->message, &faults);

    if (faults)
        return error_set(error, "found %zu fault%s in %s", faults, faults == 1 ? "" : "s", folder);
    printf("Found no fault in %s\n", folder);
    return 0;
}
