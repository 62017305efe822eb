#include "apps/assets.h"

#include "apps/apps.h"
#include "base/file.h"
#include "base/log.h"
#include "base/uri.h"
#include "targets/blobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 256 << 10,
    CACHE_BYTES = 32 << 20, /* for files of one piece, first come first served */
    TAG_DIGITS = 32
};

struct asset {
    const char *path, *blob;
    struct str type, tag;
    int64_t size;
    char *content; /* NULL unless it is cached */
};

struct range {
    int64_t start, end;
};

static int64_t cached_bytes;

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct asset *)a)->path, ((const struct asset *)b)->path);
}

static struct asset *find(const struct assets *assets, const char *path)
{
    return bsearch(&(struct asset){.path = path}, assets->files, assets->count,
                   sizeof(struct asset), compare_paths);
}

static struct str keep(struct assets *assets, char *text)
{
    struct str copy = str_of(pool_text(&assets->pool, text));

    free(text);
    return copy;
}

struct assets *assets_new(const json_t *settings, const json_t *bundle)
{
    const json_t *files = json_object_get(bundle, "files"), *file;
    struct assets *assets = xcalloc(1, sizeof *assets);
    size_t i;

    assets->count = json_array_size(files);
    assets->files = xcalloc(assets->count + 1, sizeof(struct asset));
    json_array_foreach(files, i, file) {
        const char *digest = json_get_text(file, "sha256");

        assets->files[i] = (struct asset){
            .path = keep(assets, xstrdup(json_get_text(file, "path"))).ptr,
            .blob = keep(assets, xasprintf(ARTIFACT_BLOB "%s", digest)).ptr,
            .type = keep(assets, xstrdup(json_get_text(file, "mediaType"))),
            .tag = keep(assets, xasprintf("\"%.*s\"", TAG_DIGITS, digest)),
            .size = json_get_int(file, "byteSize"),
        };
    }
    qsort(assets->files, assets->count, sizeof(struct asset), compare_paths);
    assets->run_worker_first = json_is_true(json_object_get(settings, "runWorkerFirst"));
    if (!streq(json_get_text(settings, "notFoundHandling"), "none"))
        assets->fallback = find(assets, "index.html");
    return assets;
}

void assets_free(struct assets *assets)
{
    if (!assets)
        return;
    for (struct asset *asset = assets->files; asset < assets->files + assets->count; asset++) {
        if (asset->content)
            cached_bytes -= asset->size;
        free(asset->content);
    }
    free(assets->files);
    pool_free(&assets->pool);
    free(assets);
}

static bool is_searchable(struct str segment)
{
    uint32_t c;

    if (segment.len == 0 || str_equal(segment, STR(".")) || str_equal(segment, STR("..")))
        return false;
    for (size_t len; segment.len; segment = (struct str){segment.ptr + len, segment.len - len}) {
        len = utf8_decode(segment, &c);
        if (!len || c < ' ' || c == 0x7f || c == '/' || c == '\\')
            return false;
    }
    return true;
}

bool asset_key(struct buf *out, struct str path)
{
    const char *end = path.ptr + path.len;

    for (const char *at = path.ptr + 1; at < end;) {
        const char *slash = memchr(at, '/', (size_t)(end - at));
        size_t start = out->len;

        if (!uri_decode(out, (struct str){at, (size_t)((slash ? slash : end) - at)}) ||
            !is_searchable((struct str){buf_str(out).ptr + start, out->len - start}))
            return false;
        if (!slash)
            return true;
        buf_putc(out, '/');
        at = slash + 1;
    }
    buf_puts(out, "index.html");
    return true;
}

struct asset *assets_find(const struct assets *assets, struct str path)
{
    AUTO_BUF key = {0};

    if (!asset_key(&key, path))
        return NULL;
    struct asset *asset = find(assets, buf_str(&key).ptr);
    return asset ? asset : assets->fallback;
}

static bool is_unchanged(const struct incoming *request, const struct asset *asset)
{
    struct str tags = incoming_header(request, "If-None-Match");

    /* A tag has its quotes, so this finds only whole ones, weak or strong. */
    return tags.ptr && (str_equal(tags, STR("*")) || strstr(tags.ptr, asset->tag.ptr));
}

/* Returns the status. As RFC 9110 allows, anything but one well-formed range gets the whole. */
static unsigned choose_range(const struct incoming *request, const struct asset *asset,
                             struct range *out)
{
    struct str header = incoming_header(request, "Range");
    const char *text = header.ptr ? after_prefix(header.ptr, "bytes=") : NULL;
    const char *dash = text ? strchr(text, '-') : NULL;
    int64_t first = 0, last = INT64_MAX - 1;

    *out = (struct range){0, asset->size};
    if (!dash)
        return 200;
    struct str condition = incoming_header(request, "If-Range");
    if ((condition.ptr && !str_equal(condition, asset->tag)) ||
        (dash > text && !str_to_uint((struct str){text, (size_t)(dash - text)}, last, &first)) ||
        ((dash[1] || dash == text) && !str_to_uint(str_of(dash + 1), last, &last)) || last < first)
        return 200;

    struct range range = dash == text ? (struct range){MAX(asset->size - last, 0), asset->size}
                                      : (struct range){first, MIN(last + 1, asset->size)};
    *out = range.start < range.end ? range : (struct range){0};
    return range.start < range.end ? 206 : 416;
}

struct opening {
    const struct asset *asset;
    int fd;
};

static void open_blob(void *argument)
{
    struct opening *opening = argument;
    struct error error;

    opening->fd = blob_open(apps.blobs, opening->asset->blob, &error);
    if (opening->fd < 0)
        log_error("cannot open an asset", "error", error.message);
}

static int open_asset(const struct asset *asset)
{
    struct opening opening = {asset, blob_open_nearby(apps.blobs, asset->blob)};

    if (opening.fd < 0)
        offload(open_blob, &opening);
    return opening.fd;
}

static void cache(struct asset *asset, int fd)
{
    if (asset->content || asset->size > PIECE_BYTES || cached_bytes + asset->size > CACHE_BYTES)
        return;
    AUTO_FREE char *content = xmalloc((size_t)asset->size + 1);
    if (pread(fd, content, (size_t)asset->size, 0) != asset->size)
        return;
    asset->content = TAKE(content);
    cached_bytes += asset->size;
}

static void send_file(struct outgoing *response, int fd, struct range range)
{
    AUTO_FREE char *piece = xmalloc((size_t)MIN(range.end - range.start, PIECE_BYTES));

    while (range.start < range.end) {
        ssize_t got =
            pread(fd, piece, (size_t)MIN(range.end - range.start, PIECE_BYTES), range.start);

        if (got <= 0 || outgoing_write(response, (struct str){piece, (size_t)got}) < 0)
            return;
        range.start += got;
    }
    outgoing_finish(response, STR(""));
}

static void write_head(struct outgoing *response, const struct asset *asset, struct range range)
{
    char text[sizeof "bytes 16777215-16777215/16777216" + 40];

    outgoing_header(response, STR("ETag"), asset->tag);
    /* The next Deployment must show at once. */
    outgoing_header(response, STR("Cache-Control"), STR("no-cache"));
    if (response->status == 304) {
        outgoing_end_head(response, NO_BODY);
        return;
    }
    if (response->status == 206)
        snprintf(text, sizeof text, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, range.start,
                 range.end - 1, asset->size);
    if (response->status == 416)
        snprintf(text, sizeof text, "bytes */%" PRId64, asset->size);
    if (response->status != 200)
        outgoing_header(response, STR("Content-Range"), str_of(text));
    outgoing_header(response, STR("Content-Type"), asset->type);
    outgoing_header(response, STR("X-Content-Type-Options"), STR("nosniff"));
    outgoing_header(response, STR("Accept-Ranges"), STR("bytes"));
    outgoing_end_head(response, range.end - range.start);
}

void asset_serve(struct visit *visit, struct asset *asset)
{
    const struct incoming *request = &visit->request;
    struct range range = {0};
    unsigned status = is_unchanged(request, asset) ? 304 : choose_range(request, asset, &range);
    bool sends = range.start < range.end && !streq(request->method, "HEAD");
    AUTO_FD fd = sends && !asset->content ? open_asset(asset) : -1;

    if (fd >= 0) {
        cache(asset, fd);
    } else if (sends && !asset->content) {
        visit_refuse(visit, 503, "the Host cannot read this file");
        return;
    }
    struct outgoing *response = visit_respond(visit, status);
    write_head(response, asset, range);
    if (!sends)
        outgoing_finish(response, STR(""));
    else if (asset->content)
        outgoing_finish(response, (struct str){asset->content + range.start,
                                               (size_t)(range.end - range.start)});
    else
        send_file(response, fd, range);
}
