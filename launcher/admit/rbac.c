#include "launcher/admit/rbac.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/policy_rule.h"
#include "lib/kube/role_binding.h"
#include "lib/kube/selector.h"

#include <stdlib.h>

/* Keys start with a namespace, which is empty for the whole cluster, and a slash. */
struct rbac {
    json_t *roles;    /* by name */
    json_t *bindings; /* by name */
    json_t *parts;  /* for each role that aggregates, the names of those that it selects, as keys */
    json_t *grants; /* for each "KIND/NAME" of a subject, the names of its roles, as keys */
};

static char *key_of(const char *namespace, const char *name)
{
    return memory_format("%s/%s", namespace, name);
}

static void add_subjects(json_t *subjects, const char *kind, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_append_new(
            subjects, json_pack("{s:s, s:O}", "kind", kind, "name", json_array_get(names, i)));
}

/* A role of a namespace is the one whose reference has a namespace. Lists of names, if there are
 * any, count instead of the subjects. */
void rbac_convert(json_t *object)
{
    if (!text_after(json_text_at(object, "apiVersion"), "authorization.openshift.io/"))
        return;
    bool is_local = *json_text_at(object, "roleRef.namespace") != '\0';
    json_object_set_new(json_at(object, "roleRef"), "kind",
                        json_string(is_local ? "Role" : "ClusterRole"));
    if (json_at(object, "userNames") || json_at(object, "groupNames")) {
        json_object_set_new(object, "subjects", json_array());
        add_subjects(json_at(object, "subjects"), "User", json_at(object, "userNames"));
        add_subjects(json_at(object, "subjects"), "Group", json_at(object, "groupNames"));
    }
    size_t index = 0;
    json_t *subject = NULL;
    json_array_foreach(json_at(object, "subjects"), index, subject) {
        const char *kind = text_after(json_text_at(subject, "kind"), "System");
        if (kind)
            json_object_set_new(subject, "kind", json_string(kind));
    }
}

void rbac_add(struct rbac *rbac, json_t *object)
{
    const char *kind = json_text_at(object, "kind");
    const char *base = text_after(kind, "Cluster") ? text_after(kind, "Cluster") : kind;
    AUTO_FREE char *key = key_of(base == kind ? json_text_at(object, "metadata.namespace") : "",
                                 json_text_at(object, "metadata.name"));
    if (text_equal(base, "Role"))
        json_object_set(rbac->roles, key, object);
    else if (text_equal(base, "RoleBinding"))
        json_object_set(rbac->bindings, key, object);
}

static void add_grants(struct rbac *rbac, const json_t *binding)
{
    bool is_local = text_equal(json_text_at(binding, "kind"), "RoleBinding");
    const char *namespace = is_local ? json_text_at(binding, "metadata.namespace") : "";
    AUTO_FREE char *role = role_binding_role(namespace, binding);
    size_t index = 0;
    const json_t *subject = NULL;
    if (!role)
        return;
    json_array_foreach(json_at(binding, "subjects"), index, subject) {
        AUTO_FREE char *name = role_binding_subject(namespace, subject);
        AUTO_FREE char *key = key_of(namespace, name);
        json_object_set(json_open_object(rbac->grants, key), role, json_true());
    }
}

static void add_parts(struct rbac *rbac, const char *name, json_t *selector)
{
    const char *other_name = NULL;
    json_t *other = NULL;
    struct error err;
    if (!selector_check(selector, &err))
        return;
    json_object_foreach(rbac->roles, other_name, other)
        if (*other_name == '/' && selector_matches(selector, json_at(other, "metadata.labels")))
            json_object_set(json_open_object(rbac->parts, name), other_name, json_true());
}

void rbac_finish(struct rbac *rbac)
{
    const char *name = NULL;
    json_t *object = NULL;
    json_object_foreach(rbac->bindings, name, object)
        add_grants(rbac, object);
    json_object_foreach(rbac->roles, name, object) {
        const json_t *selectors = json_at(object, "aggregationRule.clusterRoleSelectors");
        for (size_t i = 0; i < json_array_size(selectors); i++)
            add_parts(rbac, name, json_array_get(selectors, i));
    }
}

static bool rule_allows(const json_t *rule, const struct access *access)
{
    return policy_rule_allows(rule, &(struct policy_request){access->verb, access->group,
                                                             access->resource, access->name, NULL});
}

/* Roles can select each other in a circle. */
static bool any_allows(const struct rbac *rbac, json_t *names, const struct access *access,
                       json_t *seen)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(names, name, value) {
        if (json_object_get(seen, name))
            continue;
        json_object_set(seen, name, value);
        const json_t *rules = json_at(json_object_get(rbac->roles, name), "rules");
        for (size_t i = 0; i < json_array_size(rules); i++)
            if (rule_allows(json_array_get(rules, i), access))
                return true;
        if (any_allows(rbac, json_object_get(rbac->parts, name), access, seen))
            return true;
    }
    return false;
}

static bool subject_may(const struct rbac *rbac, const char *namespace, const char *kind,
                        const char *name, const struct access *access)
{
    AUTO_FREE char *local = memory_format("%s/%s/%s", namespace, kind, name);
    AUTO_FREE char *global = memory_format("/%s/%s", kind, name);
    json_auto_t *seen = json_object();
    return any_allows(rbac, json_object_get(rbac->grants, local), access, seen) ||
           any_allows(rbac, json_object_get(rbac->grants, global), access, seen);
}

bool rbac_allows(const struct rbac *rbac, const char *namespace, const struct access *access)
{
    size_t index = 0;
    const json_t *group = NULL;
    json_array_foreach(json_at(access->user, "groups"), index, group)
        if (subject_may(rbac, namespace, "Group", json_string_value(group), access))
            return true;
    return subject_may(rbac, namespace, "User", json_text_at(access->user, "username"), access);
}

struct rbac *rbac_new(void)
{
    static const char *const aggregates[] = {"admin", "edit", "view"};
    struct rbac *rbac = memory_alloc(sizeof *rbac);
    *rbac = (struct rbac){json_object(), json_object(), json_object(), json_object()};
    json_object_set_new(rbac->roles, "/cluster-admin",
                        json_pack("{s:[{s:[s], s:[s], s:[s]}]}", "rules", "verbs", "*", "apiGroups",
                                  "*", "resources", "*"));
    for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
        static const char label[] = "rbac.authorization.k8s.io/aggregate-to-";
        json_auto_t *role = json_pack(
            "{s:s, s:{s:s, s:o*}, s:{s:[{s:{s+:s}}]}}", "kind", "ClusterRole", "metadata", "name",
            aggregates[i], "labels",
            i > 0 ? json_pack("{s+:s}", label, aggregates[i - 1], "true") : NULL, "aggregationRule",
            "clusterRoleSelectors", "matchLabels", label, aggregates[i], "true");
        rbac_add(rbac, role);
    }
    return rbac;
}

void rbac_free(struct rbac *rbac)
{
    json_decref(rbac->roles);
    json_decref(rbac->bindings);
    json_decref(rbac->parts);
    json_decref(rbac->grants);
    free(rbac);
}
