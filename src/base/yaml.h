/* YAML 1.2, and so JSON, as JSON values that remember their lines. */
#pragma once

#include "base/json.h"

struct yaml;

/* Reads every document that is not empty. An error starts "NAME:LINE: " and names the cause. */
struct yaml *yaml_parse(struct str text, const char *name, struct error *error);
void yaml_free(struct yaml *yaml);
DEFINE_CLEANUP(struct yaml, yaml_free)

size_t yaml_count(const struct yaml *yaml);
/* Borrowed. */
json_t *yaml_document(const struct yaml *yaml, size_t index);
/* The line, from 1, of what a JSON Pointer names in a document, or else of its nearest parent. */
int yaml_line(const struct yaml *yaml, size_t index, const char *pointer);

/* One document in block style, ending in a newline, that reads back as the same value. */
void yaml_write(struct buf *out, const json_t *value);
/* A string in double quotes, on one line, with every control character escaped. */
void yaml_write_quoted(struct buf *out, struct str text);
