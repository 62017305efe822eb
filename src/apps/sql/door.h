/*
 * The one way to a tenant's database, for fibers. Each database takes its work in order of
 * arrival, on a thread of its own for as long as it has any.
 */
#pragma once

#include "apps/binding.h"
#include "targets/sql/database.h"

struct db_limits door_limits(void);

/* Each fails as DB_BUSY if its turn has not come in time, and then has done nothing. */

typedef void door_work(struct database *database, void *context, struct db_failure *failure);

/* Has the database to itself. It waits for its turn as long as a script may run. */
void door_run(const char *path, door_work *work, void *context, struct db_failure *failure);
/* The same, for a short look that waits no longer than a call. */
void door_look(const char *path, door_work *work, void *context, struct db_failure *failure);

/* Returns once no file is open whose path starts so. None of them may get more work. */
void door_close_under(const char *folder);

/*
 * Runs a binding's call as `method`, and answers it. `names` has each fault's Error.name. Calls
 * that wait together share a commit.
 */
void door_serve(struct binding_call *call, const char *path, enum db_method method, unsigned rights,
                const char *const names[DB_FAULT_COUNT]);
