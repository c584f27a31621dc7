/* kube-controller-manager and kube-scheduler, which differ only in their plans. */
#include "flags/companion.h"
#include "flags/controllers.h"
#include "launcher/prepare/agreement.h"
#include "launcher/prepare/file_checks.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/children/table.h"
#include "lib/base/csv.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <string.h>

#define SUPERUSERS "system:masters"

enum {
    STOP_TIMEOUT_MS = 5000
};

static enum companion_kind kind_of(const struct child_type *type)
{
    return text_equal(type->name, companion_program(COMPANION_SCHEDULER)) ? COMPANION_SCHEDULER
                                                                          : COMPANION_CONTROLLERS;
}

static const struct plan *plan_of(const struct child_launch *launch)
{
    return launch->plan->companions[kind_of(launch->type)];
}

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
static void take_first_certificate(struct plan *server, struct plan *companion, const char *flag,
                                   struct value path)
{
    const char *text = NULL;
    struct error err;
    if (!file_is_regular(path.text) || !file_read_text(companion->arena, path.text, &text, &err))
        return;
    if (text_equal(flag, NODE_SIGNER_FLAG))
        server->node_signer = pem_fingerprint(server->arena, text);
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
        take_first_certificate(server, companion, flag, *path);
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

/* The findings go to kube-apiserver's plan. */
static void check_files(struct plan *server, struct plan *companion)
{
    agreement_check_issuer(server, plan_value(companion, NODE_SIGNER_FLAG),
                           plan_value(server, "client-ca-file"), FATE_DROPPED,
                           "kube-apiserver refuses the nodes");
    agreement_check_issuer(server,
                           plan_value(companion, "cluster-signing-kubelet-serving-cert-file"),
                           plan_value(server, "kubelet-certificate-authority"), FATE_DROPPED,
                           "kube-apiserver does not trust the kubelets");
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

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)binaries; /* its plan itself needed the binary */
    enum companion_kind kind = kind_of(type);
    if (!planning->plan->companions[kind])
        return NULL;
    check_files(planning->plan, planning->plan->companions[kind]);
    return planning->companions[kind].path;
}

static const char *port_of(struct arena *arena, const struct child_launch *launch)
{
    const char *chosen = plan_text(plan_of(launch), "secure-port");
    return chosen
               ? chosen
               : arena_format(arena, "%d", launch->secrets->companions[kind_of(launch->type)].port);
}

static void make_command(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command)
{
    command->arguments = plan_arguments(arena, plan_of(launch), launch->folder);
    if (!plan_flag(plan_of(launch), "secure-port"))
        texts_add(arena, &command->arguments,
                  arena_format(arena, "--secure-port=%s", port_of(arena, launch)));
    command->environment = process_environment(arena, NULL);
}

static bool make_files(const struct child_launch *launch, struct plan_files *files,
                       struct error *err)
{
    (void)err;
    struct arena *arena = launch->plan->arena;
    const struct companion_secrets *own = &launch->secrets->companions[kind_of(launch->type)];
    struct http_peer server = {.url = plan_local_url(arena, launch->plan),
                               .host = OWN_SERVER_NAME,
                               .authority = launch->secrets->server.certificate,
                               .token = own->token};
    FOR_EACH(file, &plan_of(launch)->files)
        LIST_APPEND(arena, files, *file);
    LIST_APPEND(arena, files, {COMPANION_KUBECONFIG, kubeconfig_format(arena, "davit", &server)});
    LIST_APPEND(arena, files,
                {COMPANION_CERTIFICATE,
                 arena_format(arena, "%s%s", own->server.certificate, own->server.key)});
    return true;
}

static const char *fill_file(const struct child_launch *launch, const struct plan_file *file)
{
    if (!text_equal(file->name, COMPANION_SCHEDULER_CONFIG))
        return file->text;
    const struct value *given = plan_value(plan_of(launch), "kubeconfig");
    json_auto_t *config = json_loads(file->text, 0, NULL);
    json_object_set_new(json_open_object(config, "clientConnection"), "kubeconfig",
                        given->generated ? json_sprintf("%s/" COMPANION_KUBECONFIG, launch->folder)
                                         : json_printable(given->text));
    return json_to_pretty(launch->plan->arena, config);
}

static struct texts list_read_once(struct arena *arena, const struct child_launch *launch)
{
    return plan_paths(arena, plan_of(launch),
                      "kubeconfig root-ca-file service-account-private-key-file");
}

static bool read_peer(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err)
{
    (void)err;
    const char *port = port_of(arena, launch);
    *peer = (struct http_peer){
        .url = arena_format(arena, "https://" COMPANION_SERVER_NAME ":%s", port),
        .dial = arena_format(arena, "127.0.0.1:%s", port),
        .authority = launch->secrets->companions[kind_of(launch->type)].server.certificate};
    return true;
}

static int64_t stop_timeout_ms(const struct plan *plan)
{
    (void)plan;
    return STOP_TIMEOUT_MS;
}

static struct error_origin find_error_origin(struct arena *arena, const struct plan *plan,
                                             const char *complaint)
{
    (void)arena;
    struct mention best = {0};
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        for (size_t i = 0; plan->companions[kind] && i < plan->companions[kind]->flags.count; i++) {
            const struct flag *flag = plan->companions[kind]->flags.items[i];
            error_origin_consider(&best, complaint, flag->name, flag->origin);
            FOR_EACH(value, &flag->values)
                error_origin_consider(&best, complaint, value->text, value->origin);
        }
    }
    bool is_network = strstr(complaint, "failed to listen") || strstr(complaint, "https://");
    return (struct error_origin){.origin = best.origin,
                                 .is_lasting = best.origin.file && !is_network};
}

/* Neither `needs` the server. They ride out its restart, where their own would cost a Lease's time.
 */
#define COMPANION(program)                                                                         \
    {                                                                                              \
        .name = (program),                                                                         \
        .waits_for = ROLE_BIT(ROLE_ETCD) | ROLE_BIT(ROLE_HAPROXY) | ROLE_BIT(ROLE_APISERVER),      \
        .is_client = true,                                                                         \
        .probe = {.ready = "/healthz",                                                             \
                  .healthy = "/healthz",                                                           \
                  .alive = "/healthz",                                                             \
                  .period_ms = 15000},                                                             \
        .prepare = prepare, .make_command = make_command, .read_peer = read_peer,                  \
        .stop_timeout_ms = stop_timeout_ms, .make_files = make_files, .fill_file = fill_file,      \
        .list_read_once = list_read_once, .find_error_origin = find_error_origin,                  \
    }

const struct child_type controllers_child = COMPANION("kube-controller-manager");
const struct child_type scheduler_child = COMPANION("kube-scheduler");
