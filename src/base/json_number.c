/* Doubles as their shortest decimals. Nothing here depends on the locale's decimal point. */
#include "base/json.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

/* The value 0.DIGITS times ten to the `point`, with no zero at either end of DIGITS. */
struct decimal {
    char digits[DBL_DECIMAL_DIG + 1];
    int count;
    long point;
};

/* Ignores the sign. False if it has more significant digits than any double needs. */
static bool decimal_read(struct decimal *out, struct str text)
{
    bool fraction = false;
    size_t at = 0, zeros = 0;

    *out = (struct decimal){0};
    for (; at < text.len && tolower((unsigned char)text.ptr[at]) != 'e'; at++) {
        char c = text.ptr[at];

        if (!isdigit((unsigned char)c)) {
            fraction |= c != '-' && c != '+';
        } else if (c == '0' && out->count == 0) {
            out->point -= fraction;
        } else if (c == '0') {
            out->point += !fraction;
            zeros++;
        } else {
            if (out->count + zeros >= DBL_DECIMAL_DIG)
                return false;
            for (; zeros > 0; zeros--)
                out->digits[out->count++] = '0';
            out->digits[out->count++] = c;
            out->point += !fraction;
        }
    }
    long exponent = 0, sign = 1;
    for (; at < text.len; at++) {
        if (text.ptr[at] == '-')
            sign = -1;
        else if (isdigit((unsigned char)text.ptr[at]) && exponent < INT32_MAX / 10)
            exponent = exponent * 10 + (text.ptr[at] - '0');
    }
    out->point += sign * exponent;
    return true;
}

static double scaled(uint64_t digits, long exponent)
{
    char text[48];

    snprintf(text, sizeof text, "%llue%ld", (unsigned long long)digits, exponent);
    return strtod(text, NULL);
}

/* Sets `out` to a decimal of at most `count` digits that reads back as `number`, if any. */
static bool decimal_try(struct decimal *out, double number, int count)
{
    char text[48];

    snprintf(text, sizeof text, "%.*e", count - 1, number);
    decimal_read(out, str_of(text));

    uint64_t digits = strtoull(out->digits, NULL, 10);
    for (int i = out->count; i < count; i++)
        digits *= 10;
    long exponent = out->point - count;
    if (scaled(digits, exponent) == number)
        return true;
    /* Doubles are twice as far apart above a power of two, so the farther decimal may serve. */
    if (scaled(digits + 1, exponent) != number)
        return false;
    snprintf(text, sizeof text, "%llue%ld", (unsigned long long)digits + 1, exponent);
    return decimal_read(out, str_of(text));
}

static struct decimal shortest(double positive)
{
    struct decimal decimal;

    /* Up to DBL_DIG digits survive any normal double, so a shorter form shows as zeros. */
    for (int count = isnormal(positive) ? DBL_DIG : 1; !decimal_try(&decimal, positive, count);)
        count++;
    return decimal;
}

bool json_number_is_exact(struct str literal)
{
    struct decimal given;

    if (!decimal_read(&given, literal))
        return false;
    if (given.count == 0 || (given.count <= DBL_DIG && labs(given.point) < -DBL_MIN_10_EXP))
        return true;

    double number = scaled(strtoull(given.digits, NULL, 10), given.point - given.count);
    if (number == 0 || isinf(number))
        return false;
    struct decimal kept = shortest(number);
    return kept.point == given.point && streq(kept.digits, given.digits);
}

bool json_number_is_multiple(double number, double divisor)
{
    if (number == 0 || (fabs(number) <= JSON_MAX_INTEGER && divisor == floor(divisor)))
        return fmod(number, divisor) == 0;

    struct decimal top = shortest(fabs(number)), bottom = shortest(divisor);
    long zeros = (top.point - top.count) - (bottom.point - bottom.count);
    uint64_t modulus = strtoull(bottom.digits, NULL, 10);
    uint64_t rest = strtoull(top.digits, NULL, 10) % modulus;

    for (long i = 0; i < zeros && rest != 0; i++)
        rest = rest * 10 % modulus;
    return zeros >= 0 && rest == 0;
}

/* The layouts are those of ECMAScript's Number::toString, which RFC 8785 adopts. */
void json_write_number(struct buf *out, double number)
{
    static const char zeros[] = "000000000000000000000";

    if (fabs(number) <= JSON_MAX_INTEGER && number == floor(number)) {
        buf_put_int(out, (int64_t)number);
        return;
    }
    if (number < 0)
        buf_putc(out, '-');

    struct decimal decimal = shortest(fabs(number));
    const char *digits = decimal.digits;
    int point = (int)decimal.point;

    if (point > 21 || point <= -6)
        buf_printf(out, "%c%s%se%+d", digits[0], digits[1] ? "." : "", digits + 1, point - 1);
    else if (point <= 0)
        buf_printf(out, "0.%.*s%s", -point, zeros, digits);
    else if (point < decimal.count)
        buf_printf(out, "%.*s.%s", point, digits, digits + point);
    else
        buf_printf(out, "%s%.*s", digits, point - decimal.count, zeros);
}
