#include "launcher/supervisor/launch.h"

#include "launcher/init/scaffold.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "patches/storage.h"

#include <ctype.h>
#include <string.h>

enum {
    ETCD_GRACE_MS = 30000,
    DOOR_GRACE_MS = 3000,
    DEFAULT_BATCH_WAIT_MS = 30000,
    FLUSH_MARGIN_MS = 500,
    DEFAULT_REQUEST_TIMEOUT_MS = 60000,
    GRACE_MARGIN_MS = 10000,
};

/* etcd refuses a variable that has a flag beside it, and a config file voids every flag. Other
 * ETCD_ variables are how a user tunes it. */
static void hide_etcd_variables(struct arena *arena, const struct plan *plan, struct texts *hidden)
{
    texts_add(arena, hidden, "ETCD_CONFIG_FILE=");
    FOR_EACH(flag, &plan->etcd.flags) {
        char *variable = arena_format(arena, "ETCD_%s=", flag->name);
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        texts_add(arena, hidden, variable);
    }
}

struct command_line launch_command(struct arena *arena, const struct revision *revision,
                                   enum role role, int slot)
{
    const struct plan *plan = revision->plan;
    struct command_line command = {.program = revision->programs[role].path};
    /* The binary that was planned for, even if a link has been pointed at another since. */
    if (file_is_regular(revision->programs[role].file))
        command.file = revision->programs[role].file;
    struct texts hidden = {0};
    if (role == ROLE_ETCD) {
        FOR_EACH(flag, &plan->etcd.flags)
            texts_add(arena, &command.arguments,
                      arena_format(arena, "--%s=%s", flag->name, flag->value.text));
        hide_etcd_variables(arena, plan, &hidden);
    } else {
        command.arguments = plan_arguments(arena, plan, revision->runtime.path);
        FOR_EACH(argument, &command.arguments)
            if (plan->door.wanted && text_after(*argument, "--bind-address="))
                *argument = arena_format(arena, "--bind-address=%s", plan->door.slots[slot]);
    }
    command.environment = process_environment(arena, &hidden);
    return command;
}

bool launch_peer(struct arena *arena, const struct revision *revision, enum role role, int slot,
                 const struct secrets *secrets, struct http_peer *peer, struct error *err)
{
    return role == ROLE_ETCD
               ? storage_read_embedded(arena, revision->plan, peer, err)
               : credentials_read_peer(arena, revision->plan, slot, secrets, peer, err);
}

bool launch_has_output(const struct plan *plan, enum role role)
{
    const char *path = plan_text(plan, "audit-log-path");
    return role == ROLE_APISERVER && (text_equal(path, "-") || text_equal(path, "/dev/stdout"));
}

static int64_t duration_of(const struct plan *plan, const char *flag, int64_t default_ms)
{
    int64_t duration_ms = default_ms;
    text_parse_duration(plan_text(plan, flag), &duration_ms);
    return duration_ms > 0 ? duration_ms : 0;
}

int64_t launch_delay_ms(const struct plan *plan, enum role role)
{
    return role == ROLE_APISERVER ? duration_of(plan, "shutdown-delay-duration", 0) : 0;
}

int64_t launch_grace_ms(const struct plan *plan, enum role role)
{
    if (role != ROLE_APISERVER)
        return role == ROLE_ETCD ? ETCD_GRACE_MS : DOOR_GRACE_MS;
    /* After the delay, it waits for the requests under way and for the watches, side by side. */
    int64_t requests_ms = duration_of(plan, "request-timeout", DEFAULT_REQUEST_TIMEOUT_MS);
    int64_t watches_ms = duration_of(plan, "shutdown-watch-termination-grace-period", 0);
    return launch_delay_ms(plan, role) + (requests_ms > watches_ms ? requests_ms : watches_ms) +
           GRACE_MARGIN_MS;
}

int64_t launch_flush_ms(const struct plan *plan)
{
    const char *webhook_mode = plan_text(plan, "audit-webhook-mode");
    bool batches_webhook = plan_flag(plan, "audit-webhook-config-file") &&
                           (!webhook_mode || text_equal(webhook_mode, "batch"));
    bool batches_log = text_equal(plan_text(plan, "audit-log-mode"), "batch");
    int64_t webhook_ms =
        batches_webhook ? duration_of(plan, "audit-webhook-batch-max-wait", DEFAULT_BATCH_WAIT_MS)
                        : 0;
    int64_t log_ms = batches_log ? duration_of(plan, "audit-log-batch-max-wait", 0) : 0;
    return (webhook_ms > log_ms ? webhook_ms : log_ms) + FLUSH_MARGIN_MS;
}

int64_t launch_drain_ms(const struct plan *plan)
{
    return duration_of(plan, "request-timeout", DEFAULT_REQUEST_TIMEOUT_MS) + launch_flush_ms(plan);
}

void launch_announce(const struct plan *plan, int64_t elapsed_ms, bool is_first)
{
    AUTO_ARENA struct arena arena = {0};
    const char *url = plan_local_url(&arena, plan);
    log_info("ready%s: kube-apiserver %s serves %s after %.1f s", is_first ? "" : " again",
             capabilities_version(plan->binary), url, (double)elapsed_ms / 1000);
    if (!is_first)
        return;

    /* Both `davit init` and OpenShift's installer leave one beside the config. */
    const char *kubeconfig = path_absolute(
        &arena, path_resolve(&arena, path_folder(&arena, plan->config->name), SCAFFOLD_KUBECONFIG));
    if (file_is_regular(kubeconfig))
        log_info("try: kubectl --kubeconfig %s get namespaces",
                 text_shell_quote(&arena, kubeconfig));
    else
        log_info("try, with a kubeconfig for this cluster: kubectl --server %s get namespaces",
                 text_shell_quote(&arena, url));
}
