/*
 * The web console's files, which are compiled in. Only its page is ever asked for twice: the rest
 * lie under a digest of them all, /console/DIGEST/, where a browser may keep them for good.
 */
#include "api/exchange.h"
#include "base/embedded.h"

#include <pthread.h>
#include <sodium.h>
#include <stdio.h>

#define FOLDER "console/"
#define PAGE FOLDER "index.html"
#define PLACEHOLDER "<!-- assets -->\n"

/* Nothing inline, nothing from elsewhere, no framing, and no way to turn text into markup. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

extern const struct embedded console_files[];

/* The page names every file, so that the browser asks for all of them at once. */
static const struct kind {
    const char *extension, *media_type, *relation;
} kinds[] = {
    {".css", "text/css; charset=utf-8", "stylesheet"},
    {".js", "text/javascript; charset=utf-8", "modulepreload"},
    {".svg", "image/svg+xml", "icon"},
};

static char prefix[sizeof "/console/0123456789abcdef/"];

static void compute_prefix(void)
{
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash_state state;
    char hex[2 * sizeof digest + 1];

    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    for (const struct embedded *file = console_files; file->path; file++)
        crypto_generichash_update(&state, (const unsigned char *)file->start,
                                  (size_t)(file->end - file->start));
    crypto_generichash_final(&state, digest, sizeof digest);
    snprintf(prefix, sizeof prefix, "/console/%.16s/",
             sodium_bin2hex(hex, sizeof hex, digest, sizeof digest));
}

static const char *asset_prefix(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, compute_prefix);
    return prefix;
}

/* NULL for the page. */
static const struct kind *kind_of(const struct embedded *file)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        if (streq(strrchr(file->path, '.'), kind->extension))
            return kind;
    return NULL;
}

static int write_page(struct exchange *exchange)
{
    const char *page = embedded_find(console_files, PAGE).ptr, *gap = strstr(page, PLACEHOLDER);
    struct buf *out = &exchange->out;

    exchange->content_type = "text/html; charset=utf-8";
    exchange->policy = POLICY;
    buf_add(out, page, (size_t)(gap - page));
    for (const struct embedded *file = console_files; file->path; file++)
        if (kind_of(file))
            buf_printf(out, "<link rel=\"%s\" href=\"%s%s\">\n", kind_of(file)->relation,
                       asset_prefix(), after_prefix(file->path, FOLDER));
    buf_printf(out, "<script type=\"module\" src=\"%smain.js\"></script>\n", asset_prefix());
    buf_puts(out, gap + strlen(PLACEHOLDER));
    return 0;
}

static int write_asset(struct exchange *exchange)
{
    AUTO_FREE char *path = xstrndup(exchange->request->path.ptr, exchange->request->path.len);
    const char *name = after_prefix(path, asset_prefix());

    for (const struct embedded *file = console_files; name && file->path; file++) {
        if (streq(name, after_prefix(file->path, FOLDER)) && kind_of(file)) {
            exchange->content_type = kind_of(file)->media_type;
            exchange->policy = POLICY;
            exchange->cache_control = "public, max-age=31536000, immutable";
            buf_add(&exchange->out, file->start, (size_t)(file->end - file->start));
            return 0;
        }
    }
    return refuse(&exchange->task.problem, NOT_FOUND,
                  "this build of the console has no such file; load /console/ again");
}

const struct route console_routes[] = {
    {"GET", "/console/", .prepare = write_page},
    {"GET", "/console", .prepare = write_page},
    {"GET", "/console/*/*", .prepare = write_asset},
    {"GET", "/console/*/lib/*", .prepare = write_asset},
    {"GET", "/console/*/pages/*", .prepare = write_asset},
    {"GET", "/console/*/parts/*", .prepare = write_asset},
    {"GET", "/console/*/styles/*", .prepare = write_asset},
    {0},
};
