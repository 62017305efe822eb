/*
 * Keeping an earlier call from acting after a later one has begun. CREATE DATABASE and DROP
 * DATABASE cannot share a transaction with a check, so the fence is on whole sessions:
 *
 * 1. A session carries its Resource and fence in its application_name, from its start.
 * 2. It changes nothing until, after that start, the recorded fence has been seen to be its own.
 * 3. A call commits its fence, and then ends every session with a lower one and sees it gone.
 *
 * So a late session has either passed 2 and is ended by 3, with any statement that is running or
 * still on its way, or it fails 2. A recorded fence is never removed, even by a delete.
 *
 * An advisory lock would not reach the session inside the Resource's database, and any tenant
 * that can connect to the driver's could hold it.
 */
#include "driver.h"

#include <inttypes.h>

/* Two first calls may race here, and the loser's error means that the table is there. */
static const char make_table[] =
    "DO $$ BEGIN IF to_regclass('tako_driver.fences') IS NULL THEN"
    " CREATE SCHEMA IF NOT EXISTS tako_driver;"
    " CREATE TABLE tako_driver.fences (uid text PRIMARY KEY, fence bigint NOT NULL); "
    "END IF; EXCEPTION WHEN unique_violation OR duplicate_schema OR duplicate_table"
    " OR duplicate_object THEN NULL; END $$";

static const char record[] = "INSERT INTO tako_driver.fences VALUES ($1, $2) ON CONFLICT (uid)"
                             " DO UPDATE SET fence = greatest(fences.fence, excluded.fence)";

/* A tenant's session may take any name, but has no role that could be a driver's. */
static const char earlier[] =
    "starts_with(application_name, 'tako ' || $1 || ' ')"
    " AND application_name COLLATE \"C\" < current_setting('application_name')"
    " AND usesysid IN (SELECT oid FROM pg_roles WHERE rolsuper OR rolcreaterole)";

char *fence_session_name(const struct call *call)
{
    return call->fence ? xasprintf("tako %s %016" PRId64, call->uid, call->fence)
                       : xstrdup("tako observer");
}

int fence_check(struct call *call)
{
    json_auto_t *highest = sql_json(
        call, call->admin, "read the fence",
        "SELECT coalesce(max(fence), 0) FROM tako_driver.fences WHERE uid = $1", VALUES(call->uid));

    if (!highest)
        return -1;
    if (json_int(highest) == call->fence)
        return 0;
    call->uncertain = true;
    return call_fail(call, "superseded", "the server has seen a later call for this Resource");
}

int fence_raise(struct call *call)
{
    AUTO_FREE char *fence = xasprintf("%" PRId64, call->fence);

    if (sql_run(call, call->admin, "make the table of fences", make_table, NULL) < 0 ||
        sql_run(call, call->admin, "record the fence", record, VALUES(call->uid, fence)) < 0 ||
        fence_check(call) < 0)
        return -1;
    return sessions_end(call, "end an earlier call's sessions", earlier, call->uid);
}
