/* The modules of runtime/. As workerd's extensions they can have no folders or relative imports. */
#include "apps/modules/modules.h"
#include "base/js_tokens.h"
#include "wire/artifact.h"

void runtime_write_name(struct buf *out, const char *path)
{
    buf_puts(out, "tako:");
    for (const char *c = after_prefix(path, "runtime/"); *c; c++)
        buf_putc(out, *c == '/' ? ':' : *c);
}

static void write_specifier(struct buf *out, const char *path)
{
    buf_putc(out, '"');
    runtime_write_name(out, path);
    buf_putc(out, '"');
}

void runtime_write_module(struct buf *out, const struct embedded *file)
{
    const char *copied = file->start;
    size_t count;
    AUTO_FREE struct js_import *imports =
        js_imports((struct str){file->start, (size_t)(file->end - file->start)}, &count);

    for (const struct js_import *use = imports; use < imports + count; use++) {
        AUTO_BUF specifier = {0};
        AUTO_BUF path = {0};

        if (use->kind != JS_STATIC)
            continue;
        js_string_value(&specifier, use->literal);
        if (!module_resolve(&path, file->path, buf_str(&specifier)))
            continue; /* one of workerd's own */
        buf_add(out, copied, (size_t)(use->literal.ptr - copied));
        write_specifier(out, path.ptr);
        copied = use->literal.ptr + use->literal.len;
    }
    buf_add(out, copied, (size_t)(file->end - copied));
}

void runtime_write_events(struct buf *out)
{
    for (const struct embedded *file = runtime_files; file->path; file++) {
        const char *name = after_prefix(file->path, "runtime/events/");

        if (!name)
            continue;
        buf_printf(out, "export {default as \"%.*s\"} from ", (int)strcspn(name, "."), name);
        write_specifier(out, file->path);
        buf_puts(out, ";\n");
    }
}

void runtime_write_main(struct buf *out, const char *entrypoint)
{
    buf_puts(out, "import {entrances} from \"tako:main.js\";\n"
                  "import \"/" LOADER_MODULE "\";\n"
                  "import * as module from ");
    module_write_specifier(out, entrypoint);
    buf_puts(out, ";\nexport const {fetch, event} = entrances(module);\n");
}
