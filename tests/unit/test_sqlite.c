/* What the store puts into SQLite: its page cache, its shortlist and its checkpoints. */
#include "base/clock.h"
#include "json_check.h"
#include "store/sqlite/sqlite.h"

#include <semaphore.h>
#include <unistd.h>

static char path[] = "/tmp/tako-test-XXXXXX";

static struct txn *open_with(const char *script)
{
    struct txn *txn = sqlite_connect(path, SQLITE_OPEN_READWRITE, NULL);

    sqlite_script(txn, script);
    assert_false(txn_has_failed(txn));
    return txn;
}

static struct txn *create_with(const char *script)
{
    assert_int_equal(truncate(path, 0), 0);

    struct txn *txn = open_with("PRAGMA page_size = 512; PRAGMA journal_mode = WAL;"
                                "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;"
                                "CREATE TABLE t (key INTEGER PRIMARY KEY, value BLOB);");
    sqlite_script(txn, script);
    return txn;
}

static void close_sound(struct txn *txn)
{
    assert_true(sql_int(0, txn, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
    assert_false(txn_has_failed(txn));
    sql_disconnect(txn);
}

enum {
    KEYS = 500
};

static void check_lengths(struct txn *txn, const int *lengths)
{
    for (int key = 0; key < KEYS; key++)
        assert_int_equal(sql_int(0, txn, "SELECT length(value) FROM t WHERE key = ?", V(key)),
                         lengths[key]);
}

static void change_at_random(struct txn *txn, int *lengths)
{
    int key = (int)(random() % KEYS);

    lengths[key] = random() % 3 ? 1 + (int)(random() % 900) : 0;
    sql_exec(txn, "DELETE FROM t WHERE key = ?", V(key));
    if (lengths[key])
        sql_exec(txn, "INSERT INTO t VALUES (?, randomblob(?))", V(key), V(lengths[key]));
}

/* Small caches evict and spill; rollbacks and vacuums truncate; splits renumber. */
TEST(caches_of_any_size_agree_with_a_model)
{
    static const char *const sizes[] = {"PRAGMA cache_size = 1", "PRAGMA cache_size = 30",
                                        "PRAGMA cache_size = 100000"};
    struct txn *writer = create_with("CREATE INDEX by_value ON t (value)");
    struct txn *reader = open_with("PRAGMA cache_size = 20");
    int committed[KEYS] = {0}, lengths[KEYS];

    srandom(1);
    for (int round = 0; round < 60; round++) {
        bool commits = random() % 4;

        memcpy(lengths, committed, sizeof lengths);
        sqlite_script(writer, sizes[random() % COUNT(sizes)]);
        sqlite_script(writer, round % 20 == 19 ? "VACUUM; BEGIN" : "BEGIN");
        for (long changes = random() % 200; changes > 0; changes--)
            change_at_random(writer, lengths);
        sqlite_script(writer, commits ? "COMMIT" : "ROLLBACK");
        if (commits)
            memcpy(committed, lengths, sizeof lengths);
        check_lengths(round % 2 ? writer : reader, committed);
    }
    close_sound(reader);
    close_sound(writer);
}

TEST(the_shortlist_is_the_lowest_in_order)
{
    struct txn *txn = create_with("CREATE INDEX by_value ON t (value);"
                                  "WITH n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 100)"
                                  " INSERT INTO t SELECT i, i * 37 % 101 FROM n");
    int64_t seqs[120];

    for (int64_t wanted = 1; wanted <= (int64_t)COUNT(seqs); wanted++) {
        int64_t count = 0;

        shortlist_begin(txn, seqs, wanted);
        sql_exec(txn, "SELECT offer(key) FROM t INDEXED BY by_value ORDER BY value");
        for (struct rows rows = sql_query(txn, "SELECT rowid FROM shortlist"); rows_next(&rows);)
            assert_int_equal(row_int(&rows), ++count);
        assert_int_equal(count, wanted < 100 ? wanted : 100);
    }
    close_sound(txn);
}

TEST(a_connection_keeps_any_number_of_statements)
{
    struct txn *txn = create_with("");
    static char texts[3000][16];

    for (size_t i = 0; i < 2 * COUNT(texts); i++) {
        size_t at = i % COUNT(texts);

        snprintf(texts[at], sizeof texts[at], "SELECT %zu", at);
        assert_int_equal(sql_int(-1, txn, texts[at]), at);
    }
    close_sound(txn);
}

/* A disk that takes a round's writes, loses them, and says so at the sync. */
static struct {
    const sqlite3_io_methods *plain;
    sem_t writing, may_write;
    bool has_waited;
} disk;

static int lose_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    (void)file, (void)bytes, (void)len, (void)offset;
    if (!disk.has_waited) {
        sem_post(&disk.writing);
        sem_wait(&disk.may_write);
    }
    disk.has_waited = true;
    return SQLITE_OK;
}

static int fail_sync(sqlite3_file *file, int flags)
{
    (void)flags;
    file->pMethods = disk.plain;
    return SQLITE_IOERR_FSYNC;
}

static void spoil_disk(struct txn *txn)
{
    static sqlite3_io_methods methods;
    sqlite3_file *file;

    sqlite3_file_control(sqlite_of(txn)->db, NULL, SQLITE_FCNTL_FILE_POINTER, &file);
    disk.plain = file->pMethods;
    methods = *disk.plain;
    methods.xWrite = lose_write;
    methods.xSync = fail_sync;
    file->pMethods = &methods;
    sem_init(&disk.writing, 0, 0);
    sem_init(&disk.may_write, 0, 0);
}

TEST(the_writer_goes_on_during_a_round_and_loses_nothing_if_it_fails)
{
    struct txn *writer = create_with(""), *copier = open_with("PRAGMA user_version");
    struct checkpoints *all = checkpoints_start(writer, copier);

    spoil_disk(copier);
    sql_exec(writer, "INSERT INTO t VALUES (1, zeroblob(40e6))");
    checkpoints_advance(all);
    sem_wait(&disk.writing);
    sql_exec(writer, "INSERT INTO t VALUES (2, x'00')");
    assert_true(checkpoints_advance(all) != NEVER);
    sem_post(&disk.may_write);
    while (checkpoints_advance(all) != NEVER)
        usleep(1000);
    sql_exec(writer, "INSERT INTO t VALUES (3, x'00')");
    checkpoints_stop(all);
    sql_disconnect(writer);

    struct txn *reader = open_with("");
    assert_int_equal(sql_int(0, reader, "SELECT sum(length(value)) FROM t"), 40000002);
    close_sound(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(caches_of_any_size_agree_with_a_model),
        cmocka_unit_test(the_shortlist_is_the_lowest_in_order),
        cmocka_unit_test(a_connection_keeps_any_number_of_statements),
        cmocka_unit_test(the_writer_goes_on_during_a_round_and_loses_nothing_if_it_fails),
    };

    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}
