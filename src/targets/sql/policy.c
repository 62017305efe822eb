/*
 * Which SQL a tenant may run. Three looks are needed, since each misses something:
 *
 * 1. The statement's kind. The authorizer hears nothing of VACUUM, or of a DROP ... IF EXISTS that
 *    finds nothing.
 * 2. The authorizer, which also hears of triggers, views, and the statements that virtual tables
 *    compile as they run.
 * 3. The tables that the compiled program opens. The authorizer is not told of the columns in a
 *    USING clause, nor of the source of an INSERT ... SELECT * that copies whole rows.
 */
#include "targets/sql/internal.h"

#include <pthread.h>

enum {
    CATALOG_PAGE = 1,
    EXPLAINS_PLAN = 2, /* from sqlite3_stmt_isexplain() */
};

static const char no_ledger[] = "the migration ledger " LEDGER " belongs to the Host";
static const char no_catalog[] = "sqlite_schema may not be read here";
static const char no_temporary[] = "temporary objects are not allowed; use an ordinary table";
static const char no_schema[] = "only a migration may change the schema";
static const char no_pragma[] = "that PRAGMA is not allowed here";
static const char no_foreign_keys[] =
    "that PRAGMA is not allowed here, and a rebuild needs none, so take it out: DROP TABLE keeps "
    "the rows that refer to the table, and the Host checks them before it commits";
static const char no_control[] =
    "transaction control, ATTACH, DETACH and VACUUM are not allowed: the Host begins and ends each "
    "transaction";

static const char *const catalogs[] = {"sqlite_master", "sqlite_schema", NULL};
static const char *const temporary_catalogs[] = {"sqlite_temp_master", "sqlite_temp_schema", NULL};
static const char *const describing_pragmas[] = {"table_info", "foreign_key_list", "index_list",
                                                 "index_info", NULL};
/* The full-text and R*Tree modules ask for these. */
static const char *const modules_pragmas[] = {"data_version", "page_size", NULL};
static const char *const unsafe_functions[] = {"load_extension", "fts3_tokenizer", "rtreenode",
                                               "rtreedepth",     "sqlite_log",     NULL};
static const char *modules[] = {"json_each", "json_tree", "fts5", "fts5vocab",
                                "rtree",     "rtree_i32", NULL};

/* Of every PRAGMA that the library has, since most are also a table named pragma_NAME. */
static char **pragma_names;

static void list_pragmas(void)
{
    sqlite3 *handle;
    int rows = 0;

    if (sqlite3_open(":memory:", &handle) != SQLITE_OK ||
        sqlite3_get_table(handle, "SELECT name FROM pragma_pragma_list UNION ALL SELECT NULL",
                          &pragma_names, &rows, NULL, NULL) != SQLITE_OK)
        pragma_names = NULL;
    sqlite3_close(handle);
}

static bool is_named(const char *name, const char *expected)
{
    return name && sqlite3_stricmp(name, expected) == 0;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; *names; names++)
        if (is_named(name, *names))
            return true;
    return false;
}

/* Each judge returns why not, or NULL. */

static const char *judge_pragma_name(const struct policy *policy, const char *name)
{
    if (policy->rights & DB_INTROSPECT && is_among(name, describing_pragmas))
        return NULL;
    /* This is how ALTER TABLE ... ADD COLUMN tries the new constraints. */
    return policy->kind == KIND_RESHAPE && is_named(name, "quick_check") ? NULL : no_pragma;
}

static const char *judge_pragma(const struct policy *policy, const char *name, const char *object,
                                const char *schema)
{
    if (policy->kind != KIND_PRAGMA && policy->kind != KIND_EXPLAIN && !object &&
        is_among(name, modules_pragmas))
        return NULL;
    if ((schema && !is_named(schema, "main")) || is_among(object, temporary_catalogs))
        return "only the database `main` may be described";
    return is_named(object, LEDGER) ? no_ledger : judge_pragma_name(policy, name);
}

static const char *judge_read(const struct policy *policy, const char *table, const char *column,
                              const char *trigger)
{
    /* Declaring any table, even json_each, ends with an UPDATE of the catalog by ROWID. */
    bool is_sqlites = !trigger && (policy->kind == KIND_RESHAPE || streq(column, "ROWID"));

    if (is_named(table, LEDGER))
        return no_ledger;
    if (is_among(table, catalogs))
        return is_sqlites || policy->rights & DB_INTROSPECT ? NULL : no_catalog;
    if (is_among(table, temporary_catalogs))
        return is_sqlites ? NULL : no_temporary;

    int prefix = (int)strlen("pragma_");
    if (sqlite3_strnicmp(table, "pragma_", prefix) == 0 &&
        is_among(table + prefix, (const char *const *)pragma_names + 1))
        return judge_pragma_name(policy, table + prefix);
    return NULL;
}

static const char *judge_definition(const struct policy *policy, const char *table)
{
    if (!(policy->rights & DB_SCHEMA))
        return no_schema;
    return is_named(table, LEDGER) ? no_ledger : NULL;
}

static const char *judge(const struct policy *policy, int action, const char *first,
                         const char *second, const char *schema, const char *trigger)
{
    if (policy->rights & DB_RESTORING && action == SQLITE_INSERT && is_named(first, LEDGER))
        return NULL;
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
        return NULL;
    case SQLITE_READ:
        return judge_read(policy, first, second, trigger);
    /* SQLite itself refuses any write to a catalog but its own. */
    case SQLITE_INSERT:
        if (is_named(schema, "temp"))
            return no_temporary;
        /* fall through */
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return is_named(first, LEDGER) ? no_ledger : NULL;
    case SQLITE_FUNCTION:
        return is_among(second, unsafe_functions) ? "that function is not allowed" : NULL;
    case SQLITE_PRAGMA:
        return judge_pragma(policy, first, second, schema);
    case SQLITE_ANALYZE:
    case SQLITE_REINDEX:
    case SQLITE_CREATE_TABLE:
    case SQLITE_CREATE_VIEW:
    case SQLITE_CREATE_VTABLE:
    case SQLITE_DROP_TABLE:
    case SQLITE_DROP_VIEW:
    case SQLITE_DROP_VTABLE:
        return judge_definition(policy, first);
    case SQLITE_ALTER_TABLE:
    case SQLITE_CREATE_INDEX:
    case SQLITE_CREATE_TRIGGER:
    case SQLITE_DROP_INDEX:
    case SQLITE_DROP_TRIGGER:
        return judge_definition(policy, second);
    case SQLITE_TRANSACTION:
    case SQLITE_SAVEPOINT:
    case SQLITE_ATTACH:
    case SQLITE_DETACH:
        return no_control;
    default:
        return no_temporary;
    }
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *trigger)
{
    struct policy *policy = context;

    if (!policy->on)
        return SQLITE_OK;
    /* ANALYZE comes to every table, and a dump defines every table. */
    if (is_named(first, LEDGER) && (action == SQLITE_ANALYZE || (action == SQLITE_CREATE_TABLE &&
                                                                 policy->rights & DB_RESTORING)))
        return SQLITE_IGNORE;
    if (action == SQLITE_DROP_TABLE && !policy->dropped)
        policy->dropped = xstrdup(first);

    const char *refusal = judge(policy, action, first, second, schema, trigger);
    if (refusal && !policy->refusal)
        policy->refusal = refusal;
    return refusal ? SQLITE_DENY : SQLITE_OK;
}

static const char *judge_kind(const struct policy *policy, const char *text)
{
    /* Prisma and Drizzle write these around a rebuild. */
    if (policy->rights & DB_SCHEMA && take_word(&text, "PRAGMA") &&
        (take_word(&text, "foreign_keys") || take_word(&text, "foreign_key_check")))
        return no_foreign_keys;
    if (policy->kind == KIND_CREATE || policy->kind == KIND_RESHAPE)
        return policy->rights & DB_SCHEMA ? NULL : no_schema;
    return policy->kind == KIND_PRAGMA && !(policy->rights & DB_INTROSPECT) ? no_pragma : NULL;
}

static const char *judge_compiled(const struct policy *policy, sqlite3_stmt *statement)
{
    if (!statement)
        return "the statement is empty";
    if (policy->kind == KIND_OTHER)
        return no_control;
    /* A listing of the program would show addresses in the Host's memory. */
    if (policy->kind == KIND_EXPLAIN)
        return sqlite3_stmt_isexplain(statement) == EXPLAINS_PLAN
                   ? NULL
                   : "only EXPLAIN QUERY PLAN is allowed";
    return policy->rights & DB_READ_ONLY && !sqlite3_stmt_readonly(statement)
               ? "the statement writes, and this call only reads"
               : NULL;
}

static const char *judge_opening(const struct database *database, int schema, int page)
{
    const struct policy *policy = &database->policy;

    if (schema == 0 && page == database->ledger_page)
        return no_ledger;
    if (policy->kind == KIND_RESHAPE)
        return NULL;
    if (schema != 0)
        return no_temporary;
    return page == CATALOG_PAGE && !(policy->rights & DB_INTROSPECT) ? no_catalog : NULL;
}

/* The listing has the programs of triggers too. Returns SQLite's code. */
static int inspect_program(struct database *database, struct str text)
{
    enum {
        OPCODE = 1,
        PAGE = 3,
        SCHEMA = 4
    };
    struct policy *policy = &database->policy;
    AUTO_FREE char *explain = xasprintf("EXPLAIN %.*s", (int)text.len, text.ptr);
    sqlite3_stmt *listing = NULL;
    int code = sqlite3_prepare_v2(database->handle, explain, -1, &listing, NULL);

    if (code != SQLITE_OK)
        return code;
    while (!policy->refusal && sqlite3_step(listing) == SQLITE_ROW)
        if (is_named(column_text(listing, OPCODE), "OpenRead"))
            policy->refusal = judge_opening(database, sqlite3_column_int(listing, SCHEMA),
                                            sqlite3_column_int(listing, PAGE));
    return sqlite3_finalize(listing);
}

sqlite3_stmt *policy_prepare(struct database *database, const char **text, unsigned rights,
                             struct db_failure *failure)
{
    struct policy *policy = &database->policy;
    const char *start = *text, *end = start;
    AUTO_STATEMENT statement = NULL;
    int code = SQLITE_OK;

    policy_impose(database, rights, statement_kind(start));
    policy->refusal = *start == ';' ? judge_compiled(policy, NULL) : judge_kind(policy, start);
    if (!policy->refusal)
        code = sqlite3_prepare_v2(database->handle, start, -1, &statement, &end);
    if (code == SQLITE_OK && !policy->refusal)
        policy->refusal = judge_compiled(policy, statement);
    if (code == SQLITE_OK && !policy->refusal && policy->kind != KIND_EXPLAIN &&
        policy->kind != KIND_PRAGMA && !(rights & DB_RESTORING))
        code = inspect_program(database, (struct str){start, (size_t)(end - start)});
    if (code != SQLITE_OK || policy->refusal) {
        db_failed(database, code, failure);
        return NULL;
    }
    *text = end;
    return TAKE(statement);
}

void policy_impose(struct database *database, unsigned rights, enum statement_kind kind)
{
    policy_lift(database);
    database->policy = (struct policy){.on = true, .rights = rights, .kind = kind};
}

void policy_lift(struct database *database)
{
    free(database->policy.dropped);
    database->policy = (struct policy){0};
}

int policy_install(struct database *database)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, list_pragmas);
    if (!pragma_names)
        return SQLITE_NOMEM;
    sqlite3_drop_modules(database->handle, modules);
    return sqlite3_set_authorizer(database->handle, authorize, &database->policy);
}
