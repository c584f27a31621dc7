#include "launcher/test_cluster/cluster_defaults.h"

#include "flags/controllers.h"
#include "flags/translate.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

/* A new member waits out one election before it serves. etcd refuses a timeout of less than five
 * heartbeats, so the timeout follows a heartbeat that the user has set. */
void cluster_defaults_shorten_election(void)
{
    int64_t heartbeat_ms = 0;
    setenv("ETCD_HEARTBEAT_INTERVAL", "5", false);
    if (!text_parse_integer(getenv("ETCD_HEARTBEAT_INTERVAL"), &heartbeat_ms) || heartbeat_ms < 1 ||
        heartbeat_ms > INT_MAX / 5)
        return;
    AUTO_FREE char *timeout_ms = memory_format("%d", 5 * (int)heartbeat_ms);
    setenv("ETCD_ELECTION_TIMEOUT", timeout_ms, false);
}

void cluster_defaults_set_environment(bool is_awaited)
{
    cluster_defaults_shorten_election();
    /* A variable rather than a flag, because an etcd that lacks it then only warns. */
    setenv("ETCD_UNSAFE_NO_FSYNC", "true", false);
    /* kube-apiserver spends much of its start collecting garbage. But a larger heap also takes
     * longer to free at its end. */
    if (is_awaited)
        setenv("GOGC", "400", false);
}

static bool mentions(const struct plan *plan, const char *flag, const char *word)
{
    struct values items = plan_items(plan->arena, plan, flag);
    FOR_EACH(item, &items)
        if (text_has_word(item->text, word))
            return true;
    return false;
}

static void add_item(struct plan *plan, const char *flag, const char *item, const char *why)
{
    struct origin origin = {.path = why};
    struct values *values = &plan_open_flag(plan, flag, origin)->values;
    LIST_APPEND(plan->arena, values, {.text = item, .origin = origin});
}

static void require_loopback(struct plan *plan, const char *host, struct origin origin)
{
    if (!address_is_loopback(host))
        findings_add(&plan->findings, FATE_INVALID, origin,
                     "a test cluster listens on loopback only, not on %s; use `davit run` for that",
                     host);
}

static void add_default(struct plan *plan, const char *flag, const char *value, const char *why)
{
    if (!plan_flag(plan, flag))
        add_item(plan, flag, value, why);
}

static void adjust_companion(struct plan *plan)
{
    add_default(plan, "leader-elect", "false", "test cluster: there is no other replica");
    add_default(plan, "kube-api-qps", "1000", "test cluster: nobody else needs the server");
    add_default(plan, "kube-api-burst", "1000", "test cluster: nobody else needs the server");
    plan_finish(plan);
}

static void adjust_service_account_plugin(struct plan *plan, const struct envtest_share *envtest)
{
    if (!controllers_has(plan->companions[COMPANION_CONTROLLERS], "serviceaccount") &&
        !(envtest && envtest->keeps_service_account_plugin) &&
        !mentions(plan, "enable-admission-plugins", "ServiceAccount") &&
        !mentions(plan, "disable-admission-plugins", "ServiceAccount"))
        add_item(plan, "disable-admission-plugins", "ServiceAccount",
                 "test cluster: nothing makes service accounts");
}

static void add_audit_log(struct plan *plan, const char *folder)
{
    static const char why[] = "test cluster: for --artifacts";
    add_item(plan, "audit-log-path", path_resolve(plan->arena, folder, "audit.log"), why);
    add_default(plan, "audit-log-maxsize", "100", why);
    add_default(plan, "audit-log-maxbackup", "1", why);
    audit_add_default_policy(plan, (struct origin){.path = why});
}

bool cluster_defaults_has_own_etcd(const struct plan *plan)
{
    const struct flag *servers = plan_flag(plan, "etcd-servers");
    const struct value *egress = plan_value(plan, "egress-selector-config-file");
    return plan->etcd.wanted && servers && text_equal(servers->origin.file, plan->config->name) &&
           !plan_flag(plan, "etcd-servers-overrides") && (!egress || egress->generated);
}

/* The path becomes part of a URL, in a list. */
static bool can_hold_socket(const char *folder)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    return folder[strspn(folder, plain)] == '\0' &&
           strlen(folder) + sizeof "/" ETCD_SOCKET <= sizeof(struct sockaddr_un){0}.sun_path;
}

static void check_confinement(struct plan *plan, const struct envtest_share *envtest)
{
    const struct value *bind = plan_value(plan, "bind-address");
    require_loopback(plan, plan_serving_address(plan).host,
                     bind ? bind->origin : (struct origin){.path = "servingInfo.bindAddress"});
    const struct setting *data = config_field(plan->config, "etcdConfig.storageDirectory");
    if (envtest && plan->etcd.wanted)
        findings_add(&plan->findings, FATE_INVALID, plan->etcd.origin, ENVTEST_HAS_ETCD);
    else if (data->node && !text_equal(data->origin.file, plan->config->name))
        findings_add(&plan->findings, FATE_INVALID, data->origin,
                     "a test cluster's data is its own, and is deleted; use `davit run` for data "
                     "that lasts");
    if (plan->etcd.wanted) {
        require_loopback(plan, plan->etcd.clients.bound.host, plan->etcd.clients.origin);
        require_loopback(plan, plan->etcd.peers.bound.host, plan->etcd.peers.origin);
    }
}

void cluster_defaults_adjust_plan(struct plan *plan, const struct cluster_spec *spec,
                                  const char *folder)
{
    static const char is_local[] = "test cluster: it has only a loopback address";
    if (!plan->config->readable)
        return;
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        if (plan->companions[kind])
            adjust_companion(plan->companions[kind]);
    adjust_service_account_plugin(plan, spec->own.envtest);
    if (spec->own.keeps_audit_log && !plan_flag(plan, "audit-log-path"))
        add_audit_log(plan, folder);
    if (spec->own.envtest && !plan_flag(plan, "advertise-address"))
        add_item(plan, "advertise-address", "127.0.0.1", is_local);
    if (spec->own.envtest && address_is_loopback(plan_text(plan, "advertise-address")))
        add_default(plan, "endpoint-reconciler-type", "none", is_local);
    if (cluster_defaults_has_own_etcd(plan) && can_hold_socket(folder))
        plan->etcd.socket_folder = folder;
    plan_finish(plan);
    check_confinement(plan, spec->own.envtest);
}
