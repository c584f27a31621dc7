#include "admission/config/known.h"

#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <string.h>

static const char openshift_api[] = "plugins of OpenShift's own API server";
static const char openshift_types[] =
    "OpenShift's checks and defaults for its own resource types are not applied";
static const char cpu_pinning[] = "pods are not rewritten for OpenShift's CPU partitioning";
static const char any_pod[] =
    "anyone who may create a pod may run a privileged one; upstream's nearest is PodSecurity";
static const char any_exec[] = "whoever may exec may do so in a privileged pod; narrow the RBAC "
                               "rights to pods/exec, or use a ValidatingAdmissionPolicy";
static const char needs_newer[] = "this kube-apiserver is too old for it; use a newer one";

static const struct known_plugin known_plugins[] = {
    /* OpenShift's. */
    {"SecurityContextConstraint", FATE_UNENFORCED, any_pod},
    {"SCCExecRestrictions", FATE_UNENFORCED, any_exec},
    {"ClusterResourceQuota", FATE_UNENFORCED,
     "cluster quotas need ValidatingAdmissionWebhook, which is off; turn it on"},
    {"ExternalIPRanger", FATE_UNENFORCED,
     "a service may claim any external IP; upstream's nearest is DenyServiceExternalIPs"},
    {"RestrictedEndpointsAdmission", FATE_UNENFORCED,
     "endpoints may point into the cluster's networks; narrow the RBAC rights to endpoints, or use "
     "a ValidatingAdmissionPolicy"},
    {"RestrictSubjectBindings", FATE_UNENFORCED,
     "a role binding may name any subject; upstream's nearest is a ValidatingAdmissionPolicy"},
    {"ImagePolicy", FATE_UNENFORCED,
     "a pod may run any image; upstream's nearest is ImagePolicyWebhook"},
    {"IngressAdmission", FATE_IGNORED,
     "it acts only on ingresses of the extensions API, which this kube-apiserver does not have"},
    {"OriginPodNodeEnvironment", FATE_UNENFORCED,
     "a project's pods may run on any node; upstream's nearest is PodNodeSelector"},
    {"PodNodeConstraints", FATE_UNENFORCED,
     "a pod may name its own node; upstream's nearest is a ValidatingAdmissionPolicy"},
    {"RunOnceDuration", FATE_UNENFORCED,
     "run-once pods get no deadline; upstream's nearest is a ValidatingAdmissionPolicy"},
    {"CSIInlineVolumeSecurity", FATE_UNENFORCED,
     "a pod may mount any CSI driver inline; upstream's nearest is a ValidatingAdmissionPolicy"},
    {"ClusterResourceOverride", FATE_UNENFORCED,
     "pods keep the requests that they ask for; upstream's nearest is LimitRanger"},
    {"Scope", FATE_UNENFORCED,
     "a token with OAuth scopes gets all of its user's rights; give such clients service accounts "
     "with narrow RBAC roles"},
    {"ProjectAccess", FATE_DROPPED,
     "a project's members may not read or delete the project itself"},
    {"LocalAPIServices", FATE_DROPPED,
     "an APIService can hide the CRDs that the guards and quota need"},
    {"DenyDeleteClusterConfiguration", FATE_DROPPED, "the cluster's configuration may be deleted"},
    {"DenyDeleteClusterOperators", FATE_DROPPED, "the storage operator's resource may be deleted"},
    {"DenyDeleteClusterNamespaces", FATE_DROPPED,
     "namespaces such as openshift-config may be deleted"},
    {"ManagementCPUsOverride", FATE_DROPPED, cpu_pinning},
    {"ManagedNode", FATE_DROPPED, cpu_pinning},
    {"MixedCPUs", FATE_DROPPED, cpu_pinning},
    {"PerformantSecurityPolicy", FATE_DROPPED,
     "pods get no default policy for relabelling volumes"},
    {"RouteHostAssignment", FATE_DROPPED,
     "davit does not serve Routes, and those of another's CRD may have any host or none"},
    {"DefaultRoute", FATE_DROPPED, "Routes that are a CRD get only its own defaults"},
    {"ValidateRoute", FATE_DROPPED, "Routes that are a CRD are checked only by its own schema"},
    {"ServiceCA", FATE_DROPPED, "Services get no serving certificates, and pods no service-ca.crt"},
    {"RequiredRouteAnnotations", FATE_IGNORED, openshift_api},
    {"BuildByStrategy", FATE_IGNORED, openshift_api},
    {"BuildConfigSecretInjector", FATE_IGNORED, openshift_api},
    {"BuildDefaults", FATE_IGNORED, openshift_api},
    {"BuildOverrides", FATE_IGNORED, openshift_api},
    {"ImageLimitRange", FATE_IGNORED, openshift_api},
    {"JenkinsBootstrapper", FATE_IGNORED, openshift_api},
    {"OriginNamespaceLifecycle", FATE_IGNORED, openshift_api},
    {"OriginResourceQuota", FATE_IGNORED, openshift_api},
    {"ProjectRequestLimit", FATE_IGNORED, openshift_api},

    /* Removed from upstream. */
    {"PodSecurityPolicy", FATE_UNENFORCED, any_pod},
    {"SecurityContextDeny", FATE_UNENFORCED, any_pod},
    {"DenyEscalatingExec", FATE_UNENFORCED, any_exec},
    {"DenyExecOnPrivileged", FATE_UNENFORCED, any_exec},
    {"GenericAdmissionWebhook", FATE_UNENFORCED,
     "its webhooks are not called; register them for ValidatingAdmissionWebhook"},
    {"Initializers", FATE_DROPPED, "initializers do not run; use a mutating webhook"},
    {"InitialResources", FATE_DROPPED, "pods get no estimated requests; use LimitRanger"},
    {"PodPreset", FATE_DROPPED, "pod presets are not applied; use a mutating webhook"},
    {"PersistentVolumeLabel", FATE_DROPPED,
     "volumes get no zone label unless their driver sets one"},
    {"PVCProtection", FATE_IGNORED, "StorageObjectInUseProtection does this, and is on by default"},

    /* Added upstream after 1.25. */
    {"ValidatingAdmissionPolicy", FATE_UNENFORCED, needs_newer},
    {"ClusterTrustBundleAttest", FATE_DROPPED, needs_newer},
    {"MutatingAdmissionPolicy", FATE_DROPPED, needs_newer},
    {"PodTopologyLabels", FATE_DROPPED, needs_newer},
    {"NodeDeclaredFeatureValidator", FATE_DROPPED, needs_newer},
    {"PodGroupProtection", FATE_DROPPED, needs_newer},
    {"PodGroupWorkloadExists", FATE_DROPPED, needs_newer},
    {"PodResizeValidator", FATE_DROPPED, needs_newer},
    {"JobValidation", FATE_DROPPED, needs_newer},
};

const char *known_plugin_short_name(const char *name)
{
    const char *domain = strstr(name, "openshift.io/");
    return domain && (domain == name || domain[-1] == '.') ? strchr(domain, '/') + 1 : name;
}

struct texts known_plugin_names(struct arena *arena)
{
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(known_plugins); i++)
        texts_add(arena, &names, known_plugins[i].name);
    return names;
}

const struct known_plugin *known_plugin_find(const char *name)
{
    /* OpenShift adds plugins in most releases, nearly all of them for its own types. */
    static const struct known_plugin for_own_types = {NULL, FATE_DROPPED, openshift_types};
    static const struct known_plugin unfamiliar = {
        NULL, FATE_UNENFORCED,
        "only OpenShift has this plugin, and it may be a restriction; upstream's nearest is a "
        "ValidatingAdmissionPolicy"};

    const char *short_name = known_plugin_short_name(name);
    for (size_t i = 0; i < COUNT_OF(known_plugins); i++)
        if (text_equal(known_plugins[i].name, short_name))
            return &known_plugins[i];
    if (short_name == name || *short_name == '\0')
        return NULL;
    if (text_after(short_name, "Validate") || text_after(short_name, "Default"))
        return &for_own_types;
    AUTO_ARENA struct arena arena = {0};
    struct texts names = known_plugin_names(&arena);
    return spelling_nearest(&names, short_name) ? NULL : &unfamiliar;
}

bool known_plugin_is_quota(const char *name)
{
    const char *short_name = known_plugin_short_name(name);
    return text_equal(short_name, "ClusterResourceQuota") ||
           (short_name != name && text_equal(short_name, "ValidateClusterResourceQuota"));
}

bool known_plugin_is_waived(const struct texts *without, const char *name)
{
    FOR_EACH(waiver, without)
        if (text_equal_any_case(known_plugin_short_name(*waiver), name))
            return true;
    return findings_are_waived(without, name);
}
