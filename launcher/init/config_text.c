#include "launcher/init/config_text.h"

#include "lib/base/buffer.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/address.h"

#include <jansson.h>
#include <string.h>

static char *quote(const char *text)
{
    json_auto_t *string = json_string(text);
    return json_dumps(string, JSON_ENCODE_ANY);
}

static void add_storage(struct buffer *text, const struct scaffold_request *request)
{
    const int *ports = request->ports;
    AUTO_FREE char *quoted = quote(request->data_folder);
    static const char *const sections[] = {"servingInfo", "peerServingInfo"};
    buffer_format(text,
                  "\n# An etcd that davit runs. Remove this section to use your own.\n"
                  "etcdConfig:\n"
                  "  storageDirectory: %s\n",
                  quoted);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        buffer_format(text,
                      "  %s:\n"
                      "    bindAddress: 127.0.0.1:%d\n"
                      "    certFile: pki/etcd-server.crt\n"
                      "    keyFile: pki/etcd-server.key\n"
                      "    clientCA: pki/etcd-ca.crt\n",
                      sections[i], ports[SCAFFOLD_ETCD_PORT + i]);
    buffer_format(text,
                  "etcdClientInfo:\n"
                  "  urls: [\"https://127.0.0.1:%d\"]\n"
                  "  ca: pki/etcd-ca.crt\n"
                  "  certFile: pki/etcd-client.crt\n"
                  "  keyFile: pki/etcd-client.key\n",
                  ports[SCAFFOLD_ETCD_PORT]);
}

static const char production_audit_rest[] =
    "  maximumFileSizeMegabytes: 100\n"
    "  maximumRetainedFiles: 10\n"
    "  maximumFileRetentionDays: 30\n"
    "  # The first rule that fits counts. Only changes to rights are logged with their content, "
    "as\n"
    "  # any other object may hold a secret.\n"
    "  policyConfiguration:\n"
    "    apiVersion: audit.k8s.io/v1\n"
    "    kind: Policy\n"
    "    omitStages: [RequestReceived]\n"
    "    rules:\n"
    "    - level: None\n"
    "      nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]\n"
    "    - level: None\n"
    "      verbs: [get, update]\n"
    "      resources: [{group: coordination.k8s.io, resources: [leases]}]\n"
    "    - level: Request\n"
    "      verbs: [create, update, patch, delete, deletecollection]\n"
    "      resources: [{group: rbac.authorization.k8s.io}, {group: security.openshift.io}]\n"
    "    - level: Metadata\n";

/* Lines to go below apiServerArguments, and then whole sections. Both paths are printable. */
static void add_production_settings(struct buffer *config, const char *encryption_file,
                                    const char *audit_log)
{
    AUTO_FREE char *key = quote(encryption_file);
    AUTO_FREE char *log = quote(audit_log);
    buffer_format(
        config,
        "    # No Secret can be read without this file; `davit backup FILE.tar` includes it. Its\n"
        "    # path is not relative to this file, so change it if you move the folder by hand.\n"
        "    encryption-provider-config: [%s]\n"
        "    profiling: [\"false\"]\n"
        "    # Time for a load balancer to notice a stop.\n"
        "    shutdown-delay-duration: [10s]\n"
        "\nauditConfig:\n"
        "  enabled: true\n"
        "  auditFilePath: %s\n"
        "%s",
        key, log, production_audit_rest);
}

/* With these flags, unlike the general pair, it signs nothing but a node's two certificates. */
#define SIGNER_ARGUMENTS                                                                           \
    "  controllerArguments:\n"                                                                     \
    "    cluster-signing-kubelet-client-cert-file: [" SCAFFOLD_NODE_SIGNER ".crt]\n"               \
    "    cluster-signing-kubelet-client-key-file: [" SCAFFOLD_NODE_SIGNER ".key]\n"                \
    "    cluster-signing-kubelet-serving-cert-file: [" SCAFFOLD_NODE_SIGNER ".crt]\n"              \
    "    cluster-signing-kubelet-serving-key-file: [" SCAFFOLD_NODE_SIGNER ".key]\n"               \
    "    cluster-signing-duration: [720h]\n"
#define KUBELET_ARGUMENTS                                                                          \
    "    enable-bootstrap-token-auth: [\"true\"]\n"                                                \
    "    kubelet-preferred-address-types: [InternalIP, ExternalIP, Hostname]\n"
#define ROUTING_ARGUMENT "    enable-aggregator-routing: [\"true\"]\n"
/* Pods would otherwise trust the authorities of clients, and so take a node for the server. */
#define POD_AUTHORITY "  masterCA: pki/ca.crt\n"

const char scaffold_worker_settings[] =
    "servingInfo:\n"
    "  clientCA: " SCAFFOLD_CLIENT_AUTHORITIES "\n"
    "serviceAccountConfig:\n" POD_AUTHORITY "kubeletClientInfo:\n"
    "  ca: " SCAFFOLD_NODE_SIGNER ".crt\n"
    "kubernetesMasterConfig:\n" SIGNER_ARGUMENTS
    "  apiServerArguments:\n" KUBELET_ARGUMENTS ROUTING_ARGUMENT;

static void add_credentials(struct buffer *text, bool has_workers)
{
    buffer_format(text,
                  "\n"
                  "serviceAccountConfig:\n"
                  "  privateKeyFile: pki/service-accounts.key\n"
                  "  publicKeyFiles: [pki/service-accounts.pub]\n"
                  "%s"
                  "kubeletClientInfo:\n"
                  "  ca: %s.crt\n"
                  "  certFile: pki/kubelet-client.crt\n"
                  "  keyFile: pki/kubelet-client.key\n",
                  has_workers ? POD_AUTHORITY : "",
                  has_workers ? SCAFFOLD_NODE_SIGNER : SCAFFOLD_AUTHORITY);
}

static const char fixed_sections[] =
    "\n"
    "# How aggregated API servers know that a request came through this one.\n"
    "aggregatorConfig:\n"
    "  proxyClientInfo:\n"
    "    certFile: pki/proxy-client.crt\n"
    "    keyFile: pki/proxy-client.key\n"
    "authConfig:\n"
    "  requestHeader:\n"
    "    clientCA: pki/proxy-ca.crt\n"
    "    clientCommonNames: [aggregator]\n"
    "    usernameHeaders: [X-Remote-User]\n"
    "    groupHeaders: [X-Remote-Group]\n"
    "    extraHeaderPrefixes: [X-Remote-Extra-]\n"
    "\n"
    "kubernetesMasterConfig:\n"
    "  servicesSubnet: 172.30.0.0/16\n";

static const char scope_section[] =
    "\n"
    "# OpenShift's admission plugins are on unless they are forced off here. This adds its\n"
    "# authorizer of OAuth scopes, on kube-apiserver 1.30 and later.\n"
    "admissionConfig:\n"
    "  pluginConfig:\n"
    "    authorization.openshift.io/Scope: {}\n";

/* As in OpenShift, the routes of a cluster at api.NAME are under apps.NAME. */
static void add_openshift_apis(struct arena *arena, struct buffer *text, const struct texts *hosts)
{
    const char *domain = NULL;
    FOR_EACH(host, hosts) {
        const char *name = text_lower(arena, *host);
        const char *wanted = arena_format(
            arena, "apps.%s", text_after(name, "api.") ? text_after(name, "api.") : name);
        if (!domain && !address_is_ip(name) && address_is_dns_name(wanted))
            domain = wanted;
    }
    buffer_format(text,
                  "    # These add the service CA, and Routes with hosts under this domain.\n"
                  "    service.openshift.io/ServiceCA: {}\n"
                  "    route.openshift.io/RouteHostAssignment:\n"
                  "      configuration: {domain: %s}\n",
                  domain ? domain : "apps.localhost");
}

const char *config_text_make(struct arena *arena, const struct scaffold_request *request,
                             const char *url)
{
    const struct texts *hosts = &request->hosts;
    bool is_local = true;
    const char *ip = NULL;
    FOR_EACH(host, hosts) {
        is_local = is_local && address_is_loopback(*host);
        /* The advertised address must be of the services' family, and no loopback one. */
        if (!ip && address_is_ip(*host) && !address_is_loopback(*host) && !strchr(*host, ':'))
            ip = *host;
    }
    struct address bound = {is_local ? "127.0.0.1" : "0.0.0.0", request->ports[SCAFFOLD_API_PORT]};
    if (is_local && hosts->count > 0 && address_is_ip(hosts->items[0]))
        bound.host = hosts->items[0];
    struct buffer text = {0};
    buffer_format(
        &text,
        "# Paths are relative to this file. What is not set here has upstream's default.\n"
        "# `davit explain -c " SCAFFOLD_CONFIG "` shows the flags that it gives.\n"
        "apiVersion: v1\n"
        "kind: MasterConfig\n"
        "\n"
        "masterPublicURL: \"%s\"\n"
        "servingInfo:\n"
        "  bindAddress: \"%s\"\n"
        "  certFile: pki/server.crt\n"
        "  keyFile: pki/server.key\n"
        "  clientCA: %s\n",
        url, address_format(arena, bound),
        request->has_workers ? SCAFFOLD_CLIENT_AUTHORITIES : SCAFFOLD_AUTHORITY ".crt");
    add_storage(&text, request);
    add_credentials(&text, request->has_workers);
    buffer_add_text(&text, fixed_sections);
    if (is_local || ip)
        buffer_format(&text, "  masterIP: %s\n", is_local ? "127.0.0.1" : ip);
    if (request->has_workers)
        buffer_add_text(&text, "  # With --controllers, these sign for the nodes of `davit node "
                               "add`.\n" SIGNER_ARGUMENTS);
    buffer_add_text(&text, "  # Any flag of kube-apiserver, such as `event-ttl: [3h]`.\n"
                           "  apiServerArguments:\n");
    if (request->has_workers)
        buffer_add_text(&text, KUBELET_ARGUMENTS);
    if (request->has_workers && !is_local)
        buffer_add_text(&text, "    # Without kube-proxy, this machine has no route to a service's "
                               "own address.\n" ROUTING_ARGUMENT);
    if (is_local)
        buffer_add_text(&text, "    # A loopback address cannot be a service's endpoint.\n"
                               "    endpoint-reconciler-type: [none]\n");
    if (request->production_folder) {
        /* A folder of data can be written, where one of configs may not be. */
        bool has_own_data = *request->data_folder == '/';
        add_production_settings(
            &text, path_resolve(arena, request->production_folder, SCAFFOLD_ENCRYPTION_FILE),
            has_own_data
                ? path_resolve(arena, path_folder(arena, request->data_folder), "audit.log")
                : "audit.log");
    }
    if (request->has_scope)
        buffer_add_text(&text, scope_section);
    if (request->has_openshift_apis)
        add_openshift_apis(arena, &text, hosts);
    return buffer_finish(arena, &text);
}
