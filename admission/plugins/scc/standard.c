#include "admission/plugins/scc/standard.h"

#include "admission/plugins/scc/object.h"
#include "admission/plugins/scc/schema.h"
#include "lib/base/json.h"

#include <assert.h>

#define RBAC "rbac.authorization.k8s.io"
#define ROLE_PREFIX "system:openshift:scc:"

/* Each SCC is `restricted`, with some of these laid over it. A quote stands for a double quote. */
#define VOLUMES                                                                                    \
    "'volumes': ['configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image',"             \
    "'persistentVolumeClaim', 'projected', 'secret'"
#define RESTRICTED                                                                                 \
    "'runAsUser': {'type': 'MustRunAsRange'}, 'seLinuxContext': {'type': 'MustRunAs'},"            \
    "'fsGroup': {'type': 'MustRunAs'}, 'supplementalGroups': {'type': 'RunAsAny'},"                \
    "'requiredDropCapabilities': ['KILL', 'MKNOD', 'SETUID', 'SETGID']," VOLUMES "]"
#define V2                                                                                         \
    ", 'allowPrivilegeEscalation': false, 'seccompProfiles': ['runtime/default'],"                 \
    "'requiredDropCapabilities': ['ALL'], 'allowedCapabilities': ['NET_BIND_SERVICE']"
#define NON_ROOT ", 'runAsUser': {'type': 'MustRunAsNonRoot'}, 'fsGroup': {'type': 'RunAsAny'}"
#define ANY_USER                                                                                   \
    ", 'runAsUser': {'type': 'RunAsAny'}, 'fsGroup': {'type': 'RunAsAny'},"                        \
    "'requiredDropCapabilities': ['MKNOD']"
#define ANY_LABEL ", 'seLinuxContext': {'type': 'RunAsAny'}"
#define HOST_NETWORK ", 'allowHostNetwork': true, 'allowHostPorts': true"
#define HOST_ACCESS                                                                                \
    HOST_NETWORK ", 'allowHostPID': true, 'allowHostIPC': true, 'allowHostDirVolumePlugin': true"
#define HOST_MOUNTS ", 'allowHostDirVolumePlugin': true, " VOLUMES ", 'nfs']"
#define OWN_GROUPS ", 'supplementalGroups': {'type': 'MustRunAs'}"
#define GROUPS_FROM(min) "{'type': 'MustRunAs', 'ranges': [{'min': " #min ", 'max': 65534}]}"
#define USER_NAMESPACE(min)                                                                        \
    ", 'userNamespaceLevel': 'RequirePodLevel',"                                                   \
    "'runAsUser': {'type': 'MustRunAsRange', 'uidRangeMin': " #min ", 'uidRangeMax': 65534},"      \
    "'fsGroup': " GROUPS_FROM(min) ", 'supplementalGroups': " GROUPS_FROM(min)

static const struct {
    const char *name;
    const char *differences;
    const char *description;
} standard[] = {
    {"restricted", "", "No access to the host. The user and the label are the namespace's."},
    {"restricted-v2", V2, "Like restricted, with no capabilities, no escalation, and seccomp."},
    {"restricted-v3", V2 USER_NAMESPACE(1000), "Like restricted-v2, in a user namespace."},
    {"nested-container",
     USER_NAMESPACE(0) ", 'seccompProfiles': ['*'], 'requiredDropCapabilities': null,"
                       "'allowedCapabilities': ['SETUID', 'SETGID'], 'seLinuxContext': "
                       "{'type': 'MustRunAs', 'seLinuxOptions': {'type': 'container_engine_t'}}",
     "For running a container engine, in a user namespace."},
    {"nonroot", NON_ROOT, "Like restricted, as any user but root."},
    {"nonroot-v2", V2 NON_ROOT, "Like restricted-v2, as any user but root."},
    {"anyuid", ANY_USER ", 'priority': 10, 'groups': ['system:cluster-admins']",
     "Like restricted, as any user, root included."},
    {"hostmount-anyuid",
     ANY_USER HOST_MOUNTS
     ", 'users': ['system:serviceaccount:openshift-infra:pv-recycler-controller']",
     "Like anyuid, with the host's files. Grant it with care."},
    {"hostmount-anyuid-v2", ANY_USER HOST_MOUNTS ANY_LABEL,
     "Like hostmount-anyuid, with any SELinux label. Grant it with care."},
    {"hostnetwork", HOST_NETWORK OWN_GROUPS, "Like restricted, with the host's network."},
    {"hostnetwork-v2", V2 HOST_NETWORK OWN_GROUPS, "Like restricted-v2, with the host's network."},
    {"hostaccess", HOST_ACCESS,
     "Like restricted, with the host's namespaces and files. Grant it with care."},
    {"privileged",
     ANY_USER ANY_LABEL HOST_ACCESS
     ", 'allowPrivilegedContainer': true, 'volumes': ['*'], 'seccompProfiles': ['*'],"
     "'allowedCapabilities': ['*'], 'requiredDropCapabilities': null, 'allowedUnsafeSysctls': "
     "['*'],"
     "'users': ['system:admin', 'system:serviceaccount:openshift-infra:build-controller'],"
     "'groups': ['system:cluster-admins', 'system:nodes', 'system:masters']",
     "Allows everything. Grant it only to those who administer the cluster."},
};

/* Of a repeated key, the last counts. */
static json_t *parse(const char *differences)
{
    AUTO_FREE char *text = memory_format("{" RESTRICTED "%s}", differences);
    for (char *c = text; *c; c++)
        if (*c == '\'')
            *c = '"';
    json_t *scc = json_loads(text, 0, NULL);
    assert(scc);
    return scc;
}

json_t *scc_make_standard(void)
{
    json_t *all = json_array();
    for (size_t i = 0; i < COUNT_OF(standard); i++) {
        json_t *scc = parse(standard[i].differences);
        json_object_update_new(
            scc, json_pack("{s:s, s:s, s:{s:s, s:{s:s}}}", "apiVersion", SCC_GROUP "/v1", "kind",
                           SCC_KIND, "metadata", "name", standard[i].name, "annotations",
                           "kubernetes.io/description", standard[i].description));
        scc_set_defaults(scc);
        json_array_append_new(all, scc);
    }
    return all;
}

static json_t *make_role(const char *scc)
{
    return json_pack("{s:s, s:s, s:{s:s+}, s:[{s:[s], s:[s], s:[s], s:[s]}]}", "apiVersion",
                     RBAC "/v1", "kind", "ClusterRole", "metadata", "name", ROLE_PREFIX, scc,
                     "rules", "apiGroups", SCC_GROUP, "resources", SCC_PLURAL, "resourceNames", scc,
                     "verbs", "use");
}

static json_t *make_binding_for_all(const char *prefix, const char *scc)
{
    return json_pack("{s:s, s:s, s:{s:s+}, s:{s:s, s:s, s:s+}, s:[{s:s, s:s, s:s}]}", "apiVersion",
                     RBAC "/v1", "kind", "ClusterRoleBinding", "metadata", "name", prefix, scc,
                     "roleRef", "apiGroup", RBAC, "kind", "ClusterRole", "name", ROLE_PREFIX, scc,
                     "subjects", "apiGroup", RBAC, "kind", "Group", "name", "system:authenticated");
}

json_t *scc_make_roles(bool grants_restricted)
{
    json_t *all = json_array();
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        json_array_append_new(all, make_role(standard[i].name));
    json_array_append_new(all,
                          make_role("hostmount")); /* OpenShift has the role, but no such SCC */
    json_array_append_new(all, make_binding_for_all(ROLE_PREFIX, "restricted-v2"));
    json_array_append_new(all, make_binding_for_all(ROLE_PREFIX, "restricted-v3"));
    /* Under a name of davit's, as `oc adm policy` may have taken the usual one. */
    if (grants_restricted)
        json_array_append_new(all, make_binding_for_all("system:davit:scc:", "restricted"));
    return all;
}

const char *scc_find_missing_standard(const struct scc_set *set)
{
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (!scc_set_get(set, standard[i].name))
            return standard[i].name;
    return NULL;
}
