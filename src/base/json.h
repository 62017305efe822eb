/*
 * JSON on Jansson's values, with its traps closed. Read with json_parse(), never json_load*();
 * print with json_write*(), never json_dump*(); compare with json_same(), never json_equal().
 * A parsed number is always a real, so read numbers with json_number_value() or json_to_uint().
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <jansson.h>

#define JSON_MAX_DEPTH 64
#define JSON_PACKAGE_DEPTH 256
#define JSON_MAX_INTEGER 9007199254740991

enum json_parse_flags {
    JSON_ROUND_NUMBERS = 1, /* take the nearest double, as RFC 8785 does */
    JSON_WRAPPED = 2,       /* allow for envelopes around a value that had JSON_MAX_DEPTH levels */
    JSON_DEEP = 4,          /* allow JSON_PACKAGE_DEPTH levels, as a Form Package does */
};

/* Has Jansson wipe what it frees. For programs, before any other use of Jansson. */
void json_wipe_on_free(void);

/*
 * Parses any one value. Refuses duplicate keys, invalid Unicode, NUL in a key, nesting past
 * JSON_MAX_DEPTH and inexact numbers. The error gives a line and column, and quotes nothing.
 */
json_t *json_parse(struct str text, unsigned flags, struct error *error);

/* Whether a decimal literal has the value that the shortest form of its nearest double has. */
bool json_number_is_exact(struct str literal);

/* Divides the shortest decimal forms, so 0.3 is a multiple of 0.1. The divisor is positive. */
bool json_number_is_multiple(double number, double divisor);

/* Compact, with keys in the order they were set. */
void json_write(struct buf *out, const json_t *value);
/* The same, indented by two spaces a level. */
void json_write_indented(struct buf *out, const json_t *value);
/* RFC 8785: equal values give equal bytes. */
void json_write_canonical(struct buf *out, const json_t *value);
/* Quoted and escaped. A byte that is not UTF-8 becomes U+FFFD. */
void json_write_string(struct buf *out, struct str text);
/* The shortest form that reads back as the same double. */
void json_write_number(struct buf *out, double number);

/* Equality of values: 1 is 1.0, and key order doesn't count. NULL equals only NULL. */
bool json_same(const json_t *a, const json_t *b);

/* Whether `value`, or anything at any depth in it, is the same as `part`. */
bool json_holds(const json_t *value, const json_t *part);

/* A string's bytes; `ptr` is NULL for anything else. */
static inline struct str json_str(const json_t *value)
{
    return (struct str){json_string_value(value), json_string_length(value)};
}

static inline struct str member_str(const json_t *object, const char *key)
{
    return json_str(json_object_get(object, key));
}

static inline bool member_is(const json_t *object, const char *key, const char *text)
{
    struct str found = member_str(object, key);

    return found.ptr && str_equal(found, str_of(text));
}

/* An object's member as a C string; NULL if it is absent, not a string, or holds a NUL. */
const char *json_get_text(const json_t *object, const char *key);

/* A number without its fraction, held within JSON_MAX_INTEGER either way; 0 for anything else. */
int64_t json_int(const json_t *value);
int64_t json_get_int(const json_t *object, const char *key);
/* Whether the array has an item that is the same as `value`, or as each item of `part`. */
bool json_has(const json_t *array, const json_t *value);
bool json_has_all(const json_t *array, const json_t *part);
/* Whether the array has that string. */
bool json_has_text(const json_t *array, const char *text);
/* Whether `value` is this string, or an array that has it. */
bool json_names(const json_t *value, const char *text);
/* Adds a key to an object that serves as a set. False if it was there. */
bool set_add(json_t *set, struct str key);

/* Reads a whole number from 0 to JSON_MAX_INTEGER. */
bool json_to_uint(const json_t *value, int64_t *out);

/* "an object", "a string" and so on, for messages. */
const char *json_type_name(const json_t *value);

/* RFC 6901. The value at `pointer`, borrowed, or NULL. */
json_t *json_pointer_get(const json_t *root, const char *pointer);
/* The member or element that one unescaped token names, borrowed, or NULL. */
json_t *json_child(const json_t *parent, struct str token);
/* Appends "/" and the escaped token. */
void json_pointer_add(struct buf *pointer, struct str token);
/* Unescapes the first token into `token`, and returns the rest; NULL at the end or if malformed. */
const char *json_pointer_next(const char *pointer, struct buf *token);
