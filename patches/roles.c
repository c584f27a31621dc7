#include "patches/roles.h"

#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <assert.h>
#include <string.h>

#define RBAC "rbac.authorization.k8s.io"
#define AUTOUPDATE "rbac.authorization.kubernetes.io/autoupdate"

/* RBAC cannot say "all but". So the core group is spelt out, without secrets, and without the
 * subresources where `get` opens a connection: exec, attach, portforward and proxy.
 *
 * cluster-reader holds these rules itself, and also gathers them from a second role. With a
 * controller manager, which rewrites it, it then gains custom resources; without one, it works. */
static const char roles_yaml[] =
    "- kind: ClusterRole\n"
    "  metadata:\n"
    "    name: system:davit:cluster-reader\n"
    "    labels: {" RBAC "/aggregate-to-cluster-reader: 'true'}\n"
    "  rules: &reading\n"
    "  - apiGroups: ['']\n"
    "    resources: [componentstatuses, configmaps, endpoints, events, limitranges, namespaces,\n"
    "      namespaces/status, nodes, nodes/metrics, nodes/stats, nodes/status,\n"
    "      persistentvolumeclaims, persistentvolumeclaims/status, persistentvolumes,\n"
    "      persistentvolumes/status, pods, pods/log, pods/status, podtemplates,\n"
    "      replicationcontrollers, replicationcontrollers/scale, replicationcontrollers/status,\n"
    "      resourcequotas, resourcequotas/status, serviceaccounts, services, services/status]\n"
    "    verbs: [get, list, watch]\n"
    "  - apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io,\n"
    "      apps, autoscaling, batch, certificates.k8s.io, coordination.k8s.io, discovery.k8s.io,\n"
    "      events.k8s.io, flowcontrol.apiserver.k8s.io, metrics.k8s.io, networking.k8s.io,\n"
    "      node.k8s.io, policy, quota.openshift.io, " RBAC ", resource.k8s.io,\n"
    "      scheduling.k8s.io, storage.k8s.io, storagemigration.k8s.io]\n"
    "    resources: ['*']\n"
    "    verbs: [get, list, watch]\n"
    "  - nonResourceURLs: [/healthz, /healthz/*, /livez, /livez/*, /metrics, /readyz, /readyz/*]\n"
    "    verbs: [get]\n"
    "- kind: ClusterRole\n"
    "  metadata: {name: cluster-reader}\n"
    "  aggregationRule:\n"
    "    clusterRoleSelectors:\n"
    "    - matchLabels: {" RBAC "/aggregate-to-cluster-reader: 'true'}\n"
    "    - matchLabels: {" RBAC "/aggregate-to-view: 'true'}\n"
    "  rules: *reading\n"
    "- kind: ClusterRole\n"
    "  metadata:\n"
    "    name: system:davit:applied-quota-reader\n"
    "    labels: {" RBAC "/aggregate-to-view: 'true', " RBAC "/aggregate-to-edit: 'true',\n"
    "      " RBAC "/aggregate-to-admin: 'true'}\n"
    "  rules:\n"
    "  - {apiGroups: [quota.openshift.io], resources: [appliedclusterresourcequotas],\n"
    "     verbs: [get, list, watch]}\n"
    "- kind: ClusterRole\n"
    "  metadata: {name: sudoer}\n"
    "  rules:\n"
    "  - {apiGroups: [''], resources: [users], resourceNames: ['system:admin'],\n"
    "     verbs: [impersonate]}\n"
    "  - {apiGroups: [''], resources: [groups], resourceNames: ['system:masters'],\n"
    "     verbs: [impersonate]}\n"
    "- kind: ClusterRole\n"
    "  metadata: {name: basic-user}\n"
    "  rules:\n"
    "  - {apiGroups: [" RBAC "], resources: [clusterroles], verbs: [get, list, watch]}\n"
    "  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list]}\n"
    "  - {apiGroups: [authorization.k8s.io], verbs: [create],\n"
    "     resources: [selfsubjectaccessreviews, selfsubjectrulesreviews]}\n";

/* In OpenShift 4 these come with the server of their API, and nobody has them before that. */
static const struct {
    const char *apiservice;
    const char *rules;
} basic_rules[] = {
    {"v1.user.openshift.io",
     "[{apiGroups: [user.openshift.io], resources: [users], resourceNames: ['~'], verbs: [get]}]"},
    {"v1.project.openshift.io",
     "[{apiGroups: [project.openshift.io], resources: [projectrequests], verbs: [list]},"
     " {apiGroups: [project.openshift.io], resources: [projects], verbs: [list, watch]}]"},
};

static const struct {
    const char *name;
    const char *role;
    const char *group;
    const char *user;
} bindings[] = {
    {"cluster-admins", "cluster-admin", "system:cluster-admins", "system:admin"},
    {"cluster-readers", "cluster-reader", "system:cluster-readers", NULL},
    {"basic-users", "basic-user", "system:authenticated", NULL},
};

static json_t *reference(const char *kind, const char *name)
{
    return name ? json_pack("{s:s, s:s, s:s}", "apiGroup", RBAC, "kind", kind, "name", name) : NULL;
}

static json_t *parse(const char *yaml)
{
    static const struct source source = {"roles", "/"};
    AUTO_ARENA struct arena arena = {0};
    struct document_text text = {&source, yaml, strlen(yaml), NULL, NULL};
    struct documents documents = {0};
    struct error err;
    bool parsed = document_parse(&arena, &text, &documents, &err);
    assert(parsed);
    return node_to_json(documents.roots.items[0]);
}

static json_t *complete(json_t *object)
{
    json_object_set_new(object, "apiVersion", json_string(RBAC "/v1"));
    json_object_set_new(json_at(object, "metadata"), "annotations",
                        json_pack("{s:s}", AUTOUPDATE, "true"));
    return object;
}

json_t *roles_make(void)
{
    json_t *objects = parse(roles_yaml);
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        json_array_append_new(objects,
                              json_pack("{s:s, s:{s:s}, s:o, s:[o, o*]}", "kind",
                                        "ClusterRoleBinding", "metadata", "name", bindings[i].name,
                                        "roleRef", reference("ClusterRole", bindings[i].role),
                                        "subjects", reference("Group", bindings[i].group),
                                        reference("User", bindings[i].user)));
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object)
        complete(object);
    return objects;
}

json_t *roles_make_for_api(const char *apiservice)
{
    for (size_t i = 0; i < COUNT_OF(basic_rules); i++)
        if (text_equal(apiservice, basic_rules[i].apiservice))
            return complete(json_pack("{s:s, s:{s:s}, s:o}", "kind", "ClusterRole", "metadata",
                                      "name", "basic-user", "rules", parse(basic_rules[i].rules)));
    return NULL;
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

bool roles_merge(json_t *stored, json_t *wanted, struct error *err)
{
    json_t *choice = json_object_get(json_at(stored, "metadata.annotations"), AUTOUPDATE);
    if (text_equal(json_string_value(choice), "false"))
        return true;
    const char *role = json_text_at(stored, "roleRef.name");
    if (!text_equal(role, json_text_at(wanted, "roleRef.name")))
        return error_set(
            err,
            "binds role %s, not %s; delete it to have it made again, or annotate it " AUTOUPDATE
            "=false",
            role, json_text_at(wanted, "roleRef.name"));
    add_missing_items(stored, wanted, "rules");
    add_missing_items(stored, wanted, "subjects");
    json_overlay_member(json_at(stored, "metadata"), json_at(wanted, "metadata"), "labels");
    return true;
}
