/* `takod backup`, `restore`, `check`, `migrate` and those for homes. Each prints what it did. */
#pragma once

#include "takod/config.h"

int backup_run(const struct config *config, struct error *error);
int restore_run(const struct config *config, struct error *error);
int check_run(const struct config *config, struct error *error);
int migrate_run(const struct config *config, struct error *error);
int homes_run(const struct config *config, struct error *error);
int abandon_home_run(const struct config *config, struct error *error);
int adopt_home_run(const struct config *config, struct error *error);

struct txn;
/* For a store that has just been copied from the folder: makes that the home of all its files. */
int homes_found(struct txn *txn, const char *folder, struct error *error);

/* A fault_visitor, which counts in a size_t. */
void print_fault(const char *subject, const char *fault, void *count);

/* Whether a backup may hold the file, given its path in the data folder. */
bool backup_holds(const char *name);
