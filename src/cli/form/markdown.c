#include "cli/form/markdown.h"

#include <ctype.h>
#include <md4c-html.h>

static void append(const MD_CHAR *html, MD_SIZE len, void *out)
{
    buf_add(out, html, len);
}

/* The next href or src. It is percent-encoded, with its entities resolved, by now. */
static struct str next_target(const char *html)
{
    for (const char *tag = html, *url; (tag = strchr(tag, '<')); tag++)
        if ((url = after_prefix(tag, "<a href=\"")) || (url = after_prefix(tag, "<img src=\"")))
            return (struct str){url, strcspn(url, "\"")};
    return (struct str){0};
}

static bool is_safe(struct str url)
{
    AUTO_FREE char *scheme = xstrndup(url.ptr, strcspn(url.ptr, ":/?#\""));

    for (char *c = scheme; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return url.ptr[strlen(scheme)] != ':' || word_among(str_of(scheme), "http https mailto");
}

void markdown_render(struct buf *out, struct str markdown)
{
    AUTO_BUF html = {0};

    md_html(markdown.ptr, (MD_SIZE)markdown.len, append, &html, MD_FLAG_TABLES | MD_FLAG_NOHTML, 0);

    const char *rest = buf_str(&html).ptr;
    for (struct str url; (url = next_target(rest)).ptr; rest = url.ptr + url.len) {
        buf_add(out, rest, (size_t)(url.ptr - rest));
        buf_put(out, is_safe(url) ? url : STR("#"));
    }
    buf_puts(out, rest);
}

json_t *markdown_links(struct str markdown)
{
    json_t *links = json_array();
    AUTO_BUF html = {0};

    markdown_render(&html, markdown);
    for (struct str url = {html.ptr, 0}; (url = next_target(url.ptr + url.len)).ptr;) {
        AUTO_BUF link = {0};

        /* The one entity that md4c writes in a URL. */
        for (size_t i = 0; i < url.len; i += url.ptr[i] == '&' ? strlen("&amp;") : 1)
            buf_putc(&link, url.ptr[i]);
        json_array_append_new(links, json_string(buf_str(&link).ptr));
    }
    return links;
}

void html_put(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"", *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_putc(out, *text);
    }
}
