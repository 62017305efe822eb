/*
 * Nothing that can load a module is missed. Up to the scanner's first guess the tokens are exact,
 * and from there on every `import` and `export` in the text is listed, wherever it stands. What
 * follows a keyword is read without a guess, so a parser that sees the keyword reads the same.
 */
#include "base/js_tokens.h"

#define NONE SIZE_MAX

enum {
    KEYWORD_BYTES = sizeof "import" - 1
};

/* An import( whose parenthesis is open. */
struct call {
    size_t index, depth;
};

struct finder {
    struct js_scanner scanner;
    struct js_token token;
    const char *searched; /* all before it is accounted for */
    struct buf found;     /* of struct js_import */
    struct buf calls;     /* of struct call */
};

static struct js_import *entry(const struct finder *finder, size_t index)
{
    return (struct js_import *)finder->found.ptr + index;
}

static size_t add_word(struct finder *finder, const char *keyword)
{
    buf_add(&finder->found, &(struct js_import){JS_WORD, keyword, {0}}, sizeof(struct js_import));
    return finder->found.len / sizeof(struct js_import) - 1;
}

static bool is_whole_word(struct str source, const char *word)
{
    const char *after = word + KEYWORD_BYTES;

    return (word == source.ptr || !js_is_name_byte(word[-1])) &&
           (after == source.ptr + source.len || !js_is_name_byte(*after));
}

/* Lists the doubtful words up to the present token, which the caller accounts for. */
static void pass_token(struct finder *finder)
{
    const char *doubt = finder->scanner.doubt, *end = finder->token.text.ptr;
    const char *at = !doubt ? end : doubt > finder->searched ? doubt : finder->searched;

    for (; end - at >= KEYWORD_BYTES; at++)
        if ((!memcmp(at, "import", KEYWORD_BYTES) || !memcmp(at, "export", KEYWORD_BYTES)) &&
            is_whole_word(finder->scanner.source, at))
            add_word(finder, at);
    finder->searched = end + finder->token.text.len;
}

/* The entry whose parenthesis the present token closes, or NONE. */
static size_t close_call(struct finder *finder)
{
    if (!finder->calls.len)
        return NONE;

    struct call call = ((struct call *)(finder->calls.ptr + finder->calls.len))[-1];
    if (call.depth <= finder->scanner.open.len)
        return NONE;
    buf_truncate(&finder->calls, finder->calls.len - sizeof call);
    return call.index;
}

static void advance(struct finder *finder)
{
    size_t closed = close_call(finder);

    finder->token = js_next(&finder->scanner);
    if (closed != NONE && js_is(finder->token, "{"))
        entry(finder, closed)->kind = JS_WORD; /* a method of that name */
}

static bool accept(struct finder *finder, const char *text)
{
    if (!js_is(finder->token, text))
        return false;
    advance(finder);
    return true;
}

static bool at_keyword(const struct finder *finder)
{
    return js_is(finder->token, "import") || js_is(finder->token, "export");
}

static bool accept_name(struct finder *finder)
{
    if (finder->token.kind != JS_NAME && finder->token.kind != JS_STRING)
        return false;
    if (at_keyword(finder)) {
        pass_token(finder);
        add_word(finder, finder->token.text.ptr);
    }
    advance(finder);
    return true;
}

/* After the brace of `{a, b as c}`. */
static bool accept_list(struct finder *finder)
{
    while (accept_name(finder) || accept(finder, ","))
        ;
    return accept(finder, "}");
}

static void read_specifier(struct finder *finder, size_t index)
{
    if (finder->token.kind != JS_STRING)
        return;
    entry(finder, index)->kind = JS_STATIC;
    entry(finder, index)->literal = finder->token.text;
}

static void read_call(struct finder *finder, size_t index)
{
    buf_add(&finder->calls, &(struct call){index, finder->scanner.open.len}, sizeof(struct call));
    entry(finder, index)->kind = JS_DYNAMIC;
    advance(finder);

    struct js_token argument = finder->token;
    if (argument.kind != JS_STRING)
        return;
    advance(finder);
    if (js_is(finder->token, ")") || js_is(finder->token, ","))
        entry(finder, index)->literal = argument.text;
}

/* Each of these returns false if the keyword surely loads nothing. */

static bool read_import(struct finder *finder, size_t index)
{
    if (js_is(finder->token, "(")) {
        read_call(finder, index);
        return true;
    }
    if (accept(finder, "."))
        return !str_equal(finder->token.text, STR("meta"));
    if (finder->token.kind == JS_PUNCTUATOR && !js_is(finder->token, "*") &&
        !js_is(finder->token, "{"))
        return false;
    /* A string ends the clause, unless it is a name in the list. */
    while (finder->token.kind != JS_STRING &&
           (accept_name(finder) || accept(finder, ",") || accept(finder, "*") ||
            (accept(finder, "{") && accept_list(finder))))
        ;
    read_specifier(finder, index);
    return true;
}

static bool read_export(struct finder *finder, size_t index)
{
    if (accept(finder, "*")) {
        if (accept(finder, "as"))
            accept_name(finder);
    } else if (!accept(finder, "{") || !accept_list(finder)) {
        return false;
    }
    if (!accept(finder, "from"))
        return false;
    read_specifier(finder, index);
    return true;
}

static void read_keyword(struct finder *finder)
{
    bool imports = js_is(finder->token, "import");

    pass_token(finder);
    size_t index = add_word(finder, finder->token.text.ptr);
    advance(finder);
    if (imports ? read_import(finder, index) : read_export(finder, index))
        return;

    size_t later = finder->found.len - (index + 1) * sizeof(struct js_import);
    memmove(entry(finder, index), entry(finder, index + 1), later);
    buf_truncate(&finder->found, finder->found.len - sizeof(struct js_import));
}

struct js_import *js_imports(struct str source, size_t *count)
{
    struct finder finder = {.scanner.source = source, .searched = source.ptr};

    for (advance(&finder); finder.token.kind != JS_END;)
        if (at_keyword(&finder))
            read_keyword(&finder);
        else
            advance(&finder);
    pass_token(&finder);

    js_scanner_free(&finder.scanner);
    buf_free(&finder.calls);
    *count = finder.found.len / sizeof(struct js_import);
    return (struct js_import *)buf_take(&finder.found);
}
