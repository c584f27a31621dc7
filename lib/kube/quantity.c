#include "lib/kube/quantity.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_NANOS ((__int128)INT64_MAX * QUANTITY_ONE)

enum {
    MAX_DIGITS = 100,
    NANO = -9,
};

static const char *const decimal_suffixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
static const char *const binary_suffixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

struct scale {
    enum quantity_style style;
    int64_t power_of_ten;
    size_t power_of_1024;
};

static bool parse_suffix(const char *suffix, struct scale *scale)
{
    *scale = (struct scale){0};
    for (size_t i = 0; i < COUNT_OF(decimal_suffixes); i++) {
        scale->power_of_ten = NANO + 3 * (int64_t)i;
        if (text_equal(suffix, decimal_suffixes[i]))
            return true;
    }
    for (size_t i = 1; i < COUNT_OF(binary_suffixes); i++) {
        *scale = (struct scale){QUANTITY_BINARY, 0, i};
        if (text_equal(suffix, binary_suffixes[i]))
            return true;
    }
    *scale = (struct scale){.style = QUANTITY_EXPONENT};
    if (tolower((unsigned char)*suffix) != 'e' ||
        !text_parse_integer(suffix + 1, &scale->power_of_ten))
        return false;
    /* Beyond these, any number is capped or rounded to the same result. */
    scale->power_of_ten = MAX(-1000, MIN(scale->power_of_ten, 1000));
    return true;
}

/* A number as decimal digits, the lowest first, so that any length multiplies exactly. */
struct digits {
    unsigned char items[MAX_DIGITS + 24];
    size_t count;
};

static void multiply(struct digits *digits, unsigned factor)
{
    unsigned carry = 0;
    for (size_t i = 0; i < digits->count || carry > 0; i++) {
        carry += digits->items[i] * factor;
        digits->items[i] = (unsigned char)(carry % 10);
        carry /= 10;
        digits->count += i == digits->count;
    }
}

static __int128 shift_and_round_up(const struct digits *digits, int64_t places)
{
    __int128 whole = 0;
    bool has_remainder = false;
    for (size_t i = digits->count; i-- > 0;) {
        if ((int64_t)i + places < 0)
            has_remainder = has_remainder || digits->items[i] != 0;
        else if (whole <= MAX_NANOS)
            whole = whole * 10 + digits->items[i];
    }
    for (; places > 0 && whole <= MAX_NANOS; places--)
        whole *= 10;
    return whole >= MAX_NANOS ? MAX_NANOS : whole + has_remainder;
}

bool quantity_parse(const char *text, struct quantity *quantity)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    size_t length = whole + (text[whole] == '.') + fraction;
    struct scale scale;
    if (whole + fraction == 0 || length > MAX_DIGITS || !parse_suffix(text + length, &scale))
        return false;

    struct digits digits = {0};
    for (size_t i = length; i-- > 0;)
        if (text[i] != '.')
            digits.items[digits.count++] = (unsigned char)(text[i] - '0');
    for (size_t i = 0; i < scale.power_of_1024; i++)
        multiply(&digits, 1024);
    __int128 nanos = shift_and_round_up(&digits, scale.power_of_ten - NANO - (int64_t)fraction);
    *quantity = (struct quantity){negative ? -nanos : nanos, scale.style};
    return true;
}

bool quantity_from_json(const json_t *value, struct quantity *quantity)
{
    if (json_is_real(value)) {
        AUTO_FREE char *text = memory_format("%.15g", json_real_value(value));
        return quantity_parse(text, quantity);
    }
    if (!json_is_integer(value))
        return json_is_string(value) && quantity_parse(json_string_value(value), quantity);
    *quantity = quantity_of(json_integer_value(value));
    return true;
}

struct quantity quantity_charged(const json_t *value)
{
    struct quantity quantity = {.nanos = value && !json_is_null(value) ? MAX_NANOS : 0};
    quantity_from_json(value, &quantity);
    return quantity;
}

struct quantity quantity_of(long long count)
{
    return (struct quantity){(__int128)count * QUANTITY_ONE, QUANTITY_DECIMAL};
}

void quantity_add(struct quantity *sum, struct quantity term, long long times)
{
    if (sum->nanos == 0)
        sum->style = term.style;
    sum->nanos += term.nanos * times;
}

static struct quantity_text print(__int128 number, const char *suffix)
{
    char digits[41] = {0};
    char *first = digits + sizeof digits - 1;
    for (__int128 rest = number < 0 ? -number : number; rest > 0; rest /= 10)
        *--first = (char)('0' + rest % 10);
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%s%s%.6s", number < 0 ? "-" : "", first, suffix);
    return result;
}

struct quantity_text quantity_format(struct quantity quantity)
{
    __int128 number = quantity.nanos;
    size_t step = 0;
    if (number == 0)
        return (struct quantity_text){"0"};
    __int128 whole = number / QUANTITY_ONE;
    if (quantity.style == QUANTITY_BINARY && number % QUANTITY_ONE == 0 &&
        (whole >= 1024 || whole <= -1024)) {
        for (; whole % 1024 == 0 && step + 1 < COUNT_OF(binary_suffixes); step++)
            whole /= 1024;
        return print(whole, binary_suffixes[step]);
    }
    for (; number % 1000 == 0 && step + 1 < COUNT_OF(decimal_suffixes); step++)
        number /= 1000;
    if (quantity.style != QUANTITY_EXPONENT || *decimal_suffixes[step] == '\0')
        return print(number, decimal_suffixes[step]);
    AUTO_FREE char *exponent = memory_format("e%d", NANO + 3 * (int)step);
    return print(number, exponent);
}
