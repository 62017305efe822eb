/* Taking possession of the data folder. */
#pragma once

#include "base/error.h"

/* Returns a descriptor, which holds the lock until it is closed. */
int folder_lock(const char *folder, struct error *error);

/*
 * Takes other users' access from the Host's files, which may have been copied without their modes,
 * and from the folder itself if it is empty. One that holds other things is not ours to close.
 */
void folder_make_private(const char *folder);
