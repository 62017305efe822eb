/* JavaScript modules as tokens: enough to find imports and exports. Syntax is not checked. */
#pragma once

#include "base/buf.h"

enum js_kind {
    JS_END,
    JS_NAME,       /* keywords too */
    JS_PUNCTUATOR, /* one character, or one of ... ++ -- => */
    JS_STRING,
    JS_TEMPLATE, /* a piece: from ` or } up to ${ or ` */
    JS_REGEX,
    JS_NUMBER,
};

struct js_token {
    enum js_kind kind;
    struct str text; /* within the source */
    bool is_member;  /* it follows a dot */
};

/* Set `source`, and zero the rest. */
struct js_scanner {
    struct str source;
    size_t at;
    struct js_token last;
    struct buf open; /* a byte for each bracket that is open */
    bool before_condition, before_operand;
    /* Only a parser can always tell a division from a regular expression: the first guess. */
    const char *doubt;
};

#define AUTO_JS_SCANNER CLEANUP(js_scanner_free) struct js_scanner

/* js_tokens.c */

/* Passes over comments. */
struct js_token js_next(struct js_scanner *scanner);
void js_scanner_free(struct js_scanner *scanner);

/* Whether it is that punctuator, or that name but not a member. */
bool js_is(struct js_token token, const char *text);
bool js_is_name_byte(char c);

/* js_text.c */

/* Appends the value of a JS_STRING's text. */
void js_string_value(struct buf *out, struct str literal);
/* Appends "LINE:COLUMN", both from 1, of a place in the source. */
void js_position(struct buf *out, struct str source, const char *place);

/* js_imports.c */

enum js_import_kind {
    JS_STATIC,  /* an import declaration, or export ... from */
    JS_DYNAMIC, /* import() */
    JS_WORD,    /* `import` or `export` that seems to be no keyword, but that is not certain */
};

struct js_import {
    enum js_import_kind kind;
    const char *keyword;
    struct str literal; /* the specifier; `ptr` is NULL unless it is a lone JS_STRING */
};

/* Each place where the module might load another, in order, for the caller to free. */
struct js_import *js_imports(struct str source, size_t *count);
