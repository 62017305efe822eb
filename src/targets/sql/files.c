/*
 * A database as a file. Only SQLite may open one that is in use: closing any other descriptor for
 * it would drop this process's locks.
 */
#include "base/file.h"
#include "targets/sql/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_OFFSET = 1 << 30, /* fixed by SQLite's file format, as the next is */
    LOG_MODE_OFFSET = 18,
    STEPS_FOR_A_PAGE = 1000,
};

/* The file itself goes first, so that it is never found without its log. */
static const char *const endings[] = {"", "-wal", "-shm", ".tmp"};
/* In the header of a file that has had no write-ahead log. */
static const char logless[] = {1, 1};

static void disconnect_pointer(sqlite3 **handle)
{
    sqlite3_close(*handle);
}

#define AUTO_HANDLE CLEANUP(disconnect_pointer) sqlite3 *

static int failed_on(const char *path, sqlite3 *handle, struct error *error)
{
    return error_set(error, "%s: %s", path, sqlite3_errmsg(handle));
}

/* SQLite would make it readable by all. Its log takes the same mode. */
static int connect_new(sqlite3 **out, const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(error, "cannot create %s", path);
    close(fd);
    return db_connect(out, path) == SQLITE_OK ? 0 : failed_on(path, *out, error);
}

static int remove_files(const char *path, struct error *error)
{
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *name = xasprintf("%s%s", path, endings[i]);

        if (unlink(name) < 0 && errno != ENOENT)
            return error_errno(error, "cannot remove %s", name);
    }
    return 0;
}

static int write_empty(const char *path, enum db_content content, struct error *error)
{
    AUTO_FREE char *sql =
        xasprintf("PRAGMA page_size = %d;"
                  "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL; BEGIN;"
                  "PRAGMA application_id = %d; %s; COMMIT",
                  DB_PAGE_BYTES, DB_APPLICATION_ID,
                  content == DB_WITH_LEDGER ? "CREATE TABLE " LEDGER_DEFINITION : "");
    AUTO_HANDLE handle = NULL;

    if (connect_new(&handle, path, error) < 0)
        return -1;
    return sqlite3_exec(handle, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : failed_on(path, handle, error);
}

/* It gets its name only once it is whole. */
static int create(const char *path, enum db_content content, struct error *error)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *draft = xasprintf("%s.tmp", path);
    int exists = db_exists(path, error);

    if (exists < 0)
        return -1;
    if (!exists) {
        if (folder_create(folder, error) < 0 || remove_files(path, error) < 0 ||
            write_empty(draft, content, error) < 0)
            return -1;
        if (rename(draft, path) < 0)
            return error_errno(error, "cannot create %s", path);
    }
    return folder_sync(folder, error);
}

int db_create(struct database *database, enum db_content content, struct db_failure *failure)
{
    struct error cause;

    return create(database->path, content, &cause) < 0 ? db_unavailable(failure, &cause) : 0;
}

int db_remove(struct database *database, struct db_failure *failure)
{
    AUTO_FREE char *folder = folder_of(database->path);
    struct error cause;

    db_close(database);
    if (remove_files(database->path, &cause) < 0 ||
        (folder_sync(folder, &cause) < 0 && errno != ENOENT))
        return db_unavailable(failure, &cause);
    return 0;
}

int db_exists(const char *path, struct error *error)
{
    if (access(path, F_OK) == 0)
        return 1;
    error_errno(error, "cannot find %s", path);
    return errno == ENOENT ? 0 : -1;
}

int db_mark_logless(int fd)
{
    return pwrite(fd, logless, sizeof logless, LOG_MODE_OFFSET) == sizeof logless ? 0 : -1;
}

/* A file says that it has a log before it gets one, and never takes that back. Hence this order. */
int db_check_log(sqlite3 *handle, const char *path, struct error *error)
{
    AUTO_FREE char *log = xasprintf("%s-wal", path);
    char mode[sizeof logless];
    sqlite3_file *file;
    struct stat status;

    if (stat(log, &status) < 0 || status.st_size == 0)
        return 0;
    sqlite3_file_control(handle, NULL, SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (file->pMethods->xRead(file, mode, sizeof mode, LOG_MODE_OFFSET) != SQLITE_OK)
        return error_set(error, "%s has lost its content", path);
    if (memcmp(mode, logless, sizeof mode) != 0)
        return 0;
    return error_set(error,
                     "%s is left from the file that this one replaced, and would damage it; move "
                     "that and the -shm file away",
                     log);
}

static int connect_existing(sqlite3 **out, const char *path, struct error *error)
{
    if (db_connect(out, path) == SQLITE_OK)
        return db_check_log(*out, path, error);
    return db_exists(path, error) == 1 ? failed_on(path, *out, error) : -1;
}

static int copy(sqlite3 *source, const char *path, const char *to, struct error *error)
{
    AUTO_HANDLE target = NULL;

    if (connect_new(&target, to, error) < 0)
        return -1;

    /* A backup may take a million of these, and syncs only the archive that they go into. */
    sqlite3_exec(target, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF", NULL, NULL,
                 NULL);
    /* One step is one read transaction, which holds up no writer. */
    sqlite3_backup *backup = sqlite3_backup_init(target, "main", source, "main");
    int code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(target);
    sqlite3_backup_finish(backup);
    if (code == SQLITE_DONE)
        return 0;
    unlink(to);
    return error_set(error, "cannot copy %s to %s: %s", path, to, sqlite3_errstr(code));
}

/* Fails unless the first value from `sql` is `wanted`. `fault` may be NULL, for that value. */
static int expect(sqlite3 *handle, const char *sql, const char *wanted, const char *fault,
                  struct error *error)
{
    AUTO_STATEMENT query = NULL;

    if (sqlite3_prepare_v2(handle, sql, -1, &query, NULL) != SQLITE_OK ||
        sqlite3_step(query) != SQLITE_ROW)
        return error_set(error, "%s", sqlite3_errmsg(handle));

    const char *value = column_text(query, 0), *last_line = strrchr(value, '\n');
    if (streq(value, wanted))
        return 0;
    return error_set(error, "%s", fault ?: last_line ? last_line + 1 : value);
}

/* A PRAGMA, since a tenant's view could have the name of its table. */
static int connect_ours(sqlite3 **out, const char *path, struct error *error)
{
    AUTO_FREE char *id = xasprintf("%d", DB_APPLICATION_ID);

    if (connect_existing(out, path, error) < 0)
        return -1;
    return expect(*out, "PRAGMA application_id", id, "it is not a database that Tako made", error);
}

/* Not by quick_check, which runs a tenant's expressions: they could fail or stall every backup. */
static int walk_pages(sqlite3 *handle, struct error *error)
{
    if (sqlite3_exec(handle, "CREATE VIRTUAL TABLE temp.pages USING dbstat(main)", NULL, NULL,
                     NULL) != SQLITE_OK)
        return error_set(error, "%s", sqlite3_errmsg(handle));
    return expect(handle, "SELECT count(*) FROM temp.pages WHERE pagetype = 'corrupted'", "0",
                  "some of its pages are damaged", error);
}

int db_snapshot(const char *path, const char *to, struct error *error)
{
    AUTO_HANDLE source = NULL;

    if (connect_ours(&source, path, error) < 0 || walk_pages(source, error) < 0)
        return -1;
    return copy(source, path, to, error);
}

static int64_t number_of(sqlite3 *handle, const char *sql)
{
    AUTO_STATEMENT query = NULL;

    sqlite3_prepare_v2(handle, sql, -1, &query, NULL);
    return sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
}

/* After walk_pages(). Each page is in one tree or is free, but for the one that holds the locks. */
static int count_pages(sqlite3 *handle, int64_t pages, struct error *error)
{
    bool has_lock_page = pages > LOCK_OFFSET / DB_PAGE_BYTES;
    AUTO_FREE char *used =
        xasprintf("%" PRId64, pages - has_lock_page - number_of(handle, "PRAGMA freelist_count"));

    return expect(handle,
                  "SELECT iif(count(*) = count(DISTINCT pageno), count(*), -1) FROM temp.pages",
                  used, "some of its pages are lost, or used twice", error);
}

static bool has_computed_column(sqlite3 *handle)
{
    return number_of(handle, "SELECT count(*) FROM main.sqlite_schema AS it,"
                             " temp.pragma_table_xinfo(it.name, 'main')"
                             " WHERE it.type = 'table' AND it.rootpage > 0 AND hidden = 2") != 0;
}

static int give_up(void *unused)
{
    (void)unused;
    return 1;
}

/*
 * quick_check reports on the trees first. It then judges the rows by the tenant's schema, which
 * tells nothing of the file, and so gets no more time than the file's size warrants.
 */
static int check_trees(sqlite3 *handle, const char *sql, int64_t pages, struct error *error)
{
    AUTO_STATEMENT query = NULL;

    sqlite3_exec(handle, "PRAGMA ignore_check_constraints = ON", NULL, NULL, NULL);
    sqlite3_drop_modules(handle, NULL);
    if (sqlite3_prepare_v2(handle, sql, -1, &query, NULL) != SQLITE_OK)
        return error_set(error, "%s", sqlite3_errmsg(handle));
    sqlite3_progress_handler(handle, (int)MIN(pages * STEPS_FOR_A_PAGE, INT_MAX), give_up, NULL);

    int code = sqlite3_step(query);
    if (code != SQLITE_ROW)
        return code == SQLITE_INTERRUPT ? 0 : error_set(error, "%s", sqlite3_errmsg(handle));

    const char *fault = after_prefix(column_text(query, 0), "*** in database main ***\n");
    return fault ? error_set(error, "%.*s", (int)strcspn(fault, "\n"), fault) : 0;
}

int db_check(const char *path, struct error *error)
{
    AUTO_HANDLE handle = NULL;

    if (connect_ours(&handle, path, error) < 0)
        return -1;
    sqlite3_exec(handle, "BEGIN", NULL, NULL, NULL); /* so that all see the same pages */
    if (walk_pages(handle, error) < 0)
        return -1;

    int64_t pages = number_of(handle, "PRAGMA page_count");
    if (!has_computed_column(handle))
        return check_trees(handle, "PRAGMA main.quick_check(1)", pages, error);
    /* Even compiling such a column can fail or hang. The catalog's check has the free list. */
    if (count_pages(handle, pages, error) < 0)
        return -1;
    return check_trees(handle, "PRAGMA main.quick_check(sqlite_master)", pages, error);
}
