/*
 * SQLite's page cache, replaced for three reasons.
 *
 * 1. To split a page, SQLite gives it a very high number for a moment. Its own cache then visits
 *    every page that it holds at the next commit, which is nearly every commit here.
 * 2. This one keeps no order of use, so a hit touches no other page.
 * 3. Its memory is in huge pages, so scattered rows cost few walks of the processor's page tables.
 *
 * A cache belongs to one connection, and so to one thread at a time.
 */
#include "store/sqlite/sqlite.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    FIRST_SLOTS = 16,
    LINE_BYTES = 64,
    HUGE_BYTES = 2 << 20
};

/* SQLite's extra bytes follow it, and then the content. */
struct page {
    sqlite3_pcache_page visible;
    struct page *next; /* in its bucket, or among the spare ones */
    unsigned key, place;
    bool pinned;
    bool used;   /* since the hand last passed it */
    bool raised; /* renumbered past `highest` */
};

/* Pages are cut from these, which last as long as the cache. */
struct block {
    struct block *earlier;
    size_t size, used;
    void (*release)(void *block);
};

struct sqlite3_pcache {
    size_t page_bytes, extra_bytes;
    bool purgeable;
    unsigned capacity, count, pinned, raised;
    unsigned highest; /* no key is above it, but those of raised pages */
    unsigned hand;    /* goes round `pages`, for one to evict */
    unsigned slots;   /* in each of the two arrays; a power of two */
    struct page **pages, **buckets, *spare;
    struct block *block;
};

static struct page **bucket_of(sqlite3_pcache *cache, unsigned key)
{
    return &cache->buckets[key & (cache->slots - 1)];
}

static struct page *find(sqlite3_pcache *cache, unsigned key)
{
    struct page *page = *bucket_of(cache, key);

    /* SQLite reads these next, and they are as cold as the key. */
    for (size_t line = 1; page && line < 4; line++)
        __builtin_prefetch((const char *)page + line * LINE_BYTES);
    while (page && page->key != key)
        page = page->next;
    return page;
}

static void enter(sqlite3_pcache *cache, struct page *page, unsigned key)
{
    page->key = key;
    page->next = *bucket_of(cache, key);
    *bucket_of(cache, key) = page;
}

static void leave(sqlite3_pcache *cache, struct page *page)
{
    struct page **link = bucket_of(cache, page->key);

    while (*link != page)
        link = &(*link)->next;
    *link = page->next;
    cache->raised -= page->raised;
    page->raised = false;
}

static void discard(sqlite3_pcache *cache, struct page *page)
{
    struct page *last = cache->pages[--cache->count];

    leave(cache, page);
    cache->pinned -= page->pinned;
    cache->pages[page->place] = last;
    last->place = page->place;
    page->next = cache->spare;
    cache->spare = page;
}

static void set_slots(sqlite3_pcache *cache, unsigned slots)
{
    free(cache->buckets);
    cache->slots = slots;
    cache->buckets = xcalloc(slots, sizeof(void *));
    cache->pages = xrealloc(cache->pages, slots, sizeof(void *));
    for (unsigned i = 0; i < cache->count; i++)
        enter(cache, cache->pages[i], cache->pages[i]->key);
}

/*
 * Most caches serve one query, and stay small. Whatever a capacity does not bound comes from
 * SQLite's allocator, which may refuse: that is what limits the memory of a tenant's SQL.
 */
static bool add_block(sqlite3_pcache *cache, size_t least)
{
    size_t size = least * (cache->count + 2);
    bool is_huge = size >= HUGE_BYTES && cache->purgeable && cache->count < cache->capacity;

    size = is_huge ? HUGE_BYTES : MIN(size, HUGE_BYTES / 4);
    struct block *block = is_huge ? aligned_alloc(size, size) : sqlite3_malloc64(size);
    if (!block)
        return false;
    if (is_huge)
        madvise(block, size, MADV_HUGEPAGE);
    *block = (struct block){cache->block, size, LINE_BYTES, is_huge ? free : sqlite3_free};
    cache->block = block;
    return true;
}

static struct page *cut_page(sqlite3_pcache *cache)
{
    size_t size = roundup(sizeof(struct page) + cache->extra_bytes + cache->page_bytes, LINE_BYTES);

    /* SQLite may read a little past the end of a damaged page. */
    bool fits = cache->block && cache->block->used + size + LINE_BYTES <= cache->block->size;
    if (!fits && !add_block(cache, size))
        return NULL;
    cache->block->used += size;
    return (struct page *)((char *)cache->block + cache->block->used - size);
}

static struct page *allocate(sqlite3_pcache *cache)
{
    struct page *page = cache->spare;

    if (page)
        cache->spare = page->next;
    else if (!(page = cut_page(cache)))
        return NULL;
    if (cache->count == cache->slots)
        set_slots(cache, cache->slots * 2);
    *page =
        (struct page){{(char *)(page + 1) + cache->extra_bytes, page + 1}, .place = cache->count};
    cache->pages[cache->count++] = page;
    return page;
}

/* Some page must be unpinned. */
static struct page *evict(sqlite3_pcache *cache)
{
    for (;;) {
        cache->hand = (cache->hand + 1) % cache->count;
        struct page *page = cache->pages[cache->hand];

        if (!page->pinned && !page->used) {
            leave(cache, page);
            return page;
        }
        page->used = false;
    }
}

/* A refusal makes SQLite write out some changed pages, and then insist. */
static struct page *add(sqlite3_pcache *cache, unsigned key, bool insists)
{
    bool crowded = cache->pinned >= cache->capacity - cache->capacity / 8;

    if (crowded && !insists)
        return NULL;
    struct page *page = crowded || cache->count < cache->capacity ? allocate(cache) : evict(cache);
    if (!page)
        return NULL;
    enter(cache, page, key);
    cache->highest = MAX(cache->highest, key);
    /* This is how SQLite tells a new page from one that it knows. */
    memset(page->visible.pExtra, 0, cache->extra_bytes);
    return page;
}

static sqlite3_pcache_page *fetch(sqlite3_pcache *cache, unsigned key, int effort)
{
    struct page *page = find(cache, key);

    if (page)
        page->used = true;
    else if (effort > 0)
        page = add(cache, key, effort > 1);
    if (!page)
        return NULL;
    cache->pinned += !page->pinned;
    page->pinned = true;
    return &page->visible;
}

static void unpin(sqlite3_pcache *cache, sqlite3_pcache_page *visible, int is_useless)
{
    struct page *page = CONTAINER(visible, struct page, visible);

    cache->pinned -= page->pinned;
    page->pinned = false;
    if (is_useless || cache->count > cache->capacity)
        discard(cache, page);
}

static void rekey(sqlite3_pcache *cache, sqlite3_pcache_page *visible, unsigned from, unsigned to)
{
    struct page *page = CONTAINER(visible, struct page, visible), *other = find(cache, to);

    if (from == to)
        return;
    if (other)
        discard(cache, other);
    leave(cache, page);
    enter(cache, page, to);
    page->raised = to > cache->highest;
    cache->raised += page->raised;
}

static void truncate_at(sqlite3_pcache *cache, unsigned limit)
{
    if (limit > cache->highest && cache->raised == 0)
        return;
    for (unsigned i = cache->count; i-- > 0;)
        if (cache->pages[i]->key >= limit)
            discard(cache, cache->pages[i]);
    cache->highest = MIN(cache->highest, limit - 1);
}

static sqlite3_pcache *create(int page_bytes, int extra_bytes, int purgeable)
{
    sqlite3_pcache *cache = xmalloc(sizeof *cache);

    *cache = (sqlite3_pcache){page_bytes, extra_bytes, purgeable, .capacity = UINT_MAX};
    set_slots(cache, FIRST_SLOTS);
    return cache;
}

static void destroy(sqlite3_pcache *cache)
{
    for (struct block *block = cache->block, *earlier; block; block = earlier) {
        earlier = block->earlier;
        block->release(block);
    }
    free(cache->pages);
    free(cache->buckets);
    free(cache);
}

static void set_capacity(sqlite3_pcache *cache, int pages)
{
    if (cache->purgeable)
        cache->capacity = pages;
}

static int count_pages(sqlite3_pcache *cache)
{
    return (int)cache->count;
}

static void shrink(sqlite3_pcache *cache)
{
    (void)cache;
}

static int start(void *argument)
{
    (void)argument;
    return SQLITE_OK;
}

const sqlite3_pcache_methods2 sqlite_page_cache = {
    .iVersion = 1,
    .xInit = start,
    .xCreate = create,
    .xCachesize = set_capacity,
    .xPagecount = count_pages,
    .xFetch = fetch,
    .xUnpin = unpin,
    .xRekey = rekey,
    .xTruncate = truncate_at,
    .xDestroy = destroy,
    .xShrink = shrink,
};
