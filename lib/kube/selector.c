#include "lib/kube/selector.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

bool selector_has_pairs(json_t *pairs, const json_t *labels)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(pairs, key, value)
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    return true;
}

bool selector_term_matches(const json_t *term, const char *value)
{
    const char *relation = json_string_value(json_object_get(term, "operator"));
    if (text_equal(relation, "Exists") || text_equal(relation, "DoesNotExist"))
        return text_equal(relation, "Exists") == (value != NULL);
    const json_t *values = json_object_get(term, "values");
    bool is_listed = false;
    for (size_t i = 0; value && i < json_array_size(values); i++)
        is_listed = is_listed || text_equal(json_string_value(json_array_get(values, i)), value);
    return text_equal(relation, "In") == is_listed;
}

bool selector_matches(const json_t *selector, const json_t *labels)
{
    if (!selector_has_pairs(json_object_get(selector, "matchLabels"), labels))
        return false;
    size_t index = 0;
    json_t *term = NULL;
    json_t *terms = json_object_get(selector, "matchExpressions");
    json_array_foreach(terms, index, term) {
        const char *key = json_string_value(json_object_get(term, "key"));
        if (!selector_term_matches(term, json_string_value(json_object_get(labels, key))))
            return false;
    }
    return true;
}

static bool is_word(const char *text, size_t length, size_t longest, const char *punctuation)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) &&
            (i == 0 || i == length - 1 || !strchr(punctuation, text[i])))
            return false;
    return length > 0 && length <= longest;
}

static bool is_value(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && (*text == '\0' || is_word(text, strlen(text), 63, "-_."));
}

bool selector_is_key(const char *text)
{
    const char *slash = strchr(text, '/');
    const char *name = slash ? slash + 1 : text;
    return (!slash || is_word(text, (size_t)(slash - text), 253, "-.")) &&
           is_word(name, strlen(name), 63, "-_.");
}

bool selector_check_term(const json_t *term, struct error *err)
{
    const char *relation = json_text_at(term, "operator");
    bool takes_values = text_equal(relation, "In") || text_equal(relation, "NotIn");
    if (!takes_values && !text_equal(relation, "Exists") && !text_equal(relation, "DoesNotExist"))
        return error_set(err, "operator: must be In, NotIn, Exists or DoesNotExist");
    if (takes_values != (json_array_size(json_at(term, "values")) > 0))
        return error_set(err, "values: %s takes %s", relation,
                         takes_values ? "at least one" : "none");
    return true;
}

static bool check_label_term(const json_t *term, struct error *err)
{
    const json_t *values = json_at(term, "values");
    if (!selector_is_key(json_text_at(term, "key")))
        return error_set(err, "key: not a valid label key");
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!is_value(json_array_get(values, i)))
            return error_set(err, "values[%zu]: not a valid label value", i);
    return selector_check_term(term, err);
}

bool selector_check(json_t *selector, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;
    json_object_foreach(selector, key, value) {
        bool fits = text_equal(key, "matchLabels")
                        ? json_is_object(value)
                        : text_equal(key, "matchExpressions") && json_is_array(value);
        if (!fits && !json_is_null(value))
            return error_set(
                err, "%.80s: a selector has a mapping matchLabels and a list matchExpressions",
                key);
    }
    json_object_foreach(json_at(selector, "matchLabels"), key, value)
        if (!selector_is_key(key) || !is_value(value))
            return error_set(err, "matchLabels: %.80s is not a valid label and value", key);
    json_array_foreach(json_at(selector, "matchExpressions"), index, value)
        if (!check_label_term(value, err))
            return error_set(err, "matchExpressions[%zu].%s", index, err->text);
    return true;
}

bool selector_parse_pairs(const char *text, json_t **pairs, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *parsed = json_object();
    char *rest = text_trim(&arena, text);
    for (rest = *rest ? rest : NULL; rest;) {
        char *value = strsep(&rest, ",");
        const char *key = text_trim(&arena, strsep(&value, "="));
        json_auto_t *trimmed = value ? json_string(text_trim(&arena, value)) : NULL;
        if (!selector_is_key(key) || !is_value(trimmed))
            return error_set(
                err, "\"%.100s\" is not a list of labels; write it like region=east,disk=ssd",
                text);
        json_object_set(parsed, key, trimmed);
    }
    *pairs = STEAL(parsed);
    return true;
}
