/* Fills a struct from a JSON object, through a table. Members that the table lacks are skipped. */
#pragma once

#include "client/client.h"

enum field_type {
    FIELD_TEXT,     /* const char * */
    FIELD_NAME,     /* const char *, by NAME_RULE, and so safe in a path */
    FIELD_COUNT,    /* int64_t */
    FIELD_POSITIVE, /* int64_t */
    FIELD_BOOL,     /* bool */
    FIELD_OBJECT,   /* json_t * */
};

struct field {
    const char *pointer; /* NULL ends a table */
    enum field_type type;
    size_t offset;
    bool optional;
};

/* The struct borrows from `document`. Returns 0, or TAKO_EPROTOCOL with `what` in the message. */
int fields_read(void *out, const struct field *fields, const json_t *document, const char *what,
                tako_error *error);
