#include "flags/retired.h"

#include "lib/base/text.h"

#include <string.h>

static const char insecure[] = "it serves only over TLS";
static const char tuning[] = "it tunes this by itself";
static const char cloud[] = "run an external cloud controller manager";
static const char logging[] = "it logs to standard error only";
static const char openshift[] = "only OpenShift's build has it";

static const struct retired_flag retired_flags[] = {
    /* Removed from upstream. */
    {"address", FATE_IGNORED, NULL, insecure},
    {"insecure-bind-address", FATE_IGNORED, NULL, insecure},
    {"insecure-port", FATE_DROPPED, "0", insecure},
    {"port", FATE_DROPPED, "0", insecure},
    {"kubelet-https", FATE_DROPPED, "true", "it always reaches kubelets over TLS"},
    {"kubelet-read-only-port", FATE_IGNORED, NULL, "it never uses that port"},
    {"kubelet-port", FATE_IGNORED, NULL, "each node reports its kubelet's port"},
    {"enable-logs-handler", FATE_DROPPED, "false", "it serves no host logs"},
    {"enable-swagger-ui", FATE_DROPPED, "false", "it serves only the OpenAPI documents"},
    {"basic-auth-file", FATE_DROPPED, NULL, "use client certificates or token-auth-file"},
    {"experimental-keystone-*", FATE_DROPPED, NULL, "use a token webhook"},
    {"authorization-rbac-super-user", FATE_DROPPED, NULL, "use the group system:masters"},
    {"ssh-*", FATE_DROPPED, NULL, "use egress-selector-config-file"},
    {"tls-ca-file", FATE_IGNORED, NULL, "it had no effect"},
    {"cloud-*", FATE_DROPPED, "external", cloud},
    {"apiserver-count", FATE_IGNORED, NULL, "it finds the other masters through leases"},
    {"master-service-namespace", FATE_DROPPED, "default", "the service is always in default"},
    {"storage-version*", FATE_DROPPED, NULL, "it chooses the versions that it stores"},
    {"etcd-quorum-read", FATE_IGNORED, NULL, "it always reads with a quorum"},
    {"repair-malformed-updates", FATE_DROPPED, "false", "it refuses malformed updates"},
    {"default-watch-cache-size", FATE_IGNORED, NULL, tuning},
    {"deserialization-cache-size", FATE_IGNORED, NULL, tuning},
    {"target-ram-mb", FATE_IGNORED, NULL, tuning},
    {"identity-lease-*", FATE_IGNORED, NULL, tuning},
    {"audit-dynamic-configuration", FATE_DROPPED, "false", "use audit-webhook-config-file"},
    {"experimental-logging-sanitization", FATE_DROPPED, "false", logging},
    {"logtostderr", FATE_DROPPED, "true", logging},
    {"alsologtostderr", FATE_IGNORED, NULL, logging},
    {"stderrthreshold", FATE_IGNORED, NULL, logging},
    {"one-output", FATE_IGNORED, NULL, logging},
    {"log-dir", FATE_DROPPED, NULL, logging},
    {"log-file*", FATE_DROPPED, NULL, logging},
    {"log-backtrace-at", FATE_DROPPED, NULL, logging},
    {"add-dir-header", FATE_DROPPED, "false", logging},
    {"skip-headers", FATE_DROPPED, "false", logging},
    {"skip-log-headers", FATE_DROPPED, "false", logging},

    /* Removed from the controller manager or the scheduler. */
    {"horizontal-pod-autoscaler-use-rest-clients", FATE_DROPPED, "true", "it always uses them"},
    {"pod-eviction-timeout", FATE_DROPPED, "5m",
     "set default-not-ready-toleration-seconds for kube-apiserver"},
    {"policy-config*", FATE_DROPPED, NULL, "write a KubeSchedulerConfiguration"},

    /* Added by OpenShift. */
    {"openshift-config", FATE_IGNORED, NULL, openshift},
    {"send-retry-after-while-not-ready-once", FATE_DROPPED, "false", openshift},

    /* Added upstream after 1.25. Those that can restrict access are never just dropped. */
    {"authentication-config", FATE_UNENFORCED, NULL, NULL},
    {"authorization-config", FATE_UNENFORCED, NULL, NULL},
    {"aggregator-reject-forwarding-redirect", FATE_UNENFORCED, "false", NULL},
    {"tls-curve-preferences", FATE_UNENFORCED, NULL, NULL},
    {"allow-metric-labels-manifest", FATE_DROPPED, NULL, NULL},
    {"audit-log-compress", FATE_DROPPED, "false", NULL},
    {"coordinated-leadership-*", FATE_DROPPED, NULL, NULL},
    {"debug-socket-path", FATE_DROPPED, NULL, NULL},
    {"disable-http2-serving", FATE_DROPPED, "false", NULL},
    {"emulated-version", FATE_DROPPED, NULL, NULL},
    {"emulation-forward-compatible", FATE_DROPPED, "false", NULL},
    {"encryption-provider-config-automatic-reload", FATE_DROPPED, "false", NULL},
    {"log-text-*", FATE_DROPPED, NULL, NULL},
    {"min-compatibility-version", FATE_DROPPED, NULL, NULL},
    {"peer-advertise-*", FATE_DROPPED, NULL, NULL},
    {"peer-ca-file", FATE_DROPPED, NULL, NULL},
    {"requestheader-uid-headers", FATE_DROPPED, NULL, NULL},
    {"runtime-config-emulation-forward-compatible", FATE_DROPPED, "false", NULL},
    {"service-account-signing-endpoint", FATE_DROPPED, NULL, NULL},
    {"shutdown-watch-termination-grace-period", FATE_DROPPED, NULL, NULL},
    {"storage-initialization-timeout", FATE_DROPPED, NULL, NULL},
};

const struct retired_flag *retired_flag_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(retired_flags); i++) {
        const char *pattern = retired_flags[i].name;
        if (text_ends(pattern, "*") ? strncmp(pattern, name, strlen(pattern) - 1) == 0
                                    : text_equal(pattern, name))
            return &retired_flags[i];
    }
    return NULL;
}

/* Upstream removed the cloud providers one by one, and refuses a missing one only while starting.
 */
bool retired_flag_is_unusable(const char *name, const char *value)
{
    return text_equal(name, "cloud-config") ||
           (text_equal(name, "cloud-provider") && !text_equal(value, "external"));
}
