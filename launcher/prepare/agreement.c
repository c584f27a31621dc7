#include "launcher/prepare/agreement.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"
#include "patches/storage.h"

#include <string.h>

/* NULL unless it is a regular file with PEM in it. */
static const char *read_pem(struct plan *plan, const struct value *path)
{
    const char *pem = NULL;
    struct error err;
    bool is_read = path && path->text && !path->generated && file_is_regular(path->text) &&
                   file_read_text(plan->arena, path->text, &pem, &err);
    return is_read && strstr(pem, "-----BEGIN ") ? pem : NULL;
}

void agreement_check_token_key(struct plan *plan, const struct value *signer)
{
    const struct flag *verifiers = plan_flag(plan, "service-account-key-file");
    const char *key = read_pem(plan, signer);
    struct error err;
    if (!key || !verifiers || !pem_check_private_key(key, &err))
        return;
    FOR_EACH(path, &verifiers->values) {
        const char *pem = read_pem(plan, path);
        if (!pem || pem_has_public_key_of(pem, key))
            return;
    }
    struct texts paths = values_to_texts(plan->arena, &verifiers->values);
    findings_add(
        &plan->findings, FATE_INVALID, signer->origin,
        "%s matches no key in %.2000s, so every token that it signs gets 401; add its public "
        "key to %s",
        signer->text, texts_join(plan->arena, &paths, ", "), verifiers->origin.path);
}

static void check_issuer(struct plan *plan, const struct value *certificate, const char *pem,
                         const struct value *authority, enum fate fate, const char *consequence)
{
    const char *bundle = read_pem(plan, authority);
    if (pem && bundle && pem_is_foreign_to(pem, bundle))
        findings_add(
            &plan->findings, fate, certificate->origin,
            "the certificate of %s is from no authority in %s (%s), so %s; make them agree",
            certificate->text, authority->text, authority->origin.path, consequence);
}

void agreement_check_issuer(struct plan *plan, const struct value *certificate,
                            const struct value *authority, enum fate fate, const char *consequence)
{
    check_issuer(plan, certificate, read_pem(plan, certificate), authority, fate, consequence);
}

static void check_proxy_client(struct plan *plan)
{
    static const char consequence[] = "aggregated API servers refuse this server's requests";
    const struct value *certificate = plan_value(plan, "proxy-client-cert-file");
    const char *pem = read_pem(plan, certificate);
    const char *name = pem ? pem_common_name(plan->arena, pem) : NULL;
    struct values allowed = plan_items(plan->arena, plan, "requestheader-allowed-names");
    check_issuer(plan, certificate, pem,
                 plan->door.wanted ? &plan->door.proxy_authority
                                   : plan_value(plan, "requestheader-client-ca-file"),
                 FATE_DROPPED, consequence);
    if (name && allowed.count > 0 && !allowed.items->generated && !values_find(&allowed, name))
        findings_add(&plan->findings, FATE_DROPPED, certificate->origin,
                     "%s has the common name \"%.100s\", which is not in %s, so %s; add it there",
                     certificate->text, name, allowed.items->origin.path, consequence);
}

static void check_embedded_etcd(struct plan *plan)
{
    struct url url;
    if (!storage_find_embedded(plan->arena, plan, &url))
        return;
    agreement_check_issuer(plan, plan_etcd_value(plan, "cert-file"),
                           plan_value(plan, "etcd-cafile"), FATE_INVALID,
                           "kube-apiserver does not trust etcd");
    agreement_check_issuer(plan, plan_value(plan, "etcd-certfile"),
                           plan_etcd_value(plan, "trusted-ca-file"), FATE_INVALID,
                           "etcd refuses kube-apiserver");
}

static void check_loopback(struct plan *plan)
{
    struct http_peer peer = {0};
    struct error err;
    FOR_EACH(path, &config_field(plan->config, "kubeClientConfig.kubeConfig")->values)
        if (kubeconfig_read_credential(plan->arena, path->text, &peer, &err) && !peer.token)
            check_issuer(plan, path, peer.certificate, plan_value(plan, "client-ca-file"),
                         FATE_INVALID, "kube-apiserver refuses davit");
}

/* An address or a wildcard may rightly stand for names that the certificate spells otherwise. */
static void check_named_certificate(struct plan *plan, const struct value *value)
{
    struct value path = {.text = arena_slice(plan->arena, value->text, strcspn(value->text, ",")),
                         .generated = value->generated};
    const char *pem = read_pem(plan, &path);
    struct texts names = texts_split(plan->arena, text_after(strchr(value->text, ':'), ":"), ",");
    FOR_EACH(name, &names)
        if (pem && !address_is_ip(*name) && address_is_name(*name) && pem_lacks_host(pem, *name))
            findings_add(&plan->findings, FATE_DROPPED, value->origin,
                         "%s is served for %s but is not valid for it, so clients refuse it; use "
                         "one that has that name",
                         path.text, *name);
}

void agreement_check(struct plan *plan)
{
    const struct flag *named = plan_flag(plan, "tls-sni-cert-key");
    agreement_check_token_key(plan, plan_value(plan, "service-account-signing-key-file"));
    check_proxy_client(plan);
    check_embedded_etcd(plan);
    check_loopback(plan);
    for (size_t i = 0; named && i < named->values.count; i++)
        check_named_certificate(plan, &named->values.items[i]);
}
