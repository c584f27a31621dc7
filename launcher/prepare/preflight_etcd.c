#include "launcher/prepare/preflight_etcd.h"

#include "launcher/prepare/binaries.h"
#include "launcher/prepare/file_checks.h"
#include "lib/base/text.h"
#include "patches/etcd_version.h"
#include "patches/storage.h"

static void check_etcd_side(struct plan *plan, const char *certificate_flag, const char *key_flag,
                            const char *authority_flag)
{
    const struct value *certificate = plan_etcd_value(plan, certificate_flag);
    const struct value *key = plan_etcd_value(plan, key_flag);
    const struct value *authority = plan_etcd_value(plan, authority_flag);
    if (certificate && certificate->generated)
        return;
    if (certificate && key)
        file_check_pair(plan, certificate, key);
    if (authority)
        file_check_authorities(plan, authority);
}

static const char *find_binary(struct plan *plan, const struct binary_settings *binaries)
{
    const char *binary = NULL;
    struct error err;
    if (!binaries_find_etcd(plan->arena, binaries, &binary, &err))
        findings_add(&plan->findings, FATE_INVALID, plan->etcd.origin, "%s", err.text);
    if (plan->profile == PROFILE_LASTING && etcd_version_loses_writes(plan->etcd.version))
        findings_add(&plan->findings, FATE_DROPPED, plan->etcd.origin,
                     "%s is etcd %s, which can lose an acknowledged write in a crash; use 3.4.21, "
                     "3.5.5 or later, as scripts/setup installs",
                     binary, plan->etcd.version);
    const char *doubt = binary ? binaries_doubt_etcd(plan->arena, binaries, binary) : NULL;
    if (doubt)
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){0}, "%s", doubt);
    return binary;
}

const char *preflight_check_etcd(struct plan *plan, const struct binary_settings *binaries)
{
    check_etcd_side(plan, "cert-file", "key-file", "trusted-ca-file");
    check_etcd_side(plan, "peer-cert-file", "peer-key-file", "peer-trusted-ca-file");

    const struct value *data = plan_etcd_value(plan, "data-dir");
    if (data)
        file_check_writable(&plan->findings, data);

    struct url url;
    const struct value *server = storage_find_embedded(plan->arena, plan, &url);
    bool serves_tls = plan_etcd_value(plan, "cert-file") != NULL;
    if (server && text_equal(url.scheme, "https") != serves_tls)
        findings_add(&plan->findings, FATE_INVALID, server->origin,
                     "is %s, but etcdConfig.servingInfo has %s certFile; make them agree",
                     url.scheme, serves_tls ? "a" : "no");
    const struct value *authority = plan_etcd_value(plan, "trusted-ca-file");
    if (server && authority && !plan_flag(plan, "etcd-certfile"))
        findings_add(
            &plan->findings, FATE_INVALID, authority->origin,
            "makes etcd ask for a client certificate; set etcdClientInfo.certFile and keyFile");
    if (!server && plan_flag(plan, "etcd-servers"))
        findings_add(&plan->findings,
                     plan->profile == PROFILE_LASTING ? FATE_INVALID : FATE_DROPPED,
                     plan_flag(plan, "etcd-servers")->origin,
                     "no URL has port %d, so davit would run and back up an etcd that is not the "
                     "cluster's; name that port, or remove etcdConfig",
                     plan->etcd.clients.bound.port);

    return find_binary(plan, binaries);
}
