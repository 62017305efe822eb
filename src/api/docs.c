/* The manual, which is compiled in and rendered on request. Discovery points at two of its pages.
 */
#include "api/exchange.h"
#include "base/embedded.h"

#include <md4c-html.h>

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Tako</title>"
    "<meta name=\"viewport\" content=\"width=device-width\"><base href=\"/docs/\"><style>"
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

        if (name)
            buf_printf(out, "<a href=\"%s\">%.*s</a>", name, (int)strcspn(name, "."), name);
    }
    buf_puts(out, "</nav>\n");
}

int docs_write(struct exchange *exchange)
{
    const char *name = exchange->segments[0] ? exchange->segments[0] : "api";
    /* The pages link to one another by their file names. */
    AUTO_FREE char *path = xasprintf("docs/%s%s", name, strchr(name, '.') ? "" : ".md");
    struct str page = embedded_find(host_files, path);

    if (!page.ptr)
        return refuse(&exchange->task.problem, NOT_FOUND,
                      "there is no such page; start at /docs/api");
    exchange->content_type = "text/html; charset=utf-8";
    buf_puts(&exchange->out, head);
    write_navigation(&exchange->out);
    md_html(page.ptr, (MD_SIZE)page.len, append, &exchange->out, MD_FLAG_TABLES | MD_FLAG_NOHTML,
            0);
    return 0;
}
