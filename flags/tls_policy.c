/* davit's own TLS listeners follow the limits that the config puts on kube-apiserver's. */
#include "flags/translate.h"

#include "lib/base/text.h"

#define GO_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1"

static const char *choose_groups(struct plan *plan)
{
    struct values curves = plan_items(plan->arena, plan, "tls-curve-preferences");
    struct texts groups = {0};
    FOR_EACH(curve, &curves)
        if (tls_group_name(curve->text))
            texts_add_once(plan->arena, &groups, tls_group_name(curve->text));
    if (curves.count > 0 && groups.count == 0)
        findings_add(&plan->findings, FATE_UNENFORCED, curves.items->origin,
                     "davit's webhook and front door have none of these curves, and so keep their "
                     "own; add one of 23, 24, 25 and 29")
            ->name = "tls-curve-preferences";
    return groups.count > 0 ? texts_join(plan->arena, &groups, ":") : NULL;
}

static void note_etcd(struct plan *plan, const char *name)
{
    const struct flag *flag = plan_flag(plan, name);
    if (flag && plan_etcd_value(plan, "cert-file"))
        findings_add(&plan->findings, FATE_IGNORED, flag->origin,
                     "the embedded etcd keeps its own TLS defaults; for it, set ETCD_CIPHER_SUITES "
                     "or ETCD_TLS_MIN_VERSION");
}

void tls_policy_translate(struct plan *plan)
{
    struct values suites = plan_items(plan->arena, plan, "tls-cipher-suites");
    struct texts ciphers = {0};
    FOR_EACH(suite, &suites)
        if (tls_cipher_name(suite->text))
            texts_add_once(plan->arena, &ciphers, tls_cipher_name(suite->text));
    plan->tls = (struct tls_policy){
        /* Those of TLS 1.3 are not for choosing, so a list of only those leaves no older version.
         */
        .needs_tls13 = text_equal(plan_text(plan, "tls-min-version"), "VersionTLS13") ||
                       (suites.count > 0 && ciphers.count == 0),
        .ciphers = ciphers.count > 0 ? texts_join(plan->arena, &ciphers, ":") : GO_CIPHERS,
        .groups = choose_groups(plan),
    };
    note_etcd(plan, "tls-cipher-suites");
    if (text_equal(plan_text(plan, "tls-min-version"), "VersionTLS13"))
        note_etcd(plan, "tls-min-version");
}
