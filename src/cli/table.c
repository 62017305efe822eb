#include "cli/output.h"

#include <assert.h>
#include <wchar.h>

enum {
    COLUMN_GAP = 2
};

struct cell {
    size_t start, width; /* in the table's text, and on the screen */
    enum style style;
};

static size_t width_of(struct str text)
{
    size_t width = 0;

    for (size_t len; text.len; text = (struct str){text.ptr + len, text.len - len}) {
        uint32_t c;

        len = utf8_decode(text, &c);

        int columns = c < 0x80 ? 1 : wcwidth((wchar_t)c);
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

static void add_cell(struct table *table, enum style style, size_t start)
{
    size_t index = table->count++;
    struct str text = {table->text.ptr + start, table->text.len - start};

    table->cells = array_grow(table->cells, index, sizeof(struct cell));
    table->cells[index] = (struct cell){start, width_of(text), style};
    buf_putc(&table->text, '\0');
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
    size_t start = table->text.len;
    va_list args;

    va_start(args, format);
    text_format_safe(&table->text, format, args);
    va_end(args);
    add_cell(table, style, start);
}

void table_add_json(struct table *table, enum style style, const json_t *value)
{
    AUTO_BUF text = {0};
    size_t start = table->text.len;

    if (value && !json_is_string(value))
        json_write(&text, value);
    text_put_safe(&table->text, json_is_string(value) ? json_str(value) : buf_str(&text));
    add_cell(table, style, start);
}

void table_start(struct table *table, const char *headings)
{
    for (const char *end = headings; *end; headings = end + 1) {
        end = strchrnul(headings, ',');
        table_add(table, STYLE_BOLD, "%.*s", (int)(end - headings), headings);
        table->columns++;
    }
}

void table_print(const struct table *table)
{
    assert(table->columns > 0);

    AUTO_FREE size_t *widths = xcalloc(table->columns, sizeof *widths);
    AUTO_BUF line = {0};
    size_t padding = 0; /* owed, and written only if text follows it */

    for (size_t i = 0; i < table->count; i++)
        if (table->cells[i].width > widths[i % table->columns])
            widths[i % table->columns] = table->cells[i].width;
    for (size_t i = 0; i < table->count; i++) {
        const struct cell *cell = &table->cells[i];

        if (cell->width) {
            buf_printf(&line, "%*s", (int)padding, "");
            text_put(&line, stdout, cell->style, "%s", table->text.ptr + cell->start);
            padding = 0;
        }
        padding += widths[i % table->columns] - cell->width + COLUMN_GAP;
        if ((i + 1) % table->columns == 0) {
            buf_putc(&line, '\n');
            emit(stdout, &line);
            padding = 0;
        }
    }
}

void table_free(struct table *table)
{
    free(table->cells);
    buf_free(&table->text);
}

static void add_value(struct table *table, const char *pointer, const json_t *value)
{
    bool is_state =
        json_is_string(value) && (streq(pointer, "/phase") || streq(pointer, "/status"));

    if (json_is_boolean(value))
        table_add(table, STYLE_PLAIN, "%s", json_is_true(value) ? "yes" : "");
    else
        table_add_json(table, is_state ? style_of_state(json_string_value(value)) : STYLE_PLAIN,
                       value);
}

void print_rows(const struct session *session, const json_t *rows, const char *headings,
                const char *const *pointers, const char *if_empty)
{
    AUTO_TABLE table = {0};
    json_t *row;
    size_t i;

    if (session->format != FORMAT_TABLE) {
        print_data(session->format, rows);
        return;
    }
    if (json_array_size(rows) == 0) {
        note(STYLE_DIM, "%s", if_empty);
        return;
    }
    table_start(&table, headings);
    json_array_foreach(rows, i, row)
        for (size_t column = 0; column < table.columns; column++)
            add_value(&table, pointers[column], json_pointer_get(row, pointers[column]));
    table_print(&table);
}
