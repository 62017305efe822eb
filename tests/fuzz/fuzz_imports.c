/* Modules: tokens tile the source, and preparing one keeps its lines and leaves no import(). */
#include "apps/modules/modules.h"
#include "base/js_tokens.h"
#include "fuzz.h"
#include "wire/artifact.h"

static json_t *types;

void fuzz_start(void)
{
    types = json_pack("{ss,ss,ss}", "a/m.js", MEDIA_MODULE, "b.js", MEDIA_MODULE, "b.map",
                      MEDIA_SOURCE_MAP);
    seed_files("", "{runtime/bindings,examples/*/src}/*.js", "");
    seed(STR("#!x\nimport a, {b as c} from '../b.js'; export * as d from \"/a/./\\u{6d}.js\";"));
    seed(STR("import.meta; x = `${await import(`./${y}`)}` / 2; if (z) /import('a')/.test(1)"));
    seed(STR("class A { import(x) {} }; ({import: 1}).import(); {} /export/ // \xe2\x80\xa8 <!--"));
}

static void check_tokens(struct str source)
{
    AUTO_JS_SCANNER scanner = {.source = source};
    const char *end = source.ptr;

    for (struct js_token token; (token = js_next(&scanner)).kind != JS_END;) {
        AUTO_BUF value = {0};
        AUTO_BUF path = {0};

        assert(token.text.len && token.text.ptr >= end);
        end = token.text.ptr + token.text.len;
        assert(end <= source.ptr + source.len);
        if (token.kind != JS_STRING)
            continue;
        js_string_value(&value, token.text);
        if (module_resolve(&path, "a/m.js", buf_str(&value)))
            assert(path.ptr[0] != '/' && !after_prefix(path.ptr, "../") &&
                   !strstr(path.ptr, "/../"));
    }
}

static size_t count_lines(struct str text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.len; i++)
        count += text.ptr[i] == '\n';
    return count;
}

void fuzz_one(struct str input)
{
    AUTO_BUF module = {0};
    struct fault fault;
    size_t count;

    check_tokens(input);
    buf_put(&module, input);
    if (module_prepare(&module, "a/m.js", types, &fault) < 0) {
        assert(after_prefix(fault.error.message, "a/m.js:"));
        return;
    }
    size_t added = count_lines(buf_str(&module)) - count_lines(input);
    assert(added == 0 || added == 2);

    AUTO_FREE struct js_import *imports = js_imports(buf_str(&module), &count);
    for (size_t i = 0; i < count; i++)
        assert(imports[i].kind != JS_DYNAMIC);
}
