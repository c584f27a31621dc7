#include "lib/base/text.h"

#include "lib/base/buffer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool text_is_set(const char *text)
{
    return text && text[0] != '\0';
}

bool text_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_equal_any_case(const char *left, const char *right)
{
    return left && right ? strcasecmp(left, right) == 0 : left == right;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

bool text_has_word(const char *text, const char *word)
{
    if (!text_is_set(word))
        return false;
    for (const char *hit = strstr(text, word); hit; hit = strstr(hit + 1, word)) {
        const char *start = hit - text >= 2 && text_after(hit - 2, "--") ? hit - 2 : hit;
        if ((start == text || !is_word_character(start[-1])) &&
            !is_word_character(hit[strlen(word)]))
            return true;
    }
    return false;
}

size_t text_read_character(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= smallest[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

bool text_has_control(const char *text)
{
    for (uint32_t code = 0; *text; text++)
        if (text_read_character(text, &code) > 0 && is_control(code))
            return true;
    return false;
}

/* The length of the printable UTF-8 character at `bytes`, or 0 if there is none. */
static size_t printable_length(const unsigned char *bytes)
{
    uint32_t code = 0;
    size_t length = text_read_character((const char *)bytes, &code);
    return code == '\t' || !is_control(code) ? length : 0;
}

char *text_printable(const char *text)
{
    struct buffer result = {0};
    const unsigned char *next = (const unsigned char *)text;
    while (*next) {
        const unsigned char *start = next;
        for (size_t length = printable_length(next); length > 0; length = printable_length(next))
            next += length;
        buffer_add(&result, start, (size_t)(next - start));
        if (*next)
            buffer_format(&result, "\\x%02x", *next++);
    }
    return buffer_steal(&result);
}

bool text_is_printable(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return text_equal(printable, text);
}

char *text_trim(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_slice(arena, text, length);
}

char *text_lower(struct arena *arena, const char *text)
{
    char *lower = arena_copy(arena, text);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lower;
}

bool text_parse_integer(const char *text, int64_t *number)
{
    if (!text || !isdigit((unsigned char)text[*text == '-' || *text == '+']))
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno != 0 || *end != '\0')
        return false;
    *number = parsed;
    return true;
}

bool text_parse_bool(const char *text, bool *truth)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (text_equal_any_case(text, spellings[i])) {
            *truth = i % 2 == 1;
            return true;
        }
    }
    return false;
}

/* Reads one number and its unit, and returns what follows, or NULL. */
static const char *parse_duration_term(const char *text, double *total_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1},
                 {"s", 1e3},   {"m", 60e3},  {"h", 3600e3}};
    char *end = NULL;
    double amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const char *rest = text_after(end, units[i].name);
        if (rest) {
            *total_ms += amount * units[i].ms;
            return rest;
        }
    }
    return NULL;
}

bool text_parse_duration(const char *text, int64_t *duration_ms)
{
    const double max_ms = 9.2e12; /* Go counts nanoseconds in 63 bits */
    if (!text)
        return false;
    bool negative = *text == '-';
    text += negative || *text == '+';
    double total_ms = 0;
    if (!text_equal(text, "0")) {
        do
            text = parse_duration_term(text, &total_ms);
        while (text_is_set(text));
    }
    if (!text || total_ms > max_ms)
        return false;
    *duration_ms = (int64_t)(negative ? -total_ms : total_ms);
    return true;
}

const char *text_shell_quote(struct arena *arena, const char *text)
{
    bool plain = *text != '\0';
    struct buffer quoted = {0};
    for (const char *c = text; *c; c++) {
        plain = plain && (isalnum((unsigned char)*c) || strchr("_-./:,=@+%", *c));
        buffer_add(&quoted, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    }
    AUTO_FREE char *inside = buffer_steal(&quoted);
    return plain ? text : arena_format(arena, "'%s'", inside);
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

const char *text_hexadecimal(struct arena *arena, const void *bytes, size_t length)
{
    struct buffer digits = {0};
    for (size_t i = 0; i < length; i++)
        buffer_format(&digits, "%02x", ((const unsigned char *)bytes)[i]);
    return buffer_finish(arena, &digits);
}

const char *text_size(struct arena *arena, int64_t bytes)
{
    bool is_large = bytes >= 1 << 30;
    return arena_format(arena, "%.1f %s", (double)bytes / (is_large ? 1 << 30 : 1 << 20),
                        is_large ? "GiB" : "MiB");
}
