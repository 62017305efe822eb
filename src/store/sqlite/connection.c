/* Connections to DIR/tako.db, and their transactions. */
#include "base/file.h"
#include "store/sqlite/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum {
    BUSY_PAUSE_MICROSECONDS = 50,
    LOCK_PAUSES = 10000,
    CHECKPOINT_PAUSES = 100, /* a long reader, such as a backup, must not hold up writes */
};

/* A commit writes whole pages for a few bytes in each, so they are small. */
static const char writer_settings[] = "PRAGMA page_size = 2048;"
                                      "PRAGMA journal_mode = WAL;"
                                      "PRAGMA synchronous = FULL;"
                                      "PRAGMA secure_delete = FAST;"
                                      "PRAGMA temp_store = MEMORY;"
                                      "PRAGMA journal_size_limit = 268435456;"
                                      "PRAGMA cache_size = -56000;";
static const char reader_settings[] = "PRAGMA query_only = ON;"
                                      "PRAGMA temp_store = MEMORY;"
                                      "PRAGMA cache_size = -16000;";

/* It reads once, because until then a connection has no log to copy. */
static const char copier_settings[] = "PRAGMA synchronous = FULL;"
                                      "PRAGMA user_version;";

static void configure_library(void)
{
    /* Its statistics would put one lock around every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_PCACHE2, &sqlite_page_cache);
    sqlite_register_gathering();
}

/* Our own readers hold their locks for microseconds, far less than SQLite's shortest pause. */
static int pause_briefly(void *context, int pauses)
{
    const struct sqlite *sqlite = context;

    usleep(BUSY_PAUSE_MICROSECONDS);
    return pauses < (sqlite->checkpointing ? CHECKPOINT_PAUSES : LOCK_PAUSES);
}

char *sqlite_plain_path(const char *path)
{
    return xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
}

struct txn *sqlite_connect(const char *path, int flags, const char *vfs)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    AUTO_FREE char *plain = sqlite_plain_path(path);
    struct sqlite *sqlite = xcalloc(1, sizeof *sqlite);

    pthread_once(&once, configure_library);
    sqlite->txn.backend = &sqlite_backend;
    if (sqlite_check(&sqlite->txn,
                     sqlite3_open_v2(plain, &sqlite->db, flags | SQLITE_OPEN_NOMUTEX, vfs))) {
        sqlite3_busy_handler(sqlite->db, pause_briefly, sqlite);
        shortlist_register(sqlite);
    }
    return &sqlite->txn;
}

static void disconnect(struct txn *txn)
{
    struct sqlite *sqlite = sqlite_of(txn);

    checkpoints_stop(sqlite->checkpoints);
    for (size_t i = 0; i < sqlite->slots; i++)
        sqlite3_finalize(sqlite->prepared[i].statement);
    free(sqlite->prepared);
    sqlite3_close(sqlite->db);
    free(sqlite);
}

static struct txn *open_reader(const struct store_options *options)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_FILE, options->folder);
    struct txn *txn = sqlite_connect(path, SQLITE_OPEN_READWRITE, NULL);

    sqlite_script(txn, reader_settings);
    return txn;
}

/* SQLite would create it readable by all. The log takes its mode from this file. */
static int create_private(const char *path, struct error *error)
{
    AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    return fd < 0 ? error_errno(error, "cannot open %s", path) : 0;
}

static int start_checkpoints(struct txn *writer, const char *path, struct error *error)
{
    struct txn *copier = sqlite_connect(path, SQLITE_OPEN_READWRITE, NULL);

    sqlite_script(copier, copier_settings);
    sqlite_of(writer)->checkpoints = checkpoints_start(writer, copier);
    return sql_end(copier, error) == STORE_OK ? 0 : -1;
}

static struct txn *open_writer(const struct store_options *options, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_FILE, options->folder);

    if (options->if_missing && access(path, F_OK) < 0 && errno == ENOENT) {
        error_set(error, "%s", options->if_missing);
        return NULL;
    }
    if (create_private(path, error) < 0)
        return NULL;
    struct txn *txn = sqlite_connect(path, SQLITE_OPEN_READWRITE, GATHERING_VFS);
    sqlite_of(txn)->writer = true;
    if (sqlite_check_format(txn, error) == 0) {
        sqlite_script(txn, writer_settings);
        /* SQLite syncs the name of a new log too, but ignores a failure of that. */
        if (sqlite_migrate(txn, error) == 0 && file_sync_name(path, error) == 0 &&
            start_checkpoints(txn, path, error) == 0)
            return txn;
    }
    error_prefix(error, "cannot open %s", path);
    disconnect(txn);
    return NULL;
}

static void begin(struct txn *txn)
{
    struct sqlite *sqlite = sqlite_of(txn);
    int moved = 0;

    if (sqlite->writer) {
        sqlite->changes_before = sqlite3_total_changes64(sqlite->db);
        sqlite3_file_control(sqlite->db, NULL, SQLITE_FCNTL_HAS_MOVED, &moved);
    }
    /* With a write-ahead log, SQLite would go on committing to a file that no start will find. */
    if (moved)
        txn_fail(txn, STORE_UNAVAILABLE, STORE_FILE " has been moved or removed");
    sql_exec(txn, sqlite->writer ? "BEGIN IMMEDIATE" : "BEGIN");
}

static bool changed(struct txn *txn)
{
    return sqlite3_total_changes64(sqlite_of(txn)->db) != sqlite_of(txn)->changes_before;
}

static void end(struct txn *txn)
{
    sqlite3 *db = sqlite_of(txn)->db;

    if (db && !sqlite3_get_autocommit(db))
        sql_exec(txn, "COMMIT");
    /* Some failures roll back by themselves. If this one fails, the next BEGIN does too. */
    if (db && !sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
}

static int64_t checkpoint(struct txn *txn)
{
    return checkpoints_advance(sqlite_of(txn)->checkpoints);
}

const struct backend sqlite_backend = {
    .open_writer = open_writer,
    .open_reader = open_reader,
    .disconnect = disconnect,
    .begin = begin,
    .end = end,
    .changed = changed,
    .tidy = checkpoint,
    .start = sqlite_start,
    .send = sqlite_send,
    .await = sqlite_await,
    .next = sqlite_next,
    .integer = sqlite_integer,
    .view = sqlite_view,
    .close = sqlite_close,
    .list_resources = sqlite_list_resources,
    .operation_page = sqlite_operation_page,
};
