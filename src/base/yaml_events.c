#include "base/yaml_events.h"

#include <libfyaml.h>

struct yaml_events {
    struct str text;
    struct fy_diag *diag;
    struct fy_parser *parser;
    struct fy_event *source; /* owns the strings of `event` */
    struct yaml_event event;
};

static bool starts_with(struct str text, struct str start)
{
    return text.len >= start.len && memcmp(text.ptr, start.ptr, start.len) == 0;
}

static bool ends_line(struct str text, size_t at)
{
    return text.ptr[at] == '\n' ||
           (text.ptr[at] == '\r' && (at + 1 == text.len || text.ptr[at + 1] != '\n'));
}

/* libfyaml takes a NUL, or a byte that is not UTF-8, for the end of the text. */
static int check_characters(struct str text, struct error *error)
{
    size_t valid = utf8_valid_length(text);
    int line = 1;

    if (starts_with(text, STR("\xff\xfe")) || starts_with(text, STR("\xfe\xff")))
        return error_set(error, "1: the file is UTF-16; save it as UTF-8");
    for (size_t at = 0; at < valid; at++) {
        unsigned char c = (unsigned char)text.ptr[at];

        if (c >= ' ' || c == '\t')
            continue;
        if (c == '\0')
            return error_set(error, "%d: a NUL byte; if the file is UTF-16, save it as UTF-8",
                             line);
        if (c != '\n' && c != '\r')
            return error_set(error, "%d: a control character; write it as \\x%02x in double quotes",
                             line, c);
        line += ends_line(text, at);
    }
    if (valid < text.len)
        return error_set(error, "%d: a byte that is not UTF-8; save the file as UTF-8", line);
    return 0;
}

struct yaml_events *yaml_events_new(struct str text, struct error *error)
{
    struct fy_diag_cfg silent = {.level = FYET_ERROR};

    if (check_characters(text, error) < 0)
        return NULL;

    struct yaml_events *events = xcalloc(1, sizeof *events);
    events->text = text.len ? text : STR("");
    events->event.line = 1;
    events->diag = fy_diag_create(&silent);
    fy_diag_set_collect_errors(events->diag, true);
    events->parser = fy_parser_create(
        &(struct fy_parse_cfg){.flags = FYPCF_QUIET | FYPCF_DEFAULT_VERSION_1_2 | FYPCF_JSON_NONE |
                                        FYPCF_SLOPPY_FLOW_INDENTATION,
                               .diag = events->diag});
    if (events->parser && fy_parser_set_string(events->parser, events->text.ptr, text.len) == 0)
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
    free(events);
}

static int syntax_error(const struct yaml_events *events, struct error *error)
{
    void *position = NULL;
    const struct fy_diag_error *found = fy_diag_errors_iterate(events->diag, &position);

    if (!found)
        return error_set(error, "%d: invalid YAML syntax", events->event.line);
    return error_set(error, "%d: invalid YAML: %s", found->line, found->msg);
}

static const char *text_of(struct fy_token *token)
{
    return token ? fy_token_get_text0(token) : NULL;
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
        event->text.ptr = fy_token_get_text(token, &event->text.len);
    if (!event->text.ptr || utf8_valid_length(event->text) < event->text.len)
        return error_set(error, "%d: an escape that is not a Unicode character", event->line);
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
