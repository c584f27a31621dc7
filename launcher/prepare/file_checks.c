#include "launcher/prepare/file_checks.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Returns the content, or NULL. */
static const char *read_named(struct findings *findings, const struct value *path)
{
    const char *content = NULL;
    struct error err;
    errno = 0;
    if (file_read_text(findings->arena, path->text, &content, &err))
        return content;
    const char *remedy = errno == EACCES ? "; let this user read it"
                         : errno != 0    ? "; correct the path, or put the file there"
                                         : "";
    findings_add(findings, FATE_INVALID, path->origin, "%s%s", err.text, remedy);
    return NULL;
}

static bool refuse(struct findings *findings, const struct value *path, const struct error *err)
{
    findings_add(findings, FATE_INVALID, path->origin, "%s %s", path->text, err->text);
    return false;
}

static void note_certificate(struct plan *plan, struct plan_certificate certificate)
{
    FOR_EACH(known, &plan->certificates)
        if (text_equal(known->path.text, certificate.path.text))
            return;
    LIST_APPEND(plan->arena, &plan->certificates, certificate);
}

/* Whether the cluster is of no use without it: davit's own, etcd's, or the only one that is served.
 * With a named certificate, a client may still get in to renew the default one. */
static bool is_vital(const struct plan *plan, const struct value *path, enum certificate_form form)
{
    const struct flag *named = plan_flag(plan, "tls-sni-cert-key");
    bool has_named = named && !named->values.items->generated;
    return form == FORM_KUBECONFIG || path == plan_etcd_value(plan, "cert-file") ||
           (path == plan_value(plan, "etcd-certfile") &&
            plan_etcd_value(plan, "trusted-ca-file")) ||
           (path == plan_value(plan, "tls-cert-file") && !has_named);
}

/* False if there is no certificate at all. */
static bool check_certificate(struct plan *plan, const struct value *path, const char *pem,
                              enum certificate_form form)
{
    struct findings *findings = &plan->findings;
    const char *lead = form == FORM_KUBECONFIG ? "the client certificate of " : "";
    time_t now = time(NULL);
    struct validity valid;
    struct error err;
    if (!pem_read_validity(pem, form == FORM_BUNDLE, now, &valid, &err))
        return refuse(findings, path, &err);
    note_certificate(plan, (struct plan_certificate){*path, form, valid.from, valid.until});
    enum fate fate =
        plan->refuses_expired || is_vital(plan, path, form) ? FATE_INVALID : FATE_DROPPED;
    /* Something else may be about to renew it, or to set the clock. */
    if (valid.until < now)
        findings_add(findings, fate, path->origin, "%s%s expired on %s; renew it", lead, path->text,
                     clock_date(valid.until).text)
            ->may_pass = true;
    else if (valid.from > now)
        findings_add(findings, fate, path->origin,
                     "%s%s is not valid before %s; check this machine's clock", lead, path->text,
                     clock_date(valid.from).text)
            ->may_pass = true;
    else if (pem_ends_soon(valid, now))
        findings_add(findings, FATE_DROPPED, path->origin, "%s%s expires on %s; renew it soon",
                     lead, path->text, clock_date(valid.until).text);
    return true;
}

static bool check_key(struct findings *findings, const struct value *path, const char *pem)
{
    struct error err;
    return pem && (pem_check_private_key(pem, &err) || refuse(findings, path, &err));
}

static void check_pair(struct plan *plan, enum certificate_form form,
                       const struct value *certificate, const char *certificate_pem,
                       const struct value *key, const char *key_pem)
{
    struct findings *findings = &plan->findings;
    bool has_certificate =
        certificate_pem && check_certificate(plan, certificate, certificate_pem, form);
    if (check_key(findings, key, key_pem) && has_certificate &&
        !pem_key_matches(certificate_pem, key_pem))
        findings_add(findings, FATE_INVALID, key->origin,
                     "%s does not match %s; name the key that the certificate was made for",
                     key->text, certificate->text);
}

void file_check_readable(struct findings *findings, const struct value *path)
{
    /* Reading a pipe here would leave nothing in it for the server. */
    if (!file_is_pipe(path->text))
        read_named(findings, path);
}

void file_check_writable(struct findings *findings, const struct value *path)
{
    const char *nearest = file_nearest(findings->arena, path->text);
    if (access(nearest, W_OK) != 0)
        findings_add(findings, FATE_INVALID, path->origin,
                     "write %s: %s; choose a place that this user can write to", nearest,
                     strerror(errno));
}

void file_check_authorities(struct plan *plan, const struct value *path)
{
    const char *pem = read_named(&plan->findings, path);
    if (pem)
        check_certificate(plan, path, pem, FORM_BUNDLE);
}

void file_check_private_key(struct findings *findings, const struct value *path)
{
    check_key(findings, path, read_named(findings, path));
}

void file_check_verifying_key(struct findings *findings, const struct value *path)
{
    const char *pem = read_named(findings, path);
    struct error err;
    if (pem && !pem_check_verifying_key(pem, &err))
        refuse(findings, path, &err);
}

void file_check_pair(struct plan *plan, const struct value *certificate, const struct value *key)
{
    const char *certificate_pem = read_named(&plan->findings, certificate);
    check_pair(plan, FORM_CHAIN, certificate, certificate_pem, key,
               read_named(&plan->findings, key));
}

void file_check_kubeconfig(struct plan *plan, const struct value *path)
{
    FILE_CALL(path->text);
    struct http_peer peer = {0};
    struct value key = {"the client key", path->origin, false};
    struct error err;
    if (!kubeconfig_read_credential(plan->arena, path->text, &peer, &err))
        findings_add(&plan->findings, FATE_INVALID, path->origin,
                     "%s; without this field, davit makes its own credential", err.text);
    else if (peer.certificate)
        check_pair(plan, FORM_KUBECONFIG, path, peer.certificate, &key, peer.key);
}
