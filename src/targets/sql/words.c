/* As much of SQLite's tokenizer as it takes to see how a statement starts. A NUL ends the text. */
#include "targets/sql/internal.h"

#include <ctype.h>

const char *skip_blank(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text)) {
            text++;
        } else if (after_prefix(text, BOM)) {
            text += strlen(BOM);
        } else if (after_prefix(text, "--")) {
            text = strchrnul(text, '\n');
        } else if (after_prefix(text, "/*")) {
            for (text += 2; *text && !after_prefix(text, "*/");)
                text++;
            text += *text ? 2 : 0;
        } else {
            return text;
        }
    }
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

bool take_word(const char **text, const char *word)
{
    const char *start = skip_blank(*text);
    size_t len = strlen(word);

    if (sqlite3_strnicmp(start, word, (int)len) != 0 ||
        (is_in_name(word[0]) && is_in_name(start[len])))
        return false;
    *text = start + len;
    return true;
}

enum statement_kind statement_kind(const char *text)
{
    static const struct {
        const char *word;
        enum statement_kind kind;
    } starts[] = {
        {"SELECT", KIND_ROWS},    {"INSERT", KIND_ROWS},     {"UPDATE", KIND_ROWS},
        {"DELETE", KIND_ROWS},    {"WITH", KIND_ROWS},       {"REPLACE", KIND_ROWS},
        {"VALUES", KIND_ROWS},    {"EXPLAIN", KIND_EXPLAIN}, {"CREATE", KIND_CREATE},
        {"ANALYZE", KIND_CREATE}, {"REINDEX", KIND_CREATE},  {"ALTER", KIND_RESHAPE},
        {"DROP", KIND_RESHAPE},   {"PRAGMA", KIND_PRAGMA},
    };

    text = skip_blank(text);
    for (size_t i = 0; i < COUNT(starts); i++)
        if (take_word(&text, starts[i].word))
            return starts[i].kind;
    return KIND_OTHER;
}
