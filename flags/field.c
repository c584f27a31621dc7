#include "flags/field.h"

#include "lib/base/text.h"

#include <assert.h>

/* clang-format off */
#define BOTH(path) {path, path}
#define MASTER(path) {path, NULL}
#define KUBE(path) {NULL, path}
#define K "kubernetesMasterConfig."

#define ETCD_LISTENER(section) \
    {MASTER(section ".bindAddress"), TYPE_TEXT, AS_CODED, embedded}, \
    {MASTER(section ".certFile"), TYPE_PATH, AS_CODED, embedded}, \
    {MASTER(section ".keyFile"), TYPE_PATH, AS_CODED, embedded}, \
    {MASTER(section ".clientCA"), TYPE_PATH, AS_CODED, embedded}, \
    {MASTER(section ".bindNetwork"), TYPE_ANY, AS_IGNORED, both_families}, \
    {MASTER(section ".namedCertificates"), TYPE_ANY, AS_IGNORED, one_certificate}, \
    {MASTER(section ".minTLSVersion"), TYPE_ANY, AS_UNENFORCED, etcd_tls}, \
    {MASTER(section ".cipherSuites"), TYPE_ANY, AS_UNENFORCED, etcd_tls}
/* clang-format on */

static const char controllers[] = "a setting of OpenShift's own controllers";
static const char openshift_api[] = "a setting of OpenShift's own API server";
static const char network[] = "a setting of the network plugin";
static const char clients[] = "tunes OpenShift's own API clients";
static const char leases[] = "kube-apiserver finds the other masters through leases";
static const char storage[] = "kube-apiserver chooses the versions that it stores";
static const char one_certificate[] = "etcd serves one certificate";
static const char etcd_tls[] =
    "etcd keeps its own TLS defaults; set ETCD_CIPHER_SUITES or ETCD_TLS_MIN_VERSION";
static const char both_families[] =
    "the address decides; a wildcard address listens on both IPv4 and IPv6";
static const char embedded[] = "the [embedded etcd](config.md#embedded-etcd)";
static const char plugins[] = "[admission](config.md#admission) plugins and their configs";
static const char order[] = "turns its plugins on, and orders nothing";
static const char door[] =
    "a handler of the [front door](front-door.md#handlers), and lost without it";

const struct field fields[] = {
    {BOTH("servingInfo.bindAddress"), TYPE_TEXT, AS_CODED, "`--bind-address` and `--secure-port`"},
    {BOTH("servingInfo.bindNetwork"), TYPE_ANY, AS_IGNORED, both_families},
    {BOTH("servingInfo.certFile"), TYPE_PATH, AS_FLAG, "tls-cert-file"},
    {BOTH("servingInfo.keyFile"), TYPE_PATH, AS_FLAG, "tls-private-key-file"},
    {BOTH("servingInfo.clientCA"), TYPE_PATH, AS_FLAG, "client-ca-file"},
    {BOTH("servingInfo.cipherSuites"), TYPE_TEXTS, AS_FLAG, "tls-cipher-suites"},
    {BOTH("servingInfo.minTLSVersion"), TYPE_TEXT, AS_FLAG, "tls-min-version"},
    {BOTH("servingInfo.namedCertificates"), TYPE_LIST, AS_CODED, "`--tls-sni-cert-key`"},
    {BOTH("servingInfo.maxRequestsInFlight"), TYPE_NUMBER, AS_CODED,
     "`--max-requests-inflight`, and half for `--max-mutating-requests-inflight`; -1 lifts both "
     "limits and turns priority and fairness off"},
    {BOTH("servingInfo.requestTimeoutSeconds"), TYPE_NUMBER, AS_CODED, "`--min-request-timeout`"},
    {BOTH("corsAllowedOrigins"), TYPE_TEXTS, AS_FLAG, "cors-allowed-origins"},
    {MASTER("masterPublicURL"), TYPE_TEXT, AS_CODED, "`--external-hostname`"},

    {{"etcdClientInfo.urls", "storageConfig.urls"}, TYPE_TEXTS, AS_FLAG, "etcd-servers"},
    {{"etcdClientInfo.ca", "storageConfig.ca"}, TYPE_PATH, AS_FLAG, "etcd-cafile"},
    {{"etcdClientInfo.certFile", "storageConfig.certFile"}, TYPE_PATH, AS_FLAG, "etcd-certfile"},
    {{"etcdClientInfo.keyFile", "storageConfig.keyFile"}, TYPE_PATH, AS_FLAG, "etcd-keyfile"},
    {{"etcdStorageConfig.kubernetesStoragePrefix", "storageConfig.storagePrefix"},
     TYPE_TEXT,
     AS_FLAG,
     "etcd-prefix"},
    {MASTER("etcdStorageConfig.kubernetesStorageVersion"), TYPE_ANY, AS_IGNORED, storage},
    {MASTER("etcdStorageConfig.openShiftStoragePrefix"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("etcdStorageConfig.openShiftStorageVersion"), TYPE_ANY, AS_IGNORED, openshift_api},

    {MASTER("etcdConfig.address"), TYPE_TEXT, AS_CODED, embedded},
    {MASTER("etcdConfig.peerAddress"), TYPE_TEXT, AS_CODED, embedded},
    {MASTER("etcdConfig.storageDirectory"), TYPE_PATH, AS_CODED, embedded},
    ETCD_LISTENER("etcdConfig.servingInfo"),
    ETCD_LISTENER("etcdConfig.peerServingInfo"),

    {BOTH("kubeletClientInfo.ca"), TYPE_PATH, AS_FLAG, "kubelet-certificate-authority"},
    {BOTH("kubeletClientInfo.certFile"), TYPE_PATH, AS_FLAG, "kubelet-client-certificate"},
    {BOTH("kubeletClientInfo.keyFile"), TYPE_PATH, AS_FLAG, "kubelet-client-key"},
    {BOTH("kubeletClientInfo.port"), TYPE_ANY, AS_IGNORED, "each node reports its kubelet's port"},
    {BOTH("aggregatorConfig.proxyClientInfo.certFile"), TYPE_PATH, AS_FLAG,
     "proxy-client-cert-file"},
    {BOTH("aggregatorConfig.proxyClientInfo.keyFile"), TYPE_PATH, AS_FLAG, "proxy-client-key-file"},

    {BOTH("authConfig.requestHeader.clientCA"), TYPE_PATH, AS_FLAG, "requestheader-client-ca-file"},
    {BOTH("authConfig.requestHeader.clientCommonNames"), TYPE_TEXTS, AS_FLAG,
     "requestheader-allowed-names"},
    {BOTH("authConfig.requestHeader.usernameHeaders"), TYPE_TEXTS, AS_FLAG,
     "requestheader-username-headers"},
    {BOTH("authConfig.requestHeader.groupHeaders"), TYPE_TEXTS, AS_FLAG,
     "requestheader-group-headers"},
    {BOTH("authConfig.requestHeader.extraHeaderPrefixes"), TYPE_TEXTS, AS_FLAG,
     "requestheader-extra-headers-prefix"},
    {BOTH("authConfig.webhookTokenAuthenticators"), TYPE_LIST, AS_CODED,
     "`--authentication-token-webhook-config-file` and `--authentication-token-webhook-cache-ttl`, "
     "from the first entry"},
    {BOTH("authConfig.oauthMetadataFile"), TYPE_PATH, AS_CODED, door},
    {BOTH("oauthConfig"), TYPE_ANY, AS_DROPPED,
     "there is no built-in OAuth server; log in with client certificates, OIDC or a token webhook"},

    {{"serviceAccountConfig.publicKeyFiles", "serviceAccountPublicKeyFiles"},
     TYPE_PATHS,
     AS_FLAG,
     "service-account-key-file"},
    {MASTER("serviceAccountConfig.privateKeyFile"), TYPE_PATH, AS_FLAG,
     "service-account-signing-key-file"},
    {MASTER("serviceAccountConfig.limitSecretReferences"), TYPE_BOOL, AS_UNENFORCED,
     "pods may mount any secret of their namespace; annotate each service account with "
     "kubernetes.io/enforce-mountable-secrets, or use a ValidatingAdmissionPolicy"},
    {MASTER("serviceAccountConfig.managedNames"), TYPE_ANY, AS_IGNORED, controllers},
    {MASTER("serviceAccountConfig.masterCA"), TYPE_ANY, AS_CONTROLLERS, "`--root-ca-file`"},

    {{K "servicesSubnet", "servicesSubnet"}, TYPE_TEXT, AS_FLAG, "service-cluster-ip-range"},
    {MASTER("networkConfig.serviceNetworkCIDR"), TYPE_TEXT, AS_FLAG, "service-cluster-ip-range"},
    {{K "servicesNodePortRange", "servicesNodePortRange"},
     TYPE_TEXT,
     AS_FLAG,
     "service-node-port-range"},
    {MASTER(K "masterIP"), TYPE_TEXT, AS_FLAG, "advertise-address"},
    {MASTER(K "disabledAPIGroupVersions"), TYPE_MAPPING, AS_CODED, "`--runtime-config`"},
    {{K "apiServerArguments", "apiServerArguments"},
     TYPE_ARGUMENTS,
     AS_CODED,
     "each flag as given"},

    {BOTH("auditConfig.enabled"), TYPE_BOOL, AS_CODED, "turns on the other fields of its section"},
    {BOTH("auditConfig.auditFilePath"), TYPE_PATH, AS_AUDIT_FLAG, "audit-log-path"},
    {BOTH("auditConfig.maximumFileRetentionDays"), TYPE_LIMIT, AS_AUDIT_FLAG, "audit-log-maxage"},
    {BOTH("auditConfig.maximumRetainedFiles"), TYPE_LIMIT, AS_AUDIT_FLAG, "audit-log-maxbackup"},
    {BOTH("auditConfig.maximumFileSizeMegabytes"), TYPE_NUMBER, AS_AUDIT_FLAG, "audit-log-maxsize"},
    {BOTH("auditConfig.logFormat"), TYPE_TEXT, AS_AUDIT_FLAG, "audit-log-format"},
    {BOTH("auditConfig.policyFile"), TYPE_PATH, AS_AUDIT_FLAG, "audit-policy-file"},
    {BOTH("auditConfig.policyConfiguration"), TYPE_MAPPING, AS_CODED,
     "`--audit-policy-file`, through a generated file"},
    {BOTH("auditConfig.webHookKubeConfig"), TYPE_PATH, AS_AUDIT_FLAG, "audit-webhook-config-file"},
    {BOTH("auditConfig.webHookMode"), TYPE_TEXT, AS_AUDIT_FLAG, "audit-webhook-mode"},

    {{"admissionConfig.pluginConfig", "admission.pluginConfig"}, TYPE_PLUGINS, AS_CODED, plugins},
    {{K "admissionConfig.pluginConfig", "admissionPluginConfig"}, TYPE_PLUGINS, AS_CODED, plugins},
    {KUBE("admission.enabledPlugins"), TYPE_TEXTS, AS_CODED, "`--enable-admission-plugins`"},
    {KUBE("admission.disabledPlugins"), TYPE_TEXTS, AS_CODED, "`--disable-admission-plugins`"},
    {MASTER("admissionConfig.pluginOrderOverride"), TYPE_TEXTS, AS_CODED, order},
    {MASTER(K "admissionConfig.pluginOrderOverride"), TYPE_TEXTS, AS_CODED, order},
    {MASTER("projectConfig.securityAllocator"), TYPE_MAPPING, AS_GUARD_SETTING,
     "SecurityContextConstraint"},
    {BOTH("projectConfig.defaultNodeSelector"), TYPE_TEXT, AS_GUARD_SETTING,
     "OriginPodNodeEnvironment"},
    {MASTER("networkConfig.externalIPNetworkCIDRs"), TYPE_TEXTS, AS_GUARD_SETTING,
     "ExternalIPRanger"},
    {KUBE("minimumKubeletVersion"), TYPE_TEXT, AS_UNENFORCED,
     "a kubelet of any version may join; check Node objects with a ValidatingAdmissionPolicy"},

    {{"policyConfig.userAgentMatchingConfig", "userAgentMatchingConfig"},
     TYPE_MAPPING,
     AS_CODED,
     door},
    {KUBE("consolePublicURL"), TYPE_TEXT, AS_CODED,
     "the [console redirect](hooks.md#openshiftio-webconsolepublicurl)"},
    {{"masterClients.openshiftLoopbackKubeConfig", "kubeClientConfig.kubeConfig"},
     TYPE_PATH,
     AS_CODED,
     "[davit's own credential](security.md#davits-own-access)"},
    {{"masterClients.openshiftLoopbackClientConnectionOverrides",
      "kubeClientConfig.connectionOverrides"},
     TYPE_ANY,
     AS_IGNORED,
     clients},
    {MASTER("masterClients.externalKubernetesKubeConfig"), TYPE_ANY, AS_IGNORED, clients},
    {MASTER("masterClients.externalKubernetesClientConnectionOverrides"), TYPE_ANY, AS_IGNORED,
     clients},

    {MASTER("assetConfig"), TYPE_ANY, AS_DROPPED,
     "there is no built-in web console; run one in the cluster"},
    {MASTER(K "proxyClientInfo"), TYPE_ANY, AS_DROPPED,
     "kube-apiserver shows no client certificate when it proxies to a pod or a service"},

    {MASTER(K "apiLevels"), TYPE_ANY, AS_IGNORED, "the core API has only v1"},
    {MASTER(K "masterCount"), TYPE_ANY, AS_IGNORED, leases},
    {MASTER(K "masterEndpointReconcileTTL"), TYPE_ANY, AS_IGNORED, leases},
    {MASTER(K "controllerArguments"), TYPE_ANY, AS_CONTROLLERS, "each flag as given"},
    {MASTER(K "schedulerArguments"), TYPE_ANY, AS_SCHEDULER, "each flag as given"},
    {MASTER(K "schedulerConfigFile"), TYPE_ANY, AS_SCHEDULER, "`--config`, through a copy"},
    {MASTER(K "podEvictionTimeout"), TYPE_ANY, AS_CONTROLLERS,
     "`--pod-eviction-timeout`, up to 1.26"},
    {MASTER(K "staticNodeNames"), TYPE_ANY, AS_IGNORED, controllers},
    {MASTER("controllers"), TYPE_ANY, AS_IGNORED, controllers},
    {MASTER("controllerConfig"), TYPE_ANY, AS_IGNORED,
     "a setting of OpenShift's own controllers; the front door reads only its service signer's "
     "certificate"},
    {MASTER("controllerLeaseTTL"), TYPE_ANY, AS_CONTROLLERS, "`--leader-elect-lease-duration`"},
    {MASTER("pauseControllers"), TYPE_ANY, AS_CONTROLLERS, "`dropped`"},
    {MASTER("imageConfig"), TYPE_ANY, AS_IGNORED, controllers},
    {MASTER("volumeConfig"), TYPE_ANY, AS_CONTROLLERS, "`--enable-dynamic-provisioning`"},
    {MASTER("dnsConfig"), TYPE_ANY, AS_IGNORED, "a setting of the cluster's DNS server"},
    {MASTER("apiLevels"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("disabledFeatures"), TYPE_ANY, AS_IGNORED, openshift_api},
    {BOTH("imagePolicyConfig"), TYPE_ANY, AS_GUARD_SETTING, "ImagePolicy"},
    {MASTER("jenkinsPipelineConfig"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("routingConfig"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("projectConfig.projectRequestMessage"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("projectConfig.projectRequestTemplate"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("policyConfig.bootstrapPolicyFile"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("policyConfig.openshiftInfrastructureNamespace"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("policyConfig.openshiftSharedResourcesNamespace"), TYPE_ANY, AS_IGNORED, openshift_api},
    {MASTER("networkConfig.networkPluginName"), TYPE_ANY, AS_IGNORED, network},
    {MASTER("networkConfig.clusterNetworkCIDR"), TYPE_ANY, AS_GUARD_SETTING,
     "RestrictedEndpointsAdmission"},
    {MASTER("networkConfig.clusterNetworks"), TYPE_ANY, AS_GUARD_SETTING,
     "RestrictedEndpointsAdmission"},
    {MASTER("networkConfig.hostSubnetLength"), TYPE_ANY, AS_IGNORED, network},
    {MASTER("networkConfig.vxlanPort"), TYPE_ANY, AS_IGNORED, network},
    {MASTER("networkConfig.ingressIPNetworkCIDR"), TYPE_ANY, AS_GUARD_SETTING, "ExternalIPRanger"},
};

const size_t field_count = COUNT_OF(fields);

size_t field_index(const char *path)
{
    size_t index = 0;
    while (!text_equal(fields[index].paths[KIND_MASTER], path) &&
           !text_equal(fields[index].paths[KIND_KUBE], path)) {
        index++;
        assert(index < field_count);
    }
    return index;
}

const char *config_kind_name(enum config_kind kind)
{
    return kind == KIND_MASTER ? "MasterConfig" : "KubeAPIServerConfig";
}
