/* What maintenance needs of a PostgreSQL store. For the store's own files. */
#pragma once

#include "store/maintenance.h"

/* store_inspect(), for a `url`. */
struct txn *server_inspect(const struct store_options *options, struct pool *pool,
                           struct error *error);

/* Every table that both backends have, into an empty store. A failure of either fails `to`. */
void store_copy(struct txn *from, struct txn *to);
