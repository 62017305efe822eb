/* Following `main`'s imports, by the rules of ModuleWorker. */
#include "cli/app/code.h"

#include "base/file.h"
#include "base/js_tokens.h"
#include "wire/artifact.h"

struct walk {
    struct code *code;
    const struct config *config;
    json_t *seen; /* the paths, as keys */
};

/* Why a Worker cannot import the file at this path, or NULL. */
static const char *objection(const struct config *config, const char *path)
{
    AUTO_FREE char *file = path_from(config->file.folder, path);

    if (!path_exists(file))
        return "does not exist; an import names a file exactly, with its extension";
    if (is_folder(file))
        return "is a folder; an import names a file exactly";
    if (glob_matches("*.@(ts|mts|cts|tsx|jsx|cjs|json)", path))
        return "is of a kind that only a bundler can import; `build` in " CONFIG_FILE
               " can run one";
    return NULL;
}

static void add_path(struct walk *walk, const char *path)
{
    if (json_object_get(walk->seen, path))
        return;
    json_object_set_nocheck(walk->seen, path, json_null());
    json_array_append_new(walk->code->paths, json_string_nocheck(path));
}

static const char *place_in(const struct config *config, const char *path, struct str source,
                            const char *place)
{
    AUTO_FREE char *file = path_from(config->file.folder, path);
    AUTO_BUF text = {0};

    buf_puts(&text, file);
    if (place) {
        buf_putc(&text, ':');
        js_position(&text, source, place);
    }
    return session_keep(config->session, text.ptr);
}

static int follow_import(struct walk *walk, const char *importer, struct str source,
                         const struct js_import *import)
{
    AUTO_BUF specifier = {0};
    AUTO_BUF path = {0};
    const char *why;

    js_string_value(&specifier, import->literal);
    if (module_resolve(&path, importer, buf_str(&specifier)))
        why = objection(walk->config, path.ptr);
    else
        why = "is no path of a file in the app's folder; packages and all else need a bundler, "
              "which `build` in " CONFIG_FILE " can run";
    if (!why)
        add_path(walk, path.ptr);
    /* An import() may never run, or be there to fail. */
    if (!why || import->kind == JS_DYNAMIC)
        return 0;
    return error_set(&walk->config->session->error, "%s: \"%.200s\" %s",
                     place_in(walk->config, importer, source, import->literal.ptr),
                     buf_str(&specifier).ptr, why);
}

static bool has_consumer(const struct config *config)
{
    const char *binding;
    json_t *queue;

    json_object_foreach(json_object_get(config->root, "queues"), binding, queue)
        if (json_is_object(json_object_get(queue, "consume")))
            return true;
    return false;
}

static int read_handlers(struct code *code, const struct config *config, const char *path,
                         struct str source)
{
    struct default_export found = default_export_read(source);
    const json_t *root = config->root;

    code->place = place_in(config, path, source, found.place);
    code->has_guessed_handlers = !found.is_known;
    if (!found.is_known) {
        found.has[HANDLER_FETCH] = true;
        found.has[HANDLER_SCHEDULED] |= json_array_size(json_object_get(root, "crons")) > 0;
        found.has[HANDLER_QUEUE] |= has_consumer(config);
    }
    for (size_t i = 0; i < HANDLER_COUNT; i++)
        if (found.has[i])
            json_array_append_new(code->handlers, json_string(handler_names[i]));
    if (json_array_size(code->handlers) || json_object_size(json_object_get(root, "actors")) ||
        json_object_size(json_object_get(root, "workflows")))
        return 0;
    return error_set(&config->session->error,
                     "%s: the default export has no `fetch`, `scheduled` or `queue` handler",
                     code->place);
}

static int read_module(struct walk *walk, const char *path, bool is_main)
{
    const struct config *config = walk->config;
    AUTO_FREE char *file = path_from(config->file.folder, path);
    AUTO_BUF text = {0};
    size_t count;

    if (file_read(&text, file, ARTIFACT_MAX_FILE_BYTES, &config->session->error) < 0)
        return -1;

    struct str source = buf_str(&text);

    if (!is_utf8(source))
        return error_set(&config->session->error, "%s: this is not UTF-8; save the file as UTF-8",
                         place_in(config, path, source, source.ptr + utf8_valid_length(source)));

    AUTO_FREE struct js_import *imports = js_imports(source, &count);

    for (size_t i = 0; i < count; i++)
        if (imports[i].kind != JS_WORD && imports[i].literal.ptr &&
            follow_import(walk, path, source, &imports[i]) < 0)
            return -1;
    return is_main ? read_handlers(walk->code, config, path, source) : 0;
}

static bool is_javascript(const char *path)
{
    return glob_matches("*.?(m)js", path);
}

static int add_main(struct walk *walk, const char *given)
{
    const struct config *config = walk->config;
    AUTO_FREE char *specifier = xasprintf("./%s", given);
    AUTO_FREE char *file = path_from(config->file.folder, given);
    AUTO_BUF path = {0};

    if (!module_resolve(&path, "", str_of(specifier)))
        return config_fault(config, "/main",
                            "main must be a path within the app's folder, like src/index.js");
    if (!is_javascript(path.ptr))
        return config_fault(config, "/main",
                            "main must be a .js or .mjs file, which `build` may make");
    if (!path_exists(file))
        return config_fault(config, "/main", "%s does not exist", file);
    add_path(walk, path.ptr);
    return 0;
}

int code_read(struct code *code, const struct config *config)
{
    const char *entry = json_get_text(config->root, "main");
    json_auto_t *seen = json_object();
    struct walk walk = {code, config, seen};

    *code = (struct code){.paths = json_array(), .handlers = json_array()};
    if (entry && add_main(&walk, entry) < 0)
        return -1;
    /* Past the limit, reading the artifact says so. */
    for (size_t i = 0; i < json_array_size(code->paths) && i <= ARTIFACT_MAX_FILES; i++) {
        const char *path = json_string_value(json_array_get(code->paths, i));

        if (is_javascript(path) && read_module(&walk, path, i == 0) < 0)
            return -1;
    }
    return 0;
}

void code_free(struct code *code)
{
    json_decref(code->paths);
    json_decref(code->handlers);
}
