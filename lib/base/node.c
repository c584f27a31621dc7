#include "lib/base/node.h"

#include "lib/base/table.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool node_is(const struct node *node, enum node_kind kind)
{
    return (node ? node->kind : NODE_NULL) == kind;
}

const struct node *node_get(const struct node *mapping, const char *key)
{
    if (!mapping || mapping->kind != NODE_MAPPING)
        return NULL;
    for (size_t i = mapping->count; i-- > 0;)
        if (text_equal_any_case(mapping->items[i].key, key))
            return mapping->items[i].value;
    return NULL;
}

const char *node_text(const struct node *node)
{
    return node && node->kind == NODE_SCALAR ? node->text : NULL;
}

bool node_is_empty(const struct node *node)
{
    return !node || (node->count == 0 && !text_is_set(node_text(node)));
}

static bool loses_member(const struct node *earlier, const struct node *later)
{
    AUTO_ARENA struct arena scratch = {0};
    struct table by_key = {0};
    FOR_EACH(member, later)
        table_put(&scratch, &by_key, member->key, member);
    FOR_EACH(member, earlier) {
        const struct member *kept = table_get(&by_key, member->key);
        /* A key says something by being there if its value is {}, as in `SomePlugin: {}`. */
        if (kept ? node_is_lost(member->value, kept->value)
                 : !node_is_empty(member->value) || member->value->kind == NODE_MAPPING)
            return true;
    }
    return false;
}

bool node_is_lost(const struct node *earlier, const struct node *later)
{
    if (node_is_empty(earlier))
        return false;
    if (earlier->kind == NODE_MAPPING)
        return loses_member(earlier, node_is(later, NODE_MAPPING) ? later : &(struct node){0});
    if (earlier->kind == NODE_SCALAR)
        return !text_equal(earlier->text, node_text(later));
    if (!node_is(later, NODE_LIST) || later->count < earlier->count)
        return true;
    for (size_t i = 0; i < earlier->count; i++)
        if (node_is_lost(earlier->items[i].value, later->items[i].value))
            return true;
    return false;
}

const char *node_describe(const struct node *node)
{
    static const char *const names[] = {
        [NODE_NULL] = "nothing",
        [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAPPING] = "a mapping",
    };
    return names[node ? node->kind : NODE_NULL];
}

const struct node *node_merge(struct arena *arena, const struct node *base, const struct node *over)
{
    if (!base || !over || base->kind != NODE_MAPPING || over->kind != NODE_MAPPING)
        return over;
    AUTO_ARENA struct arena scratch = {0};
    struct table by_key = {0};
    struct node *merged = arena_alloc(arena, sizeof *merged);
    *merged = *over;
    merged->items = arena_alloc(arena, (base->count + over->count) * sizeof *merged->items);
    merged->count = 0;
    FOR_EACH(member, base) {
        merged->items[merged->count] = *member;
        table_put(&scratch, &by_key, member->key, &merged->items[merged->count++]);
    }
    FOR_EACH(member, over) {
        struct member *slot = table_get(&by_key, member->key);
        if (!slot)
            slot = &merged->items[merged->count++];
        const struct node *value = node_merge(arena, slot->value, member->value);
        *slot = *member;
        slot->value = value;
    }
    return merged;
}

const struct node *node_with(struct arena *arena, const struct node *mapping, const char *key,
                             const struct node *value)
{
    struct node *copy = arena_alloc(arena, sizeof *copy);
    bool is_new = true;
    *copy = (struct node){.kind = NODE_MAPPING, .source = mapping->source, .line = mapping->line};
    FOR_EACH(member, mapping) {
        LIST_APPEND(arena, copy, *member);
        if (text_equal(member->key, key)) {
            copy->items[copy->count - 1].value = value;
            is_new = false;
        }
    }
    if (is_new)
        LIST_APPEND(arena, copy, {.key = key, .value = value});
    return copy;
}

/* "True" and "TRUE" are booleans, and "tRUE" is a string. */
static bool has_regular_case(const char *word)
{
    for (size_t i = 1; word[i]; i++)
        if (isupper((unsigned char)word[i]) ? islower((unsigned char)word[i - 1])
                                            : i > 1 && isupper((unsigned char)word[i - 1]))
            return false;
    return true;
}

static json_t *number_to_json(const char *text)
{
    char digits[64];
    size_t length = 0;
    if (!strchr("+-.0123456789", text[0]) || strlen(text) >= sizeof digits)
        return NULL;
    for (; *text; text++)
        if (*text != '_')
            digits[length++] = *text;
    digits[length] = '\0';

    char *end = NULL;
    errno = 0;
    if (text_after(digits, "0o"))
        digits[1] = '0';
    long long integer = strtoll(digits, &end, 0);
    if (end != digits && *end == '\0' && errno == 0)
        return json_integer(integer);
    if (strspn(digits, "+-.0123456789eE") != length)
        return NULL;
    double real = strtod(digits, &end);
    return end != digits && *end == '\0' && isfinite(real) ? json_real(real) : NULL;
}

static json_t *scalar_to_json(const struct node *node)
{
    bool truth = false;
    if (node->style != STYLE_PLAIN)
        return node->length > 0 ? json_stringn(node->text, node->length) : json_string(node->text);
    if (text_parse_bool(node->text, &truth) && has_regular_case(node->text))
        return json_boolean(truth);
    json_t *number = number_to_json(node->text);
    return number ? number : json_string(node->text);
}

/* The fewest digits that stand for the same 32-bit number. */
static json_t *format_float_key(float number)
{
    char text[32];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)number);
        if (strtof(text, NULL) == number)
            break;
    }
    return json_string(text);
}

static json_t *key_to_json(const char *key)
{
    json_auto_t *value = scalar_to_json(&(struct node){.style = STYLE_PLAIN, .text = key});
    if (json_is_boolean(value))
        return json_string(json_is_true(value) ? "true" : "false");
    if (json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_real(value) ? format_float_key((float)json_real_value(value))
                               : json_incref(value);
}

static json_t *convert(const struct node *node, bool types_keys)
{
    if (!node || node->kind == NODE_NULL)
        return json_null();
    if (node->kind == NODE_SCALAR)
        return scalar_to_json(node);
    json_t *result = node->kind == NODE_LIST ? json_array() : json_object();
    FOR_EACH(member, node) {
        json_auto_t *key = types_keys && member->has_plain_key ? key_to_json(member->key) : NULL;
        json_t *value = convert(member->value, types_keys);
        if (member->key)
            json_object_set_new(result, key ? json_string_value(key) : member->key, value);
        else
            json_array_append_new(result, value);
    }
    return result;
}

json_t *node_to_json(const struct node *node)
{
    return convert(node, false);
}

json_t *node_to_kubectl_json(const struct node *node)
{
    return convert(node, true);
}

const struct node *node_from_json(struct arena *arena, json_t *value, const struct node *place)
{
    struct node *node = arena_alloc(arena, sizeof *node);
    *node = (struct node){NODE_SCALAR, .source = place->source, .line = place->line};
    if (json_is_string(value)) {
        node->style = STYLE_QUOTED;
        node->text = arena_copy(arena, json_string_value(value));
    } else if (json_is_number(value) || json_is_boolean(value)) {
        node->text = arena_take(arena, json_dumps(value, JSON_ENCODE_ANY));
    } else {
        node->kind = json_is_object(value)  ? NODE_MAPPING
                     : json_is_array(value) ? NODE_LIST
                                            : NODE_NULL;
    }
    const char *key = NULL;
    json_t *member = NULL;
    size_t index = 0;
    json_object_foreach(value, key, member)
        LIST_APPEND(
            arena, node,
            {arena_copy(arena, key), node->line, .value = node_from_json(arena, member, place)});
    json_array_foreach(value, index, member)
        LIST_APPEND(arena, node, {NULL, node->line, .value = node_from_json(arena, member, place)});
    return node;
}
