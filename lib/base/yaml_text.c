#include "lib/base/yaml_text.h"

#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_unsafe(uint32_t code)
{
    return (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 || code == 0xfeff ||
           code == 0xfffe || code == 0xffff;
}

void yaml_text_escape(const char *json, struct buffer *result)
{
    for (const char *next = json; *next;) {
        uint32_t code = 0;
        size_t length = text_read_character(next, &code);
        if (length > 0 && is_unsafe(code)) {
            buffer_format(result, "\\u%04x", code);
        } else {
            /* As far as the next byte that an unsafe character can start with. */
            length = 1 + strcspn(next + 1, "\x7f\xc2\xe2\xef");
            buffer_add(result, next, length);
        }
        next += length;
    }
}

/* The value of a \uXXXX escape, or 0. */
static unsigned long read_escape(const char *text)
{
    const char *digits = text_after(text, "\\u");
    if (!digits || strnlen(digits, 4) < 4)
        return 0;
    return strtoul((char[]){digits[0], digits[1], digits[2], digits[3], '\0'}, NULL, 16);
}

/* JSON spells a character above U+FFFF as two escapes, and YAML as one. */
static void join_surrogates(const char *json, struct buffer *result)
{
    for (const char *next = json; *next;) {
        unsigned long high = read_escape(next);
        unsigned long low = high >> 10 == 0x36 ? read_escape(next + 6) : 0;
        size_t length = *next == '\\' ? 1U + (next[1] != '\0') : strcspn(next, "\\");
        if (low >> 10 == 0x37) {
            buffer_format(result, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
            length = 12;
        } else {
            buffer_add(result, next, length);
        }
        next += length;
    }
}

/* How far the text has only JSON's tokens. YAML may begin with a brace too, and an escape means
 * nothing in its other kinds of string. */
static size_t measure_json(const char *text)
{
    for (const char *next = text;;) {
        next += strspn(next, " \t\r\n{}[],:+-.0123456789Eaeflnrstu");
        if (*next != '"')
            return (size_t)(next - text);
        for (next++; *next != '"'; next++) {
            next += *next == '\\' && next[1] != '\0' && strchr("\\\"", next[1]);
            if (*next == '\0')
                return (size_t)(next - text);
        }
        next++;
    }
}

/* jq prints one object after another. Each becomes a document, on its own line if it had one. */
static void separate_objects(const char *json, struct buffer *result)
{
    const char *copied = json;
    size_t depth = 0;
    bool is_in_string = false;
    for (const char *next = json; *next; next++) {
        if (is_in_string && *next == '\\' && next[1]) {
            next++;
        } else if (*next == '"') {
            is_in_string = !is_in_string;
        } else if (!is_in_string && *next == '{') {
            depth++;
        } else if (!is_in_string && *next == '}' && depth > 0 && --depth == 0) {
            size_t gap = 1 + strspn(next + 1, " \t\r\n");
            const char *line_end = memrchr(next, '\n', gap);
            if (next[gap] != '{')
                continue;
            buffer_add(result, copied, (size_t)((line_end ? line_end : next + 1) - copied));
            buffer_add_text(result, "\n--- ");
            copied = next + gap;
        }
    }
    buffer_add_text(result, copied);
}

/* Files that were put together may each have had a byte-order mark, which kubectl passes over. */
static void add_without_marks(const char *bytes, size_t size, struct buffer *result)
{
    static const char mark[] = "\n\ufeff";
    const char *end = bytes + size;
    const char *copied = bytes;
    for (const char *next = bytes; (next = memmem(next, (size_t)(end - next), mark, strlen(mark)));
         next++) {
        const char *line = memrchr(bytes, '\n', (size_t)(next - bytes));
        if (!text_after(line ? line + 1 : bytes, "---"))
            continue;
        buffer_add(result, copied, (size_t)(next + 1 - copied));
        copied = next + strlen(mark);
    }
    buffer_add(result, copied, (size_t)(end - copied));
}

void yaml_text_adapt(const char *bytes, size_t size, struct buffer *result)
{
    AUTO_BUFFER struct buffer unmarked = {0};
    add_without_marks(size > 0 ? bytes : "", size, &unmarked);
    bytes = buffer_text(&unmarked);
    size = unmarked.length;
    buffer_add(result, bytes, size);
    size_t start = strspn(result->data, "\xef\xbb\xbf \t\r\n");
    if (result->data[start] != '{' || strlen(result->data) != size)
        return;
    size_t length = measure_json(result->data + start);
    AUTO_FREE char *json = memory_check(strndup(bytes + start, length));
    AUTO_BUFFER struct buffer escaped = {0};
    AUTO_BUFFER struct buffer separated = {0};
    separate_objects(json, &separated);
    yaml_text_escape(buffer_text(&separated), &escaped);
    buffer_clear(result);
    buffer_add(result, bytes, start);
    join_surrogates(buffer_text(&escaped), result);
    buffer_add(result, bytes + start + length, size - start - length);
}

size_t yaml_text_count_tag_directives(const char *bytes, size_t size)
{
    static const char word[] = "%TAG ";
    size_t count = 0;
    size_t matched = 0;
    for (size_t i = 0; i < size; i++) {
        int byte = bytes[i] == '\t' ? ' ' : bytes[i];
        if (byte == '\0')
            continue;
        matched = byte == word[matched] ? matched + 1 : byte == word[0];
        count += matched == strlen(word);
    }
    return count;
}
