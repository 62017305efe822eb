/* Connecting to PostgreSQL, for the store and for tako-driver-postgres. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>
#include <stdbool.h>

/*
 * PQconnectdbParams(), with `url` among the `values` as the first dbname. libpq's own default
 * checks no certificate, so unless the user has chosen an sslmode, or every server is on this
 * machine, this uses verify-full. NULL on failure, with an error whose first line stands alone.
 */
PGconn *pq_connect(const char *url, const char *const *keys, const char *const *values,
                   struct error *error);

/* Whether each of a list, as in libpq's host and hostaddr, is a socket or on loopback. */
bool pq_are_local(const char *hosts);

/* NULL unless it has a value. */
const char *pq_option(const PQconninfoOption *options, const char *key);

DEFINE_CLEANUP(PQconninfoOption, PQconninfoFree)
#define AUTO_PQ_OPTIONS CLEANUP(PQconninfoFree_pointer) PQconninfoOption
