#include "launcher/prepare/preflight.h"

#include "flags/config_file.h"
#include "launcher/prepare/agreement.h"
#include "launcher/prepare/file_checks.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/net/route.h"
#include "patches/stored_registration.h"

#include <string.h>

static const struct {
    const char *certificate;
    const char *key;
    enum fate if_half; /* without the other half, the last two only go unused */
} pairs[] = {
    {"tls-cert-file", "tls-private-key-file", FATE_INVALID},
    {"etcd-certfile", "etcd-keyfile", FATE_INVALID},
    {"kubelet-client-certificate", "kubelet-client-key", FATE_DROPPED},
    {"proxy-client-cert-file", "proxy-client-key-file", FATE_DROPPED},
};

static void check_pairs(struct plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const struct value *certificate = plan_value(plan, pairs[i].certificate);
        const struct value *key = plan_value(plan, pairs[i].key);
        if (certificate && certificate->generated)
            continue;
        if (certificate && key)
            file_check_pair(plan, certificate, key);
        else if (certificate || key)
            findings_add(&plan->findings, pairs[i].if_half, (key ? key : certificate)->origin,
                         "is of no use without its %s; set that too", key ? "certificate" : "key");
    }
}

static bool is_half_of_pair(const char *flag)
{
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (text_equal(flag, pairs[i].certificate) || text_equal(flag, pairs[i].key))
            return true;
    return false;
}

static void check_named_certificate(struct plan *plan, const struct value *value)
{
    const char *files = arena_slice(plan->arena, value->text, strcspn(value->text, ":"));
    struct texts paths = texts_split(plan->arena, files, ",");
    if (paths.count != 2)
        return;
    struct value certificate = {text_trim(plan->arena, paths.items[0]), value->origin, false};
    struct value key = {text_trim(plan->arena, paths.items[1]), value->origin, false};
    file_check_pair(plan, &certificate, &key);
}

/* An older server takes the last of a repeated key, and so may stop encrypting a resource. */
static const struct node *check_yaml(struct findings *findings, const struct value *path)
{
    struct documents documents = {0};
    struct error err;
    file_check_readable(findings, path);
    if (!file_is_regular(path->text) || file_is_stream(path->text) ||
        !document_read(findings->arena, path->text, &documents, &err))
        return NULL;
    config_file_report_slips(findings, &documents);
    return documents.roots.count > 0 ? documents.roots.items[0] : NULL;
}

static void check_file_of(struct plan *plan, const char *flag, const struct value *value)
{
    struct findings *findings = &plan->findings;
    if (text_equal(flag, "tls-sni-cert-key"))
        check_named_certificate(plan, value);
    else if (text_ends(flag, "ca-file") || text_equal(flag, "etcd-cafile") ||
             text_equal(flag, "kubelet-certificate-authority"))
        file_check_authorities(plan, value);
    else if (text_equal(flag, "audit-log-path") && !text_equal(value->text, "-"))
        file_check_writable(findings, value);
    else if (text_equal(flag, "service-account-key-file"))
        file_check_verifying_key(findings, value);
    else if (text_equal(flag, "service-account-signing-key-file"))
        file_check_private_key(findings, value);
    else if (text_equal(flag, "authentication-config"))
        check_yaml(findings, value);
    else if ((text_ends(flag, "-file") && !text_equal(flag, "log-file")) ||
             text_equal(flag, "cloud-config") || text_equal(flag, "authorization-config"))
        file_check_readable(findings, value);
}

static void check_files(struct plan *plan)
{
    check_pairs(plan);
    FOR_EACH(flag, &plan->flags)
        FOR_EACH(value, &(*flag)->values)
            if (!value->generated && !is_half_of_pair((*flag)->name))
                check_file_of(plan, (*flag)->name, value);
    for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++)
        if (plan->webhooks[kind].kubeconfig.text)
            file_check_readable(&plan->findings, &plan->webhooks[kind].kubeconfig);
    if (plan->door.proxy_authority.text)
        file_check_authorities(plan, &plan->door.proxy_authority);
    if (plan->door.oauth_metadata.text)
        file_check_readable(&plan->findings, &plan->door.oauth_metadata);
    if (plan->authorizer_kubeconfig.text)
        file_check_readable(&plan->findings, &plan->authorizer_kubeconfig);
    if (plan->user_tokens.text)
        file_check_readable(&plan->findings, &plan->user_tokens);
    const struct setting *kubeconfig = config_field(plan->config, "kubeClientConfig.kubeConfig");
    FOR_EACH(path, &kubeconfig->values)
        file_check_kubeconfig(plan, path);
}

/* True too if its value was refused, which has been reported already. */
static bool was_given(const struct plan *plan, const char *flag, const char *field)
{
    return plan_flag(plan, flag) || setting_text(config_field(plan->config, field)) ||
           setting_text(settings_find(&plan->config->arguments, flag)) ||
           setting_text(settings_find(&plan->config->command_line, flag));
}

static void check_required(struct plan *plan)
{
    static const struct {
        const char *flag;
        const char *field;
        const char *unless;
        const char *what;
    } required[] = {
        {"etcd-servers", "etcdClientInfo.urls", NULL, "etcd's address"},
        {"service-account-key-file", "serviceAccountConfig.publicKeyFiles",
         "service-account-signing-endpoint", "a public key that verifies service account tokens"},
        {"service-account-signing-key-file", "serviceAccountConfig.privateKeyFile",
         "service-account-signing-endpoint", "a private key that signs service account tokens"},
    };
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        if (was_given(plan, required[i].flag, required[i].field) ||
            plan_flag(plan, required[i].unless))
            continue;
        const char *path = config_spell(plan->config, required[i].field);
        if (!path)
            path = arena_format(plan->arena, "apiServerArguments.%s", required[i].flag);
        findings_add(&plan->findings, FATE_INVALID, (struct origin){plan->config->name, 0, path},
                     "not set; kube-apiserver needs %s", required[i].what);
    }
}

static void check_authorizers(struct plan *plan)
{
    static const char *const needs[][2] = {{"Webhook", "authorization-webhook-config-file"},
                                           {"ABAC", "authorization-policy-file"}};
    const struct flag *flag = plan_flag(plan, "authorization-mode");
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        const struct value *mode =
            values_find(flag ? &flag->values : &plan->authorization_modes, needs[i][0]);
        bool is_carried = text_equal(needs[i][0], "Webhook") && plan->authorizer_kubeconfig.text;
        if (mode && !is_carried && !plan_flag(plan, needs[i][1]))
            findings_add(&plan->findings, FATE_INVALID, mode->origin,
                         "%s needs the argument %s; set it", needs[i][0], needs[i][1]);
    }
}

/* Unless it is bound to one address that others can reach, kube-apiserver advertises that of the
 * interface with the default route. */
static void check_advertised(struct plan *plan)
{
    const char *advertised = plan_text(plan, "advertise-address");
    const char *bound = plan_text(plan, "bind-address");
    if ((advertised && !address_is_wildcard(advertised)) ||
        (bound && !address_is_wildcard(bound) && !address_is_loopback(bound)) ||
        route_has_default())
        return;
    const char *field = config_spell(plan->config, "kubernetesMasterConfig.masterIP");
    struct origin origin = {plan->config->name, 0,
                            field ? field : "apiServerArguments.advertise-address"};
    findings_add(&plan->findings, FATE_INVALID, origin,
                 "not set, and this machine has no default route from which kube-apiserver could "
                 "choose an address; set it to the IP address that pods are to use")
        ->may_pass = true;
}

void preflight_check(struct plan *plan)
{
    check_required(plan);
    check_authorizers(plan);
    check_advertised(plan);
    check_files(plan);
    const struct value *encryption = plan_value(plan, "encryption-provider-config");
    stored_registration_plan(plan, encryption ? check_yaml(&plan->findings, encryption) : NULL);
    agreement_check(plan);
}
