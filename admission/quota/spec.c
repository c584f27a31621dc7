#include "admission/quota/spec.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/selector.h"

#include <string.h>

enum {
    MAX_LIMITED = 500,
    MAX_LIMITS = 1000,
    MAX_SCOPES = 64,
};

static bool check_selector(const json_t *selector, struct error *err)
{
    json_t *labels = json_at(selector, "labels");
    json_t *annotations = json_at(selector, "annotations");
    if (!selector_check(labels, err))
        return error_set(err, "spec.selector.labels.%s", err->text);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(annotations, key, value)
        if (!selector_is_key(key) || !json_is_string(value))
            return error_set(
                err, "spec.selector.annotations: %.80s is not a valid key with a string", key);
    if (json_object_size(json_at(labels, "matchLabels")) + json_object_size(annotations) +
            json_array_size(json_at(labels, "matchExpressions")) ==
        0)
        return error_set(err, "spec.selector: has no terms, and would select every namespace; add "
                              "a label or an annotation");
    return true;
}

static bool check_hard(json_t *hard, struct error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    struct quantity quantity;
    if (json_object_size(hard) > MAX_LIMITS)
        return error_set(err, "spec.quota.hard: has more than %d names", MAX_LIMITS);
    json_object_foreach(hard, name, value)
        if (!quantity_from_json(value, &quantity) || quantity.nanos < 0)
            return error_set(
                err, "spec.quota.hard: %.80s must be a quantity of 0 or more, like 10 or 1Gi",
                name);
    return true;
}

static bool check_scope(const json_t *term, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts names =
        texts_split(&arena,
                    "Terminating NotTerminating BestEffort NotBestEffort "
                    "CrossNamespacePodAffinity PriorityClass VolumeAttributesClass",
                    " ");
    const char *name = json_text_at(term, "scopeName");
    if (!texts_has(&names, name))
        return error_set(err, "spec.quota: \"%.80s\" is not a scope; use one of %s", name,
                         texts_join(&arena, &names, ", "));
    if (!text_ends(name, "Class") && !text_equal(json_text_at(term, "operator"), "Exists"))
        return error_set(err, "spec.quota.scopeSelector: %s takes only the operator Exists", name);
    return selector_check_term(term, err) || error_prefix(err, "spec.quota.scopeSelector");
}

/* A limit that the scopes keep every object out of would be ignored in silence. */
static bool check_reach(const json_t *scopes, json_t *hard, struct error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    for (size_t i = 0; i < json_array_size(scopes); i++) {
        const char *scope = json_text_at(json_array_get(scopes, i), "scopeName");
        const char *scoped =
            text_equal(scope, "VolumeAttributesClass") ? "persistentvolumeclaims" : "pods";
        for (size_t j = 0; j < json_array_size(scopes); j++)
            if (text_equal(text_after(json_text_at(json_array_get(scopes, j), "scopeName"), "Not"),
                           scope))
                return error_set(err, "spec.quota: no pod is both %s and Not%s; keep one", scope,
                                 scope);
        /* Upstream lets a name with a slash pass, so stored quotas may have one. */
        json_object_foreach(hard, name, value)
            if (!strchr(name, '/') && footprint_resource_of(name) &&
                !text_equal(footprint_resource_of(name), scoped))
                return error_set(err,
                                 "spec.quota.hard: scope %s is not for %.80s; use a second quota",
                                 scope, name);
    }
    return true;
}

bool quota_spec_read_limits(const json_t *limits, json_t *hard, struct quota_spec *spec,
                            struct error *err)
{
    json_auto_t *scopes = json_array();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_at(limits, "scopes"), index, item)
        json_array_append_new(scopes,
                              json_pack("{s:O, s:s}", "scopeName", item, "operator", "Exists"));
    json_t *terms = json_at(limits, "scopeSelector.matchExpressions");
    if (terms && !json_is_null(terms) && json_array_extend(scopes, terms) != 0)
        return error_set(err, "spec.quota.scopeSelector.matchExpressions: must be a list");
    if (json_array_size(scopes) > MAX_SCOPES)
        return error_set(err, "spec.quota: has more than %d scopes and scope terms", MAX_SCOPES);
    json_array_foreach(scopes, index, item)
        if (!check_scope(item, err))
            return false;
    if (!check_hard(hard, err) || !check_reach(scopes, hard, err))
        return false;
    *spec = (struct quota_spec){.scopes = json_incref(scopes)};
    usage_add_json(&spec->hard, hard);
    return true;
}

bool quota_spec_read(const json_t *quota, struct quota_spec *spec, struct error *err)
{
    json_t *selector = json_at(quota, "spec.selector");
    if (!check_selector(selector, err) ||
        !quota_spec_read_limits(json_at(quota, "spec.quota"), json_at(quota, "spec.quota.hard"),
                                spec, err))
        return false;
    spec->selector = json_incref(selector);
    return true;
}

void quota_spec_clear(struct quota_spec *spec)
{
    json_decref(STEAL(spec->selector));
    json_decref(STEAL(spec->scopes));
    usage_clear(&spec->hard);
}

bool quota_selects(const json_t *selector, const json_t *metadata)
{
    return selector_matches(json_object_get(selector, "labels"),
                            json_object_get(metadata, "labels")) &&
           selector_has_pairs(json_object_get(selector, "annotations"),
                              json_object_get(metadata, "annotations"));
}

static bool is_in_scope(const json_t *term, const json_t *values)
{
    if (!json_is_array(values))
        return values != NULL;
    for (size_t i = 0; i < json_array_size(values); i++)
        if (selector_term_matches(term, json_string_value(json_array_get(values, i))))
            return true;
    return json_array_size(values) == 0 && selector_term_matches(term, NULL);
}

bool quota_covers(const struct quota_spec *spec, const struct footprint *footprint)
{
    size_t index = 0;
    json_t *term = NULL;
    json_array_foreach(spec->scopes, index, term)
        if (!is_in_scope(term, json_object_get(footprint->scopes, json_text_at(term, "scopeName"))))
            return false;
    return true;
}

/* Each costs the leader a watch, and has its name in an annotation of the registration. */
static bool check_room(json_t *limited, const struct quota_spec *spec, struct error *err)
{
    json_auto_t *together = json_copy(limited);
    FOR_EACH(limit, &spec->hard)
        if (footprint_resource_of(limit->name))
            json_object_set(together, footprint_resource_of(limit->name), json_true());
    return json_object_size(together) <= MAX_LIMITED ||
           json_object_size(together) <= json_object_size(limited) ||
           error_set(err,
                     "spec.quota.hard: all quotas together may limit %d kinds of object; remove "
                     "some count/ names",
                     MAX_LIMITED);
}

bool quota_validate(const json_t *request, json_t *limited, struct error *err)
{
    /* One that was stored invalid must still be able to lose a label or a finalizer. */
    if (json_equal(json_at(request, "object.spec"), json_at(request, "oldObject.spec")))
        return true;
    CLEANUP(quota_spec_clear) struct quota_spec spec = {0};
    return quota_spec_read(json_at(request, "object"), &spec, err) &&
           check_room(limited, &spec, err);
}
