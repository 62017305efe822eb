#include "apps/modules/modules.h"
#include "base/js_tokens.h"
#include "wire/artifact.h"

/* As long as `import`, so that no column moves. */
#define LOAD "$load$"

#define WASM_MAGIC "\0asm"

struct module {
    const char *path;
    struct str source;
    const json_t *types;
    struct fault *fault;
};

int fault_set(struct fault *fault, const char *code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_vset(&fault->error, format, args);
    va_end(args);
    fault->code = code;
    return -1;
}

static int locate(const struct module *module, const char *place)
{
    AUTO_BUF position = {0};

    js_position(&position, module->source, place);
    return error_prefix(&module->fault->error, "%s:%s", module->path, position.ptr);
}

static int check_specifier(const struct module *module, struct str literal)
{
    AUTO_BUF specifier = {0};
    AUTO_BUF quoted = {0};
    AUTO_BUF path = {0};

    js_string_value(&specifier, literal);
    json_write_string(&quoted, buf_str(&specifier));
    if (!module_resolve(&path, module->path, buf_str(&specifier)))
        return fault_set(module->fault, "module_not_found",
                         "cannot import %.300s: only paths within the bundle, starting with ./, "
                         "../ or /, can be imported, so packages must be bundled first",
                         quoted.ptr);

    const char *type = json_get_text(module->types, path.ptr);
    if (!type)
        return fault_set(module->fault, "module_not_found",
                         "cannot import %.300s: the bundle has no such file", quoted.ptr);
    if (streq(type, MEDIA_SOURCE_MAP))
        return fault_set(module->fault, "unsupported_media_type",
                         "cannot import %.300s: it is a source map", quoted.ptr);
    return 0;
}

void module_write_specifier(struct buf *out, const char *path)
{
    AUTO_FREE char *specifier = xasprintf("/%s", path);

    json_write_string(out, str_of(specifier));
}

/* Both declarations are hoisted, so they may come after the last line. */
static void append_load(struct buf *out, const char *path)
{
    buf_puts(out, "\nimport {load as " LOAD "$} from \"/" LOADER_MODULE "\";"
                  "function " LOAD "(specifier) { return " LOAD "$(specifier, ");
    json_write_string(out, str_of(path));
    buf_puts(out, "); }\n");
}

static int rewrite(struct buf *out, const struct module *module)
{
    size_t count;
    AUTO_FREE struct js_import *imports = js_imports(module->source, &count);
    const char *copied = module->source.ptr;
    bool loads = false;

    for (const struct js_import *use = imports; use < imports + count; use++) {
        if (use->kind == JS_STATIC) {
            if (check_specifier(module, use->literal) < 0)
                return locate(module, use->literal.ptr);
            continue;
        }
        buf_add(out, copied, (size_t)(use->keyword - copied));
        copied = use->keyword + strlen(LOAD);
        loads |= use->kind == JS_DYNAMIC;
        if (use->kind == JS_DYNAMIC)
            buf_puts(out, LOAD);
        else /* The escape means the same in a literal or a name, but no keyword may have one. */
            buf_printf(out, "%.2s\\u0070ort", use->keyword);
    }
    buf_add(out, copied, (size_t)(module->source.ptr + module->source.len - copied));
    if (loads)
        append_load(out, module->path);
    return 0;
}

static int prepare_text(struct buf *out, struct module module, bool is_code)
{
    size_t mark = after_prefix(module.source.ptr, BOM) ? strlen(BOM) : 0;

    module.source = (struct str){module.source.ptr + mark, module.source.len - mark};
    size_t valid = utf8_valid_length(module.source);
    if (valid < module.source.len) {
        fault_set(module.fault, INVALID_MODULE, "this is not UTF-8");
        return locate(&module, module.source.ptr + valid);
    }
    if (is_code)
        return rewrite(out, &module);
    buf_put(out, module.source);
    return 0;
}

int module_prepare(struct buf *content, const char *path, const json_t *types, struct fault *fault)
{
    const char *type = json_get_text(types, path);

    if (streq(type, MEDIA_WASM) &&
        (content->len < 4 || memcmp(content->ptr, WASM_MAGIC, sizeof WASM_MAGIC - 1) != 0))
        return fault_set(fault, INVALID_MODULE, "%s: this is not WebAssembly", path);
    if (!streq(type, MEDIA_MODULE) && !streq(type, MEDIA_TEXT))
        return 0;

    AUTO_BUF original = *content;
    *content = (struct buf){0};
    return prepare_text(content, (struct module){path, buf_str(&original), types, fault},
                        streq(type, MEDIA_MODULE));
}

/* Its import() calls are the only real ones, and each has a literal. */
void module_write_loader(struct buf *out, json_t *types)
{
    const char *path;
    json_t *type;

    buf_puts(out, "import {loader} from \"tako:main.js\";\n"
                  "export const load = loader({__proto__: null,\n");
    json_object_foreach(types, path, type) {
        buf_putc(out, '[');
        json_write_string(out, str_of(path));
        if (streq(json_string_value(type), MEDIA_SOURCE_MAP)) {
            buf_puts(out, "]: null,\n");
            continue;
        }
        buf_puts(out, "]: () => import(");
        module_write_specifier(out, path);
        buf_puts(out, "),\n");
    }
    buf_puts(out, "});\n");
}
