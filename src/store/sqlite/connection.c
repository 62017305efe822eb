/* Connections to DIR/tako.db, their transactions, and checkpoints of its write-ahead log. */
#include "base/clock.h"
#include "base/file.h"
#include "store/sqlite/sqlite.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    /* A long log lets a checkpoint write a busy page once; a prompt one keeps recovery short. */
    CHECKPOINT_PAGES = 16000,
    CHECKPOINT_MILLISECONDS = 2000,
    BUSY_PAUSE_MICROSECONDS = 50,
    LOCK_PAUSES = 10000,
    CHECKPOINT_PAUSES = 100, /* a long reader, such as a backup, must not hold up writes */
};

static const char writer_settings[] = "PRAGMA journal_mode = WAL;"
                                      "PRAGMA synchronous = FULL;"
                                      "PRAGMA secure_delete = FAST;"
                                      "PRAGMA temp_store = MEMORY;"
                                      "PRAGMA journal_size_limit = 134217728;"
                                      "PRAGMA cache_size = -40000;";
static const char reader_settings[] = "PRAGMA query_only = ON;"
                                      "PRAGMA temp_store = MEMORY;"
                                      "PRAGMA cache_size = -16000;";

static void configure_library(void)
{
    /* Its statistics would put one lock around every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite_register_gathering();
}

/* Our own readers hold their locks for microseconds, far less than SQLite's shortest pause. */
static int pause_briefly(void *context, int pauses)
{
    const struct txn *txn = context;

    usleep(BUSY_PAUSE_MICROSECONDS);
    return pauses < (txn->checkpointing ? CHECKPOINT_PAUSES : LOCK_PAUSES);
}

static int note_log_size(void *context, sqlite3 *db, const char *name, int pages)
{
    struct txn *txn = context;

    (void)db, (void)name;
    if (txn->checkpoint_time == NEVER)
        txn->checkpoint_time = clock_steady() + CHECKPOINT_MILLISECONDS;
    txn->log_pages = pages;
    return SQLITE_OK;
}

static char *database_path(const char *folder)
{
    /* Starting with "./" keeps a folder called "file:..." from being read as a URI. */
    return xasprintf("%s%s/tako.db", folder[0] == '/' ? "" : "./", folder);
}

static struct txn *connect_to(const char *path, const char *vfs)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct txn *txn = xcalloc(1, sizeof *txn);

    pthread_once(&once, configure_library);
    if (sqlite_check(
            txn, sqlite3_open_v2(path, &txn->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs)))
        sqlite3_busy_handler(txn->db, pause_briefly, txn);
    return txn;
}

struct txn *sql_reader(const char *folder)
{
    AUTO_FREE char *path = database_path(folder);
    struct txn *txn = connect_to(path, NULL);

    sqlite_script(txn, reader_settings);
    return txn;
}

/* SQLite would create it readable by all. The log takes its mode from this file. */
static int create_private(const char *path, struct error *error)
{
    AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    return fd < 0 ? error_errno(error, "cannot open %s", path) : 0;
}

struct txn *sql_writer(const char *folder, struct error *error)
{
    AUTO_FREE char *path = database_path(folder);

    if (create_private(path, error) < 0)
        return NULL;
    struct txn *txn = connect_to(path, GATHERING_VFS);
    txn->writer = true;
    txn->checkpoint_page = CHECKPOINT_PAGES;
    txn->checkpoint_time = NEVER;
    if (sqlite_check_format(txn, error) == 0) {
        sqlite_script(txn, writer_settings);
        sqlite3_wal_hook(txn->db, note_log_size, txn);
        if (sqlite_migrate(txn, error) == 0)
            return txn;
    }
    error_prefix(error, "cannot open %s", path);
    sql_disconnect(txn);
    return NULL;
}

void sql_disconnect(struct txn *txn)
{
    if (!txn)
        return;
    for (size_t i = 0; i < STATEMENT_SLOTS; i++)
        sqlite3_finalize(txn->prepared[i].statement);
    sqlite3_close(txn->db);
    free(txn);
}

void txn_use_pool(struct txn *txn, struct pool *pool)
{
    txn->pool = pool;
}

void sql_begin(struct txn *txn)
{
    if (txn->writer)
        txn->changes_before = sqlite3_total_changes64(txn->db);
    sql_exec(txn, txn->writer ? "BEGIN IMMEDIATE" : "BEGIN");
}

bool sql_failed(const struct txn *txn)
{
    return txn->result != STORE_OK;
}

bool sql_changed(const struct txn *txn)
{
    return sqlite3_total_changes64(txn->db) != txn->changes_before;
}

static bool is_begun(const struct txn *txn)
{
    return txn->db && !sqlite3_get_autocommit(txn->db);
}

enum store_result sql_end(struct txn *txn, struct error *error)
{
    if (is_begun(txn))
        sql_exec(txn, "COMMIT");

    enum store_result result = txn->result;
    if (result == STORE_OK)
        return result;
    *error = txn->error;
    txn->result = STORE_OK;
    /* Some failures roll back by themselves. If this one fails, the next BEGIN does too. */
    if (is_begun(txn))
        sqlite3_exec(txn->db, "ROLLBACK", NULL, NULL, NULL);
    return result;
}

int64_t sql_tidy(struct txn *txn)
{
    if (txn->log_pages < txn->checkpoint_page && clock_steady() < txn->checkpoint_time)
        return txn->checkpoint_time;

    /* A failure loses nothing: the pages stay in the log, for the next attempt. */
    txn->checkpointing = true;
    bool done = sqlite3_wal_checkpoint_v2(txn->db, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL) ==
                SQLITE_OK;
    txn->checkpointing = false;
    if (done)
        txn->log_pages = 0;
    txn->checkpoint_page = txn->log_pages + CHECKPOINT_PAGES;
    txn->checkpoint_time = done ? NEVER : clock_steady() + CHECKPOINT_MILLISECONDS;
    return txn->checkpoint_time;
}
