/*
 * Memory. Running out of it aborts: whatever was acknowledged is already durable, so a restart is
 * the one recovery path, and no caller carries a second.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* Runs `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)

/* Defines `name_pointer`, for CLEANUP() on a `type *` that `name` releases. */
#define DEFINE_CLEANUP(type, name)                                                                 \
    static inline void name##_pointer(type **pointer)                                              \
    {                                                                                              \
        name(*pointer);                                                                            \
    }

/* Moves a pointer out of a variable, so that its cleanup does nothing. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
char *xstrndup(const char *text, size_t len) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((malloc, returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0)
    __attribute__((malloc, returns_nonnull));

/* For an array that only this allocates: room for one more item after the `count` that it has. */
void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* free(), for memory that may have held a secret. */
void free_wiped(void *pointer);

/* Allocations that are released together. A zeroed pool is empty. */
struct pool {
    struct pool_block *blocks;
};

#define AUTO_POOL CLEANUP(pool_free) struct pool

/* A copy of the bytes, aligned for any record, with a NUL after them. */
void *pool_copy(struct pool *pool, const void *bytes, size_t len);
/* NULL for NULL. */
char *pool_text(struct pool *pool, const char *text);
char *pool_printf(struct pool *pool, const char *format, ...) PRINTF(2, 3)
    __attribute__((returns_nonnull));
void pool_free(struct pool *pool);
