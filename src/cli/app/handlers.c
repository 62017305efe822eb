/* Reading the keys of a module's default export, where it is written as an object literal. */
#include "base/js_tokens.h"
#include "cli/app/code.h"

const char *const handler_names[HANDLER_COUNT] = {"fetch", "scheduled", "queue"};

enum {
    MAX_SPREADS = 16
};

/* The last tokens, newest first. */
struct window {
    struct js_scanner scanner;
    struct js_token at[4];
};

static void window_free(struct window *window)
{
    js_scanner_free(&window->scanner);
}

static bool slide(struct window *window)
{
    memmove(window->at + 1, window->at, sizeof window->at - sizeof *window->at);
    window->at[0] = js_next(&window->scanner);
    return window->at[0].kind != JS_END;
}

static size_t depth(const struct window *window)
{
    return window->scanner.open.len;
}

/* An enum handler, or -1. */
static int handler_named(struct js_token key)
{
    AUTO_BUF name = {0};

    if (key.kind == JS_STRING)
        js_string_value(&name, key.text);
    else
        buf_put(&name, key.text);
    return str_index(buf_str(&name), handler_names, HANDLER_COUNT);
}

static void read_variable(struct default_export *out, struct str source, struct str name);

/* From just after the dots. Only a bare variable is followed, and not for ever. */
static void read_spread(struct default_export *out, struct window *window)
{
    const struct js_token *at = window->at;
    bool was_known = out->is_known;

    out->is_known = false;
    if (slide(window) && at[0].kind == JS_NAME && slide(window) &&
        (js_is(at[0], ",") || js_is(at[0], "}")) && out->spreads++ < MAX_SPREADS)
        read_variable(out, window->scanner.source, at[1].text);
    out->is_known &= was_known;
}

/* From just after its opening brace. A key is what comes before one of ( : , } in a member. */
static void read_object(struct default_export *out, struct window *window)
{
    const struct js_token *at = window->at;
    size_t inside = depth(window);
    bool in_key = true;

    out->is_known = true;
    while (depth(window) >= inside && slide(window)) {
        if (in_key && js_is(at[0], "...")) {
            read_spread(out, window);
            in_key = false;
        } else if (in_key && js_is(at[0], "[")) {
            out->is_known = in_key = false;
        } else if (in_key && at[0].kind == JS_PUNCTUATOR && !js_is(at[0], "*")) {
            int handler = handler_named(at[1]);

            if (handler >= 0)
                out->has[handler] = true;
            in_key = false;
        }
        in_key |= js_is(at[0], ",") && depth(window) == inside;
    }
}

static bool is_variable(struct js_token token, struct str name)
{
    return token.kind == JS_NAME && !token.is_member && str_equal(token.text, name);
}

/* `NAME = {` at the top, unless more is added later. */
static void read_variable(struct default_export *out, struct str source, struct str name)
{
    CLEANUP(window_free) struct window window = {.scanner.source = source};
    const struct js_token *at = window.at;
    bool is_extended = false;

    while (slide(&window)) {
        if (depth(&window) == 1 && js_is(at[0], "{") && js_is(at[1], "=") &&
            is_variable(at[2], name)) {
            read_object(out, &window);
        } else if (js_is(at[0], "=") && at[1].is_member && is_variable(at[3], name) &&
                   handler_named(at[1]) >= 0) {
            out->has[handler_named(at[1])] = true;
        } else if (is_variable(at[0], name) && js_is(at[1], "(")) {
            is_extended |= str_equal(at[2].text, STR("assign"));
        }
    }
    out->is_known &= !is_extended;
}

/* After `export default`. */
static void read_value(struct default_export *out, struct window *window)
{
    const struct js_token *at = window->at;

    while (slide(window) && js_is(at[0], "("))
        continue;
    if (js_is(at[0], "{")) {
        read_object(out, window);
    } else if (at[0].kind == JS_NAME) {
        slide(window);
        if (at[0].kind != JS_PUNCTUATOR || js_is(at[0], ";") || js_is(at[0], ")"))
            read_variable(out, window->scanner.source, at[1].text);
    }
}

/* After `export {`, for the `NAME as default` that bundlers write. */
static void read_list(struct default_export *out, struct window *window)
{
    const struct js_token *at = window->at;
    struct str name = {0};

    while (slide(window) && !js_is(at[0], "}")) {
        if (js_is(at[0], "default") && js_is(at[1], "as")) {
            out->place = at[0].text.ptr;
            name = at[2].text;
        }
    }
    slide(window);
    if (name.ptr && !js_is(at[0], "from"))
        read_variable(out, window->scanner.source, name);
}

struct default_export default_export_read(struct str source)
{
    CLEANUP(window_free) struct window window = {.scanner.source = source};
    const struct js_token *at = window.at;
    struct default_export found = {0};

    while (!found.place && slide(&window)) {
        if (!js_is(at[1], "export"))
            continue;
        if (js_is(at[0], "{")) {
            read_list(&found, &window);
        } else if (js_is(at[0], "default")) {
            found.place = at[1].text.ptr;
            read_value(&found, &window);
        }
    }
    return found;
}
