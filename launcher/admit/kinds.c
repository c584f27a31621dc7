#include "launcher/admit/kinds.h"

#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <string.h>

#define OPENSHIFT(group) group ".openshift.io/v1"

/* A bare pod is judged as if a controller made it, as that may use no SCC but everyone's. */
const struct known_kind known_kinds[] = {
    {"Deployment", "apps/v1", "deployments", "spec.template", "replicaset-controller"},
    {"StatefulSet", "apps/v1", "statefulsets", "spec.template", "statefulset-controller"},
    {"DaemonSet", "apps/v1", "daemonsets", "spec.template", "daemon-set-controller"},
    {"ReplicaSet", "apps/v1", "replicasets", "spec.template", "replicaset-controller"},
    {"CronJob", "batch/v1", "cronjobs", "spec.jobTemplate.spec.template", "job-controller"},
    {"Job", "batch/v1", "jobs", "spec.template", "job-controller"},
    {"DeploymentConfig", OPENSHIFT("apps"), "deploymentconfigs", "spec.template",
     "replication-controller"},
    {"ReplicationController", "v1", "replicationcontrollers", "spec.template",
     "replication-controller"},
    {"Pod", "v1", "pods", "", "replicaset-controller"},
    {"PodTemplate", "v1", "podtemplates", .pod_path = "template"},

    {"Service", "v1", .resource = "services"},
    {"Endpoints", "v1", .resource = "endpoints"},
    {"EndpointSlice", "discovery.k8s.io/v1", .resource = "endpointslices"},
    {"RoleBinding", RBAC_VERSION, .resource = "rolebindings"},
    {"Route", OPENSHIFT("route"), .resource = "routes"},

    {"Role", .api_version = RBAC_VERSION},
    {"ClusterRole", .api_version = RBAC_VERSION},
    {"ClusterRoleBinding", .api_version = RBAC_VERSION},
    {"Role", .api_version = OPENSHIFT("authorization")},
    {"RoleBinding", .api_version = OPENSHIFT("authorization")},
    {"ClusterRole", .api_version = OPENSHIFT("authorization")},
    {"ClusterRoleBinding", .api_version = OPENSHIFT("authorization")},
    {"RoleBindingRestriction", .api_version = OPENSHIFT("authorization")},
    {"SecurityContextConstraints", .api_version = OPENSHIFT("security")},
    {"Namespace", .api_version = "v1"},
    {"Project", .api_version = OPENSHIFT("project")},
    {"ServiceAccount", .api_version = "v1"},
    {"LimitRange", .api_version = "v1"},
    {"Node", .api_version = "v1"},
    {"CSIDriver", .api_version = "storage.k8s.io/v1"},
    {"Image", .api_version = OPENSHIFT("image")},
    {"Group", .api_version = OPENSHIFT("user")},
    {"User", .api_version = OPENSHIFT("user")},
    {"Template", .api_version = OPENSHIFT("template")},
    {"ClusterServiceVersion", .api_version = "operators.coreos.com/v1alpha1"},
    {0},
};

const struct known_kind *kind_find(const char *api_version, const char *name)
{
    for (const struct known_kind *kind = known_kinds; kind->name; kind++)
        if (text_equal(kind->name, name) && text_equal(kind->api_version, api_version))
            return kind;
    return NULL;
}

const char *kind_group(struct arena *arena, const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    return arena_slice(arena, api_version, slash ? (size_t)(slash - api_version) : 0);
}

bool kind_may_be_custom(const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    return slash && memchr(api_version, '.', (size_t)(slash - api_version));
}

static bool is_near(const char *right, const char *typed)
{
    return spelling_nearest(&(struct texts){&right, 1}, typed) != NULL;
}

/* Other groups have kinds of these names too, as Knative has a Service. OpenShift's own groups
 * differ by only a few letters, so there the part before the first dot must be near by itself. */
static bool may_mean_version(const struct known_kind *kind, const char *typed)
{
    AUTO_ARENA struct arena arena = {0};
    const char *right = kind->api_version;
    const char *group = kind_group(&arena, typed);
    bool is_platforms = text_ends(group, ".k8s.io") || text_ends(group, ".kubernetes.io") ||
                        text_ends(group, ".openshift.io");
    return !kind_may_be_custom(typed) || (kind->pod_path && is_platforms) ||
           text_equal(kind_group(&arena, right), group) ||
           (is_near(right, typed) && is_near(arena_slice(&arena, right, strcspn(right, ".")),
                                             arena_slice(&arena, typed, strcspn(typed, "."))));
}

const struct known_kind *kind_find_meant(const struct manifest *manifest)
{
    const char *version = manifest->api_version;
    for (const struct known_kind *kind = known_kinds; kind->name; kind++)
        if (text_equal_any_case(kind->name, manifest->kind) && may_mean_version(kind, version))
            return kind;
    for (const struct known_kind *kind = known_kinds; kind->name; kind++)
        if (text_equal(kind->api_version, version) && is_near(kind->name, manifest->kind))
            return kind;
    return NULL;
}
