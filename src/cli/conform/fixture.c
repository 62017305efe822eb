/* Fixtures, read and checked before anything is sent. */
#include "base/embedded.h"
#include "base/yaml.h"
#include "cli/conform/run.h"
#include "cli/input.h"
#include "cli/private.h"
#include "cli/references.h"

#include <assert.h>

enum {
    MAX_FIXTURE_BYTES = 16 << 20
};

extern const struct embedded conform_schemas[], conform_fixtures[];

static struct str content_of(const struct embedded *file)
{
    return (struct str){file->start, (size_t)(file->end - file->start)};
}

struct schema *schemas_compile(void)
{
    struct error error;
    CLEANUP(yaml_free_pointer)
    struct yaml *yaml = yaml_parse(content_of(conform_schemas), conform_schemas->path, &error);

    assert(yaml);

    struct schema *schemas = schema_compile(yaml_document(yaml, 0), &error);
    assert(schemas);
    return schemas;
}

bool schemas_validate(const struct schema *schemas, const char *name, json_t *document,
                      struct violation *violation)
{
    json_auto_t *named = json_pack("{sO}", name, document);

    if (schema_validate(schemas, named, violation))
        return true;

    const char *rest = violation->pointer + 1 + strlen(name);
    memmove(violation->pointer, rest, strlen(rest) + 1);
    return false;
}

/* Each {env} or {file} becomes an array of its value, which keeps `${unique}` in it as it is. */
static int read_inputs(json_t *inputs, struct error *error)
{
    const char *name;
    json_t *source;

    json_object_foreach(inputs, name, source) {
        if (json_is_string(source))
            continue;

        json_auto_t *sources = json_pack("{sO}", name, source);
        json_auto_t *values = private_inputs_read(sources, error);

        if (!values)
            return -1;
        json_object_set_new(inputs, name, json_pack("[O]", json_object_get(values, name)));
    }
    return 0;
}

struct known {
    json_t *names;
    struct error *error;
};

static int check_reference(__attribute__((unused)) json_t *reference, const char *name,
                           void *payload)
{
    const struct known *known = payload;

    if (json_object_get(known->names, name))
        return 0;
    return error_set(known->error, "no Resource before it in `needs` is named %s", name);
}

/* For the fixture, or for one of its needs. On failure, `pointer` says where. */
static int prepare_resource(json_t *resource, struct known *known, struct buf *pointer)
{
    static const char *const specs[] = {"spec", "update", "invalid", "partial", "repair"};
    size_t mark = pointer->len;

    for (size_t i = 0; i < COUNT(specs); i++) {
        json_pointer_add(pointer, str_of(specs[i]));
        if (references_each(NULL, json_object_get(resource, specs[i]), "resourceName",
                            check_reference, known) < 0)
            return -1;
        buf_truncate(pointer, mark);
    }
    buf_puts(pointer, "/privateInputs");
    return read_inputs(json_object_get(resource, "privateInputs"), known->error);
}

static int prepare(struct run *run, json_t *fixture, struct buf *pointer)
{
    json_auto_t *names = json_object();
    struct known known = {names, &run->session->error};
    struct violation violation;
    json_t *need;
    size_t i;

    if (!schemas_validate(run->schemas, "Fixture", fixture, &violation)) {
        buf_puts(pointer, violation.pointer);
        return error_set(known.error, "%s %s", pointer->len ? pointer->ptr : "a fixture",
                         violation.message);
    }
    json_array_foreach(json_object_get(fixture, "needs"), i, need) {
        const char *name = json_get_text(need, "name");

        buf_printf(pointer, "/needs/%zu", i);
        if (json_object_get(names, name))
            return error_set(known.error, "`needs` has the name %s twice", name);
        if (prepare_resource(need, &known, pointer) < 0)
            return -1;
        json_object_set(names, name, json_null());
        buf_truncate(pointer, 0);
    }
    return prepare_resource(fixture, &known, pointer);
}

static int add_fixtures(json_t *fixtures, struct run *run, struct str content, const char *path)
{
    struct error *error = &run->session->error;
    CLEANUP(yaml_free_pointer) struct yaml *yaml = yaml_parse(content, path, error);

    if (!yaml)
        return -1;
    if (!yaml_count(yaml))
        return error_set(error, "%s holds no fixture", path);
    for (size_t i = 0; i < yaml_count(yaml); i++) {
        json_t *fixture = json_incref(yaml_document(yaml, i));
        AUTO_BUF pointer = {0};

        json_array_append_new(fixtures, fixture);
        if (prepare(run, fixture, &pointer) < 0)
            return error_prefix(error, "%s:%d", path, yaml_line(yaml, i, buf_str(&pointer).ptr));
    }
    return 0;
}

json_t *fixtures_load(struct run *run)
{
    const json_t *paths = flag_values(run->session, "fixture");
    json_auto_t *fixtures = json_array();

    for (const struct embedded *file = conform_fixtures; !paths && file->path; file++)
        if (add_fixtures(fixtures, run, content_of(file), file->path) < 0)
            return NULL;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        AUTO_BUF content = {.secret = true};

        if (file_or_stdin_read(&content, &path, MAX_FIXTURE_BYTES, &run->session->error) < 0 ||
            add_fixtures(fixtures, run, buf_str(&content), path) < 0)
            return NULL;
    }
    return TAKE(fixtures);
}
