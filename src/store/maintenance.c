/* What maintenance needs of any backend. */
#include "store/maintenance.h"

#include "store/sql.h"
#include "wire/v1.h"

/* Statuses and effects are the numbers of wire/api.h; statuses below 4 are unfinished. */
#define OPERATIONS "SELECT 'Operation ' || id FROM operations WHERE "
#define RESOURCES "SELECT 'Resource ' || uid FROM resources WHERE "
/*
 * For a large table, never NOT IN: PostgreSQL reads all of it again for each row, once it does not
 * fit in memory. Ids have no index, so they are joined, for which either database makes its own.
 */
#define LACKS(rows) " NOT EXISTS (SELECT 1 FROM " rows ")"
#define IS_GONE(seq) LACKS("resources AS live WHERE live.seq = " #seq " AND live.name IS NOT NULL")
#define SPACES "(SELECT name FROM spaces)"
#define PRINCIPALS "(SELECT name FROM principals)"

/* Each query names the records that have the fault. */
static const struct {
    const char *fault, *sql;
} rules[] = {
    {"its count of unfinished Operations is wrong",
     "SELECT 'Space ' || name FROM spaces WHERE unfinished <>"
     " (SELECT count(*) FROM operations WHERE space = spaces.name AND status < 4)"},
    /* What a deleted Space leaves is removed in steps, or else expires. */
    {"its Resource is missing",
     "SELECT 'Operation ' || id FROM operations LEFT JOIN resources ON uid = resource_uid"
     " WHERE uid IS NULL AND operations.space || '' IN " SPACES},
    {"it is unfinished, but is not the last of a Resource",
     "SELECT 'Operation ' || id FROM operations LEFT JOIN resources"
     " ON last_operation = id AND name IS NOT NULL WHERE status < 4 AND uid IS NULL"},
    /* Phases 0 to 3 are pending, idle, deleting and error. Action 2 is delete. */
    {"it disagrees with its last Operation",
     "SELECT 'Resource ' || uid FROM resources JOIN operations ON id = last_operation"
     " WHERE name || '' IS NOT NULL AND (resource_uid <> uid OR operations.generation <> "
     "resources.generation"
     " OR phase <> CASE WHEN status = 4 THEN 1 WHEN status = 5 THEN 3 WHEN action = 2 THEN 2 ELSE "
     "0 END)"},
    {"its status and its effect cannot go together",
     OPERATIONS "(status, effect) NOT IN"
                " (VALUES (0, 0), (1, 1), (2, 0), (3, 1), (4, 3), (5, 0), (5, 2))"},
    {"its place in the executor's queue does not fit its status",
     OPERATIONS "status <> 3 AND (status = 0) <> (due > 0)"},
    {"it has ended, but still holds private inputs",
     OPERATIONS "status >= 4 AND (inputs IS NOT NULL OR kept IS NOT NULL)"},
    {"its Space is missing", RESOURCES "name IS NOT NULL AND space NOT IN " SPACES},
    {"its Form is missing", RESOURCES "form NOT IN (SELECT id FROM forms)"},
    {"it has a link to a Resource that is missing",
     RESOURCES "seq IN (SELECT source FROM links WHERE" IS_GONE(target) ")"},
    {"it has a link from a Resource that is missing",
     RESOURCES "seq IN (SELECT target FROM links WHERE" IS_GONE(source) ")"},
    {"it has an entry whose Resource is missing",
     "SELECT DISTINCT 'Space ' || space FROM entries WHERE" IS_GONE(owner)},
    {"its bytes do not add up to its size",
     "SELECT 'a value or object of Resource ' || uid FROM items JOIN resources ON seq = collection"
     " WHERE size > 0 AND size <> coalesce(length(value),"
     " (SELECT sum(size) FROM parts WHERE content = items.content AND due = 0), 0)"},
    {"it has values or objects, but no Resource",
     "SELECT DISTINCT 'collection ' || collection FROM items WHERE" IS_GONE(collection)},
    {"its count of instances is wrong",
     "SELECT DISTINCT 'Resource ' || uid FROM workflow_counts AS counts"
     " JOIN resources ON seq = workflow WHERE instances <> (SELECT count(*) FROM workflow_instances"
     " WHERE workflow = counts.workflow AND status = counts.status)"},
    {"it has no timer, so nothing would ever wake or remove it",
     "SELECT 'an instance of Resource ' || uid FROM workflow_instances AS instance"
     " JOIN resources ON resources.seq = workflow"
     " WHERE workflow IN (SELECT workflow FROM workflow_counts) AND" LACKS(
         "timers WHERE kind = 'workflow' AND owner = uid AND timers.name = instance.id")},
    {"it has instances, but no Resource", "SELECT DISTINCT 'Workflow ' || workflow"
                                          " FROM workflow_instances WHERE" IS_GONE(workflow)},
    {"it has steps, documents or events, but is missing",
     "SELECT 'Workflow instance ' || instance FROM (SELECT instance FROM workflow_steps"
     " UNION SELECT instance FROM workflow_documents UNION SELECT instance FROM workflow_events)"
     " AS named WHERE" LACKS("workflow_instances WHERE seq = instance")},
    {"nothing needs it, but it is not due for removal",
     "SELECT 'part ' || id FROM parts LEFT JOIN items USING (content)"
     " WHERE due = 0 AND collection IS NULL"},
    {"it holds an artifact's file for a Resource that is missing",
     "SELECT DISTINCT 'Space ' || space FROM artifacts WHERE owner > 0 AND" IS_GONE(owner)},
    {"it is held, but is due for removal", "SELECT 'artifact ' || digest FROM artifact_removals"
                                           " WHERE digest IN (SELECT digest FROM artifacts)"},
    {"the v1 lane has it, but the engine does not",
     "SELECT 'Resource ' || uid FROM v1_resources WHERE" IS_GONE(v1_resources.seq)},
    {"it is in a Space of v1, but the lane does not have it",
     RESOURCES "name IS NOT NULL AND space >= '" V1_MARK "'"
               " AND" LACKS("v1_resources WHERE seq = resources.seq")},
    {"its package is missing", "SELECT 'Resource ' || uid FROM v1_resources"
                               " WHERE form NOT IN (SELECT name FROM v1_packages)"},
    {"it is missing, but has grants",
     "SELECT DISTINCT 'Space ' || space FROM grants WHERE space NOT IN " SPACES},
    {"it is missing, but has tokens or grants",
     "SELECT 'principal ' || principal FROM (SELECT principal FROM tokens"
     " UNION SELECT principal FROM grants) AS named WHERE principal NOT IN " PRINCIPALS},
};

void store_check_tables(struct txn *txn, fault_visitor *visit, void *context)
{
    for (size_t i = 0; i < COUNT(rules); i++) {
        AUTO_ROWS rows = sql_query(txn, rules[i].sql);

        while (rows_next(&rows))
            visit(row_text(&rows), rules[i].fault, context);
    }
}

void store_scan_created(struct txn *txn, const char *form, void (*visit)(const char *uid, void *),
                        void *context)
{
    AUTO_ROWS rows =
        sql_query(txn,
                  "SELECT uid FROM resources WHERE name IS NOT NULL AND space IN " SPACES
                  " AND form = (SELECT id FROM forms WHERE url = ?)"
                  " AND observed_generation > 0",
                  V(form));

    rows_visit_texts(&rows, visit, context);
}

/* Each query gives the members of a blob_record. */
static const char *const blob_queries[] = {
    /* An artifact has all its files once it has been observed. */
    ("SELECT 'artifacts/' || digest, max(size), count(seq) FROM artifacts"
     " LEFT JOIN resources ON seq = owner AND observed_generation > 0 GROUP BY digest"),
    "SELECT 'parts/' || id, size, 1 FROM parts WHERE due = 0",
};

void store_scan_blobs(struct txn *txn, void (*visit)(const struct blob_record *blob, void *),
                      void *context)
{
    for (size_t i = 0; i < COUNT(blob_queries); i++) {
        AUTO_ROWS rows = sql_query(txn, blob_queries[i]);

        while (rows_next(&rows) && !txn_has_failed(txn)) {
            struct str view = row_view(&rows);
            AUTO_FREE char *name = xstrndup(view.ptr, view.len);
            struct blob_record blob = {.name = name, .size = row_int(&rows)};

            blob.needed = row_int(&rows) > 0;
            visit(&blob, context);
        }
    }
}

int store_let_go(struct txn *txn, struct error *error)
{
    enum store_result result = sql_end(txn, error);

    sql_disconnect(txn);
    return result == STORE_OK ? 0 : -1;
}
