/*
 * Writing a page of a list. A cursor holds the last item's key and when it expires, under a MAC
 * that binds it to the route, its filters and the principal. The Host remembers nothing.
 */
#pragma once

#include "api/exchange.h"

struct page {
    struct exchange *exchange;
    struct span
        span; /* what to offer it: one more than it holds, to learn whether there are more */
    int64_t limit, count;
    bool more;
    struct buf last;
};

#define AUTO_PAGE CLEANUP(page_free) struct page

/* Reads `limit` and `cursor`, and starts the answer. */
int page_open(struct page *page, struct exchange *exchange);
/* Whether there is room for the item with this key; if so, the caller writes it next. */
bool page_add(struct page *page, struct str key);
int page_close(struct page *page);
void page_free(struct page *page);

/* Its context is the page. */
resource_visitor page_add_resource;
/* A whole page, by the query's `status` and `resource`. The context of `add` is the page. */
int page_of_operations(struct exchange *exchange, const char *space, operation_visitor *add);
/* Adds the objects of an array, in ascending order of their member `key`, from the cursor on. */
void page_add_sorted(struct page *page, const json_t *items, const char *key);
