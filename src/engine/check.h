/* Whether a store is one that the engine could have written. Nothing here changes it. */
#pragma once

#include "store/maintenance.h"

/* Fails unless FOLDER/keys holds the store's own keys. */
int check_keys(struct txn *txn, const char *folder, struct error *error);

/* Tells `visit` of each record that breaks a rule. */
void check_records(struct txn *txn, fault_visitor *visit, void *context);
