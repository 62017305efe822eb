/* What a document must be on any Host, and how its faults are told. */
#include "base/suggest.h"
#include "cli/catalog.h"
#include "cli/manifest/manifest.h"
#include "cli/output.h"

enum {
    MAX_FAULTS_SHOWN = 20
};

struct resource_key resource_key(const char *space, const char *name)
{
    struct resource_key key;

    snprintf(key.text, sizeof key.text, "%s/%s", space, name);
    return key;
}

/* This walks a list of documents from its start, so it is only for the faults that are shown. */
static int line_of(const struct document *document, const char *pointer)
{
    AUTO_BUF whole = {0};

    if (document->element >= 0)
        buf_printf(&whole, "/%lld", (long long)document->element);
    if (document->origin) {
        buf_puts(&whole, document->origin);
        pointer = after_prefix(pointer, "/spec");
    }
    buf_puts(&whole, pointer ? pointer : "");
    return yaml_line(document->file->yaml, document->index, whole.ptr);
}

int manifest_fault(struct manifest *manifest, const struct document *document, const char *pointer,
                   const char *format, ...)
{
    AUTO_FREE char *cause = NULL;
    AUTO_BUF text = {0};
    va_list args;

    if (manifest->fault_count++ >= MAX_FAULTS_SHOWN)
        return -1;
    va_start(args, format);
    cause = xvasprintf(format, args);
    va_end(args);
    if (document && document->file)
        buf_printf(&text, "%s:%d: ", document->file->name, line_of(document, pointer));
    if (document && document->name)
        buf_printf(&text, "%s: ", document->label ?: document->name);
    buf_puts(&text, cause);
    note_labelled(STYLE_RED, "error", text.ptr);
    return -1;
}

int manifest_verdict(struct manifest *manifest)
{
    size_t count = manifest->fault_count;

    if (count > MAX_FAULTS_SHOWN)
        note(STYLE_PLAIN, "... and %zu more.", count - MAX_FAULTS_SHOWN);
    if (count)
        note(STYLE_PLAIN, "Nothing was changed.");
    *manifest->session->error.message = *manifest->session->hint.message = '\0';
    return count ? -1 : 0;
}

static int check_fields(struct manifest *manifest, const struct document *document, json_t *value)
{
    static const char *const fields[] = {"form",  "name",     "spec",
                                         "space", "offering", "privateInputs"};
    const char *key;
    json_t *member;

    json_object_foreach(value, key, member) {
        struct suggestion near = {.typed = str_of(key)};
        AUTO_BUF pointer = {0};

        if (str_index(near.typed, fields, COUNT(fields)) >= 0)
            continue;
        for (size_t i = 0; i < COUNT(fields); i++)
            suggestion_offer(&near, fields[i]);
        json_pointer_add(&pointer, near.typed);
        if (near.best)
            return manifest_fault(manifest, document, pointer.ptr,
                                  "unknown field \"%.200s\"; did you mean \"%s\"?", key, near.best);
        return manifest_fault(manifest, document, pointer.ptr,
                              "unknown field \"%.200s\"; a document has form, name, spec, space, "
                              "offering and privateInputs",
                              key);
    }
    return 0;
}

/* `pointer` is "/" and the field. `out` stays as it is if the field is absent. */
static int read_name(const char **out, struct manifest *manifest, const struct document *document,
                     const json_t *value, const char *pointer)
{
    const char *field = pointer + 1;
    const json_t *name = json_object_get(value, field);

    if (json_is_number(name) || json_is_boolean(name))
        return manifest_fault(manifest, document, pointer, "%s is %s; put it in quotes", field,
                              json_type_name(name));
    if (name && !is_name(json_str(name)))
        return manifest_fault(manifest, document, pointer, "%s must be " NAME_RULE, field);
    if (name)
        *out = json_string_value(name);
    return 0;
}

static int read_form(struct manifest *manifest, struct document *document, const json_t *value)
{
    const char *text = json_get_text(value, "form");
    AUTO_FREE char *url = text ? form_expand(text) : NULL;

    document->form = session_keep(manifest->session, url);
    if (url)
        return 0;
    return manifest_fault(manifest, document, "/form",
                          "form %s an exact https URL, or Kind@version for an Edge Form; "
                          "`tako forms` lists them",
                          json_object_get(value, "form") ? "must be" : "is missing: give");
}

/* A field that is left blank is an empty mapping. */
static int read_mapping(json_t **out, struct manifest *manifest, const struct document *document,
                        json_t *value, const char *pointer)
{
    const char *field = pointer + 1;

    *out = json_object_get(value, field);
    if (!*out || json_is_null(*out))
        json_object_set_new(value, field, *out = json_object());
    if (json_is_object(*out))
        return 0;
    return manifest_fault(manifest, document, pointer, "%s must be a mapping, not %s", field,
                          json_type_name(*out));
}

/* What stands here by mistake may be the secret itself, so no message quotes it. */
static int read_source(struct manifest *manifest, const struct document *document, const char *name,
                       json_t *source)
{
    const char *variable = json_get_text(source, "env"), *path = json_get_text(source, "file");
    AUTO_BUF text = {0};

    if (json_object_size(source) != 1 || !((variable && *variable) || (path && *path))) {
        buf_puts(&text, "/privateInputs");
        json_pointer_add(&text, str_of(name));
        return manifest_fault(manifest, document, text.ptr,
                              "a private input must be {env: VARIABLE} or {file: PATH}; "
                              "a manifest never holds the value");
    }
    if (!path || *path == '/')
        return 0;
    buf_printf(&text, "%s/%s", document->file->folder, path);
    if (json_object_set_new(source, "file", json_string(text.ptr)) == 0)
        return 0;
    return manifest_fault(manifest, document, "/privateInputs", "the path %s is not UTF-8",
                          text.ptr);
}

static int read_sources(struct manifest *manifest, struct document *document, json_t *value)
{
    json_t *sources, *source;
    const char *name;

    if (!json_object_get(value, "privateInputs"))
        return 0;
    if (read_mapping(&sources, manifest, document, value, "/privateInputs") < 0)
        return -1;
    json_object_foreach(sources, name, source)
        if (read_source(manifest, document, name, source) < 0)
            return -1;
    document->sources = json_object_size(sources) ? sources : NULL;
    return 0;
}

static int read_document(struct manifest *manifest, struct document *document, json_t *value)
{
    if (!json_is_object(value))
        return manifest_fault(manifest, document, "",
                              "a document must be a mapping with form, name and spec, not %s",
                              json_type_name(value));
    if (read_name(&document->name, manifest, document, value, "/name") < 0 ||
        check_fields(manifest, document, value) < 0)
        return -1;
    if (!document->name)
        return manifest_fault(manifest, document, "", "the document has no name");
    if (read_form(manifest, document, value) < 0 ||
        read_name(&document->space, manifest, document, value, "/space") < 0 ||
        read_name(&document->offering, manifest, document, value, "/offering") < 0 ||
        read_mapping(&document->spec, manifest, document, value, "/spec") < 0)
        return -1;
    return read_sources(manifest, document, value);
}

void manifest_append(struct manifest *manifest, const struct document *document)
{
    size_t index = manifest->count++;

    manifest->documents = array_grow(manifest->documents, index, sizeof *document);
    manifest->documents[index] = *document;
    json_object_set_new_nocheck(manifest->indexes,
                                resource_key(document->space, document->name).text,
                                json_integer((json_int_t)index));
}

static void add_document(struct manifest *manifest, struct document document, json_t *value)
{
    document.space = manifest->session->space;
    if (read_document(manifest, &document, value) < 0)
        return;

    struct resource_key key = resource_key(document.space, document.name);
    const json_t *earlier = json_object_get(manifest->indexes, key.text);

    if (earlier) {
        const struct document *first = &manifest->documents[json_integer_value(earlier)];
        int line = manifest->fault_count < MAX_FAULTS_SHOWN ? line_of(first, "/name") : 0;

        manifest_fault(manifest, &document, "/name", "duplicate name; it is first used at %s:%d",
                       first->file->name, line);
        return;
    }
    manifest_append(manifest, &document);
}

void manifest_add(struct manifest *manifest, const struct manifest_file *file)
{
    for (size_t index = 0; index < yaml_count(file->yaml); index++) {
        json_t *root = yaml_document(file->yaml, index), *value;
        struct document place = {.file = file, .index = index, .element = -1};
        size_t i;

        if (!json_is_array(root))
            add_document(manifest, place, root);
        json_array_foreach(root, i, value) {
            place.element = (int64_t)i;
            add_document(manifest, place, value);
        }
    }
}
