#include "base/js_tokens.h"

#include <ctype.h>

/* In `open`, beside the brackets themselves. */
enum {
    CONDITION = 'c', /* the parenthesis of if, for or while, which a statement follows */
    SUBSTITUTION = '$',
};

static struct str rest(const struct js_scanner *scanner)
{
    return (struct str){scanner->source.ptr + scanner->at, scanner->source.len - scanner->at};
}

static bool at_end(const struct js_scanner *scanner)
{
    return scanner->at == scanner->source.len;
}

static char peek(const struct js_scanner *scanner)
{
    return at_end(scanner) ? '\0' : scanner->source.ptr[scanner->at];
}

static bool take(struct js_scanner *scanner, struct str text)
{
    if (!str_starts_with(rest(scanner), text))
        return false;
    scanner->at += text.len;
    return true;
}

static bool take_newline(struct js_scanner *scanner)
{
    return take(scanner, STR("\n")) || take(scanner, STR("\r\n")) || take(scanner, STR("\r")) ||
           take(scanner, STR("\u2028")) || take(scanner, STR("\u2029"));
}

/* The bytes of the white space or line end that comes next, if it is not ASCII. */
static size_t wide_space(const struct js_scanner *scanner)
{
    uint32_t c = 0;
    size_t len = peek(scanner) & 0x80 ? utf8_decode(rest(scanner), &c) : 0;
    bool is_space = c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
                    c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000 || c == 0xfeff;

    return is_space ? len : 0;
}

/* Returns whether it passed the end of a line. */
static bool skip_blanks(struct js_scanner *scanner)
{
    for (bool new_line = false;;) {
        if (take_newline(scanner)) {
            new_line = true;
        } else if (isspace((unsigned char)peek(scanner))) {
            scanner->at++;
        } else if (wide_space(scanner)) {
            scanner->at += wide_space(scanner);
        } else if (take(scanner, STR("//")) || (scanner->at == 0 && take(scanner, STR("#!")))) {
            while (!at_end(scanner) && !take_newline(scanner))
                scanner->at++;
            new_line = true;
        } else if (take(scanner, STR("/*"))) {
            while (!at_end(scanner) && !take(scanner, STR("*/")))
                if (take_newline(scanner))
                    new_line = true;
                else
                    scanner->at++;
        } else {
            return new_line;
        }
    }
}

/* Takes one character of a literal. An escaped one comes back as the backslash. */
static char take_literal(struct js_scanner *scanner)
{
    char c = scanner->source.ptr[scanner->at++];

    if (c == '\\' && !at_end(scanner) && !take_newline(scanner))
        scanner->at++;
    return c;
}

static void scan_string(struct js_scanner *scanner)
{
    char quote = take_literal(scanner);

    while (!at_end(scanner) && peek(scanner) != '\n' && take_literal(scanner) != quote)
        ;
}

static void scan_template(struct js_scanner *scanner)
{
    scanner->at++;
    while (!at_end(scanner) && !take(scanner, STR("`"))) {
        if (take(scanner, STR("${"))) {
            buf_putc(&scanner->open, SUBSTITUTION);
            scanner->before_operand = true;
            return;
        }
        take_literal(scanner);
    }
}

static void scan_name(struct js_scanner *scanner)
{
    while (!wide_space(scanner)) {
        if (take(scanner, STR("\\u{"))) {
            while (isxdigit((unsigned char)peek(scanner)))
                scanner->at++;
            take(scanner, STR("}"));
        } else if (js_is_name_byte(peek(scanner)) || peek(scanner) & 0x80) {
            scanner->at++;
        } else {
            return;
        }
    }
}

static void scan_regex(struct js_scanner *scanner)
{
    bool in_class = false;

    scanner->at++;
    while (!at_end(scanner) && peek(scanner) != '\n') {
        char c = take_literal(scanner);

        if (c == '/' && !in_class)
            break;
        in_class = c == '[' || (in_class && c != ']');
    }
    scan_name(scanner);
}

static void begin_doubt(struct js_scanner *scanner)
{
    if (!scanner->doubt)
        scanner->doubt = rest(scanner).ptr;
}

static void scan_number(struct js_scanner *scanner)
{
    while (isalnum((unsigned char)peek(scanner)) || peek(scanner) == '_' || peek(scanner) == '.')
        scanner->at++;
    /* A member may follow, as in `1.5. toFixed`, or anything else, as in `1. in`. */
    if (rest(scanner).ptr[-1] == '.')
        begin_doubt(scanner);
}

static char innermost(const struct js_scanner *scanner)
{
    return scanner->open.len ? scanner->open.ptr[scanner->open.len - 1] : '\0';
}

static void close_bracket(struct js_scanner *scanner)
{
    if (scanner->open.len)
        buf_truncate(&scanner->open, scanner->open.len - 1);
}

static void scan_punctuator(struct js_scanner *scanner)
{
    char c = peek(scanner);

    if (take(scanner, STR("++")) || take(scanner, STR("--")))
        return;
    if (!take(scanner, STR("...")) && !take(scanner, STR("=>")))
        scanner->at++;
    scanner->before_operand = c != ']' && (c != ')' || innermost(scanner) == CONDITION);
    if (c == '(' && scanner->before_condition)
        buf_putc(&scanner->open, CONDITION);
    else if (c == '(' || c == '[' || c == '{')
        buf_putc(&scanner->open, c);
    else if (c == ')' || c == ']' || c == '}')
        close_bracket(scanner);
}

static bool is_one_of(struct js_token token, const char *const *words)
{
    while (*words && !js_is(token, *words))
        words++;
    return *words != NULL;
}

static bool starts_regex(struct js_scanner *scanner, bool after_operator, bool new_line)
{
    static const char *const keywords[] = {
        "await", "break",  "case", "continue", "debugger",   "default", "delete",
        "do",    "else",   "in",   "new",      "instanceof", "extends", "return",
        "throw", "typeof", "void", "yield",    NULL};
    static const char *const ambiguous[] = {"}", "++", "--", "of", NULL};
    bool is_regex =
        after_operator || scanner->last.kind == JS_END || is_one_of(scanner->last, keywords);

    /* A line's end may have ended the statement. */
    if (is_one_of(scanner->last, ambiguous) || (new_line && !is_regex))
        begin_doubt(scanner);
    return is_regex;
}

static enum js_kind scan(struct js_scanner *scanner, bool new_line)
{
    bool after_operator = scanner->before_operand;
    char c = peek(scanner);

    scanner->before_operand = false;
    if (at_end(scanner))
        return JS_END;
    if (isdigit((unsigned char)c))
        return scan_number(scanner), JS_NUMBER;
    if (js_is_name_byte(c) || c & 0x80)
        return scan_name(scanner), JS_NAME;
    if (c == '"' || c == '\'')
        return scan_string(scanner), JS_STRING;
    if (c == '}' && innermost(scanner) == SUBSTITUTION)
        return close_bracket(scanner), scan_template(scanner), JS_TEMPLATE;
    if (c == '`')
        return scan_template(scanner), JS_TEMPLATE;
    if (c == '/' && starts_regex(scanner, after_operator, new_line))
        return scan_regex(scanner), JS_REGEX;
    return scan_punctuator(scanner), JS_PUNCTUATOR;
}

struct js_token js_next(struct js_scanner *scanner)
{
    static const char *const conditional[] = {"if", "for", "while", "with", NULL};
    bool new_line = skip_blanks(scanner);
    struct js_token token = {.text.ptr = rest(scanner).ptr};

    token.kind = scan(scanner, new_line);
    token.text.len = (size_t)(rest(scanner).ptr - token.text.ptr);
    token.is_member = token.kind == JS_NAME && js_is(scanner->last, ".");
    scanner->before_condition =
        is_one_of(token, conditional) || (js_is(token, "await") && js_is(scanner->last, "for"));
    return scanner->last = token;
}

void js_scanner_free(struct js_scanner *scanner)
{
    buf_free(&scanner->open);
}

bool js_is(struct js_token token, const char *text)
{
    return (token.kind == JS_NAME || token.kind == JS_PUNCTUATOR) && *token.text.ptr == *text &&
           !token.is_member && str_equal(token.text, str_of(text));
}

bool js_is_name_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '#' || c == '\\';
}
