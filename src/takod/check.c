/* `takod check`. It takes no lock, and so runs beside a Host. */
#include "engine/check.h"

#include "takod/app_data.h"
#include "takod/folder.h"
#include "takod/maintenance.h"

#include <stdio.h>

void print_fault(const char *subject, const char *fault, void *count)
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

    if (folder_check(config, error) < 0)
        return -1;
    AUTO_APP_DATA app_data = {config, print_fault, .context = &faults};
    struct txn *txn =
        app_data_pin(&app_data, error) == 0 ? store_inspect(&options, &pool, error) : NULL;
    if (!txn)
        return -1;
    if (check_keys(txn, folder, error) < 0)
        print_fault("keys", error->message, &faults);

    /* On damaged storage, what the records seem to say would only mislead. */
    size_t before = faults;
    store_check_storage(txn, print_fault, &faults);
    if (faults == before) {
        check_records(txn, print_fault, &faults);
        if (app_data_reach(&app_data, txn, error) == 0)
            app_data_check(&app_data);
        else
            print_fault("applications' data", error->message, &faults);
    }
    if (store_let_go(txn, error) < 0)
        print_fault(options.url ? "the database" : STORE_FILE, error->message, &faults);

    if (faults)
        return error_set(error, "found %zu fault%s in %s", faults, faults == 1 ? "" : "s", folder);
    printf("Found no fault in %s\n", folder);
    return 0;
}
