#include "hooks/quota/resource.h"

/* The webhook checks the spec, and can say more than a schema. `oc create` sends nulls. */
static json_t *make_crd(void)
{
    json_auto_t *open = json_pack("{s:s, s:b, s:b}", "type", "object", "nullable", true,
                                  "x-kubernetes-preserve-unknown-fields", true);
    json_t *spec = json_pack(
        "{s:s, s:[ss], s:{s:{s:s, s:{s:O, s:O}}, s:{s:s, s:{s:O, s:O, s:{s:s, s:{s:s}}}}}}", "type",
        "object", "required", "selector", "quota", "properties", "selector", "type", "object",
        "properties", "labels", open, "annotations", open, "quota", "type", "object", "properties",
        "hard", open, "scopeSelector", open, "scopes", "type", "array", "items", "type", "string");
    json_t *version = json_pack("{s:s, s:b, s:b, s:{s:{}}, s:{s:{s:s, s:[s], s:{s:o, s:O}}}}",
                                "name", "v1", "served", true, "storage", true, "subresources",
                                "status", "schema", "openAPIV3Schema", "type", "object", "required",
                                "spec", "properties", "spec", spec, "status", open);
    return json_pack("{s:{s:s}, s:{s:s, s:s, s:{s:s, s:s, s:[s]}, s:[o]}}", "metadata", "name",
                     QUOTA_CRD, "spec", "group", QUOTA_GROUP, "scope", "Cluster", "names", "plural",
                     QUOTA_PLURAL, "kind", "ClusterResourceQuota", "shortNames", "clusterquota",
                     "versions", version);
}

const struct crd_type quota_crd = {
    .name = QUOTA_CRD,
    .api_service = "v1." QUOTA_GROUP,
    .objects = "quotas",
    .alternative = "skip this hook",
    .make = make_crd,
};

/* Only davit writes these. */
static json_t *make_applied_crd(void)
{
    json_auto_t *open =
        json_pack("{s:s, s:b}", "type", "object", "x-kubernetes-preserve-unknown-fields", true);
    json_t *version = json_pack("{s:s, s:b, s:b, s:{s:{s:s, s:{s:O, s:O}}}}", "name", "v1",
                                "served", true, "storage", true, "schema", "openAPIV3Schema",
                                "type", "object", "properties", "spec", open, "status", open);
    return json_pack("{s:{s:s}, s:{s:s, s:s, s:{s:s, s:s}, s:[o]}}", "metadata", "name",
                     APPLIED_PLURAL "." QUOTA_GROUP, "spec", "group", QUOTA_GROUP, "scope",
                     "Namespaced", "names", "plural", APPLIED_PLURAL, "kind", APPLIED_KIND,
                     "versions", version);
}

const struct crd_type applied_quota_crd = {.name = APPLIED_PLURAL "." QUOTA_GROUP,
                                           .make = make_applied_crd};
