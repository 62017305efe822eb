/*
 * Builds JSON from libfyaml's events. Its own document builder expands aliases without bound and
 * compares every key with every other.
 */
#include "base/yaml.h"

#include "base/yaml_events.h"
#include "base/yaml_scalar.h"

#include <math.h>

#define CORE_TAG "tag:yaml.org,2002:"
#define TOO_DEEP "nesting is deeper than the limit of 64 levels"

/* Aliases may add ALIAS_BYTES and ALIAS_FACTOR times the text's size, at VALUE_BYTES a value. */
enum {
    ALIAS_BYTES = 16 << 20,
    ALIAS_FACTOR = 32,
    VALUE_BYTES = 64
};

/* Where a value was written. Places are in reading order, so a value's children follow it. */
struct place {
    const char *key; /* NULL unless the value is a mapping's member */
    size_t end;      /* the index after its last descendant */
    int line;
};

/* Lines are kept apart from the values, which callers edit. */
struct yaml {
    json_t *documents;
    struct buf roots;  /* of size_t: each document's place */
    struct buf places; /* of struct place */
    struct pool keys;
};

struct reader {
    struct yaml *yaml;
    struct yaml_events *events;
    const struct yaml_event *event; /* the one in hand */
    json_t *anchors;
    size_t alias_room;
    struct error *error;
};

static json_t *read_node(struct reader *reader, int depth, bool is_key);

static struct place *place_at(const struct yaml *yaml, size_t index)
{
    return (struct place *)yaml->places.ptr + index;
}

static size_t place_count(const struct yaml *yaml)
{
    return yaml->places.len / sizeof(struct place);
}

static json_t *refuse_line(struct reader *reader, int line, const char *cause)
{
    error_set(reader->error, "%d: %s", line, cause);
    return NULL;
}

static json_t *refuse(struct reader *reader, const char *cause)
{
    return refuse_line(reader, reader->event->line, cause);
}

static bool advance(struct reader *reader)
{
    reader->event = yaml_events_next(reader->events, reader->error);
    return reader->event != NULL;
}

/* Reads the value that starts at the event in hand, and records its place. */
static json_t *read_placed(struct reader *reader, const char *key, int line, int depth)
{
    struct yaml *yaml = reader->yaml;
    size_t index = place_count(yaml);

    buf_add(&yaml->places, &(struct place){.key = key, .line = line}, sizeof(struct place));
    json_t *value = read_node(reader, depth, false);
    place_at(yaml, index)->end = place_count(yaml);
    return value;
}

/* Pays for a copy of `value` at `depth`. Returns why it can't be afforded, or NULL. */
static const char *charge(struct reader *reader, json_t *value, size_t key_len, int depth)
{
    size_t cost = VALUE_BYTES + key_len + json_string_length(value), i;
    const char *key, *cause = NULL;
    json_t *child;

    if (cost > reader->alias_room)
        return "aliases expand past the limit of 16 MiB and 32 times the file's size";
    reader->alias_room -= cost;
    if ((json_is_array(value) || json_is_object(value)) && depth >= JSON_MAX_DEPTH)
        return TOO_DEEP;
    json_array_foreach(value, i, child)
        if ((cause = charge(reader, child, 0, depth + 1)))
            return cause;
    json_object_foreach(value, key, child)
        if ((cause = charge(reader, child, strlen(key), depth + 1)))
            return cause;
    return NULL;
}

static json_t *read_alias(struct reader *reader, int depth)
{
    struct str name = reader->event->text;
    json_t *value = json_object_getn(reader->anchors, name.ptr, name.len);

    if (!value)
        return refuse(reader, "the alias names no anchor that ends before it in this document; "
                              "quote a string that starts with *");
    const char *cause = charge(reader, value, 0, depth);
    return cause ? refuse(reader, cause) : json_deep_copy(value);
}

static json_t *read_scalar(struct reader *reader, bool is_key)
{
    const struct yaml_event *event = reader->event;
    bool is_text = event->tag ? streq(event->tag, "!") || streq(event->tag, CORE_TAG "str")
                              : is_key || !event->plain;
    const char *cause;

    if (is_text)
        return json_stringn_nocheck(event->text.ptr, event->text.len);
    json_t *value = yaml_resolve(event->text, &cause);
    return value ? value : refuse(reader, cause);
}

static json_t *read_sequence(struct reader *reader, int depth)
{
    json_auto_t *array = json_array();

    while (advance(reader)) {
        if (reader->event->type == YAML_END)
            return TAKE(array);
        if (json_array_append_new(array, read_placed(reader, NULL, reader->event->line, depth)) < 0)
            break;
    }
    return NULL;
}

static bool is_merge_key(const struct yaml_event *event)
{
    return event->type == YAML_SCALAR && event->plain && !event->tag &&
           str_equal(event->text, STR("<<"));
}

/* Reads the value of `<<` as one mapping. Of several, the earlier ones win. */
static json_t *read_merge(struct reader *reader, int depth)
{
    int line = reader->event->line;
    json_auto_t *value = advance(reader) ? read_placed(reader, "<<", line, depth) : NULL;
    json_auto_t *merged = json_object();

    if (!value || json_is_object(value))
        return TAKE(value);
    bool valid = json_is_array(value);
    for (size_t i = 0; valid && i < json_array_size(value); i++)
        valid = json_object_update_missing(merged, json_array_get(value, i)) == 0;
    return valid ? TAKE(merged)
                 : refuse_line(reader, line, "<< takes a mapping or a sequence of mappings");
}

/* A key that looks like a number or a boolean is the text that was written. */
static const char *read_key(struct reader *reader, int depth)
{
    int line = reader->event->line;
    json_auto_t *key = read_node(reader, depth, true);
    struct str text = json_str(key);

    if (!key)
        return NULL;
    if (!text.ptr)
        refuse_line(reader, line, "a key must be a string; quote a value that starts with {{");
    else if (strlen(text.ptr) != text.len)
        refuse_line(reader, line, "a key may not hold NUL");
    else
        return pool_copy(&reader->yaml->keys, text.ptr, text.len);
    return NULL;
}

static json_t *refuse_duplicate(struct reader *reader, int line, const char *key)
{
    AUTO_BUF cause = {0};

    buf_puts(&cause, "duplicate key ");
    yaml_write_quoted(&cause, str_of(key));
    return refuse_line(reader, line, cause.ptr);
}

static json_t *read_mapping(struct reader *reader, int depth)
{
    json_auto_t *object = json_object();
    json_auto_t *merged = NULL;

    while (advance(reader)) {
        int line = reader->event->line;

        if (reader->event->type == YAML_END) {
            if (merged)
                json_object_update_missing(object, merged);
            return TAKE(object);
        }
        if (is_merge_key(reader->event)) {
            if (merged)
                return refuse_duplicate(reader, line, "<<");
            if (!(merged = read_merge(reader, depth)))
                break;
            continue;
        }
        const char *key = read_key(reader, depth);
        if (key && json_object_get(object, key))
            return refuse_duplicate(reader, line, key);
        if (!key || !advance(reader) ||
            json_object_set_new_nocheck(object, key, read_placed(reader, key, line, depth)) < 0)
            break;
    }
    return NULL;
}

/* The JSON type that a tag demands; -1 for a tag outside the core schema. */
static int type_of_tag(const char *tag)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "map", [JSON_ARRAY] = "seq", [JSON_STRING] = "str", [JSON_INTEGER] = "int",
        [JSON_REAL] = "float", [JSON_TRUE] = "bool", [JSON_NULL] = "null",
    };
    const char *name = after_prefix(tag, CORE_TAG);

    return name ? str_index(str_of(name), names, COUNT(names)) : -1;
}

static bool has_type(const json_t *value, int type)
{
    if (type == JSON_INTEGER)
        return json_is_real(value) && json_real_value(value) == trunc(json_real_value(value));
    return type == JSON_TRUE ? json_is_boolean(value) : (int)json_typeof(value) == type;
}

static json_t *read_content(struct reader *reader, int depth, bool is_key)
{
    enum yaml_event_type type = reader->event->type;

    if (type == YAML_ALIAS)
        return read_alias(reader, depth);
    if (type == YAML_SCALAR)
        return read_scalar(reader, is_key);
    if (depth >= JSON_MAX_DEPTH)
        return refuse(reader, TOO_DEEP);
    return type == YAML_MAPPING ? read_mapping(reader, depth + 1)
                                : read_sequence(reader, depth + 1);
}

/* Reads content along with its anchor and tag. `depth` counts the collections around it. */
static json_t *read_node(struct reader *reader, int depth, bool is_key)
{
    const struct yaml_event *event = reader->event;
    AUTO_FREE char *anchor = event->anchor ? xstrdup(event->anchor) : NULL;
    bool typed = event->tag && !streq(event->tag, "!");
    int type = typed ? type_of_tag(event->tag) : -1, line = event->line;

    if (typed && type < 0)
        return refuse(reader, "unknown tag; quote a string that starts with !");
    if (anchor)
        json_object_del(reader->anchors, anchor);

    json_auto_t *value = read_content(reader, depth, is_key);
    if (value && typed && !has_type(value, type))
        return refuse_line(reader, line, "the value is not of the type that its tag names");
    /* An anchor of the same name inside the value was written later, and so stays. */
    if (value && anchor && !json_object_get(reader->anchors, anchor))
        json_object_set_nocheck(reader->anchors, anchor, value);
    return TAKE(value);
}

static bool is_blank(const struct yaml_event *event)
{
    return event->type == YAML_SCALAR && event->plain && event->text.len == 0 && !event->tag;
}

static int read_documents(struct reader *reader)
{
    struct yaml *yaml = reader->yaml;

    while (advance(reader)) {
        size_t root = place_count(yaml);

        if (reader->event->type == YAML_END)
            return 0;
        if (is_blank(reader->event))
            continue;
        json_object_clear(reader->anchors);
        buf_add(&yaml->roots, &root, sizeof root);
        if (json_array_append_new(yaml->documents,
                                  read_placed(reader, NULL, reader->event->line, 0)) < 0)
            break;
    }
    return -1;
}

struct yaml *yaml_parse(struct str text, const char *name, struct error *error)
{
    CLEANUP(yaml_free_pointer) struct yaml *yaml = xcalloc(1, sizeof *yaml);
    CLEANUP(yaml_events_free_pointer) struct yaml_events *events = yaml_events_new(text, error);
    json_auto_t *anchors = json_object();
    struct reader reader = {.yaml = yaml,
                            .events = events,
                            .anchors = anchors,
                            .alias_room = ALIAS_BYTES + ALIAS_FACTOR * text.len,
                            .error = error};

    yaml->documents = json_array();
    if (events && read_documents(&reader) == 0)
        return TAKE(yaml);
    error_set(error, "%s:%s", name, error->message);
    return NULL;
}

void yaml_free(struct yaml *yaml)
{
    if (!yaml)
        return;
    json_decref(yaml->documents);
    buf_free(&yaml->roots);
    buf_free(&yaml->places);
    pool_free(&yaml->keys);
    free(yaml);
}

size_t yaml_count(const struct yaml *yaml)
{
    return json_array_size(yaml->documents);
}

json_t *yaml_document(const struct yaml *yaml, size_t index)
{
    return json_array_get(yaml->documents, index);
}

/* The place of the child that `token` names, or 0: a root, and so nobody's child. */
static size_t find_child(const struct yaml *yaml, size_t parent, struct str token)
{
    int64_t wanted = -1, position = 0;

    str_to_uint(token, JSON_MAX_INTEGER, &wanted);
    for (size_t at = parent + 1; at < place_at(yaml, parent)->end; at = place_at(yaml, at)->end) {
        const char *key = place_at(yaml, at)->key;

        if (key ? streq(key, token.ptr) : position++ == wanted)
            return at;
    }
    return 0;
}

int yaml_line(const struct yaml *yaml, size_t index, const char *pointer)
{
    AUTO_BUF token = {0};
    size_t at = ((const size_t *)yaml->roots.ptr)[index], child;

    while ((pointer = json_pointer_next(pointer, &token)) &&
           (child = find_child(yaml, at, buf_str(&token))))
        at = child;
    return place_at(yaml, at)->line;
}
