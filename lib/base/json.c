#include "lib/base/json.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/base/yaml_text.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

json_t *json_at(const json_t *object, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        char key[128];
        assert(length < sizeof key);
        *(char *)mempcpy(key, path, length) = '\0';
        json_t *value = json_object_get(object, key);
        if (!value || path[length] == '\0')
            return value;
        object = value;
        path += length + 1;
    }
}

const char *json_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(json_at(object, path));
    return text ? text : "";
}

/* Returns what follows the string that starts at `next`. */
static const char *copy_string(const char *next, struct buffer *copy)
{
    buffer_add(copy, next++, 1);
    while (*next && *next != '"') {
        bool is_nul = text_after(next, "\\u0000") != NULL;
        size_t length = *next == '\\' ? 1U + (next[1] != '\0') : strcspn(next, "\\\"");
        buffer_add(copy, is_nul ? "\\ufffd" : next, is_nul ? 6 : length);
        next += is_nul ? 6 : length;
    }
    buffer_add(copy, next, *next != '\0');
    return next + (*next != '\0');
}

static void approximate(const char *next, struct buffer *result)
{
    const long deepest = 1000;
    AUTO_BUFFER struct buffer discarded = {0};
    for (long depth = 0; *next;) {
        if (strchr("[{", *next) && ++depth == deepest)
            buffer_add_text(result, "null");
        struct buffer *copy = depth < deepest ? result : &discarded;
        depth -= strchr("]}", *next) != NULL;
        if (*next == '"') {
            next = copy_string(next, copy);
            continue;
        }
        size_t length = isdigit((unsigned char)*next) ? strspn(next, "0123456789.eE+-") : 1;
        buffer_add(copy, next, length);
        if (length >= 19 && strspn(next, "0123456789") == length)
            buffer_add_text(copy, ".0");
        next += length;
    }
}

static json_t *decode(const char *bytes, size_t length, size_t flags)
{
    json_error_t why;
    json_t *value = json_loadb(bytes, length, flags, &why);
    if (value || (json_error_code(&why) != json_error_null_byte_in_key &&
                  json_error_code(&why) != json_error_null_character &&
                  json_error_code(&why) != json_error_numeric_overflow &&
                  json_error_code(&why) != json_error_stack_overflow))
        return value;
    AUTO_FREE char *text = memory_check(strndup(bytes, length));
    AUTO_BUFFER struct buffer copy = {0};
    approximate(text, &copy);
    return json_loads(buffer_text(&copy), 0, NULL);
}

json_t *json_decode(const char *bytes, size_t length)
{
    return decode(bytes, length, JSON_ALLOW_NUL);
}

json_t *json_decode_without_nul(const char *bytes, size_t length)
{
    return decode(bytes, length, 0);
}

size_t json_weigh(const char *bytes, size_t length, const char *key)
{
    static const unsigned char costs[UCHAR_MAX + 1] = {
        ['{'] = 230, ['['] = 130, [','] = 48, [':'] = 24, ['"'] = 32};
    AUTO_FREE char *start = memory_format("\"%s\":", key ? key : "");
    size_t weight = 0;
    int depth = 0;
    bool is_in_string = false;
    bool counts = !key;
    for (size_t i = 0; i < length; i++) {
        char c = bytes[i];
        if (key && !is_in_string && depth == 2 && c == '"')
            counts = strncmp(bytes + i, start, MIN(strlen(start), length - i)) == 0;
        if (!is_in_string)
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        weight += counts ? 1U + (is_in_string ? 0U : costs[(unsigned char)c]) : 0;
        is_in_string ^= c == '"';
        i += c == '\\';
    }
    return weight;
}

json_t *json_copy_containers(json_t *value)
{
    const char *key = NULL;
    size_t index = 0;
    json_t *member = NULL;
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    json_object_foreach(value, key, member)
        json_object_set_new_nocheck(copy, key, json_copy_containers(member));
    json_array_foreach(value, index, member)
        json_array_append_new(copy, json_copy_containers(member));
    return copy;
}

bool json_array_has(const json_t *array, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return true;
    return false;
}

bool json_array_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_string_value(json_array_get(array, i)), text))
            return true;
    return false;
}

const char *json_type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    return names[json_typeof(value)];
}

json_t *json_open_object(json_t *owner, const char *key)
{
    if (!json_is_object(json_object_get(owner, key)))
        json_object_set_new(owner, key, json_object());
    return json_object_get(owner, key);
}

json_t *json_set_of(const json_t *array)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(array); i++)
        json_object_set_nocheck(set, json_string_value(json_array_get(array, i)), json_true());
    return set;
}

json_t *json_sorted_keys(json_t *set)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts keys = json_to_texts(&arena, set);
    json_t *array = json_array();
    texts_sort(&keys);
    FOR_EACH(key, &keys)
        json_array_append_new(array, json_string(*key));
    return array;
}

void json_overlay_member(json_t *base, const json_t *over, const char *key)
{
    if (json_object_size(json_object_get(over, key)) > 0)
        json_object_update(json_open_object(base, key), json_object_get(over, key));
}

json_t *json_printable(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

json_t *json_from_texts(const struct texts *texts)
{
    json_t *array = json_array();
    FOR_EACH(text, texts)
        json_array_append_new(array, json_printable(*text));
    return array;
}

struct texts json_to_texts(struct arena *arena, json_t *container)
{
    struct texts texts = {0};
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;
    json_object_foreach(container, key, value)
        texts_add(arena, &texts, key);
    json_array_foreach(container, index, value)
        if (json_is_string(value))
            texts_add(arena, &texts, json_string_value(value));
    return texts;
}

static bool needs_all_digits(json_t *value)
{
    const char *key = NULL;
    json_t *child = NULL;
    size_t index = 0;
    json_object_foreach(value, key, child)
        if (needs_all_digits(child))
            return true;
    json_array_foreach(value, index, child)
        if (needs_all_digits(child))
            return true;
    if (!json_is_real(value))
        return false;
    AUTO_FREE char *text = memory_format("%.15g", json_real_value(value));
    return strtod(text, NULL) != json_real_value(value);
}

size_t json_precision(const json_t *value)
{
    return needs_all_digits((json_t *)value) ? JSON_REAL_PRECISION(17) : JSON_REAL_PRECISION(15);
}

char *json_dump_safely(const json_t *value, size_t flags)
{
    AUTO_FREE char *text = json_dumps(value, flags);
    struct buffer safe = {0};
    yaml_text_escape(text ? text : "", &safe);
    return buffer_steal(&safe);
}

const char *json_to_pretty(struct arena *arena, const json_t *value)
{
    AUTO_FREE char *text = json_dump_safely(value, JSON_INDENT(2) | JSON_SORT_KEYS |
                                                       JSON_ENCODE_ANY | json_precision(value));
    return arena_format(arena, "%s\n", text);
}
