/*
 * The stored format has a version, and a backend's format-N.sql takes a store from N - 1 to N.
 * A released file never changes: a new format is a new file for each backend.
 */
#pragma once

#include "store/sql.h"

/* NULL past the present format. */
const char *format_script(const char *backend, int64_t version);
/*
 * Refuses a version that is newer than the present one, and a store without each table and index
 * of its version. `names` lists those that it has, and is closed here.
 */
int format_check(const char *backend, int64_t version, struct rows names, struct error *error);
