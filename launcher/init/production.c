#include "launcher/init/production.h"

#include "lib/base/base64.h"
#include "lib/net/pki.h"

#include <jansson.h>

static const char audit_rest[] =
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

static char *quote(const char *text)
{
    json_auto_t *string = json_string(text);
    return json_dumps(string, JSON_ENCODE_ANY);
}

void production_add_settings(struct buffer *config, const char *encryption_file,
                             const char *audit_log)
{
    AUTO_FREE char *key = quote(encryption_file);
    AUTO_FREE char *log = quote(audit_log);
    buffer_format(
        config,
        "    # Keep this file with every backup: no Secret can be read without it. Its path is\n"
        "    # not relative to this file, so change it if you move the folder.\n"
        "    encryption-provider-config: [%s]\n"
        "    profiling: [\"false\"]\n"
        "    # Time for a load balancer to notice a stop.\n"
        "    shutdown-delay-duration: [10s]\n"
        "\nauditConfig:\n"
        "  enabled: true\n"
        "  auditFilePath: %s\n"
        "%s",
        key, log, audit_rest);
}

bool production_make_encryption(struct arena *arena, const char **text, struct error *err)
{
    unsigned char key[32];
    if (!pki_make_random(key, sizeof key, err))
        return false;
    *text = arena_format(arena,
                         "apiVersion: apiserver.config.k8s.io/v1\n"
                         "kind: EncryptionConfiguration\n"
                         "resources:\n"
                         "- resources: [secrets]\n"
                         "  providers:\n"
                         "  - secretbox:\n"
                         "      keys: [{name: key1, secret: \"%s\"}]\n"
                         "  - identity: {}\n",
                         base64_encode(arena, key, sizeof key));
    return true;
}
