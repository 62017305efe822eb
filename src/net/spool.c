#include "net/spool.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MEMORY_BYTES = 256 << 10
};

static const int64_t max_file_bytes = INT64_C(1) << 30, max_total_bytes = INT64_C(4) << 30;

static const char *spool_folder;
static int64_t total_bytes;

void spools_use_folder(const char *folder)
{
    spool_folder = folder;
}

int spool_put(struct spool *spool, struct str bytes)
{
    int64_t len = (int64_t)bytes.len;

    if (spool->read == spool->written && spool->memory.len < MEMORY_BYTES) {
        buf_put(&spool->memory, bytes);
        return 0;
    }
    if (spool->file < 0)
        spool->file = open(spool_folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (spool->written + len > max_file_bytes || total_bytes + len > max_total_bytes ||
        pwrite(spool->file, bytes.ptr, bytes.len, spool->written) != len)
        return -1;
    spool->written += len;
    total_bytes += len;
    return 0;
}

static void drop_file(struct spool *spool)
{
    close_pointer(&spool->file);
    total_bytes -= spool->written;
    spool->file = -1;
    spool->written = spool->read = 0;
}

int spool_take(struct spool *spool, struct buf *out)
{
    if (spool->memory.len) {
        struct buf emptied = *out;

        *out = spool->memory;
        spool->memory = emptied;
        spool->memory.len = 0;
        return 0;
    }
    size_t wanted = (size_t)MIN(spool->written - spool->read, MEMORY_BYTES);
    out->len = 0;
    if (pread(spool->file, buf_reserve(out, wanted), wanted, spool->read) != (ssize_t)wanted)
        return -1;
    buf_grew(out, wanted);
    spool->read += (int64_t)wanted;
    if (spool->read == spool->written)
        drop_file(spool);
    return 0;
}

bool spool_is_empty(const struct spool *spool)
{
    return spool->memory.len == 0 && spool->read == spool->written;
}

void spool_free(struct spool *spool)
{
    drop_file(spool);
    buf_free(&spool->memory);
}
