/*
 * All that tako prints passes through here, where control characters become visible escapes: text
 * from a Host or a file cannot steer a terminal. Results go to stdout, and the rest to stderr.
 */
#pragma once

#include "cli/session.h"

#include <stdarg.h>
#include <stdio.h>

/* Shown on a terminal only, and never with NO_COLOR. */
enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW
};

/* Appends `text` made safe. A line break is escaped too. */
void text_put_safe(struct buf *out, struct str text);
void text_format_safe(struct buf *out, const char *format, va_list args) PRINTF(2, 0);
/* Appends formatted text made safe, in a style if `stream` shows them. */
void text_put(struct buf *out, FILE *stream, enum style style, const char *format, ...)
    PRINTF(4, 5);
/* Writes text that the functions above have made, and empties it. */
void emit(FILE *stream, struct buf *text);

/* One line, made safe, on stdout or on stderr. */
void say(enum style style, const char *format, ...) PRINTF(2, 3);
void note(enum style style, const char *format, ...) PRINTF(2, 3);
void note_labelled(enum style style, const char *label, const char *text);

/* Paragraphs on stdout, wrapped to 80 columns. */
void say_wrapped(int indent, const char *text);

/* A line on stderr that the next output replaces: on a terminal only, at most 20 times a second. */
void progress(const char *format, ...) PRINTF(1, 2);
void progress_clear(void);
/* Says why an Operation is `reconciling`, which may last until an admin acts; once for `*said`. */
void note_if_stuck(bool *said, const char *name, const tako_operation *operation);

/* Text on stdout that keeps its tabs and line breaks, and then a line break. */
void print_text(struct str text);
/* One document on stdout. FORMAT_TABLE prints YAML. */
void print_data(enum format format, const json_t *value);

/* A command's result: this line for people, or `result` for -o json and -o yaml. */
void report(const struct session *session, const json_t *result, const char *format, ...)
    PRINTF(3, 4);

/* An array, as data or as a table with a JSON Pointer for each heading; `if_empty` is a note. */
void print_rows(const struct session *session, const json_t *rows, const char *headings,
                const char *const *pointers, const char *if_empty);

/* The style for a phase or an Operation's status. */
enum style style_of_state(const char *state);

/* Cells are added row by row, and the first row is the heading. A zeroed table has no cells. */
struct table {
    size_t columns;
    struct cell *cells;
    size_t count;
    struct buf text;
};

#define AUTO_TABLE CLEANUP(table_free) struct table

/* Sets the columns from their headings, which commas separate. */
void table_start(struct table *table, const char *headings);
void table_add(struct table *table, enum style style, const char *format, ...) PRINTF(3, 4);
/* A string as it is, nothing for NULL, and any other value as JSON. */
void table_add_json(struct table *table, enum style style, const json_t *value);
void table_print(const struct table *table);
void table_free(struct table *table);
