#include "cli/output.h"

#include "base/yaml.h"

#include <unistd.h>

enum {
    PROGRESS_INTERVAL_MS = 50,
    TEXT_WIDTH = 80,
};

static bool progress_shown;

void text_put_safe(struct buf *out, struct str text)
{
    buf_put_escaped(out, text, false);
}

void text_format_safe(struct buf *out, const char *format, va_list args)
{
    AUTO_FREE char *text = xvasprintf(format, args);

    text_put_safe(out, str_of(text));
}

static bool is_terminal(FILE *stream)
{
    static int known[STDERR_FILENO + 1]; /* 0 until asked */
    int fd = fileno(stream);

    if (!known[fd]) {
        const char *term = getenv("TERM");

        known[fd] = isatty(fd) && !(term && streq(term, "dumb")) ? 1 : -1;
    }
    return known[fd] > 0;
}

static void put_formatted(struct buf *out, FILE *stream, enum style style, const char *format,
                          va_list args)
{
    static const int codes[] = {[STYLE_BOLD] = 1,
                                [STYLE_DIM] = 2,
                                [STYLE_RED] = 31,
                                [STYLE_GREEN] = 32,
                                [STYLE_YELLOW] = 33};
    const char *no_color = style && is_terminal(stream) ? getenv("NO_COLOR") : "1";
    bool styled = !no_color || !*no_color;

    if (styled)
        buf_printf(out, "\033[%dm", codes[style]);
    text_format_safe(out, format, args);
    if (styled)
        buf_puts(out, "\033[0m");
}

void text_put(struct buf *out, FILE *stream, enum style style, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    put_formatted(out, stream, style, format, args);
    va_end(args);
}

void emit(FILE *stream, struct buf *text)
{
    progress_clear();
    if (stream == stderr)
        fflush(stdout); /* so that the two keep their order in one log */
    fwrite(buf_str(text).ptr, 1, text->len, stream);
    text->len = 0;
}

static void emit_line(FILE *stream, enum style style, const char *format, va_list args)
{
    AUTO_BUF line = {0};

    put_formatted(&line, stream, style, format, args);
    buf_putc(&line, '\n');
    emit(stream, &line);
}

void say(enum style style, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit_line(stdout, style, format, args);
    va_end(args);
}

void say_wrapped(int indent, const char *text)
{
    size_t width = TEXT_WIDTH - (size_t)indent;

    while (*text) {
        size_t len = strcspn(text, "\n");

        if (len > width) {
            const char *space = memrchr(text, ' ', width + 1);

            len = space ? (size_t)(space - text) : strcspn(text, " \n");
        }
        say(STYLE_PLAIN, "%*s%.*s", len ? indent : 0, "", (int)len, text);
        text += len + (text[len] != '\0');
    }
}

void note(enum style style, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit_line(stderr, style, format, args);
    va_end(args);
}

void note_labelled(enum style style, const char *label, const char *text)
{
    AUTO_BUF line = {0};

    text_put(&line, stderr, style, "%s:", label);
    text_put(&line, stderr, STYLE_PLAIN, " %s", text);
    buf_putc(&line, '\n');
    emit(stderr, &line);
}

void progress(const char *format, ...)
{
    static int64_t last;
    AUTO_BUF line = {0};
    va_list args;

    if (!is_terminal(stderr) || clock_steady() - last < PROGRESS_INTERVAL_MS)
        return;
    last = clock_steady();
    buf_puts(&line,
             "\033[?7l"); /* cut off, not wrapped, so that one line is all there is to erase */
    va_start(args, format);
    text_format_safe(&line, format, args);
    va_end(args);
    buf_puts(&line, "\033[?7h");
    emit(stderr, &line);
    progress_shown = true;
}

void progress_clear(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

void note_if_stuck(bool *said, const char *name, const tako_operation *operation)
{
    if (*said || operation->status != TAKO_RECONCILING || !operation->error_message)
        return;
    *said = true;
    note(STYLE_YELLOW, "%s: waiting for the Host to find out what the Operation %s did: %s", name,
         operation->id, operation->error_message);
}

void print_text(struct str text)
{
    AUTO_BUF safe = {0};

    buf_put_escaped(&safe, text, true);
    buf_putc(&safe, '\n');
    emit(stdout, &safe);
}

void print_data(enum format format, const json_t *value)
{
    AUTO_BUF text = {0};
    AUTO_BUF safe = {0};

    if (format == FORMAT_JSON) {
        json_write_indented(&text, value);
        buf_putc(&text, '\n');
    } else {
        yaml_write(&text, value);
    }
    /* Both writers put what this escapes between double quotes, where the escape means the same. */
    buf_put_escaped(&safe, buf_str(&text), true);
    emit(stdout, &safe);
}

void report(const struct session *session, const json_t *result, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (session->format == FORMAT_TABLE)
        emit_line(stdout, STYLE_PLAIN, format, args);
    else
        print_data(session->format, result);
    va_end(args);
}

enum style style_of_state(const char *state)
{
    if (streq(state, "idle") || streq(state, "succeeded"))
        return STYLE_GREEN;
    return streq(state, "error") || streq(state, "failed") ? STYLE_RED : STYLE_YELLOW;
}
