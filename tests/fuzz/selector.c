/* A selector and some labels must match as Kubernetes defines it. Only a valid selector is matched,
 * as in the product. */
#include "lib/kube/selector.h"
#include "tests/fuzz/fuzz.h"

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* This and the next state the rules a second time, with none of the product's code. */
static bool term_should_match(const json_t *term, const json_t *labels)
{
    const char *relation = text_of(term, "operator");
    const char *label = text_of(labels, text_of(term, "key"));
    const json_t *values = json_object_get(term, "values");
    size_t equal = 0;
    for (size_t i = 0; label && i < json_array_size(values); i++)
        equal += strcmp(json_string_value(json_array_get(values, i)), label) == 0;
    if (strcmp(relation, "In") == 0)
        return equal > 0;
    if (strcmp(relation, "NotIn") == 0)
        return equal == 0;
    if (strcmp(relation, "Exists") == 0)
        return label != NULL;
    assert(strcmp(relation, "DoesNotExist") == 0);
    return label == NULL;
}

static bool should_match(const json_t *selector, const json_t *labels)
{
    json_t *pairs = json_object_get(selector, "matchLabels");
    const json_t *terms = json_object_get(selector, "matchExpressions");
    const char *key = NULL;
    json_t *value = NULL;
    size_t failed = 0;
    json_object_foreach(pairs, key, value) {
        const char *label = text_of(labels, key);
        failed += !label || strcmp(label, json_string_value(value)) != 0;
    }
    for (size_t i = 0; i < json_array_size(terms); i++)
        failed += !term_should_match(json_array_get(terms, i), labels);
    return failed == 0;
}

static void fuzz(struct arena *arena, const char *const *parts)
{
    (void)arena;
    json_auto_t *selector = fuzz_json(parts[0]);
    json_auto_t *labels = fuzz_json(parts[1]);
    struct error err;
    if (selector_check(selector, &err))
        assert(selector_matches(selector, labels) == should_match(selector, labels));
}
