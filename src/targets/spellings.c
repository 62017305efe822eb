/*
 * A secret has too many spellings to list: each JSON writer and URL encoder escapes its own set of
 * characters, and base64 depends on what precedes it. So the text is decoded instead, in each way
 * that it might have been encoded, and each reading is searched for the plain needles. What is
 * found there is traced back to the bytes that spelled it.
 */
#include "targets/spellings.h"

#include <ctype.h>

enum {
    ESCAPE_LAYERS = 2, /* as in JSON quoted in JSON */
    GAP = 0xff,        /* stands for what a decoder cannot read; no UTF-8 secret holds it */
};

/* A decoder runs once to fill `bytes`, and again to trace back if a secret was found in them. */
struct reading {
    struct buf bytes;
    const bool *found; /* for each of `bytes`; NULL on the first run */
    bool *traced;      /* for each byte of the text */
    size_t count;
    size_t traced_to;
};

/* Says that the text from `from` up to `to` spells `byte`. */
static void emit(struct reading *reading, unsigned byte, size_t from, size_t to)
{
    size_t at = reading->count++;

    if (!reading->found) {
        buf_putc(&reading->bytes, (char)byte);
    } else if (reading->found[at]) {
        /* A line break between two of a secret's bytes goes with them. */
        if (at > 0 && reading->found[at - 1] && reading->traced_to < from)
            from = reading->traced_to;
        memset(reading->traced + from, true, to - from);
        reading->traced_to = to;
    }
}

static void emit_utf8(struct reading *reading, unsigned character, size_t from, size_t to)
{
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    emit(reading, leads[more] | character >> (6 * more), from, to);
    while (more-- > 0)
        emit(reading, 0x80 | (character >> (6 * more) & 0x3f), from, to);
}

static int hex_digit(char c)
{
    if (!isxdigit((unsigned char)c))
        return -1;
    return c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
}

/* Of both alphabets. */
static int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == '+' || c == '-')
        return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

/*
 * The length of an escape at `at` that fits `shape`, where each '#' is a hex digit of `value`, or
 * 0. An escape that the end of the text interrupts fits too, so the length may reach past the end.
 */
static size_t read_escape(struct str text, size_t at, const char *shape, unsigned *value)
{
    *value = 0;
    for (size_t i = 0; shape[i] && at + i < text.len; i++) {
        char c = text.ptr[at + i];

        if (shape[i] == '#' ? hex_digit(c) < 0 : c != shape[i])
            return 0;
        if (shape[i] == '#')
            *value = *value << 4 | (unsigned)hex_digit(c);
    }
    return strlen(shape);
}

/* Decodes the escape at `at`, of JSON, Python's repr() or a shell, and returns its end. */
static size_t decode_backslash(struct reading *reading, struct str text, size_t at)
{
    static const char letters[] = "abfnrtvE", meanings[] = "\a\b\f\n\r\t\v\033";
    unsigned value, low;
    size_t end;

    if ((end = at + read_escape(text, at, "\\u####", &value)) > at) {
        if (value >> 10 == 0xd800 >> 10 && read_escape(text, end, "\\u####", &low)) {
            value = 0x10000 + ((value & 0x3ff) << 10 | (low & 0x3ff));
            end += end - at;
        }
        if (end <= text.len)
            emit_utf8(reading, value, at, end);
    } else if ((end = at + read_escape(text, at, "\\x##", &value)) > at) {
        if (end <= text.len)
            emit(reading, value, at, end);
    } else if ((end = at + read_escape(text, at, "\\###", &value)) > at && !(value & 0xc88)) {
        if (end <= text.len)
            emit(reading, (value >> 2 & 0300) | (value >> 1 & 070) | (value & 07), at, end);
    } else {
        unsigned char next = (unsigned char)text.ptr[at + 1];
        const char *letter = memchr(letters, next, sizeof letters - 1);
        bool itself = ispunct(next) || next == ' ';

        end = at + (letter || itself ? 2 : 1);
        emit(reading,
             letter   ? (unsigned)meanings[letter - letters]
             : itself ? next
                      : '\\',
             at, end);
    }
    return end;
}

static void decode_backslashes(struct reading *reading, struct str text, int variant)
{
    (void)variant;
    for (size_t at = 0; at < text.len;) {
        if (text.ptr[at] == '\\') {
            at = decode_backslash(reading, text, at);
        } else {
            emit(reading, (unsigned char)text.ptr[at], at, at + 1);
            at++;
        }
    }
}

/* In a shell's single quotes, as `set -x` and shlex.quote() write them, a quote is spelled out. */
static void decode_quotes(struct reading *reading, struct str text, int variant)
{
    (void)variant;
    for (size_t at = 0, len; at < text.len; at += len) {
        unsigned none;

        len = read_escape(text, at, "'\\''", &none) ?: read_escape(text, at, "'\"'\"'", &none);
        if (len == 0 || at + len > text.len)
            len = 1;
        emit(reading, (unsigned char)text.ptr[at], at, at + len);
    }
}

/* `plus` is what a '+' means: itself in a path, a space in a form. */
static void decode_percents(struct reading *reading, struct str text, int plus)
{
    for (size_t at = 0, len; at < text.len; at += len) {
        unsigned value;

        len = read_escape(text, at, "%##", &value);
        if (len == 0) {
            value = text.ptr[at] == '+' ? (unsigned)plus : (unsigned char)text.ptr[at];
            len = 1;
        }
        if (at + len <= text.len)
            emit(reading, value, at, at + len);
    }
}

/* Reads digits of `width` bits as one stream, without the first `skip` of each run. */
static void decode_digits(struct reading *reading, struct str text, int width, int skip)
{
    unsigned bits = 0;
    int held = 0, run = 0;

    for (size_t at = 0, from = 0; at < text.len; at++) {
        char c = text.ptr[at];
        int digit = width == 4 ? hex_digit(c) : base64_digit(c);

        /* Tools wrap long lines, and print a fingerprint as AB:CD. */
        if (run > 0 && (c == '\n' || c == '\r' || (c == ':' && width == 4)))
            continue;
        run = digit < 0 ? 0 : run + 1;
        if (run <= skip) {
            emit(reading, GAP, at, at);
            held = 0;
            continue;
        }
        bits = bits << width | (unsigned)digit;
        from = held ? from : at;
        held += width;
        if (held < 8)
            continue;
        held -= 8;
        /* Bits left over are padded with '='. */
        for (int pad = held; pad > 0 && at + 1 < text.len && text.ptr[at + 1] == '='; pad -= 2)
            at++, run = 0;
        emit(reading, bits >> held & 0xff, from, at + 1);
        from = at;
        held = run ? held : 0;
    }
}

static void decode_hex(struct reading *reading, struct str text, int skip)
{
    decode_digits(reading, text, 4, skip);
}

static void decode_base64(struct reading *reading, struct str text, int skip)
{
    decode_digits(reading, text, 6, skip);
}

/* Whether it has `count` digits in a row, with nothing between that decode_digits() stops at. */
static bool has_digits(struct str text, size_t count)
{
    size_t run = 0;

    for (size_t at = 0; at < text.len && run < count; at++) {
        char c = text.ptr[at];

        if (base64_digit(c) >= 0)
            run++;
        else if (c != '\n' && c != '\r' && c != ':' && c != '=')
            run = 0;
    }
    return run >= count;
}

static const struct decoder {
    void (*decode)(struct reading *reading, struct str text, int variant);
    int variant;
    char escape; /* without it the text has nothing to decode; 0 if it is digits and no escaping */
} decoders[] = {
    {decode_backslashes, 0, '\\'}, {decode_quotes, 0, '\''}, {decode_percents, '+', '%'},
    {decode_percents, ' ', '+'},   {decode_hex, 0, 0},       {decode_hex, 1, 0},
    {decode_base64, 0, 0},         {decode_base64, 1, 0},    {decode_base64, 2, 0},
    {decode_base64, 3, 0},
};

static bool find(const struct search *search, struct str text, int layers, bool *found);

static bool find_decoded(const struct search *search, struct str text, int layers,
                         const struct decoder *decoder, bool *traced)
{
    struct reading reading = {.bytes.secret = true, .traced = traced};

    decoder->decode(&reading, text, decoder->variant);

    AUTO_BUF bytes = reading.bytes;
    if (decoder->escape && str_equal(buf_str(&bytes), text))
        return false; /* the caller searches that, and deeper */

    AUTO_FREE bool *found = xcalloc(bytes.len, sizeof *found);
    if (decoder->escape ? !find(search, buf_str(&bytes), layers - 1, found)
                        : !needles_find(&search->needles, buf_str(&bytes), search->rules, found))
        return false;

    reading = (struct reading){.found = found, .traced = traced};
    decoder->decode(&reading, text, decoder->variant);
    /* What the cut left of the next character is part of the secret too. */
    if (search->rules.cut_short && found[bytes.len - 1])
        memset(traced + reading.traced_to, true, text.len - reading.traced_to);
    return true;
}

static bool find(const struct search *search, struct str text, int layers, bool *found)
{
    bool any = needles_find(&search->needles, text, search->rules, found);
    /* A byte takes more than one digit, so most text has no run that could spell a needle. */
    bool may_spell = search->rules.cut_short || has_digits(text, search->needles.least);

    for (const struct decoder *decoder = decoders; decoder < decoders + COUNT(decoders); decoder++)
        if (decoder->escape ? layers > 0 && memchr(text.ptr, decoder->escape, text.len) : may_spell)
            any |= find_decoded(search, text, layers, decoder, found);
    return any;
}

bool spellings_find(const struct search *search, struct str text, bool *found)
{
    return text.len > 0 && find(search, text, ESCAPE_LAYERS, found);
}
