#include "base/mem.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

enum {
    POOL_BLOCK_BYTES = 1000
};

struct pool_block {
    struct pool_block *next;
    size_t used, size;
    char bytes[];
};

static void *must(void *pointer)
{
    if (!pointer) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return must(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return must(reallocarray(old, count ? count : 1, size));
}

void *array_grow(void *items, size_t count, size_t size)
{
    return count & (count + 1) ? items : xrealloc(items, 2 * count + 1, size);
}

char *xstrdup(const char *text)
{
    return must(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
    return must(strndup(text, len));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;

    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void free_wiped(void *pointer)
{
    if (!pointer)
        return;
    explicit_bzero(pointer, malloc_usable_size(pointer));
    free(pointer);
}

void *pool_copy(struct pool *pool, const void *bytes, size_t len)
{
    struct pool_block *block = pool->blocks;
    size_t needed = (len / sizeof(void *) + 1) * sizeof(void *);

    if (!block || block->size - block->used < needed) {
        size_t size = needed < POOL_BLOCK_BYTES ? POOL_BLOCK_BYTES : needed;

        block = xmalloc(sizeof *block + size);
        *block = (struct pool_block){.next = pool->blocks, .size = size};
        pool->blocks = block;
    }
    char *copy = block->bytes + block->used;
    if (len)
        memcpy(copy, bytes, len);
    copy[len] = '\0';
    block->used += needed;
    return copy;
}

char *pool_text(struct pool *pool, const char *text)
{
    return text ? pool_copy(pool, text, strlen(text)) : NULL;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return pool_copy(pool, text, strlen(text));
}

void pool_free(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *block = pool->blocks;

        pool->blocks = block->next;
        free(block);
    }
}
