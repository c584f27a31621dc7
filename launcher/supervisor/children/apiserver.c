#include "launcher/supervisor/children/apiserver.h"

#include "admission/config/admission.h"
#include "admission/config/authorization.h"
#include "admission/config/pod_security.h"
#include "admission/config/webhook.h"
#include "launcher/front_door/haproxy_files.h"
#include "launcher/supervisor/children/error_origin.h"
#include "launcher/supervisor/children/table.h"
#include "lib/base/text.h"
#include "patches/etcd_version.h"
#include "patches/front_door/plan.h"

#include <string.h>
#include <sys/param.h>

/* A restart mends neither etcd nor a KMS, which some versions count toward liveness. The server
 * takes no wildcard here, and ignores a name that it lacks. */
#define NUMBERED(check)                                                                            \
    "&exclude=" check "0&exclude=" check "1&exclude=" check "2&exclude=" check "3&exclude=" check  \
    "4&exclude=" check "5&exclude=" check "6&exclude=" check "7"

enum {
    DEFAULT_BATCH_WAIT_MS = 30000,
    FLUSH_MARGIN_MS = 500,
    DEFAULT_REQUEST_TIMEOUT_MS = 60000,
    STOP_MARGIN_MS = 10000,
};

static const char *prepare(const struct child_type *type, struct planning *planning,
                           const struct binary_settings *binaries)
{
    (void)type;
    (void)binaries; /* the plan itself needed the binary */
    return planning->apiserver;
}

static bool make_files(const struct child_launch *launch, struct plan_files *files,
                       struct error *err)
{
    const struct plan *plan = launch->plan;
    const char *authorities = NULL;
    FOR_EACH(file, &plan->files)
        LIST_APPEND(plan->arena, files, *file);
    if (!credentials_add_files(plan, launch->secrets, files, err) ||
        (plan->door.wanted &&
         !haproxy_files_make_authorities(plan->arena, plan, launch->secrets, &authorities, err)) ||
        !webhook_make_kubeconfigs(plan, launch->webhook_port, &launch->secrets->webhook_client,
                                  files, err))
        return false;
    authorization_add_kubeconfig(plan, launch->webhook_port,
                                 launch->secrets->authorizer.certificate,
                                 &launch->secrets->webhook_client, files);
    if (authorities)
        LIST_APPEND(plan->arena, files, {DOOR_AUTHORITIES, authorities});
    return true;
}

static const char *fill_file(const struct child_launch *launch, const struct plan_file *file)
{
    if (text_equal(file->name, AUTHORIZATION_FILE))
        return authorization_fill_config(launch->plan, file->text, launch->folder);
    return text_equal(file->name, ADMISSION_FILE)
               ? webhook_fill_config(launch->plan, file->text, launch->folder)
               : file->text;
}

/* It opens a connection for each resource, one after the other. Without their TLS handshakes, it
 * starts a good deal sooner. */
static struct texts use_etcd_socket(struct arena *arena, const char *folder, struct texts arguments)
{
    struct texts replaced =
        texts_split(arena, "--etcd-servers= --etcd-cafile= --etcd-certfile= --etcd-keyfile=", " ");
    struct texts kept =
        texts_of(arena, arena_format(arena, "--etcd-servers=unix://%s/" ETCD_SOCKET, folder));
    FOR_EACH(argument, &arguments)
        if (!texts_has_prefix_of(&replaced, *argument))
            texts_add(arena, &kept, *argument);
    return kept;
}

static void make_command(struct arena *arena, const struct child_launch *launch,
                         struct command_line *command)
{
    const struct plan *plan = launch->plan;
    command->arguments = plan_arguments(arena, plan, launch->folder);
    FOR_EACH(argument, &command->arguments)
        if (plan->door.wanted && text_after(*argument, "--bind-address="))
            *argument = arena_format(arena, "--bind-address=%s", plan->door.slots[launch->slot]);
    if (plan->etcd.socket_folder)
        command->arguments = use_etcd_socket(arena, plan->etcd.socket_folder, command->arguments);
    if (!plan->etcd.wanted && etcd_version_breaks_watches(plan, launch->etcd_version))
        texts_add(arena, &command->arguments, "--feature-gates=" WATCH_LIST_OFF);
    command->environment = process_environment(arena, NULL);
}

static bool read_peer(struct arena *arena, const struct child_launch *launch,
                      struct http_peer *peer, struct error *err)
{
    return credentials_read_peer(arena, launch->plan, launch->slot, launch->secrets, peer, err);
}

static struct texts list_read_once(struct arena *arena, const struct child_launch *launch)
{
    struct texts paths =
        plan_paths(arena, launch->plan,
                   "audit-policy-file audit-webhook-config-file "
                   "authentication-token-webhook-config-file authorization-policy-file "
                   "authorization-webhook-config-file "
                   "egress-selector-config-file oidc-ca-file token-auth-file tracing-config-file "
                   "etcd-cafile kubelet-certificate-authority "
                   "service-account-key-file service-account-signing-key-file");
    const char *encryption = plan_text(launch->plan, "encryption-provider-config");
    if (encryption &&
        !text_equal(plan_text(launch->plan, "encryption-provider-config-automatic-reload"), "true"))
        texts_add(arena, &paths, encryption);
    const char *pod_security = pod_security_path(arena, launch->plan);
    if (pod_security)
        texts_add(arena, &paths, pod_security);
    return paths;
}

static bool shares_output(const struct plan *plan)
{
    const char *path = plan_text(plan, "audit-log-path");
    return text_equal(path, "-") || text_equal(path, "/dev/stdout");
}

static int64_t duration_of(const struct plan *plan, const char *flag, int64_t default_ms)
{
    int64_t duration_ms = default_ms;
    text_parse_duration(plan_text(plan, flag), &duration_ms);
    return duration_ms > 0 ? duration_ms : 0;
}

static int64_t stop_delay_ms(const struct plan *plan)
{
    return duration_of(plan, "shutdown-delay-duration", 0);
}

/* After the delay, it waits for the requests under way and for the watches, side by side. */
static int64_t stop_timeout_ms(const struct plan *plan)
{
    int64_t requests_ms = duration_of(plan, "request-timeout", DEFAULT_REQUEST_TIMEOUT_MS);
    int64_t watches_ms = duration_of(plan, "shutdown-watch-termination-grace-period", 0);
    return stop_delay_ms(plan) + MAX(requests_ms, watches_ms) + STOP_MARGIN_MS;
}

int64_t apiserver_flush_ms(const struct plan *plan)
{
    const char *webhook_mode = plan_text(plan, "audit-webhook-mode");
    bool batches_webhook = plan_flag(plan, "audit-webhook-config-file") &&
                           (!webhook_mode || text_equal(webhook_mode, "batch"));
    bool batches_log = text_equal(plan_text(plan, "audit-log-mode"), "batch");
    int64_t webhook_ms =
        batches_webhook ? duration_of(plan, "audit-webhook-batch-max-wait", DEFAULT_BATCH_WAIT_MS)
                        : 0;
    int64_t log_ms = batches_log ? duration_of(plan, "audit-log-batch-max-wait", 0) : 0;
    return MAX(webhook_ms, log_ms) + FLUSH_MARGIN_MS;
}

int64_t apiserver_drain_ms(const struct plan *plan)
{
    return duration_of(plan, "request-timeout", DEFAULT_REQUEST_TIMEOUT_MS) +
           apiserver_flush_ms(plan);
}

/* Complaints that name neither a flag nor its value. */
static const struct hint {
    const char *phrase;
    const char *flag;
    const char *remedy;
} hints[] = {
    {"failed to listen", "secure-port",
     "use an address of this machine, and a port that this user may bind"},
    {"Unable to find suitable network address", "advertise-address",
     "set kubernetesMasterConfig.masterIP, or the argument advertise-address"},
    {"creating self-signed certificates", "tls-cert-file", "set servingInfo.certFile and keyFile"},
    {"context deadline exceeded", "etcd-servers",
     "check that etcd is running there, and that it and these certificates trust each other"},
    {"CipherSuites", "tls-cipher-suites", NULL},

    {"audit policy", "audit-policy-file", NULL},
    {"token file", "token-auth-file", NULL},
    {"plugin config", "admission-control-config-file", NULL},
    {"egress selector", "egress-selector-config-file", NULL},
    {"encryption provider", "encryption-provider-config", NULL},
};

static const struct hint *find_hint(const char *complaint)
{
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strcasestr(complaint, hints[i].phrase))
            return &hints[i];
    return NULL;
}

/* Of the reasons for which it ends as it starts, these lie with the machine or with another server.
 */
static bool may_pass(const char *complaint)
{
    static const char *const phrases[] = {"address already in use",
                                          "cannot assign requested address",
                                          "suitable network address",
                                          "deadline exceeded",
                                          "timed out",
                                          "i/o timeout",
                                          "connection refused",
                                          "no such host",
                                          "PostStartHook",
                                          "panic: ",
                                          "fatal error: ",
                                          "too many open files"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strstr(complaint, phrases[i]))
            return true;
    return false;
}

static struct error_origin find_error_origin(struct arena *arena, const struct plan *plan,
                                             const char *complaint)
{
    struct mention best = {0};
    FOR_EACH(plugin, &plan->config->plugins)
        error_origin_consider(&best, complaint, plugin->name, plugin->origin);
    FOR_EACH(flag, &plan->flags) {
        if (strchr((*flag)->name, '-'))
            error_origin_consider(&best, complaint, (*flag)->name, (*flag)->origin);
        FOR_EACH(value, &(*flag)->values) {
            const char *key = arena_slice(arena, value->text, strcspn(value->text, "="));
            error_origin_consider(&best, complaint, key, value->origin);
        }
    }
    const struct hint *hint = find_hint(complaint);
    const struct flag *hinted = hint ? plan_flag(plan, hint->flag) : NULL;
    return (struct error_origin){hinted && hinted->origin.file ? hinted->origin : best.origin,
                                 hint ? hint->remedy : NULL, !may_pass(complaint)};
}

static const char *explain_refusal(struct arena *arena, const struct plan *plan,
                                   const char *problem)
{
    const struct setting *kubeconfig = config_field(plan->config, "kubeClientConfig.kubeConfig");
    if (kubeconfig->node && strstr(problem, "HTTP 401"))
        return arena_format(arena,
                            "%s: kube-apiserver refuses this kubeconfig's credential: %s; renew "
                            "it, or remove the field so that davit makes its own",
                            origin_format(arena, kubeconfig->origin), problem);
    return arena_format(arena, "cannot verify the server at %s: %s; is another one on that port?",
                        address_format(arena, plan_serving_address(plan)), problem);
}

static const char *diagnose(const char *line)
{
    static const char *const phrases[] = {"unable to transform key", "tried to read encrypted data",
                                          "failed to decrypt data"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strstr(line, phrases[i]))
            return "stored objects cannot be decrypted; encryption-provider-config must have the "
                   "key that they were written with, or reach its KMS";
    return NULL;
}

/* The namespace is made a moment after /readyz passes. */
#define PROBE(exclusions)                                                                          \
    {                                                                                              \
        .ready = "/readyz" exclusions, .settled = "/api/v1/namespaces/default",                    \
        .healthy = "/readyz" exclusions,                                                           \
        .alive = "/livez?exclude=etcd" NUMBERED("etcd-override-")                                  \
            NUMBERED("kms-provider-") "&exclude=kms-providers",                                    \
        .period_ms = 3000                                                                          \
    }

const struct probe_paths apiserver_fast_probe =
    PROBE("?exclude=poststarthook/rbac/bootstrap-roles"
          "&exclude=poststarthook/scheduling/bootstrap-system-priority-classes");

const struct child_type apiserver_child = {
    .name = "kube-apiserver",
    .waits_for = ROLE_BIT(ROLE_ETCD) | ROLE_BIT(ROLE_HAPROXY),
    .needs = ROLE_BIT(ROLE_ETCD),
    .probe = PROBE(""),
    .prepare = prepare,
    .make_command = make_command,
    .read_peer = read_peer,
    .stop_timeout_ms = stop_timeout_ms,
    .stop_delay_ms = stop_delay_ms,
    .make_files = make_files,
    .fill_file = fill_file,
    .live_file = DOOR_AUTHORITIES,
    .list_read_once = list_read_once,
    .shares_output = shares_output,
    .diagnose = diagnose,
    .diagnosed_symptom = "informer-sync",
    .find_error_origin = find_error_origin,
    .explain_refusal = explain_refusal,
};
