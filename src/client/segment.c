#include "client/segment.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PREFIX_BYTES = 2 * crypto_shorthash_BYTES + 1,
    MAX_SEGMENT_BYTES = 1 << 30,
};

static void write_prefix(char prefix[PREFIX_BYTES], struct str text)
{
    static const unsigned char no_key[crypto_shorthash_KEYBYTES];
    unsigned char sum[crypto_shorthash_BYTES];

    crypto_shorthash(sum, (const unsigned char *)text.ptr, text.len, no_key);
    sodium_bin2hex(prefix, PREFIX_BYTES, sum, sizeof sum);
    prefix[PREFIX_BYTES - 1] = ' ';
}

static json_t *read_line(struct str line)
{
    char prefix[PREFIX_BYTES];
    struct error ignored;

    if (line.len <= PREFIX_BYTES)
        return NULL;

    struct str text = {line.ptr + PREFIX_BYTES, line.len - PREFIX_BYTES};
    write_prefix(prefix, text);
    if (memcmp(prefix, line.ptr, PREFIX_BYTES) != 0)
        return NULL;
    return json_parse(text, JSON_WRAPPED | JSON_ROUND_NUMBERS, &ignored);
}

/* Another process may lock the file, find it finished and delete it, between open() and here. */
static bool lock(int fd, bool shared)
{
    struct stat status;

    if (flock(fd, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0 || fstat(fd, &status) < 0)
        return false;
    errno = EWOULDBLOCK;
    return status.st_nlink > 0;
}

static struct segment *segment_new(const char *path, int fd)
{
    struct segment *segment = xmalloc(sizeof *segment);

    *segment = (struct segment){.path = xstrdup(path), .fd = fd};
    return segment;
}

struct segment *segment_create(const char *folder, const char *suffix, struct error *error)
{
    for (;;) {
        AUTO_FREE char *path =
            xasprintf("%s/%" PRId64 "-%08x%s", folder, clock_now(), randombytes_random(), suffix);
        AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

        if (fd >= 0 && lock(fd, false)) {
            if (folder_sync(folder, error) < 0)
                return NULL;

            struct segment *segment = segment_new(path, fd);
            fd = -1;
            return segment;
        }
        if (errno != EWOULDBLOCK) {
            error_errno(error, "cannot create %s", path);
            return NULL;
        }
    }
}

int segment_take(struct segment **out, json_t *lines, const char *path, bool shared,
                 struct error *error)
{
    AUTO_FD fd = open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    AUTO_BUF content = {0};

    if (fd < 0 || !lock(fd, shared))
        return errno == ENOENT || errno == EWOULDBLOCK ? 0
                                                       : error_errno(error, "cannot open %s", path);
    if (file_read_fd(&content, fd, path, MAX_SEGMENT_BYTES, error) < 0)
        return -1;

    for (size_t at = 0, len; at < content.len; at += len + 1) {
        const char *end = memchr(content.ptr + at, '\n', content.len - at);

        len = end ? (size_t)(end - content.ptr) - at : content.len - at;
        json_array_append_new(lines, read_line((struct str){content.ptr + at, len}));
    }
    *out = segment_new(path, fd);
    (*out)->size = content.len;
    if (content.len && content.ptr[content.len - 1] != '\n')
        buf_putc(&(*out)->pending, '\n'); /* so that a torn line does not spoil the next */
    fd = -1;
    return 0;
}

void segment_add(struct segment *segment, const json_t *line)
{
    struct buf *out = &segment->pending;
    size_t start = out->len + PREFIX_BYTES;

    buf_add(out, (char[PREFIX_BYTES]){0}, PREFIX_BYTES);
    json_write(out, line);
    write_prefix(out->ptr + start - PREFIX_BYTES, (struct str){out->ptr + start, out->len - start});
    buf_putc(out, '\n');
}

int segment_write(struct segment *segment, bool sync, struct error *error)
{
    struct str lines = buf_str(&segment->pending);

    segment->pending.len = 0;
    if (file_write_fd(segment->fd, lines) == 0 && (!sync || fdatasync(segment->fd) == 0)) {
        segment->size += lines.len;
        return 0;
    }
    error_errno(error, "cannot write %s", segment->path);
    /* The caller reports these intents as not sent, so no later run may find and send them. */
    if (ftruncate(segment->fd, (off_t)segment->size) < 0)
        buf_putc(&segment->pending, '\n');
    return -1;
}

void segment_empty(struct segment *segment)
{
    if (ftruncate(segment->fd, 0) == 0)
        segment->size = segment->pending.len = 0;
}

void segment_close(struct segment *segment)
{
    close(segment->fd);
    buf_free(&segment->pending);
    free(segment->path);
    free(segment);
}

void segment_remove(struct segment *segment)
{
    unlink(segment->path);
    segment_close(segment);
}
