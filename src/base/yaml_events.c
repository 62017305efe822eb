#include "base/yaml_events.h"

#include "base/yaml_scalar.h"

#include <libfyaml.h>
#include <sys/param.h>

#define NO_BREAK_SPACE "\xc2\xa0"

struct yaml_events {
    struct buf text, unquoted;
    bool like_json;
    struct fy_diag *diag;
    struct fy_parser *parser;
    struct fy_event *source; /* owns the strings of `event` */
    struct yaml_event event;
};

/* libfyaml takes a NUL, or a byte that is not UTF-8, for the end of the text. */
static int check_characters(struct str text, struct error *error)
{
    size_t valid = utf8_valid_length(text);
    int line = 1;

    if (str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff")))
        return error_set(error, "1: the file is UTF-16; save it as UTF-8");
    for (size_t at = 0; at < valid; at++) {
        unsigned char c = (unsigned char)text.ptr[at];

        /* They serve only other tags than ours, and libfyaml's time is quadratic in them. */
        if (c == '%' && (at == 0 || yaml_ends_line(text, at - 1)) &&
            str_starts_with((struct str){text.ptr + at, text.len - at}, STR("%TAG")))
            return error_set(error, "%d: %%TAG directives are not supported", line);
        if (c >= ' ' || c == '\t')
            continue;
        if (c == '\0')
            return error_set(error, "%d: a NUL byte; if the file is UTF-16, save it as UTF-8",
                             line);
        if (c != '\n' && c != '\r')
            return error_set(error, "%d: a control character; write it as \\x%02x in double quotes",
                             line, c);
        line += yaml_ends_line(text, at);
    }
    if (valid < text.len)
        return error_set(error, "%d: a byte that is not UTF-8; save the file as UTF-8", line);
    return 0;
}

/* Mends the text where libfyaml needs it, and keeps its line numbers. */
static void copy_text(struct yaml_events *events, struct str text)
{
    struct buf *out = &events->text;

    buf_reserve(out, text.len + strlen("--- \n"));
    while (text.len > 0) {
        /* Joining files leaves a BOM on later lines too, where it would become part of a key. */
        while (str_starts_with(text, STR(BOM)))
            text = str_skip_bom(text);
        /* While a JSON text might yet be a key, libfyaml holds all of its tokens in memory. */
        if (out->len == 0 && (str_starts_with(text, STR("{")) || str_starts_with(text, STR("[")))) {
            events->like_json = true;
            buf_puts(out, "--- ");
        }

        const char *newline = memchr(text.ptr, '\n', text.len);
        size_t len = newline ? (size_t)(newline - text.ptr) + 1 : text.len;
        buf_add(out, text.ptr, len);
        text = (struct str){text.ptr + len, text.len - len};
    }
    if (out->len == 0 || out->ptr[out->len - 1] != '\n')
        buf_putc(out, '\n');
}

static bool starts_with_tab_and_indicator(struct str text)
{
    struct str blanks = str_take(&text, " \t", SIZE_MAX);

    return memchr(blanks.ptr, '\t', blanks.len) &&
           (str_take(&text, "?:|>", 1).len ||
            (str_take(&text, "-", 1).len && str_take(&text, " \t\r\n", 1).len));
}

/* After a key that starts with ?, libfyaml 0.7 refuses this too, but frees its memory twice. */
static int check_tabs(struct str text, struct error *error)
{
    bool at_start = true, after_question = false;
    int line = 1;

    for (size_t at = 0; at < text.len; at++) {
        struct str rest = {text.ptr + at + 1, text.len - at - 1};
        bool ends_line = yaml_ends_line(text, at);
        char c = text.ptr[at];

        if (c == ':' && after_question && starts_with_tab_and_indicator(rest))
            return error_set(error, "%d: a tab is used for indentation; use spaces", line);
        after_question |= at_start && c == '?';
        /* Under %YAML 1.1, some characters outside ASCII end a line too. */
        at_start = ends_line || (c & 0x80) || (at_start && strchr(" \t-:", c));
        line += ends_line;
    }
    return 0;
}

struct yaml_events *yaml_events_new(struct str text, struct error *error)
{
    struct fy_diag_cfg silent = {.level = FYET_ERROR};

    if (check_characters(text, error) < 0)
        return NULL;

    struct yaml_events *events = xcalloc(1, sizeof *events);
    events->text.secret = events->unquoted.secret = true;
    copy_text(events, text);
    if (check_tabs(buf_str(&events->text), error) < 0) {
        yaml_events_free(events);
        return NULL;
    }
    events->event.line = 1;
    events->diag = fy_diag_create(&silent);
    fy_diag_set_collect_errors(events->diag, true);
    events->parser = fy_parser_create(
        &(struct fy_parse_cfg){.flags = FYPCF_QUIET | FYPCF_DEFAULT_VERSION_1_2 | FYPCF_JSON_NONE |
                                        FYPCF_SLOPPY_FLOW_INDENTATION,
                               .diag = events->diag});
    if (events->parser &&
        fy_parser_set_string(events->parser, events->text.ptr, events->text.len) == 0)
        return events;
    yaml_events_free(events);
    error_set(error, "1: cannot start the YAML parser");
    return NULL;
}

void yaml_events_free(struct yaml_events *events)
{
    if (!events)
        return;
    fy_parser_event_free(events->parser, events->source);
    fy_parser_destroy(events->parser);
    fy_diag_destroy(events->diag);
    buf_free(&events->text);
    buf_free(&events->unquoted);
    free(events);
}

/* What pasting brings along. YAML takes it for unquoted text, silently or with an obscure error. */
static const char *pasted_mistake(struct str text)
{
    struct str after_key = STR(":" NO_BREAK_SPACE);

    if (str_starts_with(text, STR(NO_BREAK_SPACE)) ||
        memmem(text.ptr, text.len, after_key.ptr, after_key.len))
        return "a no-break space is used as a separator; use a plain space, or quotes";
    if (str_starts_with(text, STR("// ")) || str_starts_with(text, STR("/* ")))
        return "a comment starts with #, not with // or /*";
    return str_starts_with(text, STR("```")) ? "a Markdown fence is not YAML; remove it" : NULL;
}

/* Why libfyaml stopped at this line, if a look at the line tells. */
static const char *mistake_on_line(const struct yaml_events *events, int line)
{
    struct str text = buf_str(&events->text);
    size_t at = 0;

    for (; line > 1 && at < text.len; at++)
        line -= yaml_ends_line(text, at);
    text = (struct str){text.ptr + at, strcspn(text.ptr + at, "\r\n")};

    struct str indentation = str_take(&text, " \t", SIZE_MAX);
    if (!events->like_json && memchr(indentation.ptr, '\t', indentation.len))
        return "a tab is used for indentation; use spaces";
    return pasted_mistake(text);
}

/* The common mistakes, with what to do about them. */
static const struct {
    const char *theirs, *ours;
} rewordings[] = {
    {"missing document start", "there is more after the document's end; start another with ---"},
    {"expected ':'", "a colon and a space must follow the key"},
    {"multiline plain key", "a value runs on into a key; check the next line's indentation"},
    {"expected node content", "a value is missing here or just above; write null for none"},
    {"invalid escape", "an unknown escape; write a backslash as \\\\, or use single quotes"},
    {"cannot start with", "a string that starts with this character needs quotes"},
    {"mapping on the same line", "a string that holds a colon and a space needs quotes"},
};

static int syntax_error(const struct yaml_events *events, struct error *error)
{
    void *position = NULL;
    const struct fy_diag_error *found = fy_diag_errors_iterate(events->diag, &position);

    if (!found)
        return error_set(error, "%d: invalid YAML syntax", events->event.line);
    const char *mistake = mistake_on_line(events, found->line);
    if (mistake)
        return error_set(error, "%d: %s", found->line, mistake);
    for (size_t i = 0; i < COUNT(rewordings); i++)
        if (strstr(found->msg, rewordings[i].theirs))
            return error_set(error, "%d: %s", found->line, rewordings[i].ours);
    /* What libfyaml puts in quotes may come from a secret. */
    const char *quote = strstr(found->msg, " '");
    return error_set(error, "%d: invalid YAML: %.*s", found->line,
                     quote ? (int)(quote - found->msg) : (int)strlen(found->msg), found->msg);
}

static const char *text_of(struct fy_token *token)
{
    return token ? fy_token_get_text0(token) : NULL;
}

/* The token as it was written, without its quotes or its block header. */
static struct str written(const struct yaml_events *events, struct fy_token *token)
{
    size_t start = fy_token_start_mark(token)->input_pos;

    return (struct str){events->text.ptr + start, fy_token_end_mark(token)->input_pos - start};
}

static bool holds_only(struct str text, const char *set)
{
    str_take(&text, set, SIZE_MAX);
    return text.len == 0;
}

/* Removes the first line, and returns what follows its indentation of `spaces`. */
static struct str take_line(struct str *source, size_t *spaces)
{
    *spaces = str_take(source, " ", SIZE_MAX).len;

    struct str line = {source->ptr, MIN(strcspn(source->ptr, "\r\n"), source->len)};

    *source = (struct str){source->ptr + line.len, source->len - line.len};
    str_take(source, "\r", 1);
    str_take(source, "\n", 1);
    return line;
}

/* Under a header such as >2, the first line may be more indented than the others. */
static size_t margin_of(struct str source)
{
    size_t margin = SIZE_MAX, spaces;

    while (source.len)
        if (take_line(&source, &spaces).len)
            margin = MIN(margin, spaces);
    return margin;
}

/* Whether an empty line lies between a line of text and a more indented one. */
static bool has_gap_before_indent(struct str source)
{
    size_t margin = margin_of(source), spaces;
    bool after_text = false, after_gap = false;

    while (source.len) {
        struct str line = take_line(&source, &spaces);
        bool indented = spaces > margin || str_starts_with(line, STR("\t"));

        if (indented && after_gap)
            return true;
        after_gap = !line.len && !indented && (after_text || after_gap);
        after_text = line.len && !indented;
    }
    return false;
}

/* Whether the line before a block's text has a header with a digit, as in |-2. */
static bool states_indentation(const struct yaml_events *events, struct str source)
{
    struct str before = {events->text.ptr, (size_t)(source.ptr - events->text.ptr)};
    size_t at = before.len - 1;

    while (at > 0 && !yaml_ends_line(buf_str(&events->text), at - 1))
        at--;
    for (; at < before.len; at++) {
        struct str header = {before.ptr + at, before.len - at};

        if (!str_take(&header, "|>", 1).len)
            continue;
        str_take(&header, "+-", 1);
        if (str_take(&header, "123456789", 1).len)
            return true;
    }
    return false;
}

/*
 * libfyaml 0.7 misjudges the length of a block, so fy_token_get_text() may cut it short or fill it
 * with stale memory. Its iterator does neither, but drops text from the two kinds refused here.
 */
static int read_block(struct yaml_events *events, struct fy_token *token, struct error *error)
{
    struct yaml_event *event = &events->event;
    struct str source = written(events, token);
    struct fy_token_iter *iterator = fy_token_iter_create(token);

    for (int c; (c = fy_token_iter_getc(iterator)) != -1;)
        buf_putc(&events->unquoted, (char)c);
    fy_token_iter_destroy(iterator);
    event->text = buf_str(&events->unquoted);

    if (holds_only(source, " \t\r\n") && !holds_only(source, "\r\n") &&
        (event->text.len || fy_token_get_text_length(token) || states_indentation(events, source)))
        return error_set(error, "%d: a block of nothing but white space is not supported; quote it",
                         event->line);
    if (fy_token_scalar_style(token) == FYSS_FOLDED && has_gap_before_indent(source))
        return error_set(error,
                         "%d: in a block after >, an empty line before a more indented one is not "
                         "supported; use |",
                         event->line);
    return 0;
}

static int check_plain(const struct yaml_events *events, struct error *error)
{
    /* Some programs write these into JSON for numbers. YAML would make strings of them. */
    static const char *const not_finite[] = {"NaN", "Infinity", "-Infinity"};
    const char *mistake = pasted_mistake(events->event.text);

    if (events->like_json && str_index(events->event.text, not_finite, COUNT(not_finite)) >= 0)
        mistake = YAML_NOT_FINITE;
    return mistake ? error_set(error, "%d: %s", events->event.line, mistake) : 0;
}

static int read_content(struct yaml_events *events, struct fy_token *token, struct error *error)
{
    enum fy_scalar_style style = fy_token_scalar_style(token);
    struct yaml_event *event = &events->event;

    buf_truncate(&events->unquoted, 0);
    if (style == FYSS_LITERAL || style == FYSS_FOLDED)
        return read_block(events, token, error);
    if (style == FYSS_SINGLE_QUOTED || style == FYSS_DOUBLE_QUOTED) {
        yaml_unquote(&events->unquoted, written(events, token),
                     style == FYSS_SINGLE_QUOTED ? '\'' : '"');
        event->text = buf_str(&events->unquoted);
        return 0;
    }
    event->text.ptr = fy_token_get_text(token, &event->text.len);
    return check_plain(events, error);
}

static int describe(struct yaml_events *events, enum yaml_event_type type, struct error *error)
{
    struct fy_event *source = events->source;
    struct fy_token *token = fy_event_get_token(source);
    const struct fy_mark *mark = fy_event_start_mark(source);
    struct yaml_event *event = &events->event;

    /* An empty value may have no token; it stays on the line of what came before it. */
    *event = (struct yaml_event){
        .type = type, .line = mark ? mark->line + 1 : event->line, .text = STR("")};
    if (type != YAML_ALIAS) {
        event->anchor = text_of(fy_event_get_anchor_token(source));
        event->tag = text_of(fy_event_get_tag_token(source));
    }
    if (type == YAML_SCALAR)
        event->plain = !token || fy_token_scalar_style(token) == FYSS_PLAIN;
    if (token && (type == YAML_SCALAR || type == YAML_ALIAS))
        return read_content(events, token, error);
    return 0;
}

/* -1 for the events that only frame documents. */
static int type_of(const struct fy_event *source)
{
    switch (source->type) {
    case FYET_SCALAR:
        return YAML_SCALAR;
    case FYET_ALIAS:
        return YAML_ALIAS;
    case FYET_SEQUENCE_START:
        return YAML_SEQUENCE;
    case FYET_MAPPING_START:
        return YAML_MAPPING;
    case FYET_SEQUENCE_END:
    case FYET_MAPPING_END:
    case FYET_STREAM_END:
        return YAML_END;
    default:
        return -1;
    }
}

const struct yaml_event *yaml_events_next(struct yaml_events *events, struct error *error)
{
    int type;

    do {
        fy_parser_event_free(events->parser, events->source);
        events->source = fy_parser_parse(events->parser);
        if (!events->source) {
            syntax_error(events, error);
            return NULL;
        }
    } while ((type = type_of(events->source)) < 0);
    return describe(events, type, error) == 0 ? &events->event : NULL;
}
