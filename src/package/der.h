/* Just enough of DER and base 64. Reading from what is missing gives what is missing. */
#pragma once

#include "package/document.h"

enum {
    DER_ANY = -1,
    DER_BOOLEAN = 0x01,
    DER_INTEGER = 0x02,
    DER_OCTETS = 0x04,
    DER_OID = 0x06,
    DER_UTF8 = 0x0c,
    DER_TIME = 0x18,
    DER_SEQUENCE = 0x30,
    DER_URI = 0x86,
    DER_EXTENSIONS = 0xa3,
};

/* Both are empty, with a NULL `ptr`, for an element that is missing or malformed. */
struct der {
    struct str whole, content;
};

/* Takes the next element from `rest`, if it has this tag. */
struct der der_take(struct str *rest, int tag);
/* The content of the one element that `bytes` holds. */
struct str der_only(struct str bytes, int tag);
void der_put(struct buf *out, int tag, struct str content);

/* Takes `len` bytes from `rest`; if there are fewer, all of it is dropped. */
struct str bytes_take(struct str *rest, size_t len);
/* Big-endian numbers. */
uint64_t bytes_number(struct str bytes);
void bytes_put_number(struct buf *out, uint64_t number, size_t len);

/* The bytes that strict base 64 stands for, kept in the pool; empty if it is malformed. */
struct str base64_decode(struct pool *pool, struct str text);
/* The same for the string at a JSON Pointer. */
struct str base64_at(struct pool *pool, const json_t *root, const char *pointer);
