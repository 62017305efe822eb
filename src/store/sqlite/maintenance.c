/*
 * An archive is a SQLite database: a vacuumed copy of the store, with four more tables.
 *
 * 1. Its application_id is not a store's, so no Host starts on one that was merely copied.
 * 2. A vacuumed copy has no free pages, and so nothing of the private inputs that were dropped.
 * 3. The checksum covers the schema and every row. Indexes are checked against the rows.
 */
#include "store/maintenance.h"

#include "base/clock.h"
#include "base/file.h"
#include "store/copy.h"
#include "store/sqlite/sqlite.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ARCHIVE_VERSION = 1,
    PIECE_BYTES = 1 << 20,
    PATIENCE_MILLISECONDS = 10000, /* for a Host that is recovering its log */
};

/* The start of a database file, whose numbers are big-endian. */
struct header {
    char magic[16];
    uint16_t page_size;
    char other[10];
    uint32_t pages;
    char more[36];
    char application_id[4];
};

#define ARCHIVE_ID "TakB"

/* Checking or filling a table visits its indexes at random. This holds those of a million rows. */
static const char cache_settings[] = "PRAGMA cache_size = -96000";
/* The file is of no use until it is whole, so it needs no journal. */
static const char draft_settings[] = "PRAGMA main.journal_mode = OFF;"
                                     "PRAGMA synchronous = FULL;"
                                     "BEGIN;";
static const char to_archive[] =
    "PRAGMA application_id = 0x54616b42;" /* ARCHIVE_ID */
    "CREATE TABLE backup (version INTEGER NOT NULL, created_at INTEGER NOT NULL);"
    "CREATE TABLE sqlar (name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB);"
    "CREATE TABLE pieces (name TEXT NOT NULL, start INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TABLE checksum (blake2b BLOB NOT NULL);";
/* The statements that make the store again from an attached archive, and read nothing else. */
static const char steps_to_store[] =
    "SELECT sql || iif(type = 'table',"
    " printf('; INSERT INTO main.\"%w\" SELECT * FROM archive.\"%w\"', name, name), '')"
    " FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"
    " AND tbl_name NOT IN ('backup', 'sqlar', 'pieces', 'checksum')"
    " UNION ALL SELECT 'PRAGMA user_version = ' || user_version FROM pragma_user_version"
    " UNION ALL SELECT 'PRAGMA application_id = 0x54616b6f'"; /* "Tako" */

static struct txn *open_database(const char *path, int flags, struct pool *pool)
{
    struct txn *txn = sqlite_connect(path, flags, NULL);

    txn->pool = pool;
    if (!txn_has_failed(txn))
        sqlite3_busy_timeout(sqlite_of(txn)->db, PATIENCE_MILLISECONDS);
    sqlite_script(txn, cache_settings);
    return txn;
}

/* Nothing else here may open the store's files: closing them would drop SQLite's locks. */
static struct txn *open_store(const char *folder, struct pool *pool, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_FILE, folder);

    if (access(path, R_OK) < 0) {
        error_errno(error, "cannot read %s", path);
        return NULL;
    }
    struct txn *txn = open_database(path, SQLITE_OPEN_READONLY, pool);
    if (sqlite_check_format(txn, error) == 0)
        return txn;
    error_prefix(error, "cannot read %s", path);
    sql_disconnect(txn);
    return NULL;
}

struct txn *store_inspect(const struct store_options *options, struct pool *pool,
                          struct error *error)
{
    if (options->url)
        return server_inspect(options, pool, error);

    struct txn *txn = open_store(options->folder, pool, error);
    if (txn)
        sql_begin(txn);
    return txn;
}

void store_check_storage(struct txn *txn, fault_visitor *visit, void *context)
{
    if (txn->backend->shared)
        return;

    AUTO_ROWS rows = sql_query(txn, "SELECT replace(integrity_check, char(10), ' ')"
                                    " FROM pragma_integrity_check WHERE integrity_check <> 'ok'");

    while (rows_next(&rows))
        visit("tako.db", row_text(&rows), context);
}

static void break_with(const char *subject, const char *fault, void *txn)
{
    (void)subject;
    txn_break(txn, fault);
}

static void hash_number(crypto_generichash_state *state, uint64_t number)
{
    number = htole64(number);
    crypto_generichash_update(state, (const unsigned char *)&number, sizeof number);
}

static void hash_rows(struct txn *txn, crypto_generichash_state *state, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    sqlite_check(txn, sqlite3_prepare_v2(sqlite_of(txn)->db, sql, -1, &statement, NULL));
    for (struct rows rows = {txn, .cursor = statement}; rows_next(&rows);) {
        while (rows.column < sqlite3_column_count(statement)) {
            uint64_t type = sqlite3_column_type(statement, rows.column);
            struct str value = row_view(&rows);

            hash_number(state, value.len << 3 | type);
            crypto_generichash_update(state, (const unsigned char *)value.ptr, value.len);
        }
    }
    hash_number(state, 0);
    sqlite3_finalize(statement);
}

static struct str checksum_of(struct txn *txn)
{
    unsigned char sum[crypto_generichash_BYTES];
    crypto_generichash_state state;
    AUTO_ROWS tables =
        sql_query(txn, "SELECT printf('SELECT * FROM \"%w\" NOT INDEXED', name) FROM sqlite_master"
                       " WHERE type = 'table' AND name <> 'checksum' ORDER BY name");

    crypto_generichash_init(&state, NULL, 0, sizeof sum);
    hash_rows(txn, &state, "PRAGMA user_version");
    hash_rows(txn, &state, "SELECT type, name, tbl_name, sql FROM sqlite_master");
    while (rows_next(&tables))
        hash_rows(txn, &state, row_text(&tables));
    crypto_generichash_final(&state, sum, sizeof sum);
    return (struct str){pool_copy(txn->pool, sum, sizeof sum), sizeof sum};
}

/* Copies the store into an empty file, and begins the archive's transaction there. */
static struct txn *copy_from_file(const char *path, struct txn *source)
{
    AUTO_FREE char *plain = sqlite_plain_path(path);

    sql_exec(source, "VACUUM INTO ?", value_text(plain));
    struct txn *copy = open_database(path, SQLITE_OPEN_READWRITE, source->pool);
    if (txn_has_failed(source))
        txn_break(copy, source->error.message);
    sqlite_script(copy, draft_settings);
    sqlite_script(copy, to_archive);
    return copy;
}

/* The same archive as a SQLite store would give, with the server's snapshots as files. */
static struct txn *copy_from_server(const char *path, struct txn *source)
{
    struct txn *copy = open_database(path, SQLITE_OPEN_READWRITE, source->pool);
    AUTO_ROWS snapshots = sql_query(
        source, "SELECT 'greetings/' || uid || '.' || generation, content FROM snapshots");
    struct error error;

    if (sqlite_migrate(copy, &error) < 0)
        txn_break(copy, error.message);
    sqlite_script(copy, draft_settings);
    store_copy(source, copy);
    sqlite_script(copy, to_archive);
    while (rows_next(&snapshots)) {
        const char *name = row_text(&snapshots);

        archive_add(copy, name, row_view(&snapshots));
    }
    return copy;
}

struct txn *archive_create(const char *path, const struct store_options *options, struct pool *pool,
                           struct error *error)
{
    int64_t began = clock_now();
    struct txn *store = options->url ? server_inspect(options, pool, error)
                                     : open_store(options->folder, pool, error);

    if (!store)
        return NULL;
    struct txn *archive =
        options->url ? copy_from_server(path, store) : copy_from_file(path, store);
    sql_disconnect(store);
    sql_exec(archive, "INSERT INTO backup VALUES (?, ?)", V(ARCHIVE_VERSION), V(began));
    return archive;
}

void archive_add(struct txn *archive, const char *name, struct str content)
{
    sql_exec(archive, "INSERT OR IGNORE INTO sqlar VALUES (?, ?, unixepoch(), ?, ?)", V(name),
             V(S_IFREG | 0600), V(content.len), V(content));
}

int archive_add_pieces(struct txn *archive, const char *name, int fd, struct error *error)
{
    AUTO_FREE char *piece = xmalloc(PIECE_BYTES);
    int64_t before = sql_int(0, archive, "SELECT max(rowid) FROM pieces");

    for (int64_t start = 0; !txn_has_failed(archive);) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, piece, PIECE_BYTES, start));

        if (got < 0) {
            error_errno(error, "cannot read it");
            sql_exec(archive, "DELETE FROM pieces WHERE rowid > ?", V(before));
            return -1;
        }
        if (got > 0 || start == 0)
            sql_exec(archive, "INSERT INTO pieces VALUES (?, ?, ?)", V(name), V(start),
                     value_bytes((struct str){piece, (size_t)got}));
        if (got == 0)
            break;
        start += got;
    }
    return 0;
}

void archive_seal(struct txn *archive)
{
    struct str sum = checksum_of(archive);

    sql_exec(archive, "INSERT INTO checksum VALUES (?)", V(sum));
    store_check_storage(archive, break_with, archive);
}

/* Sets `missing` to the bytes by which the file is shorter than its header says. */
static int read_header(const char *path, int64_t *missing, struct error *error)
{
    AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct header header = {0};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &header, sizeof header, 0) < 0)
        return error_errno(error, "cannot read %s", path);
    if (memcmp(header.application_id, ARCHIVE_ID, sizeof header.application_id) != 0)
        return error_set(error, "%s is not a backup that takod wrote", path);
    *missing = (int64_t)be16toh(header.page_size) * be32toh(header.pages) - status.st_size;
    return 0;
}

bool archive_is_at(const char *path)
{
    struct error error;
    int64_t missing;

    return read_header(path, &missing, &error) == 0;
}

static int verify(struct txn *archive, const char *path, struct error *error)
{
    int64_t version = sql_int(0, archive, "SELECT version FROM backup");

    if (version > ARCHIVE_VERSION)
        return error_set(error,
                         "%s has backup format %" PRId64 ", which is newer than this takod's (%d)",
                         path, version, ARCHIVE_VERSION);
    struct str sum = checksum_of(archive);
    if (!sql_int(0, archive, "SELECT 1 FROM checksum WHERE blake2b = ?", V(sum)))
        txn_break(archive, "its checksum does not match");
    store_check_storage(archive, break_with, archive);

    enum store_result result = sql_end(archive, error);
    if (result != STORE_OK)
        return error_prefix(error, result == STORE_BROKEN ? "%s is damaged" : "cannot read %s",
                            path);
    return sqlite_check_tables(archive, error) < 0 ? error_prefix(error, "cannot use %s", path) : 0;
}

struct txn *archive_open(const char *path, struct pool *pool, struct error *error)
{
    int64_t missing = 0;

    if (read_header(path, &missing, error) < 0)
        return NULL;
    if (missing > 0) {
        error_set(error, "%s is cut short: it lacks its last %" PRId64 " bytes", path, missing);
        return NULL;
    }
    struct txn *archive = open_database(path, SQLITE_OPEN_READONLY, pool);
    if (verify(archive, path, error) == 0)
        return archive;
    sql_disconnect(archive);
    return NULL;
}

int64_t archive_time(struct txn *archive)
{
    return sql_int(0, archive, "SELECT created_at FROM backup");
}

int archive_list(struct txn *archive,
                 int (*visit)(const char *name, struct str content, void *context), void *context)
{
    AUTO_ROWS rows = sql_query(archive, "SELECT name, data FROM sqlar WHERE name IS NOT NULL");

    while (rows_next(&rows)) {
        const char *name = row_text(&rows);

        if (visit(name, row_view(&rows), context) < 0)
            return -1;
    }
    return 0;
}

int archive_list_pieces(struct txn *archive,
                        int (*visit)(const char *name, bool first, struct str content, void *),
                        void *context)
{
    AUTO_ROWS rows = sql_query(archive, "SELECT name, start, data FROM pieces ORDER BY rowid");

    while (rows_next(&rows)) {
        struct str view = row_view(&rows);
        AUTO_FREE char *name = xstrndup(view.ptr, view.len);
        bool first = row_int(&rows) == 0;

        if (visit(name, first, row_view(&rows), context) < 0)
            return -1;
    }
    return 0;
}

int archive_extract_store(struct txn *archive, const char *folder, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_FILE, folder);

    if (file_replace(path, STR(""), error) < 0)
        return -1;
    struct txn *store = open_database(path, SQLITE_OPEN_READWRITE, archive->pool);
    AUTO_ROWS steps = sql_query(archive, steps_to_store);

    sql_exec(store, "ATTACH ? AS archive", V(sqlite3_db_filename(sqlite_of(archive)->db, "main")));
    sqlite_script(store, draft_settings);
    while (rows_next(&steps))
        sqlite_script(store, row_text(&steps));
    if (txn_has_failed(archive))
        txn_break(store, archive->error.message);
    if (store_let_go(store, error) < 0)
        return error_prefix(error, "cannot write %s", path);
    return 0;
}
