#include "apps/artifacts/artifacts.h"
#include "wire/api.h"
#include "wire/artifact.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TOKEN_CHARACTERS LETTERS_AND_DIGITS "!#$%&'*+-.^_`|~"

enum {
    MAX_URL_BYTES = 8192,
    MAX_MEDIA_TYPE_BYTES = 255
};

const char *source_fault(const json_t *source)
{
    struct str url = json_str(json_object_get(source, "url"));

    if (!url.ptr || url.len > MAX_URL_BYTES || !is_form_url(url))
        return "/url must be an absolute https URL of at most 8192 ASCII characters, without "
               "userinfo, query or fragment";
    if (!is_digest(json_str(json_object_get(source, "sha256"))))
        return "/sha256 must be " DIGEST_RULE;
    return NULL;
}

static bool is_media_type(struct str text)
{
    size_t type = text.ptr ? strspn(text.ptr, TOKEN_CHARACTERS) : 0;
    size_t sub = type && text.ptr[type] == '/' ? strspn(text.ptr + type + 1, TOKEN_CHARACTERS) : 0;

    return sub && type + 1 + sub == text.len && text.len <= MAX_MEDIA_TYPE_BYTES;
}

static const char *media_type_fault(struct str type, enum artifact_kind kind)
{
    static const char *const modules[] = {MEDIA_MODULE, MEDIA_TEXT, MEDIA_BYTES, MEDIA_WASM,
                                          MEDIA_SOURCE_MAP};

    if (kind == ARTIFACT_MODULES && str_index(type, modules, COUNT(modules)) < 0)
        return "/mediaType must be " MEDIA_MODULE ", " MEDIA_TEXT ", " MEDIA_BYTES ", " MEDIA_WASM
               " or " MEDIA_SOURCE_MAP;
    if (kind == ARTIFACT_MIGRATIONS && !str_equal(type, STR(MEDIA_SQL)))
        return "/mediaType must be " MEDIA_SQL;
    if (!is_media_type(type))
        return "/mediaType must be TYPE/SUBTYPE in at most 255 characters, without parameters";
    return NULL;
}

/* `types` gets its media type under its path. */
static const char *entry_fault(const json_t *entry, enum artifact_kind kind, json_t *types)
{
    struct str path = json_str(json_object_get(entry, "path"));
    json_t *type = json_object_get(entry, "mediaType");

    if (json_object_size(entry) != 4)
        return " must be an object with exactly path, url, sha256 and mediaType";
    if (!is_artifact_path(path))
        return "/path must be " ARTIFACT_PATH_RULE;
    if (json_object_get(types, path.ptr))
        return "/path is that of an earlier file";
    json_object_set(types, path.ptr, type);

    const char *fault = source_fault(entry);
    return fault ? fault : media_type_fault(json_str(type), kind);
}

static int check(const json_t *manifest, enum artifact_kind kind, struct error *error)
{
    const json_t *files = json_object_get(manifest, "files");
    const char *entrypoint = json_get_text(manifest, "entrypoint");
    bool modules = kind == ARTIFACT_MODULES;
    json_auto_t *types = json_object();

    if (!files || json_object_size(manifest) != 1U + modules)
        return error_set(error, "it must be an object with exactly %s",
                         modules ? "the keys entrypoint and files" : "the key files");
    if (json_array_size(files) < 1 || json_array_size(files) > ARTIFACT_MAX_FILES)
        return error_set(error, "/files must be an array of 1 to %d entries", ARTIFACT_MAX_FILES);
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *fault = entry_fault(json_array_get(files, i), kind, types);

        if (fault)
            return error_set(error, "/files/%zu%s", i, fault);
    }
    if (modules && !str_equal(json_str(json_object_get(types, entrypoint)), STR(MEDIA_MODULE)))
        return error_set(error,
                         "/entrypoint must be the path of a file whose mediaType is " MEDIA_MODULE);
    return 0;
}

static size_t mark_length(struct str text)
{
    return after_prefix(text.ptr, BOM) ? strlen(BOM) : 0;
}

json_t *manifest_parse(struct str text, enum artifact_kind kind, struct error *error)
{
    size_t mark = mark_length(text);
    json_auto_t *manifest = json_parse((struct str){text.ptr + mark, text.len - mark}, 0, error);

    if (!manifest)
        error_prefix(error, "it is not valid JSON");
    return manifest && check(manifest, kind, error) == 0 ? TAKE(manifest) : NULL;
}

const char *content_fault(struct str content, enum artifact_kind kind)
{
    if (kind != ARTIFACT_MIGRATIONS)
        return NULL;
    if (mark_length(content))
        return "it starts with a byte order mark; save it as UTF-8 without one";
    return !is_utf8(content) ? "it is not UTF-8" : NULL;
}
