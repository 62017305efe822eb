/*
 * Pages, rendered on request: the manual, which is compiled in, and the documentation of each Form
 * whose URL is on this Host. Discovery points at two pages of the manual.
 */
#include "api/exchange.h"
#include "base/embedded.h"
#include "engine/forms.h"

#include <md4c-html.h>

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Tako</title>"
    "<meta name=\"viewport\" content=\"width=device-width\"><style>"
    ":root{color-scheme:light dark}"
    "body{font:16px/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;padding:0 1rem}"
    "nav{display:flex;flex-wrap:wrap;gap:0 1rem}"
    "pre,table{display:block;overflow-x:auto;border-collapse:collapse}"
    "pre{padding:.75rem;background:#8882}"
    "td,th{padding:.3rem .6rem;border-bottom:1px solid #8885;text-align:left;vertical-align:top}"
    "</style>\n";

static void append(const MD_CHAR *html, MD_SIZE len, void *out)
{
    buf_add(out, html, len);
}

static void write_navigation(struct buf *out)
{
    buf_puts(out, "<nav>");
    for (const struct embedded *file = host_files; file->path; file++) {
        const char *name = after_prefix(file->path, "docs/");

        if (name && !strchr(name, '/'))
            buf_printf(out, "<a href=\"/docs/%s\">%.*s</a>", name, (int)strcspn(name, "."), name);
    }
    buf_puts(out, "</nav>\n");
}

/* Relative, or with a scheme that cannot run anything. A quote ends it. */
static bool is_harmless(const char *url)
{
    return url[strcspn(url, ":/?#\"")] != ':' || after_prefix(url, "https:") ||
           after_prefix(url, "http:") || after_prefix(url, "mailto:");
}

/*
 * Drivers write Markdown too. md4c escapes all of its text, so every tag is md4c's own, but it
 * lets a link have any scheme.
 */
static void write_markdown(struct buf *out, struct str markdown)
{
    AUTO_BUF html = {0};

    md_html(markdown.ptr, (MD_SIZE)markdown.len, append, &html, MD_FLAG_TABLES | MD_FLAG_NOHTML, 0);
    for (const char *at = buf_str(&html).ptr, *url; *at;) {
        if ((url = after_prefix(at, "<a href=\"")) || (url = after_prefix(at, "<img src=\""))) {
            buf_add(out, at, (size_t)(url - at));
            at = is_harmless(url) ? url : strchrnul(url, '"');
        } else {
            const char *tag = strchrnul(at + 1, '<');

            buf_add(out, at, (size_t)(tag - at));
            at = tag;
        }
    }
}

static int write_page(struct exchange *exchange, const char *folder, struct str markdown)
{
    exchange->content_type = "text/html; charset=utf-8";
    buf_puts(&exchange->out, head);
    buf_printf(&exchange->out, "<base href=\"/%s\">", folder);
    write_navigation(&exchange->out);
    write_markdown(&exchange->out, markdown);
    return 0;
}

int docs_write(struct exchange *exchange)
{
    const char *name = exchange->segments[0] ? exchange->segments[0] : "api";
    const char *folder =
        after_prefix(exchange->route->path, "/docs/forms/") ? "docs/forms/" : "docs/";
    /* The pages link to one another by their file names. */
    AUTO_FREE char *path = xasprintf("%s%s%s", folder, name, strchr(name, '.') ? "" : ".md");
    struct str page = embedded_find(host_files, path);

    if (!page.ptr)
        return refuse(&exchange->task.problem, NOT_FOUND,
                      "there is no such page; start at /docs/api");
    return write_page(exchange, folder, page);
}

struct str docs_of_form(const struct exchange *exchange)
{
    struct str path = exchange->request->path;
    AUTO_FREE char *url = xasprintf("%s%.*s", exchange->api->origin, (int)path.len, path.ptr);
    const struct descriptor *descriptor = form_descriptor(exchange->task.engine, url);

    return json_str(descriptor ? json_object_get(descriptor->document, "documentation") : NULL);
}

int docs_write_form(struct exchange *exchange)
{
    return write_page(exchange, "docs/", docs_of_form(exchange));
}
