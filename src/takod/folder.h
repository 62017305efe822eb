/* The data folder: whether it may be used, and taking possession of it. */
#pragma once

#include "takod/config.h"

/* Where a restore puts the Host together. */
#define RESTORE_STAGE "restoring"

bool folder_has(const char *folder, const char *name);

/* Fails if a restore into it began and did not end. */
int folder_check_whole(const char *folder, struct error *error);
/* The same, and if --store, or its absence, would have its Host begin again on an empty store. */
int folder_check(const struct config *config, struct error *error);
int folder_record_store(const struct config *config, struct error *error);

/* Fails if the command needs a Host there and finds no folder, or the Host is another user's. */
int folder_check_access(const struct config *config, struct error *error);

/* Returns a descriptor, which holds the lock until it is closed. */
int folder_lock(const char *folder, struct error *error);

/*
 * Takes other users' access from the Host's files, which may have been copied without their modes,
 * and from the folder itself if it is empty. One that holds other things is not ours to close.
 */
void folder_make_private(const char *folder);
