/* From the text of a scalar to its value. Private to the YAML reader. */
#pragma once

#include "base/json.h"

#define YAML_NOT_FINITE "JSON has no infinity or NaN; quote it to make it a string"

/* By YAML 1.2's core schema. NULL, with a static `cause`, for a number that is refused. */
json_t *yaml_resolve(struct str text, const char **cause);

/* Appends the content of a well-formed quoted scalar, given what is between its quotes. */
void yaml_unquote(struct buf *out, struct str text, char quote);

/* Whether the byte at `at` is the last of an LF, a CRLF or a CR. */
static inline bool yaml_ends_line(struct str text, size_t at)
{
    return text.ptr[at] == '\n' ||
           (text.ptr[at] == '\r' && (at + 1 == text.len || text.ptr[at + 1] != '\n'));
}
