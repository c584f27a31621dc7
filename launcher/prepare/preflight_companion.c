#include "launcher/prepare/preflight_companion.h"

#include "launcher/prepare/agreement.h"
#include "launcher/prepare/file_checks.h"
#include "lib/base/csv.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <string.h>

#define SUPERUSERS "system:masters"

static bool is_superusers_token(const struct plan *server, const char *token)
{
    const char *text = NULL;
    struct error err;
    if (!server->user_tokens.text ||
        !file_read_text(server->arena, server->user_tokens.text, &text, &err))
        return false;
    struct texts lines = texts_split(server->arena, text, "\r\n");
    FOR_EACH(line, &lines) {
        struct texts columns = {0};
        if (!csv_split(server->arena, *line, &columns) || columns.count < 4 ||
            !text_equal(columns.items[0], token))
            continue;
        struct texts groups = texts_split(server->arena, columns.items[3], ",");
        if (texts_has(&groups, SUPERUSERS))
            return true;
    }
    return false;
}

/* A pod that it made as a superuser would be given any SCC. */
static void check_kubeconfig(struct plan *server, const struct plan *companion,
                             const struct value *path)
{
    struct kubeconfigs files;
    struct http_peer user = {0};
    const char *current = NULL;
    struct error err;
    if (!file_is_regular(path->text))
        file_check_readable(&server->findings, path);
    else if (!kubeconfigs_load(server->arena, texts_of(server->arena, path->text), &files, &err) ||
             !kubeconfigs_current(&files, &current, &err))
        findings_add(&server->findings, FATE_INVALID, path->origin, "%s", err.text);
    else if (kubeconfig_read_credential(server->arena, path->text, &user, &err) &&
             ((user.certificate && pem_has_organization(user.certificate, SUPERUSERS)) ||
              is_superusers_token(server, user.token)))
        findings_add(&server->findings, FATE_INVALID, path->origin,
                     "%s is a superuser's, and %s must not be one; make another with `davit "
                     "kubeconfig --user system:%s`",
                     path->text, companion->program, companion->program);
}

/* It takes no more than one certificate, and an authority's file has two during a rotation. */
static void take_first_certificate(struct plan *companion, const char *flag, struct value path)
{
    const char *text = NULL;
    struct error err;
    if (!file_is_regular(path.text) || !file_read_text(companion->arena, path.text, &text, &err))
        return;
    struct texts blocks = pem_split(companion->arena, text);
    if (blocks.count > 1)
        plan_generate_file(companion, flag, path.origin, (struct plan_file){flag, blocks.items[0]});
}

static void check_signer(struct plan *server, struct plan *companion, const char *flag,
                         const struct value *path)
{
    bool is_key = text_ends(flag, "-key-file");
    const char *partner = arena_format(
        server->arena, "%.*s%s", (int)(strlen(flag) - strlen(is_key ? "key-file" : "cert-file")),
        flag, is_key ? "cert-file" : "key-file");
    if (!plan_value(companion, partner)) {
        findings_add(&server->findings, FATE_INVALID, path->origin,
                     "is of no use without %s; set that too", partner);
    } else if (!is_key) {
        file_check_pair(server, path, plan_value(companion, partner));
        take_first_certificate(companion, flag, *path);
    }
}

static void check_file(struct plan *server, struct plan *companion, const char *flag,
                       const struct value *path)
{
    if (text_after(flag, "cluster-signing-") &&
        (text_ends(flag, "-cert-file") || text_ends(flag, "-key-file")))
        check_signer(server, companion, flag, path);
    else if (text_equal(flag, "kubeconfig"))
        check_kubeconfig(server, companion, path);
    else if (text_equal(flag, "root-ca-file"))
        file_check_authorities(server, path);
    else if ((text_ends(flag, "-file") && !text_equal(flag, "log-file")) ||
             strstr(flag, "-filepath-"))
        file_check_readable(&server->findings, path);
    if (text_equal(flag, "service-account-private-key-file"))
        agreement_check_token_key(server, path);
}

void preflight_check_companion(struct plan *server, struct plan *companion)
{
    FOR_EACH(flag, &companion->flags) {
        struct value last = *plan_value(companion, (*flag)->name);
        if ((*flag)->level > LEVEL_PINNED && !last.generated)
            check_file(server, companion, (*flag)->name, &last);
    }
    agreement_check_issuer(
        server, plan_value(server, "tls-cert-file"), plan_value(companion, "root-ca-file"),
        FATE_DROPPED,
        "pods do not trust kube-apiserver, unless serviceAccountConfig.masterCA names another");
}
