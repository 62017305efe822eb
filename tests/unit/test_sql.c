/* The policy under each set of rights, calls that share a commit, and the replaced functions. */
#include "json_check.h"
#include "targets/sql/database.h"

#include <sqlite3.h>
#include <unistd.h>

#define MIGRATION DB_SCHEMA
#define MIGRATION_0_4 (DB_SCHEMA | DB_DEFER | DB_INTROSPECT)

static const char schema[] =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE);"
    "CREATE TABLE child (id INTEGER PRIMARY KEY, t REFERENCES t DEFERRABLE INITIALLY DEFERRED);"
    "CREATE TABLE twin (position INTEGER PRIMARY KEY, path TEXT NOT NULL, sha256 TEXT NOT NULL,"
    "  applied_at TEXT NOT NULL, applied_by TEXT NOT NULL);"
    "CREATE TABLE catalog (type text, name text, tbl_name text, rootpage int, sql text);"
    "CREATE TABLE pragma_notes (\"drop\"); CREATE TABLE bait (x);"
    "CREATE VIEW spy AS SELECT * FROM _tako_migrations;"
    "CREATE TRIGGER snare AFTER INSERT ON bait BEGIN DELETE FROM _tako_migrations; END;"
    "CREATE TRIGGER copier AFTER DELETE ON bait BEGIN"
    "  INSERT INTO twin SELECT * FROM _tako_migrations; END;"
    "CREATE VIRTUAL TABLE words USING fts5(body); CREATE VIRTUAL TABLE boxes USING rtree(id, a, b);"
    "CREATE VIRTUAL TABLE leak USING fts5(path, content = _tako_migrations);";

static char folder[] = "/tmp/tako-sql-XXXXXX";
static struct database *database;

static enum db_fault run_script(const char *text, unsigned rights, struct db_failure *failure)
{
    struct db_script script = {.name = "test", .text = str_of(text), .rights = rights};

    db_run_script(database, &script, failure);
    return failure->fault;
}

static int make_database(__attribute__((unused)) void **state)
{
    AUTO_FREE char *path = xasprintf("%s/test" DB_SUFFIX, folder);
    struct db_failure failure;

    database = db_new(path, &(struct db_limits){500, 60000, 32 << 20, 64 << 20});
    if (db_create(database, DB_WITH_LEDGER, &failure) < 0 ||
        run_script(schema, MIGRATION, &failure))
        fail_msg("%s", failure.error.message);
    /* So that each test starts with no virtual table connected. */
    db_close(database);
    return 0;
}

static int remove_database(__attribute__((unused)) void **state)
{
    struct db_failure failure;
    int result = db_remove(database, &failure);

    db_free(database);
    return result;
}

/* Runs them as calls that wait together, and returns how many commits that took. */
static size_t run_together(struct db_call *calls, const char *const *statements, size_t count)
{
    AUTO_FREE struct db_call **queue = xcalloc(count, sizeof(struct db_call *));
    json_auto_t *arguments = json_array();
    size_t rounds = 0;

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(arguments, json_pack("{ss}", "sql", statements[i]));
        calls[i].arguments = json_array_get(arguments, i);
        queue[i] = &calls[i];
    }
    for (size_t done = 0; done < count; rounds++)
        done += db_run_calls(database, queue + done, count - done);
    return rounds;
}

/* The result or the error's message, for the caller to free. */
static char *outcome_of(struct db_call *call)
{
    char *text = xstrdup(call->failure.fault ? call->failure.error.message : call->result.ptr);

    buf_free(&call->result);
    return text;
}

static char *execute(const char *sql)
{
    struct db_call call = {0};

    run_together(&call, &sql, 1);
    return outcome_of(&call);
}

static void expect(const char *sql, const char *part)
{
    AUTO_FREE char *outcome = execute(sql);

    if (!strstr(outcome, part))
        fail_msg("%s gave %s", sql, outcome);
}

/* `part` is of the error, or NULL for success. */
static void expect_script(const char *sql, unsigned rights, const char *part)
{
    struct db_failure failure;
    const char *outcome = run_script(sql, rights, &failure) ? failure.error.message : NULL;

    if (part ? !outcome || !strstr(outcome, part) : outcome != NULL)
        fail_msg("%s gave %s", sql, outcome ? outcome : "no error");
}

TEST(no_right_reaches_the_ledger)
{
    static const char *const attempts[] = {
        "SELECT * FROM _tako_migrations",
        "SELECT count(*) FROM main.\"_TAKO_migrations\"",
        "SELECT 1 FROM twin JOIN _tako_migrations USING (path)",
        "SELECT 1 FROM twin NATURAL JOIN _tako_migrations",
        "INSERT INTO twin SELECT * FROM _tako_migrations",
        "INSERT INTO _tako_migrations SELECT * FROM twin",
        "UPDATE _tako_migrations SET path = ''",
        "DELETE FROM _tako_migrations",
        "SELECT * FROM spy",
        "SELECT * FROM leak",
        "INSERT INTO bait VALUES (1)",
        "DELETE FROM bait",
    };
    static const char *const definitions[] = {
        "DROP TABLE _tako_migrations",
        "ALTER TABLE _tako_migrations RENAME TO mine",
        "ALTER TABLE _tako_migrations ADD COLUMN x",
        "CREATE INDEX i ON _tako_migrations (path)",
        "CREATE TRIGGER g BEFORE INSERT ON _tako_migrations BEGIN SELECT RAISE(IGNORE); END",
        "CREATE TABLE copy AS SELECT * FROM _tako_migrations",
        "PRAGMA table_info(_tako_migrations)",
        "SELECT * FROM pragma_index_list('_TAKO' || '_migrations')",
    };

    for (size_t i = 0; i < COUNT(attempts); i++) {
        expect(attempts[i], "belongs to the Host");
        expect_script(attempts[i], MIGRATION_0_4, "belongs to the Host");
    }
    for (size_t i = 0; i < COUNT(definitions); i++)
        expect_script(definitions[i], MIGRATION_0_4, "belongs to the Host");
}

TEST(the_catalog_is_read_only_with_the_right_to_it)
{
    static const char *const reads[] = {
        "SELECT name FROM sqlite_schema",
        "SELECT rowid FROM sqlite_master",
        "SELECT count(*) FROM main.SQLITE_SCHEMA",
        "SELECT 1 FROM catalog JOIN sqlite_master USING (name)",
        "INSERT INTO catalog SELECT * FROM sqlite_master",
    };

    for (size_t i = 0; i < COUNT(reads); i++) {
        expect(reads[i], "sqlite_schema may not");
        expect_script(reads[i], MIGRATION, "sqlite_schema may not");
        expect_script(reads[i], MIGRATION_0_4, NULL);
    }
    expect_script("CREATE TABLE c AS SELECT rowid FROM sqlite_master", MIGRATION, "sqlite_schema");
    expect_script("DELETE FROM sqlite_master", MIGRATION_0_4, "may not be modified");
}

TEST(nothing_temporary_is_made_or_read)
{
    static const char *const attempts[] = {
        "CREATE TEMP TABLE x (a)",
        "CREATE TABLE temp.x (a)",
        "CREATE VIEW temp.x AS SELECT 1",
        "CREATE TEMP TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END",
        "CREATE TRIGGER temp.x AFTER INSERT ON t BEGIN SELECT 1; END",
        "CREATE VIRTUAL TABLE temp.x USING fts5(a)",
        "SELECT * FROM sqlite_temp_master",
        "SELECT rowid FROM temp.sqlite_master",
        "SELECT count(*) FROM temp.sqlite_schema",
    };

    for (size_t i = 0; i < COUNT(attempts); i++)
        expect_script(attempts[i], MIGRATION_0_4, "temporary");
}

TEST(what_sqlite_does_on_its_own_behalf_goes_through)
{
    static const char *const statements[] = {
        "SELECT * FROM json_each('[1]')",
        "INSERT INTO words VALUES ('pragma vacuum')",
        "SELECT highlight(words, 0, '[', ']') FROM words('vacuum')",
        "INSERT INTO boxes VALUES (1, 2, 3)",
        "SELECT count(*), \"drop\" FROM pragma_notes",
        "EXPLAIN QUERY PLAN SELECT * FROM t",
    };

    for (size_t i = 0; i < COUNT(statements); i++)
        expect(statements[i], "rowsWritten");
    expect_script("ALTER TABLE t ADD COLUMN w NOT NULL DEFAULT 1 CHECK (w > 0);"
                  "ALTER TABLE t RENAME COLUMN w TO x; ALTER TABLE t DROP COLUMN x;"
                  "ALTER TABLE words RENAME TO texts; CREATE INDEX i ON t (v); ANALYZE; REINDEX;"
                  "CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, g AS (id + 1)) ;"
                  "DROP INDEX i; DROP TABLE texts; DROP TABLE a; DROP VIEW spy; DROP TRIGGER snare",
                  MIGRATION, NULL);
    expect("SELECT * FROM pragma_page_size", "PRAGMA");
    expect("SELECT * FROM pragma_table_list WHERE 0", "PRAGMA");
    expect("EXPLAIN QUERY PLAN PRAGMA page_size", "PRAGMA");
    expect("SELECT * FROM dbstat", "no such table");
    expect("DELETE FROM boxes_node", "may not be modified");
}

TEST(a_call_learns_nothing_of_those_before_it)
{
    expect("INSERT INTO t VALUES (7, 7)", "\"rowsWritten\":1");
    expect("SELECT last_insert_rowid()", "know nothing of earlier calls");
    expect("UPDATE t SET v = 8 RETURNING changes() b, total_changes() c", "{\"b\":0,\"c\":0}");
}

TEST(a_write_that_meets_a_limit_spoils_no_other)
{
    static const char *const statements[] = {
        "INSERT INTO t VALUES (1, 1)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) "
        "UPDATE t SET v = (SELECT count(*) FROM n)",
        "INSERT INTO t VALUES (2, 2)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) INSERT INTO pragma_notes "
        "SELECT zeroblob(1000000) || i FROM n ORDER BY random()",
        "INSERT INTO t VALUES (3, 3)",
    };
    struct db_call calls[COUNT(statements)] = {0};

    run_together(calls, statements, COUNT(statements));
    for (size_t i = 0; i < COUNT(statements); i++) {
        assert_int_equal(calls[i].failure.fault, i % 2 ? DB_EXHAUSTED : DB_OK);
        buf_free(&calls[i].result);
    }
    expect("SELECT group_concat(v) v FROM t", "1,2,3");
}

static char *random_statement(uint64_t *seed)
{
    static const char *const conflicts[] = {"ABORT", "FAIL", "ROLLBACK", "IGNORE", "REPLACE"};
    int a = (int)(random_next(seed) % 12), b = (int)(random_next(seed) % 12);

    switch (random_next(seed) % 7) {
    case 0:
        return xasprintf("INSERT INTO child VALUES (NULL, %d)", a);
    case 1:
        return xasprintf("DELETE FROM t WHERE id %% 4 = %d %% 4", a);
    case 2:
        return xasprintf("INSERT INTO words VALUES ('w%d') RETURNING 1e99 * (%d > 8)", a, b);
    case 3:
        return xstrdup("DELETE FROM child");
    case 4:
        return xasprintf("SELECT (SELECT group_concat(v) FROM t), (SELECT count(*) FROM child), "
                         "(SELECT count(*) FROM words('w%d'))",
                         a);
    default:
        return xasprintf("INSERT OR %s INTO t VALUES (%d, %d), (%d, %d)",
                         conflicts[random_next(seed) % COUNT(conflicts)], a, a, b, b);
    }
}

TEST(calls_that_share_a_commit_give_what_they_would_one_by_one)
{
    enum {
        CALLS = 300
    };
    AUTO_FREE struct db_call *calls = xcalloc(CALLS, sizeof *calls);
    char *statements[CALLS];
    uint64_t seed = 5;

    for (size_t i = 0; i < CALLS; i++) {
        statements[i] = random_statement(&seed);
        calls[i].method = random_next(&seed) % 5 ? DB_EXECUTE : DB_QUERY;
    }
    assert_true(run_together(calls, (const char *const *)statements, CALLS) < CALLS);
    remove_database(NULL);
    make_database(NULL);
    for (size_t i = 0; i < CALLS; i++) {
        struct db_call alone = {.method = calls[i].method};

        run_together(&alone, (const char *const *)&statements[i], 1);

        AUTO_FREE char *shared = outcome_of(&calls[i]), *expected = outcome_of(&alone);
        assert_string_equal(shared, expected);
        free(statements[i]);
    }
}

static void put_random_value(struct buf *out, uint64_t *seed)
{
    static const char *const others[] = {"NULL", "12", "1.5", "X''", "X'61c3a9'", "X'a9'"};
    static const char *const parts[] = {"a", "b", "ab", "é", "ã", "𝄞", " ", "1"};

    if (random_next(seed) % 4 == 0) {
        buf_puts(out, others[random_next(seed) % COUNT(others)]);
        return;
    }
    buf_putc(out, '\'');
    for (uint64_t n = random_next(seed) % (random_next(seed) % 2 ? 3 : 8); n > 0; n--)
        buf_puts(out, parts[random_next(seed) % COUNT(parts)]);
    buf_putc(out, '\'');
}

TEST(the_replaced_functions_agree_with_sqlites)
{
    static const char *const names[] = {"replace", "instr", "trim", "ltrim", "rtrim"};
    uint64_t seed = 11;
    sqlite3 *plain;

    sqlite3_open(":memory:", &plain);
    for (size_t i = 0; i < 3000; i++) {
        AUTO_BUF sql = {0};
        char **rows;

        buf_printf(&sql, "SELECT '<' || (x IS NULL) || hex(x) || '>' AS y FROM (SELECT %s(",
                   names[i % COUNT(names)]);
        for (int n = i % COUNT(names) ? 2 : 3; n > 0; n--) {
            put_random_value(&sql, &seed);
            buf_puts(&sql, n > 1 ? ", " : ") AS x)");
        }
        assert_int_equal(sqlite3_get_table(plain, sql.ptr, &rows, NULL, NULL, NULL), SQLITE_OK);
        expect(sql.ptr, rows[1]);
        sqlite3_free_table(rows);
    }
    sqlite3_close(plain);
}

TEST(no_function_outlasts_the_time_limit)
{
    expect("SELECT trim(hex(zeroblob(2000000)), replace(hex(zeroblob(500000)), '0', 'x') || 0) x",
           "time limit");
    expect("SELECT 'a' LIKE hex(zeroblob(501))", "too complex");
}

#define WITH_DATABASE(test) cmocka_unit_test_setup_teardown(test, make_database, remove_database)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_DATABASE(no_right_reaches_the_ledger),
        WITH_DATABASE(the_catalog_is_read_only_with_the_right_to_it),
        WITH_DATABASE(nothing_temporary_is_made_or_read),
        WITH_DATABASE(what_sqlite_does_on_its_own_behalf_goes_through),
        WITH_DATABASE(a_call_learns_nothing_of_those_before_it),
        WITH_DATABASE(a_write_that_meets_a_limit_spoils_no_other),
        WITH_DATABASE(calls_that_share_a_commit_give_what_they_would_one_by_one),
        WITH_DATABASE(the_replaced_functions_agree_with_sqlites),
        WITH_DATABASE(no_function_outlasts_the_time_limit),
    };

    if (!mkdtemp(folder))
        return 1;

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return rmdir(folder) < 0 ? 1 : failures;
}
