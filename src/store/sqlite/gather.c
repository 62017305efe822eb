/*
 * A VFS that gathers writes to the write-ahead log. SQLite makes two small writes for each page,
 * which cost the kernel more than the sync that follows. Here they wait in a buffer until anything
 * else is done with the file. A commit syncs before readers learn of it, so none can tell.
 */
#include "store/sqlite/sqlite.h"

/* The most that SQLite's own VFS takes in one write. */
enum {
    GATHER_BYTES = 0x1ffff
};

/* Follows the default VFS's own part of a log file, whose methods are `plain`. */
struct gather {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *plain;
    sqlite3_int64 offset;
    int len;
    char *bytes;
};

static sqlite3_vfs *plain_vfs;

static struct gather *gather_of(sqlite3_file *file)
{
    return (struct gather *)((char *)file + plain_vfs->szOsFile);
}

/* After a failure the bytes are dropped, as their transaction is. */
static int flush(sqlite3_file *file)
{
    struct gather *gather = gather_of(file);
    int len = gather->len;

    gather->len = 0;
    return len ? gather->plain->xWrite(file, gather->bytes, len, gather->offset) : SQLITE_OK;
}

static int log_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
    struct gather *gather = gather_of(file);

    if (offset != gather->offset + gather->len || len > GATHER_BYTES - gather->len) {
        int code = flush(file);

        if (code != SQLITE_OK)
            return code;
        gather->offset = offset;
    }
    memcpy(gather->bytes + gather->len, bytes, (size_t)len);
    gather->len += len;
    return SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *bytes, int len, sqlite3_int64 offset)
{
    int code = flush(file);

    return code ? code : gather_of(file)->plain->xRead(file, bytes, len, offset);
}

static int log_sync(sqlite3_file *file, int flags)
{
    int code = flush(file);

    return code ? code : gather_of(file)->plain->xSync(file, flags);
}

static int log_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int code = flush(file);

    return code ? code : gather_of(file)->plain->xTruncate(file, size);
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int code = flush(file);

    return code ? code : gather_of(file)->plain->xFileSize(file, size);
}

/* What is still buffered was never committed. */
static int log_close(sqlite3_file *file)
{
    free(gather_of(file)->bytes);
    return gather_of(file)->plain->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int code = plain_vfs->xOpen(plain_vfs, name, file, flags, out_flags);
    struct gather *gather = gather_of(file);

    (void)vfs;
    if (code != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return code;
    *gather = (struct gather){*file->pMethods, file->pMethods, .bytes = xmalloc(GATHER_BYTES)};
    gather->methods.xWrite = log_write;
    gather->methods.xRead = log_read;
    gather->methods.xSync = log_sync;
    gather->methods.xTruncate = log_truncate;
    gather->methods.xFileSize = log_size;
    gather->methods.xClose = log_close;
    file->pMethods = &gather->methods;
    return SQLITE_OK;
}

void sqlite_register_gathering(void)
{
    static sqlite3_vfs vfs;

    plain_vfs = sqlite3_vfs_find(NULL);
    vfs = *plain_vfs;
    vfs.zName = GATHERING_VFS;
    vfs.szOsFile += sizeof(struct gather);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, false);
}
