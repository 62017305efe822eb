/* A specification's Markdown as HTML. In that HTML, every '<' and '"' is markup of our own. */
#pragma once

#include "base/json.h"

/* Raw HTML becomes text, and a link whose scheme is not http, https or mailto leads nowhere. */
void markdown_render(struct buf *out, struct str markdown);
/* A new array of the target of each link and image, percent-encoded. */
json_t *markdown_links(struct str markdown);
void html_put(struct buf *out, const char *text);
