/*
 * Manifests, of Resources and of artifacts. Whatever is read can be written and read again, and
 * JSON means the same as YAML.
 */
#include "apps/artifacts/artifacts.h"
#include "cli/manifest/manifest.h"
#include "client/artifact.h"
#include "fuzz.h"
#include "wire/artifact.h"

#define DIGITS "0123456789abcdef"

#define AUTO_YAML CLEANUP(yaml_free_pointer) struct yaml

void fuzz_start(void)
{
    seed_files("", "examples/*/*.yaml", "");
    seed_files("", "forms/*.json", "");
    seed(STR("- a: |\n   b\n     c\n   d\n     e: f\n       g h\n- i\n"));
    seed(STR("-- +goose Up\r\nCREATE TABLE a (b);\n  -- +goose Down\nDROP TABLE a;"));
    seed(STR("SELECT 1;\n/* To roll back: */ \n-- DROP a;\n-- = Undo (all)\nDELETE FROM a;"));
    seed(STR("\t\t\"a\"\n"));
    seed(STR("?\n a: \t>-\n  b\n"));
    seed(STR("\t\t{\"a\": [\n\t1]}\n\t"));
    seed(STR("- {form: A@1.0.0, name: a, space: b, privateInputs: {c: {file: d}, e: {env: F}}}"));
    seed(STR("{\"entrypoint\":\"a/b.js\",\"files\":[{\"path\":\"a/b.js\",\"url\":\"" UPLOAD_URL
             "\",\"mediaType\":\"" MEDIA_MODULE "\",\"sha256\":\"" DIGITS DIGITS DIGITS DIGITS
             "\"}]}"));
    seed(STR("\xef\xbb\xbf%YAML 1.2\r\n---\r\na: &x [1, 0x1f, .5e3, ~]\r\nb: *x # c\r\n...\r\n"));
    seed(STR("? a\n: >-\n  b\n\n   c\nd: |+2\n   e\n\n"
             "f: \"\\u00e9\\x41\\\n  g\"\nh: 'i''j'\n---\n- !!str 1\n- {<<: {k: l}}\n"));
}

static void check_reads_as(struct str text, const json_t *value)
{
    AUTO_YAML *again = yaml_parse(text, "again", &(struct error){0});

    assert(again && yaml_count(again) == 1 && json_same(yaml_document(again, 0), value));
}

static void check_document(const json_t *value)
{
    AUTO_BUF as_yaml = {0};
    AUTO_BUF as_json = {0};

    check_json_round_trip(value);
    yaml_write(&as_yaml, value);
    check_reads_as(buf_str(&as_yaml), value);
    json_write(&as_json, value);
    check_reads_as(buf_str(&as_json), value);
}

static void read_resources(struct yaml *yaml)
{
    struct session session = {.space = "default"};
    /* With so many faults already, it prints no more. */
    AUTO_MANIFEST manifest = {&session, .indexes = json_object(), .fault_count = 100};

    manifest_add(&manifest, &(struct manifest_file){.name = "input", .folder = "/", yaml});
    for (size_t i = 0; i < manifest.count; i++) {
        const struct document *document = &manifest.documents[i];

        assert(is_name(str_of(document->name)) && is_form_url(str_of(document->form)) &&
               json_is_object(document->spec));
    }
    pool_free(&session.strings);
}

static void read_artifact(struct str input)
{
    AUTO_BUF text = {0};

    buf_put(&text, input);
    for (enum artifact_kind kind = 0; kind <= ARTIFACT_MIGRATIONS; kind++) {
        json_auto_t *manifest = manifest_parse(buf_str(&text), kind, &(struct error){0});
        const json_t *files = json_object_get(manifest, "files"), *file;
        size_t i;

        json_array_foreach(files, i, file)
            assert(json_get_text(file, "path") && json_get_text(file, "url") &&
                   json_get_text(file, "sha256") && json_get_text(file, "mediaType"));
    }
}

/* Without a comment, no SQL has a section that undoes it. */
static void read_migration(struct str input)
{
    AUTO_BUF text = {0};

    buf_put(&text, input);
    if (artifact_check_file(ARTIFACT_MIGRATIONS, "a", "b", buf_str(&text), &(struct error){0}) < 0)
        assert(strstr(text.ptr, "--") || strstr(text.ptr, "/*"));
}

void fuzz_one(struct str input)
{
    struct error error;
    AUTO_YAML *yaml = yaml_parse(input, "input", &error);
    json_auto_t *json = json_parse(input, 0, &(struct error){0});

    read_migration(input);
    assert(yaml || after_prefix(error.message, "input:"));
    for (size_t i = 0; yaml && i < yaml_count(yaml); i++) {
        assert(yaml_line(yaml, i, "/spec/0") >= 1);
        check_document(yaml_document(yaml, i));
    }
    if (yaml)
        read_resources(yaml);
    if (!json)
        return;
    /* A lone string after a tab is refused as YAML, and no file of ours is one. */
    if (json_is_object(json) || json_is_array(json) || (yaml && !json_is_null(json)))
        check_reads_as(input, json);
    read_artifact(input);
}
