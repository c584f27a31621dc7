#include "patches/roles.h"

#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"
#include "patches/basic_rules.yaml.h"
#include "patches/roles.yaml.h"

#define AUTOUPDATE "rbac.authorization.kubernetes.io/autoupdate"

static json_t *find_role(json_t *objects, const char *name)
{
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object)
        if (text_equal(json_text_at(object, "metadata.name"), name))
            return object;
    return NULL;
}

json_t *roles_make(const json_t *apiservices)
{
    json_t *objects = embedded_parse(roles_yaml);
    json_object_set(find_role(objects, "cluster-reader"), "rules",
                    json_at(find_role(objects, "system:davit:cluster-reader"), "rules"));

    json_auto_t *basic_rules = embedded_parse(basic_rules_yaml);
    const char *apiservice = NULL;
    json_t *rules = NULL;
    json_object_foreach(json_array_get(basic_rules, 0), apiservice, rules)
        if (json_object_get(apiservices, apiservice))
            json_array_extend(json_at(find_role(objects, "basic-user"), "rules"), rules);

    for (size_t i = 0; i < json_array_size(objects); i++)
        json_object_set_new(json_at(json_array_get(objects, i), "metadata"), "annotations",
                            json_pack("{s:s}", AUTOUPDATE, "true"));
    return objects;
}

static void add_missing_items(json_t *stored, json_t *wanted, const char *key)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(json_object_get(wanted, key), index, item) {
        if (!json_is_array(json_object_get(stored, key)))
            json_object_set_new(stored, key, json_array());
        if (!json_array_has(json_object_get(stored, key), item))
            json_array_append(json_object_get(stored, key), item);
    }
}

static bool has_opted_out(const json_t *stored)
{
    return text_equal(object_annotation(stored, AUTOUPDATE), "false");
}

bool roles_check(const json_t *stored, const json_t *wanted, struct error *err)
{
    const char *role = json_text_at(stored, "roleRef.name");
    const char *wanted_role = json_text_at(wanted, "roleRef.name");
    return !stored || has_opted_out(stored) || text_equal(role, wanted_role) ||
           error_set(err,
                     "binds role %s, not %s; delete it to have it made again, or annotate "
                     "it " AUTOUPDATE "=false",
                     role, wanted_role);
}

json_t *roles_merge(const json_t *stored, void *wanted)
{
    json_t *merged = json_deep_copy(stored ? stored : wanted);
    if (has_opted_out(merged))
        return merged;
    add_missing_items(merged, wanted, "rules");
    add_missing_items(merged, wanted, "subjects");
    json_overlay_member(json_at(merged, "metadata"), json_at(wanted, "metadata"), "labels");
    return merged;
}

bool roles_is_filled(const json_t *role, const json_t *below)
{
    AUTO_FREE char *label = memory_format("rbac.authorization.k8s.io/aggregate-to-%s",
                                          json_text_at(role, "metadata.name"));
    bool gathers = json_object_get(json_at(below, "metadata.labels"), label) != NULL;
    size_t index = 0;
    const json_t *rule = NULL;
    if (!json_at(role, "aggregationRule"))
        return true;
    json_array_foreach(gathers ? json_at(below, "rules") : NULL, index, rule)
        if (!json_array_has(json_at(role, "rules"), rule))
            return false;
    return json_array_size(json_at(role, "rules")) > 0;
}
