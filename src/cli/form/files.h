/* The files that authors type, and those that are written for anyone to read. */
#pragma once

#include "base/embedded.h"
#include "base/file.h"
#include "base/json.h"

#define DESCRIPTOR_FILE "form.json"
#define PUBLISHED_DESCRIPTOR_FILE "descriptor.json"
#define SPECIFICATION_FILE "specification.md"
#define LEDGER_FILE "ledger.json"

/* src/cli/form/template/ and shapes.json, by their paths in the project. */
extern const struct embedded form_files[];

/* Appends a regular file of at most 64 MiB. */
int bytes_read(struct buf *out, const char *path, struct error *error);
/* Appends UTF-8 text of at most 64 MiB, without a BOM and with LF for each line end. */
int text_read(struct buf *out, const char *path, struct error *error);
/* One document: JSON if the name ends in .json, and otherwise YAML. */
json_t *data_read(const char *path, struct error *error);
/* The same from what such a file holds. */
json_t *data_parse(struct str bytes, const char *path, struct error *error);

/* Appends an indented document and a line end. */
void data_put(struct buf *out, const json_t *value);
/* Appends a file of template/, with each {{NAME}} replaced by that member of `values`. */
void template_fill(struct buf *out, const char *name, const json_t *values);
