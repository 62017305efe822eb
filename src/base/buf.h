/* A growing string. A zeroed one is empty; once anything is added, a NUL follows the content. */
#pragma once

#include "base/mem.h"
#include "base/str.h"

struct buf {
    char *ptr;
    size_t len, size;
    bool secret; /* wipe every byte before it goes back to the allocator */
};

#define AUTO_BUF CLEANUP(buf_free) struct buf

/* Makes room for `more` bytes and returns where they go; buf_grew() then counts those written. */
char *buf_reserve(struct buf *buf, size_t more);

static inline void buf_grew(struct buf *buf, size_t written)
{
    buf->len += written;
    buf->ptr[buf->len] = '\0';
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    char *end = buf->size - buf->len > len ? buf->ptr + buf->len : buf_reserve(buf, len);

    if (len)
        memcpy(end, bytes, len);
    buf_grew(buf, len);
}

static inline void buf_put(struct buf *buf, struct str text)
{
    buf_add(buf, text.ptr, text.len);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_putc(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

static inline struct str buf_str(const struct buf *buf)
{
    return (struct str){buf->ptr ? buf->ptr : "", buf->len};
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_put_int(struct buf *buf, int64_t value);
void buf_put_utf8(struct buf *out, uint32_t c);
void buf_put_hex(struct buf *buf, const void *bytes, size_t len);
void buf_put_base64(struct buf *buf, struct str bytes);
/* Appends the bytes that the text stands for. False if it is not base64. */
bool buf_decode_base64(struct buf *buf, struct str text);
/* Without padding. */
void buf_put_base64url(struct buf *buf, const void *bytes, size_t len);
bool buf_decode_base64url(struct buf *buf, struct str text);
/* For a terminal: control characters and bytes that are not UTF-8 become visible escapes. */
void buf_put_escaped(struct buf *out, struct str text, bool keep_lines);
void buf_truncate(struct buf *buf, size_t len);
/* Makes each CRLF and lone CR an LF, and drops a BOM. */
void text_normalise(struct buf *text);
/* The content, for the caller to free; the buffer is left empty. */
char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);
