#include "launcher/prepare/preflight_companion.h"

#include "launcher/prepare/agreement.h"
#include "launcher/prepare/file_checks.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <string.h>

/* A pod that it made as a superuser would be given any SCC. */
static void check_kubeconfig(struct plan *server, const struct plan *companion,
                             const struct value *path)
{
    struct http_peer user = {0};
    struct error err;
    file_check_readable(&server->findings, path);
    if (kubeconfig_read_credential(server->arena, path->text, &user, &err) && user.certificate &&
        pem_has_organization(user.certificate, "system:masters"))
        findings_add(&server->findings, FATE_INVALID, path->origin,
                     "%s is a superuser's, and %s must not be one; make another with `davit "
                     "kubeconfig --user system:%s`",
                     path->text, companion->program, companion->program);
}

static void check_file(struct plan *server, const struct plan *companion, const char *flag,
                       const struct value *path)
{
    const char *key_flag = text_ends(flag, "-cert-file") && text_after(flag, "cluster-signing-")
                               ? arena_format(server->arena, "%.*skey-file",
                                              (int)(strlen(flag) - strlen("cert-file")), flag)
                               : NULL;
    if (plan_flag(companion, key_flag))
        file_check_pair(server, path, plan_value(companion, key_flag));
    else if (key_flag)
        findings_add(&server->findings, FATE_INVALID, path->origin,
                     "is of no use without %s; set that too", key_flag);
    else if (text_equal(flag, "kubeconfig"))
        check_kubeconfig(server, companion, path);
    else if (text_equal(flag, "root-ca-file"))
        file_check_authorities(server, path);
    else if ((text_ends(flag, "-file") && !text_after(flag, "cluster-signing-") &&
              !text_equal(flag, "log-file")) ||
             strstr(flag, "-filepath-"))
        file_check_readable(&server->findings, path);
}

void preflight_check_companion(struct plan *server, const struct plan *companion)
{
    FOR_EACH(flag, &companion->flags)
        FOR_EACH(value, &(*flag)->values)
            if ((*flag)->level > LEVEL_PINNED && !value->generated)
                check_file(server, companion, (*flag)->name, value);
    agreement_check_issuer(
        server, plan_value(server, "tls-cert-file"), plan_value(companion, "root-ca-file"),
        "pods do not trust kube-apiserver, unless serviceAccountConfig.masterCA names another");
}
